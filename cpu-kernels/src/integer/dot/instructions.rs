//! What the tiles ask of a set of instructions.

/// One way to do that. A lane takes `DEPTH` neighbouring values of each operand at a step.
///
/// Only a `Multiplier` leads to an implementor, so code that runs with one knows that the CPU has
/// it. Those for shorts take pairs of `i16` in the place of four bytes.
pub(crate) trait Dot {
    /// Four where bytes are multiplied as they are, and two where they are widened first.
    const DEPTH: usize;
    const LANES: usize = size_of::<Self::Sums>() / size_of::<i32>();
    /// The columns of a tile: two vectors or four, as many as leave its sums in registers.
    const PANEL: usize;
    /// What `accumulate` takes from each unsigned value.
    const LEFT_OFFSET: i32 = 0;
    /// Laid out as an array of `i32`.
    type Sums: Copy;
    type Weights: Copy;

    /// Runs `kernel` in a function of its own that is compiled for these instructions.
    #[inline(never)]
    fn enter(kernel: impl FnOnce()) {
        kernel();
    }

    /// # Safety
    /// `from` is readable for `LANES * DEPTH` bytes.
    unsafe fn load(from: *const i8) -> Self::Weights;

    /// `word` holds `DEPTH` unsigned values in fields of equal width, the first lowest.
    fn accumulate(sums: Self::Sums, word: i32, weights: Self::Weights) -> Self::Sums;
}
