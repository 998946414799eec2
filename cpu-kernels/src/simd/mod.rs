//! Instruction sets, and the choice among them at run time.

mod isa;
mod lanes;
pub(crate) mod portable;
mod vector;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

pub(crate) use isa::{Isa, MAX_LANES, Vector};
pub(crate) use onnx_model_math::{Functions, SIGN_BIT};
pub(crate) use vector::Unaligned;

/// Asks for the cache line of `address`, which need not be valid, ahead of its use.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// As [`prefetch`], into the first-level cache: for a line that is needed within a few kilobytes.
#[inline(always)]
pub(crate) fn prefetch_near<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// An instruction set that this CPU has. Values come from [`Level::available`] alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon,
    #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
    Simd128,
    Scalar,
    /// The shapes of AVX-512 on plain arrays.
    #[cfg(test)]
    Emulated,
}

#[cfg(test)]
std::thread_local! {
    /// Takes the place of the best level for calls made on this thread.
    pub(crate) static FORCED_LEVEL: core::cell::Cell<Option<Level>> = const { core::cell::Cell::new(None) };
}

impl Level {
    /// The levels of this CPU, best first.
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            (Self::Avx512, pulp::x86::V4::is_available()),
            #[cfg(target_arch = "x86_64")]
            (
                Self::Avx2,
                pulp::x86::V3::is_available() && pulp::core_arch::x86::F16c::is_available(),
            ),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            (Self::Neon, true),
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            (Self::Simd128, true),
            (Self::Scalar, true),
            #[cfg(test)]
            (Self::Emulated, true),
        ];
        levels.into_iter().filter_map(|(level, present)| present.then_some(level))
    }

    /// The best level that `ONNX_MODEL_ISA` allows.
    pub(crate) fn current() -> Self {
        #[cfg(test)]
        if let Some(level) = FORCED_LEVEL.get() {
            return level;
        }
        #[cfg(feature = "std")]
        {
            static LEVEL: std::sync::OnceLock<Level> = std::sync::OnceLock::new();
            *LEVEL.get_or_init(|| {
                let cap = std::env::var("ONNX_MODEL_ISA").unwrap_or_default();
                Self::available()
                    .find(|level| level.name().eq_ignore_ascii_case(&cap))
                    .unwrap_or_else(Self::best)
            })
        }
        #[cfg(not(feature = "std"))]
        Self::best()
    }

    pub(crate) fn best() -> Self {
        Self::available().next().unwrap_or(Self::Scalar)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => "avx2",
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Self::Neon => "neon",
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            Self::Simd128 => "simd128",
            Self::Scalar => "scalar",
            #[cfg(test)]
            Self::Emulated => "emulated",
        }
    }

    pub(crate) fn lanes(self) -> usize {
        dispatch!(self, |S| S::LANES)
    }

    /// The columns of a full matrix tile.
    pub(crate) fn tile_width(self) -> usize {
        dispatch!(self, |S| S::LANES * S::TILE_VECTORS)
    }
}

/// `dispatch!(level, |S| expression)` evaluates the expression with `S` as the level's [`Isa`].
macro_rules! dispatch {
    ($level:expr, |$isa:ident| $body:expr) => {{
        use $crate::simd::{self, Level};
        match $level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => simd::dispatch!(@arm $isa = simd::x86::Avx512, $body),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => simd::dispatch!(@arm $isa = simd::x86::Avx2, $body),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Level::Neon => simd::dispatch!(@arm $isa = simd::portable::Neon, $body),
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            Level::Simd128 => simd::dispatch!(@arm $isa = simd::portable::Simd128, $body),
            Level::Scalar => simd::dispatch!(@arm $isa = simd::portable::Scalar, $body),
            #[cfg(test)]
            Level::Emulated => simd::dispatch!(@arm $isa = simd::portable::Emulated, $body),
        }
    }};
    (@arm $isa:ident = $implementor:ty, $body:expr) => {{
        type $isa = $implementor;
        $body
    }};
}

/// As [`dispatch!`], with the expression compiled for the instruction set: the way to call a
/// kernel.
macro_rules! vectorized {
    ($level:expr, |$isa:ident| $body:expr) => {
        $crate::simd::dispatch!($level, |$isa| <$isa as $crate::simd::Isa>::enter(
            #[inline(always)]
            || $body
        ))
    };
}

/// `for_vectors!(S, length, |lanes| body)` runs the body with each vector's range of `0..length`.
/// The short last range gets its own copy of the body, so that the loop knows its vectors to be
/// whole.
macro_rules! for_vectors {
    ($isa:ty, $length:expr, |$lanes:ident| $body:expr) => {{
        let (length, width) = ($length, <$isa>::LANES);
        // Counting vectors lets the compiler see that no end overflows, and so that each range has
        // `width` lanes.
        for index in 0..length / width {
            let $lanes = index * width..index * width + width;
            $body;
        }
        let start = length / width * width;
        if start < length {
            let $lanes = start..length;
            $body;
        }
    }};
}

pub(crate) use {dispatch, for_vectors, vectorized};
