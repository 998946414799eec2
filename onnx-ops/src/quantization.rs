//! Numbers of few bits, and what gives them their meaning.

use crate::Element;

structs! {
    /// How a cast fits a number into an 8-bit float.
    #[derive(Copy)]
    struct Narrowing {
        /// Whether a number that is too large becomes the largest, rather than infinity or NaN.
        saturate: bool,
        /// Only `F8E8M0` heeds it.
        round: RoundMode,
    }

    /// How scales and zero points are spread over a tensor, where there is more than one. A
    /// `block_size` of zero means one for each index of the axis.
    #[derive(Copy)]
    struct Granularity { axis: i64, block_size: usize }

    /// An operand that stands for `(codes - zero_point) * scale`.
    struct Quantized<V> { codes: V, scale: V, zero_point: Option<V> }

    /// What QuantizeLinear does to its first input.
    struct Quantizer<V> {
        scale: V,
        zero_point: Option<V>,
        granularity: Granularity,
        /// By default the zero point's type, or `u8`.
        element: Option<Element>,
        /// The type to divide in. By default the scale's.
        precision: Option<Element>,
        saturate: bool,
    }

    /// Codes of 2, 4 or 8 bits, of which each block shares a scale and a zero point.
    #[derive(Copy)]
    struct BitBlocks { bits: usize, block_size: usize }

    /// The attributes of MatMulNBits, whose matrix has `k` rows and `n` columns. With `may_round`,
    /// the other operand may be rounded to 8 bits.
    #[derive(Copy)]
    struct NBits { format: BitBlocks, k: usize, n: usize, may_round: bool }

    /// Along `axis`, each group of codes is the digits of one number, the lowest first.
    #[derive(Copy)]
    struct Digits { axis: i64, radix: u64, group_size: usize }
}

modes! {
    enum RoundMode in "snake_case" { Up, Down, Nearest }
    /// GGUF's layouts of a block of weights.
    enum BlockFormat in "snake_case" {
        #[strum(serialize = "gguf:q4_0")] Q4_0,
        #[strum(serialize = "gguf:q4_1")] Q4_1,
        #[strum(serialize = "gguf:q5_0")] Q5_0,
        #[strum(serialize = "gguf:q5_1")] Q5_1,
        #[strum(serialize = "gguf:q8_0")] Q8_0,
        #[strum(serialize = "gguf:q8_1")] Q8_1,
        #[strum(serialize = "gguf:q2_k")] Q2K,
        #[strum(serialize = "gguf:q3_k")] Q3K,
        #[strum(serialize = "gguf:q4_k")] Q4K,
        #[strum(serialize = "gguf:q5_k")] Q5K,
        #[strum(serialize = "gguf:q6_k")] Q6K,
        #[strum(serialize = "gguf:q8_k")] Q8K,
        #[strum(serialize = "gguf:iq1_s")] Iq1S,
        #[strum(serialize = "gguf:iq1_m")] Iq1M,
        #[strum(serialize = "gguf:iq2_xxs")] Iq2Xxs,
        #[strum(serialize = "gguf:iq2_xs")] Iq2Xs,
        #[strum(serialize = "gguf:iq2_s")] Iq2S,
        #[strum(serialize = "gguf:iq3_xxs")] Iq3Xxs,
        #[strum(serialize = "gguf:iq3_s")] Iq3S,
        #[strum(serialize = "gguf:iq4_nl")] Iq4Nl,
        #[strum(serialize = "gguf:iq4_xs")] Iq4Xs,
        #[strum(serialize = "gguf:tq1_0")] Tq1_0,
        #[strum(serialize = "gguf:tq2_0")] Tq2_0,
        #[strum(serialize = "gguf:mxfp4")] Mxfp4,
        #[strum(serialize = "gguf:nvfp4")] Nvfp4,
        #[strum(serialize = "gguf:q1_0")] Q1_0,
        #[strum(serialize = "gguf:q2_0")] Q2_0,
    }
}

enums! {
    /// What a requantisation does with a second operand.
    enum Combine<V> { None, Add { other: Quantized<V> }, Mul { other: Quantized<V> } }
}

impl Narrowing {
    pub const DEFAULT: Self = Self { saturate: true, round: RoundMode::Up };
}

impl Granularity {
    /// For a lone scale and zero point. The axis is one that no tensor has.
    pub const PER_TENSOR: Self = Self::along(i64::MAX);

    pub const fn along(axis: i64) -> Self {
        Self { axis, block_size: 0 }
    }
}

impl<V> Quantizer<V> {
    pub fn per_tensor(scale: V, zero_point: V) -> Self {
        let (zero_point, granularity) = (Some(zero_point), Granularity::PER_TENSOR);
        Self { scale, zero_point, granularity, element: None, precision: None, saturate: true }
    }
}

impl BitBlocks {
    pub fn per_byte(self) -> usize {
        8 / self.bits
    }

    /// The zero point where none is given.
    pub fn middle(self) -> f64 {
        (1 << (self.bits - 1)).into()
    }
}
