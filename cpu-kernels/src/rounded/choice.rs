//! Which matrices are rounded, and to how many bits.

use alloc::boxed::Box;
use core::fmt;

use super::method::{Format, Method, has_vnni, with_method};
use super::pack::Panels;
use super::small_blocks;
use crate::context::Context;
use crate::gemm::{Columns, RoundedMatrix};
use crate::simd::Level;

/// With fewer rows or columns in the right operand, rounding the left costs what the integers save.
const LEAST_SIZE: usize = 32;
/// Smaller matrices stay in the cache in any width, and take little of a model's time.
const LEAST_NARROW_WEIGHTS: usize = 1 << 14;
/// Less than a block is not mixed, and gains little. Such layers also come early in a network, where
/// channels have large means that the weights must cancel.
const LEAST_NARROW_DEPTH: usize = Format::Bytes.block_length();
/// A matrix with so many times more columns than rows gives a score for each word of a vocabulary. Its
/// errors reach the output undamped, so it gets twice the bits.
const VOCABULARY_RATIO: usize = 16;

/// What the left operand of a product is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LeftKind {
    /// The rows of a matrix.
    Rows,
    /// The windows of a convolution.
    Windows,
    /// Numbers whose errors count many times: a raw image or signal, a recurrent state, or the points of
    /// Winograd's method.
    Sensitive,
}

type Pack = fn(Level, &Columns, LeftKind, &Context) -> Option<Box<dyn RoundedMatrix>>;

/// How far the weights of a product may be rounded. An infinity in the left operand may then act as NaN.
///
/// It points to its kernels, so a program links only those of the constants that it names.
#[derive(Clone, Copy)]
pub struct Rounding {
    bits: usize,
    pack: Pack,
}

impl Rounding {
    /// Both operands have 16 bits. A result is off by about 2·10⁻⁴ of its typical size.
    pub const TO_16_BITS: Self =
        Self { bits: 16, pack: |level, columns, _, context| in_16_bits(level, columns, context) };
    /// Weights have 8 bits, and so has the left operand where that is faster. The error is about 10⁻².
    pub const TO_8_BITS: Self = Self { bits: 8, pack: in_8_bits };
    /// Matrices have 4 bits, and filters 8. The error is about 10⁻¹.
    pub const TO_4_BITS: Self = Self { bits: 4, pack: in_4_bits };

    /// `None` if the matrix would not gain, or has a weight that is not finite.
    pub(crate) fn pack(
        self,
        level: Level,
        columns: &Columns,
        left: LeftKind,
        context: &Context,
    ) -> Option<Box<dyn RoundedMatrix>> {
        // Without such products, narrow weights still save memory and its time.
        let saves_memory =
            self.bits < 16 && left == LeftKind::Rows && suits_bytes(columns.shape, left);
        (self.speedup(columns.shape, left) > 1.0
            || saves_memory && columns.shape.iter().all(|&size| size >= LEAST_SIZE))
        .then(|| (self.pack)(level, columns, left, context))?
    }

    /// About how many times as fast as floats it multiplies by a matrix of this shape, or one if that is
    /// too little to be sure of.
    pub(crate) fn speedup(self, shape @ [depth, columns]: [usize; 2], left: LeftKind) -> f32 {
        /// Rounding an element of the left operand takes as long as this many columns do in floats.
        const ROUNDING_COST: f32 = 14.0;
        /// Scaling a result takes as long as this much depth does.
        const SCALING_COST: f32 = 10.0;
        const LEAST_SPEEDUP: f32 = 1.1;
        let level = Level::current();
        let takes_bytes = self.bits < 16 && suits_bytes(shape, left);
        let inner = match takes_bytes {
            true => with_method!(level, bytes, |M| M::SPEEDUP, else 1.0),
            false => with_method!(level, shorts, |M| M::SPEEDUP, else 1.0),
        };
        let speedup =
            1.0 / (1.0 / inner + ROUNDING_COST / columns as f32 + SCALING_COST / depth as f32);
        if speedup >= LEAST_SPEEDUP && depth.min(columns) >= LEAST_SIZE { speedup } else { 1.0 }
    }
}

impl fmt::Debug for Rounding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "to {} bits", self.bits)
    }
}

fn boxed<M: Method>(
    level: Level,
    columns: &Columns,
    context: &Context,
) -> Option<Box<dyn RoundedMatrix>> {
    Some(Box::new(Panels::<M>::new(level, columns, context)?))
}

fn in_16_bits(
    level: Level,
    columns: &Columns,
    context: &Context,
) -> Option<Box<dyn RoundedMatrix>> {
    with_method!(level, shorts, |M| boxed::<M>(level, columns, context), else None)
}

fn suits_bytes([depth, columns]: [usize; 2], left: LeftKind) -> bool {
    let bears_bytes = match left {
        LeftKind::Rows => true,
        // Without VNNI, bytes round a third more coarsely, and the errors of filters add up from layer to layer.
        LeftKind::Windows => has_vnni(Level::current()),
        LeftKind::Sensitive => false,
    };
    bears_bytes
        && depth >= LEAST_NARROW_DEPTH
        && depth.saturating_mul(columns) >= LEAST_NARROW_WEIGHTS
}

fn in_8_bits(
    level: Level,
    columns: &Columns,
    left: LeftKind,
    context: &Context,
) -> Option<Box<dyn RoundedMatrix>> {
    if !suits_bytes(columns.shape, left) {
        return in_16_bits(level, columns, context);
    }
    with_method!(level, bytes, |M| boxed::<M>(level, columns, context), else {
        (left == LeftKind::Rows).then(|| small_blocks::pack(level, columns, 8, context))?
    })
}

fn in_4_bits(
    level: Level,
    columns: &Columns,
    left: LeftKind,
    context: &Context,
) -> Option<Box<dyn RoundedMatrix>> {
    let [depth, count] = columns.shape;
    match left == LeftKind::Rows
        && suits_bytes(columns.shape, left)
        && count / depth < VOCABULARY_RATIO
    {
        true => small_blocks::pack(level, columns, 4, context),
        false => in_8_bits(level, columns, left, context),
    }
}
