//! The instructions that multiply rounded numbers.
//!
//! A lane of 32 bits is a word, which holds two fields of 16 bits or four of 8. A step multiplies the
//! fields of one word of a row by those of one word of each column, and adds the products.

#[cfg(test)]
mod emulated;
#[cfg(target_arch = "x86_64")]
pub(super) mod x86;

#[cfg(test)]
pub(super) use emulated::Emulated;
#[cfg(target_arch = "x86_64")]
pub(super) use x86::has_spare_adders;

use crate::integer::dot::Multiplier;
use crate::simd::{Isa, Level, Vector};

/// The widths of the two operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Shorts,
    /// The same, with two of every three steps done in one multiplication, by Winograd's identity
    /// a₀b₀ + a₁b₁ = (a₀ + b₁)(a₁ + b₀) − a₀a₁ − b₀b₁. The last two terms are one sum for each row and each
    /// column. See S. Winograd, "A new algorithm for inner product", 1968.
    PairedShorts,
    /// A row of unsigned bytes with a zero point, times signed ones.
    Bytes,
    /// The same in a smaller range, for CPUs that multiply bytes only into shorts. The first two fields of
    /// two neighbouring words add up within a short, and so do the last two. That saves a quarter of the
    /// multiplications that shorts take.
    SmallBytes,
}

impl Format {
    pub const fn has_bytes(self) -> bool {
        matches!(self, Self::Bytes | Self::SmallBytes)
    }

    /// The fields of a word.
    pub const fn fields(self) -> usize {
        if self.has_bytes() { 4 } else { 2 }
    }

    /// Whether so many operands are in registers at once that the sums of only half a tile fit beside them.
    pub const fn halves_tiles(self) -> bool {
        matches!(self, Self::SmallBytes)
    }

    /// The steps of one turn of the inner loop.
    pub const fn turn(self) -> usize {
        if self.halves_tiles() { 4 } else { 3 }
    }

    /// The most numbers that share a step. Longer blocks round more, and shorter ones take longer.
    pub const fn block_length(self) -> usize {
        if self.has_bytes() { 128 } else { 384 }
    }
}

/// One way to compute a [`Format`]. Vectors only carry the bits of words and sums.
///
/// Only [`with_method!`] names the implementors, so code that runs with one knows that the CPU has it.
pub(super) trait Method: Send + Sync + 'static {
    type Isa: Isa;
    const FORMAT: Format;
    /// The width of a tile: as many vectors as leave its sums in registers.
    const VECTORS: usize;
    /// How many times as fast as that of floats its inner loop is.
    const SPEEDUP: f32;

    /// Runs `kernel` in a function of its own that is compiled for these instructions.
    fn enter(kernel: impl FnOnce());

    /// The sums wrap.
    fn accumulate(
        sums: Vector<Self::Isa>,
        left: Vector<Self::Isa>,
        right: Vector<Self::Isa>,
    ) -> Vector<Self::Isa>;

    /// Two steps of [`Format::SmallBytes`].
    #[inline(always)]
    fn accumulate_two(
        sums: Vector<Self::Isa>,
        left: [Vector<Self::Isa>; 2],
        right: [Vector<Self::Isa>; 2],
    ) -> Vector<Self::Isa> {
        Self::accumulate(Self::accumulate(sums, left[0], right[0]), left[1], right[1])
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn has_spare_adders() -> bool {
    false
}

pub(super) fn has_vnni(level: Level) -> bool {
    Multiplier::best(level).takes_bytes
}

/// `with_method!(level, shorts, |M| expression, else other)` evaluates the expression with `M` as the
/// fastest [`Method`] for weights of `shorts` or of `bytes`, or the other if the CPU has none. Arm
/// multiplies no more shorts than floats at a time.
macro_rules! with_method {
    ($level:expr, shorts, |$name:ident| $body:expr, else $other:expr) => {
        $crate::rounded::method::with_method!(@ $level, $name, $body, $other;
            (Avx512, true, true) => Avx512PairedShorts,
            (Avx512, true, false) => Avx512VnniShorts,
            (Avx512, false, _) => Avx512Shorts,
            (Avx2, true, _) => Avx2VnniShorts,
            (Avx2, false, _) => Avx2Shorts;
            1, 0)
    };
    ($level:expr, bytes, |$name:ident| $body:expr, else $other:expr) => {
        $crate::rounded::method::with_method!(@ $level, $name, $body, $other;
            (Avx512, true, _) => Avx512Bytes,
            (Avx512, false, _) => Avx512SmallBytes,
            (Avx2, true, _) => Avx2Bytes,
            (Avx2, false, _) => Avx2SmallBytes;
            2, 3)
    };
    (@ $level:expr, $name:ident, $body:expr, $other:expr;
        $(($set:ident, $has_vnni:pat, $has_spare_adders:pat) => $implementor:ident),*;
        $emulated_vnni:literal, $emulated:literal) => {{
        use $crate::rounded::method;
        match ($level, method::has_vnni($level), method::has_spare_adders()) {
            $(
                #[cfg(target_arch = "x86_64")]
                (Level::$set, $has_vnni, $has_spare_adders) => {
                    type $name = method::x86::$implementor;
                    $body
                }
            )*
            #[cfg(test)]
            (Level::Emulated, true, _) => {
                type $name = method::Emulated<$emulated_vnni>;
                $body
            }
            #[cfg(test)]
            (Level::Emulated, false, _) => {
                type $name = method::Emulated<$emulated>;
                $body
            }
            _ => $other,
        }
    }};
}

pub(super) use with_method;
