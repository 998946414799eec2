//! The instructions that multiply unsigned bytes by signed ones and add the products to 32-bit
//! sums, exactly.

mod instructions;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub(crate) mod neon;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
pub(crate) mod wasm;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

pub(crate) use instructions::Dot;

use crate::simd::Level;

/// Plain arrays, for the compiler to vectorise.
pub(crate) struct Portable<const LANES: usize, const VECTORS: usize, const DEPTH: usize>;

impl<const LANES: usize, const VECTORS: usize, const DEPTH: usize> Dot
    for Portable<LANES, VECTORS, DEPTH>
{
    const DEPTH: usize = DEPTH;
    const PANEL: usize = VECTORS * LANES;
    type Sums = [i32; LANES];
    type Weights = [[i8; DEPTH]; LANES];

    #[inline(always)]
    unsafe fn load(from: *const i8) -> Self::Weights {
        // SAFETY: the caller vouches for the bytes.
        unsafe { from.cast::<Self::Weights>().read() }
    }

    #[inline]
    fn accumulate(mut sums: Self::Sums, word: i32, weights: Self::Weights) -> Self::Sums {
        for (sum, weights) in sums.iter_mut().zip(weights) {
            for (index, weight) in weights.into_iter().enumerate() {
                *sum =
                    sum.wrapping_add(((word >> (index * 32 / DEPTH)) & 0xff) * i32::from(weight));
            }
        }
        sums
    }
}

/// The shapes of AVX-512 for pairs of `i16`, on plain arrays.
#[cfg(test)]
pub(crate) struct Shorts;

#[cfg(test)]
impl Dot for Shorts {
    const DEPTH: usize = 4;
    const PANEL: usize = 64;
    type Sums = [i32; 16];
    type Weights = [[i16; 2]; 16];

    unsafe fn load(from: *const i8) -> Self::Weights {
        // SAFETY: the caller vouches for the bytes.
        unsafe { from.cast::<Self::Weights>().read_unaligned() }
    }

    fn accumulate(sums: Self::Sums, word: i32, weights: Self::Weights) -> Self::Sums {
        let pair =
            |[a, b]: [i16; 2]| (word << 16 >> 16) * i32::from(a) + (word >> 16) * i32::from(b);
        core::array::from_fn(|lane| sums[lane].wrapping_add(pair(weights[lane])))
    }
}

/// Stands for a [`Dot`] that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Multiplier {
    pub level: Level,
    /// Whether to use the level's optional instruction for bytes: VNNI, or Arm's dot product.
    pub takes_bytes: bool,
    /// Whether to use x86's older one, for weights whose [`super::saturation::SaturatingPairs`] is apart.
    pub adds_pairs: bool,
}

#[cfg(test)]
std::thread_local! {
    /// Makes calls on this thread do without the optional instructions.
    pub(crate) static FORCED_WIDENING: core::cell::Cell<bool> = const { core::cell::Cell::new(false) };
}

impl Multiplier {
    pub(crate) fn best(level: Level) -> Self {
        // A cap stands for an older CPU, which would lack them.
        #[cfg(not(test))]
        let is_allowed = level == Level::best();
        #[cfg(test)]
        let is_allowed = !FORCED_WIDENING.get();
        let is_present = match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 | Level::Avx2 => x86::has_vnni(level),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Level::Neon => neon::has_dot_product(),
            #[cfg(test)]
            Level::Emulated => true,
            _ => false,
        };
        Self { level, takes_bytes: is_allowed && is_present, adds_pairs: false }
    }

    pub(crate) fn depth(self) -> usize {
        with_dot!(self, |D| D::DEPTH)
    }

    pub(crate) fn panel(self) -> usize {
        with_dot!(self, |D| D::PANEL)
    }

    pub(crate) fn left_offset(self) -> i32 {
        with_dot!(self, |D| D::LEFT_OFFSET)
    }
}

/// `with_dot!(multiplier, |D| expression)` evaluates the expression with `D` as the multiplier's
/// [`Dot`].
macro_rules! with_dot {
    ($multiplier:expr, |$dot:ident| $body:expr) => {{
        use $crate::integer::dot;
        use $crate::simd::Level;
        macro_rules! arm {
            ($implementor:ty) => {{
                type $dot = $implementor;
                $body
            }};
        }
        match ($multiplier.level, $multiplier.takes_bytes) {
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, true) => arm!(dot::x86::Avx512Vnni),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, false) if $multiplier.adds_pairs => arm!(dot::x86::Avx512Pairs),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, false) => arm!(dot::x86::Avx512),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, true) => arm!(dot::x86::Avx2Vnni),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, false) if $multiplier.adds_pairs => arm!(dot::x86::Avx2Pairs),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, false) => arm!(dot::x86::Avx2),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            (Level::Neon, true) => arm!(dot::neon::DotProduct),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            (Level::Neon, false) => arm!(dot::neon::Neon),
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            (Level::Simd128, _) => arm!(dot::wasm::Simd128),
            (Level::Scalar, _) => arm!(dot::Portable<4, 2, 2>),
            #[cfg(test)]
            (Level::Emulated, true) => arm!(dot::Portable<16, 4, 4>),
            #[cfg(test)]
            (Level::Emulated, false) if $multiplier.adds_pairs => arm!(dot::Portable<16, 4, 4>),
            #[cfg(test)]
            (Level::Emulated, false) => arm!(dot::Portable<16, 4, 2>),
        }
    }};
}

pub(crate) use with_dot;
