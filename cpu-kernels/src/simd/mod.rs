//! Instruction sets: what a kernel may ask of one, and the choice among them at run time.

pub(crate) mod math;
pub(crate) mod portable;
mod vector;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

pub(crate) use vector::{Unaligned, Vector};

/// The most lanes that any [`Vector`] has.
pub(crate) const MAX_LANES: usize = 16;

/// An instruction set. Kernels are generic over it and `#[inline(always)]`, as are the closures
/// inside them: code that is not inlined into [`Isa::enter`] is compiled without the instructions.
///
/// Only [`dispatch!`] names the implementors, so a kernel that runs with one knows that the CPU has
/// it.
pub(crate) trait Isa: Copy + 'static {
    type Pulp: pulp::Simd;
    const PULP: Self::Pulp;
    const LANES: usize = <Self::Pulp as pulp::Simd>::F32_LANES;
    /// The width of a matrix tile in vectors: as many as leave its sums in registers.
    const TILE_VECTORS: usize;
    /// Whether a fused multiply-add is one instruction.
    const HAS_FMA: bool = true;
    /// Whether the maximum and minimum instructions give their second operand when either is NaN.
    const MAX_PREFERS_SECOND: bool = false;

    /// Runs `kernel` in a function of its own that is compiled for this instruction set.
    #[inline(never)]
    fn enter<R>(kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    /// Loads `count` lanes, fewer than all, and zeroes the rest.
    ///
    /// # Safety
    /// `from` is readable for `count` floats. It need not be aligned.
    #[inline(always)]
    unsafe fn load_partial(from: *const f32, count: usize) -> Vector<Self> {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: the caller vouches for `from`, and `lanes` holds any vector.
        unsafe {
            from.cast::<[u8; 4]>().copy_to_nonoverlapping(lanes.as_mut_ptr().cast(), count);
            Vector::load(lanes.as_ptr())
        }
    }

    /// Stores the first `count` lanes, fewer than all.
    ///
    /// # Safety
    /// `to` is writable for `count` floats. It need not be aligned.
    #[inline(always)]
    unsafe fn store_partial(value: Vector<Self>, to: *mut f32, count: usize) {
        // SAFETY: a vector is `LANES` floats, and the caller vouches for `to`.
        unsafe { to.cast::<[u8; 4]>().copy_from_nonoverlapping((&raw const value).cast(), count) }
    }

    /// The floats nearest to the `i32` whose bits the lanes hold.
    #[inline(always)]
    fn from_integers(bits: Vector<Self>) -> Vector<Self> {
        let mut lanes = [0.0; MAX_LANES];
        bits.write(&mut lanes);
        for lane in &mut lanes[..Self::LANES] {
            *lane = lane.to_bits().cast_signed() as f32;
        }
        Vector::read(&lanes)
    }

    /// Loads `count` bytes, each after an exclusive or with `flip`, as floats.
    ///
    /// # Safety
    /// `from` is readable for `count` bytes, which are no more than the lanes.
    #[inline(always)]
    unsafe fn load_bytes(from: *const u8, count: usize, flip: u8) -> Vector<Self> {
        let (mut bytes, mut lanes) = ([0; MAX_LANES], [0.0; MAX_LANES]);
        // SAFETY: the caller vouches for the bytes.
        unsafe { from.copy_to_nonoverlapping(bytes.as_mut_ptr(), count) };
        for lane in 0..Self::LANES {
            lanes[lane] = (bytes[lane] ^ flip).into();
        }
        Vector::read(&lanes)
    }

    /// Stores the lowest byte of the first `count` lanes.
    ///
    /// # Safety
    /// `to` is writable for `count` bytes, which are no more than the lanes.
    #[inline(always)]
    unsafe fn store_low_bytes(bits: Vector<Self>, to: *mut u8, count: usize) {
        let (mut lanes, mut bytes) = ([0.0; MAX_LANES], [0; MAX_LANES]);
        bits.write(&mut lanes);
        for lane in 0..Self::LANES {
            bytes[lane] = lanes[lane].to_bits() as u8;
        }
        // SAFETY: the caller vouches for the bytes.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), count) }
    }

    /// Copies column `i` of an 8×8 block, whose rows are `stride` apart, to `to[i]`. It keeps every
    /// bit.
    ///
    /// # Safety
    /// The block is readable and each of `to` is writable for eight floats. Nothing need be
    /// aligned.
    #[inline(always)]
    unsafe fn transpose(from: *const f32, stride: usize, to: [*mut f32; 8]) {
        for (column, to) in to.into_iter().enumerate() {
            for row in 0..8 {
                // SAFETY: both places are inside what the caller vouches for.
                unsafe {
                    let bits = from.add(row * stride + column).cast::<u32>().read_unaligned();
                    to.add(row).cast::<u32>().write_unaligned(bits);
                }
            }
        }
    }
}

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
            (Self::Avx2, pulp::x86::V3::is_available()),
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
