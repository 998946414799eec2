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
}

modes! {
    enum RoundMode in "snake_case" { Up, Down, Nearest }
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
