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
    /// A row of shorts times weights that are bytes in memory, and shorts in a register.
    ShortsByBytes,
    /// A row of unsigned bytes with a zero point, times signed ones.
    Bytes,
}

impl Format {
    /// The fields of a word.
    pub const fn fields(self) -> usize {
        if matches!(self, Self::Bytes) { 4 } else { 2 }
    }

    /// The bytes that a panel has for a word.
    pub const fn word_size(self) -> usize {
        if matches!(self, Self::ShortsByBytes) { 2 } else { 4 }
    }

    pub const fn has_narrow_weights(self) -> bool {
        matches!(self, Self::ShortsByBytes | Self::Bytes)
    }

    /// The most numbers that share a step. Longer blocks round more, and shorter ones take longer.
    pub const fn block_length(self) -> usize {
        if self.has_narrow_weights() { 128 } else { 384 }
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

    /// # Safety
    /// `from` is readable for a vector's words, as a panel has them.
    unsafe fn load(from: *const u8) -> Vector<Self::Isa>;

    /// The sums wrap.
    fn accumulate(
        sums: Vector<Self::Isa>,
        left: Vector<Self::Isa>,
        right: Vector<Self::Isa>,
    ) -> Vector<Self::Isa>;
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
            Avx512PairedShorts, Avx512VnniShorts, Avx512Shorts, Avx2VnniShorts, Avx2Shorts; 1, 0)
    };
    ($level:expr, bytes, |$name:ident| $body:expr, else $other:expr) => {
        $crate::rounded::method::with_method!(@ $level, $name, $body, $other;
            Avx512Bytes, Avx512Bytes, Avx512ShortsByBytes, Avx2Bytes, Avx2ShortsByBytes; 3, 2)
    };
    (@ $level:expr, $name:ident, $body:expr, $other:expr;
        $with_adders:ident, $wide_vnni:ident, $wide:ident, $narrow_vnni:ident, $narrow:ident;
        $emulated_vnni:literal, $emulated:literal) => {{
        use $crate::rounded::method;
        #[allow(unused_macros, reason = "some targets have no method")]
        macro_rules! arm {
            ($implementor:ty) => {{
                type $name = $implementor;
                $body
            }};
        }
        match ($level, method::has_vnni($level)) {
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, true) if method::x86::has_spare_adders() => arm!(method::x86::$with_adders),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, true) => arm!(method::x86::$wide_vnni),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, false) => arm!(method::x86::$wide),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, true) => arm!(method::x86::$narrow_vnni),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, false) => arm!(method::x86::$narrow),
            #[cfg(test)]
            (Level::Emulated, true) => arm!(method::Emulated<$emulated_vnni>),
            #[cfg(test)]
            (Level::Emulated, false) => arm!(method::Emulated<$emulated>),
            _ => $other,
        }
    }};
}

pub(super) use with_method;
