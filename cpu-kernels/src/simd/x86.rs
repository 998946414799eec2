//! AVX2 with FMA and F16C, and AVX-512 as Skylake has it.

use core::arch::x86_64::*;
use core::sync::atomic::{AtomicUsize, Ordering};

use pulp::cast;
use pulp::x86::{V3, V4};
use raw_cpuid::{CacheType, CpuId, CpuIdReaderNative};

use super::{Isa, Vector};

/// Runs a kernel in a function of its own that is compiled for features which the CPU must have.
macro_rules! with_features {
    ($features:literal, $kernel:expr) => {{
        #[target_feature(enable = $features)]
        #[inline(never)]
        fn enter<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        enter($kernel)
    }};
}

pub(crate) use with_features;

/// Combines two shuffles of the same two vectors.
macro_rules! halve {
    ($combine:ident, $first:path, $second:path, $a:expr, $b:expr) => {{
        let [a, b] = [cast($a.0), cast($b.0)];
        $combine(Vector(cast($first(a, b))), Vector(cast($second(a, b))))
    }};
}

#[derive(Clone, Copy)]
pub(crate) struct Avx2;

impl Avx2 {
    /// A mask of the first `count` lanes.
    #[inline(always)]
    fn first_lanes(count: usize) -> __m256i {
        // SAFETY: the CPU has AVX2, as `Isa` says.
        unsafe {
            _mm256_cmpgt_epi32(
                _mm256_set1_epi32(count as i32),
                _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
            )
        }
    }
}

impl Isa for Avx2 {
    type Pulp = V3;
    // SAFETY: `dispatch!` names this type only after detecting `V3`.
    const PULP: V3 = unsafe { V3::new_unchecked() };
    const TILE_VECTORS: usize = 2;
    const MAX_PREFERS_SECOND: bool = true;
    const CONVERTS_F16: bool = true;
    const SKIPS_ZEROS: bool = true;

    #[inline(always)]
    fn enter<R>(kernel: impl FnOnce() -> R) -> R {
        // SAFETY: `Level::available` has found these features.
        unsafe { with_features!("avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt", kernel) }
    }

    #[inline(always)]
    unsafe fn load_partial(from: *const f32, count: usize) -> Vector<Self> {
        // SAFETY: the mask keeps to the floats that the caller vouches for.
        Vector(cast(unsafe { _mm256_maskload_ps(from, Self::first_lanes(count)) }))
    }

    #[inline(always)]
    unsafe fn store_partial(value: Vector<Self>, to: *mut f32, count: usize) {
        // SAFETY: the mask keeps to the floats that the caller vouches for.
        unsafe { _mm256_maskstore_ps(to, Self::first_lanes(count), cast(value.0)) }
    }

    #[inline(always)]
    fn fold_each(
        [a, b, c, d, e, f]: [Vector<Self>; 6],
        combine: impl Fn(Vector<Self>, Vector<Self>) -> Vector<Self>,
    ) -> Vector<Self> {
        // SAFETY: the CPU has AVX2.
        unsafe {
            let ab = halve!(combine, _mm256_unpacklo_ps, _mm256_unpackhi_ps, a, b);
            let cd = halve!(combine, _mm256_unpacklo_ps, _mm256_unpackhi_ps, c, d);
            let ef = halve!(combine, _mm256_unpacklo_ps, _mm256_unpackhi_ps, e, f);
            let abcd =
                halve!(combine, _mm256_shuffle_ps::<0x44>, _mm256_shuffle_ps::<0xee>, ab, cd);
            let ef = halve!(combine, _mm256_shuffle_ps::<0x44>, _mm256_shuffle_ps::<0xee>, ef, ef);
            halve!(
                combine,
                _mm256_permute2f128_ps::<0x20>,
                _mm256_permute2f128_ps::<0x31>,
                abcd,
                ef
            )
        }
    }

    #[inline(always)]
    fn mul_add_f64(a: f64, b: f64, c: f64) -> f64 {
        // SAFETY: the CPU has FMA.
        unsafe { _mm_cvtsd_f64(_mm_fmadd_sd(_mm_set_sd(a), _mm_set_sd(b), _mm_set_sd(c))) }
    }

    #[inline(always)]
    fn nonzero_lanes(vector: Vector<Self>) -> u16 {
        // SAFETY: the CPU has AVX2.
        unsafe {
            _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_NEQ_UQ>(cast(vector.0), _mm256_setzero_ps()))
                as u16
        }
    }

    #[inline(always)]
    fn count_below(numbers: &[i32; 16], bound: i32) -> u32 {
        let [low, high]: [__m256i; 2] = cast(*numbers);
        // SAFETY: the CPU has AVX2.
        unsafe {
            let bound = _mm256_set1_epi32(bound);
            let (low, high) = (_mm256_cmpgt_epi32(bound, low), _mm256_cmpgt_epi32(bound, high));
            _mm256_movemask_epi8(_mm256_packs_epi32(low, high)).count_ones() / 2
        }
    }

    #[inline(always)]
    fn branch_bytes(
        bytes: Vector<Self>,
        here: u8,
        ranks: Vector<Self>,
        bound: u8,
        there: u8,
    ) -> Vector<Self> {
        // SAFETY: the CPU has AVX2.
        unsafe {
            let is_here = _mm256_cmpeq_epi8(cast(bytes.0), _mm256_set1_epi8(here as i8));
            let is_above = _mm256_cmpgt_epi8(cast(ranks.0), _mm256_set1_epi8(bound as i8));
            let change = _mm256_and_si256(is_above, _mm256_set1_epi8((here ^ there) as i8));
            Vector(cast(_mm256_xor_si256(cast(bytes.0), _mm256_and_si256(is_here, change))))
        }
    }

    #[inline(always)]
    fn from_integers(bits: Vector<Self>) -> Vector<Self> {
        // SAFETY: the CPU has AVX2.
        Vector(cast(unsafe { _mm256_cvtepi32_ps(cast(bits.0)) }))
    }

    #[inline(always)]
    unsafe fn load_bytes(from: *const u8, count: usize, flip: u8) -> Vector<Self> {
        let mut bytes = [0; 8];
        // SAFETY: the CPU has AVX2, and the caller vouches for the bytes.
        unsafe {
            from.copy_to_nonoverlapping(bytes.as_mut_ptr(), count);
            let lanes = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_ne_bytes(bytes)));
            Vector(cast(_mm256_cvtepi32_ps(_mm256_xor_si256(
                lanes,
                _mm256_set1_epi32(flip.into()),
            ))))
        }
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const u16) -> Option<Vector<Self>> {
        // SAFETY: the CPU has F16C, and the caller vouches for the lanes.
        Some(Vector(cast(unsafe { _mm256_cvtph_ps(_mm_loadu_si128(from.cast())) })))
    }

    #[inline(always)]
    unsafe fn store_f16(floats: Vector<Self>, to: *mut u16) {
        // SAFETY: the CPU has F16C, and the caller vouches for the lanes.
        unsafe {
            _mm_storeu_si128(
                to.cast(),
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(floats.0)),
            )
        }
    }

    #[inline(always)]
    unsafe fn store_low_bytes(bits: Vector<Self>, to: *mut u8, count: usize) {
        // SAFETY: the CPU has AVX2, and the caller vouches for the bytes.
        unsafe {
            let halves = _mm256_shuffle_epi8(cast(bits.0), _mm256_set1_epi32(0x0c08_0400));
            let bytes = _mm_unpacklo_epi32(
                _mm256_castsi256_si128(halves),
                _mm256_extracti128_si256::<1>(halves),
            );
            to.copy_from_nonoverlapping((&raw const bytes).cast(), count);
        }
    }

    #[inline(always)]
    unsafe fn transpose(from: *const f32, stride: usize, to: [*mut f32; 8]) {
        // Loading rows `i` and `i + 4` into the halves of one register leaves only 4×4 transposes
        // within halves.
        for left in [0, 4] {
            // SAFETY: the CPU has AVX2, and all accesses are inside what the caller vouches for.
            unsafe {
                let mut rows = [_mm256_setzero_ps(); 4];
                for (i, row) in rows.iter_mut().enumerate() {
                    *row = _mm256_loadu2_m128(
                        from.add((i + 4) * stride + left),
                        from.add(i * stride + left),
                    );
                }
                let low =
                    [_mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3])];
                let high =
                    [_mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3])];
                _mm256_storeu_ps(to[left], _mm256_shuffle_ps::<0x44>(low[0], low[1]));
                _mm256_storeu_ps(to[left + 1], _mm256_shuffle_ps::<0xee>(low[0], low[1]));
                _mm256_storeu_ps(to[left + 2], _mm256_shuffle_ps::<0x44>(high[0], high[1]));
                _mm256_storeu_ps(to[left + 3], _mm256_shuffle_ps::<0xee>(high[0], high[1]));
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Avx512;

impl Isa for Avx512 {
    type Pulp = V4;
    // SAFETY: `dispatch!` names this type only after detecting `V4`.
    const PULP: V4 = unsafe { V4::new_unchecked() };
    const TILE_VECTORS: usize = 4;
    const MAX_PREFERS_SECOND: bool = true;
    const CONVERTS_F16: bool = true;
    const SKIPS_ZEROS: bool = true;

    #[inline(always)]
    fn enter<R>(kernel: impl FnOnce() -> R) -> R {
        // SAFETY: `V4` has these features.
        unsafe {
            with_features!(
                "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt",
                kernel
            )
        }
    }

    #[inline(always)]
    unsafe fn load_partial(from: *const f32, count: usize) -> Vector<Self> {
        // SAFETY: the mask keeps to the floats that the caller vouches for.
        Vector(cast(unsafe { _mm512_maskz_loadu_ps((1 << count) - 1, from) }))
    }

    #[inline(always)]
    unsafe fn store_partial(value: Vector<Self>, to: *mut f32, count: usize) {
        // SAFETY: the mask keeps to the floats that the caller vouches for.
        unsafe { _mm512_mask_storeu_ps(to, (1 << count) - 1, cast(value.0)) }
    }

    #[inline(always)]
    fn fold_each(
        [a, b, c, d, e, f]: [Vector<Self>; 6],
        combine: impl Fn(Vector<Self>, Vector<Self>) -> Vector<Self>,
    ) -> Vector<Self> {
        // SAFETY: the CPU has AVX-512.
        unsafe {
            let ab = halve!(combine, _mm512_unpacklo_ps, _mm512_unpackhi_ps, a, b);
            let cd = halve!(combine, _mm512_unpacklo_ps, _mm512_unpackhi_ps, c, d);
            let ef = halve!(combine, _mm512_unpacklo_ps, _mm512_unpackhi_ps, e, f);
            let abcd =
                halve!(combine, _mm512_shuffle_ps::<0x44>, _mm512_shuffle_ps::<0xee>, ab, cd);
            let ef = halve!(combine, _mm512_shuffle_ps::<0x44>, _mm512_shuffle_ps::<0xee>, ef, ef);
            let all = halve!(
                combine,
                _mm512_shuffle_f32x4::<0x44>,
                _mm512_shuffle_f32x4::<0xee>,
                abcd,
                ef
            );
            halve!(combine, _mm512_shuffle_f32x4::<0x88>, _mm512_shuffle_f32x4::<0xdd>, all, all)
        }
    }

    #[inline(always)]
    fn mul_add_f64(a: f64, b: f64, c: f64) -> f64 {
        Avx2::mul_add_f64(a, b, c)
    }

    /// Asking takes microseconds in a virtual machine, so the answer is kept.
    fn first_level_cache() -> usize {
        static BYTES: AtomicUsize = AtomicUsize::new(0);
        if BYTES.load(Ordering::Relaxed) == 0 {
            let mut caches = CpuId::with_cpuid_reader(CpuIdReaderNative)
                .get_cache_parameters()
                .into_iter()
                .flatten();
            let cache =
                caches.find(|cache| cache.level() == 1 && cache.cache_type() == CacheType::Data);
            let bytes = cache.map(|it| it.associativity() * it.coherency_line_size() * it.sets());
            BYTES.store(bytes.unwrap_or(Avx2::first_level_cache()), Ordering::Relaxed);
        }
        BYTES.load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn nonzero_lanes(vector: Vector<Self>) -> u16 {
        // SAFETY: the CPU has AVX-512.
        unsafe { _mm512_cmp_ps_mask::<_CMP_NEQ_UQ>(cast(vector.0), _mm512_setzero_ps()) }
    }

    #[inline(always)]
    fn count_below(numbers: &[i32; 16], bound: i32) -> u32 {
        // SAFETY: the CPU has AVX-512.
        unsafe { _mm512_cmpgt_epi32_mask(_mm512_set1_epi32(bound), cast(*numbers)).count_ones() }
    }

    #[inline(always)]
    unsafe fn load_bytes(from: *const u8, count: usize, flip: u8) -> Vector<Self> {
        // SAFETY: the CPU has AVX-512, and the mask keeps to the bytes that the caller vouches for.
        unsafe {
            let bytes = _mm_maskz_loadu_epi8(((1u32 << count) - 1) as u16, from.cast());
            let flipped = _mm_xor_si128(bytes, _mm_set1_epi8(flip as i8));
            Vector(cast(_mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(flipped))))
        }
    }

    #[inline(always)]
    fn masked_above(table: &[i32; 64], [indices, masks, bounds]: [&[i32; 8]; 3]) -> Option<u8> {
        let ([a, b, c, d], indices): ([__m512i; 4], __m256i) = (cast(*table), cast(*indices));
        // SAFETY: the CPU has AVX-512, with its instructions on shorter vectors.
        unsafe {
            let wide = _mm512_castsi256_si512(indices);
            let low = _mm512_castsi512_si256(_mm512_permutex2var_epi32(a, wide, b));
            let high = _mm512_castsi512_si256(_mm512_permutex2var_epi32(c, wide, d));
            let is_high = _mm256_test_epi32_mask(indices, _mm256_set1_epi32(32));
            let entries =
                _mm256_and_si256(_mm256_mask_blend_epi32(is_high, low, high), cast(*masks));
            Some(_mm256_cmpgt_epi32_mask(entries, cast(*bounds)))
        }
    }

    #[inline(always)]
    fn branch_bytes(
        bytes: Vector<Self>,
        here: u8,
        ranks: Vector<Self>,
        bound: u8,
        there: u8,
    ) -> Vector<Self> {
        // SAFETY: the CPU has AVX-512BW.
        unsafe {
            let is_above = _mm512_cmpgt_epi8_mask(cast(ranks.0), _mm512_set1_epi8(bound as i8));
            let moves =
                _mm512_mask_cmpeq_epi8_mask(is_above, cast(bytes.0), _mm512_set1_epi8(here as i8));
            Vector(cast(_mm512_mask_mov_epi8(cast(bytes.0), moves, _mm512_set1_epi8(there as i8))))
        }
    }

    #[inline(always)]
    fn from_integers(bits: Vector<Self>) -> Vector<Self> {
        // SAFETY: the CPU has AVX-512.
        Vector(cast(unsafe { _mm512_cvtepi32_ps(cast(bits.0)) }))
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const u16) -> Option<Vector<Self>> {
        // SAFETY: the CPU has AVX-512, and the caller vouches for the lanes.
        Some(Vector(cast(unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) })))
    }

    #[inline(always)]
    unsafe fn store_f16(floats: Vector<Self>, to: *mut u16) {
        // SAFETY: the CPU has AVX-512, and the caller vouches for the lanes.
        unsafe {
            _mm256_storeu_si256(
                to.cast(),
                _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(floats.0)),
            )
        }
    }

    #[inline(always)]
    unsafe fn store_low_bytes(bits: Vector<Self>, to: *mut u8, count: usize) {
        let mask = (1_u32.wrapping_shl(count as u32) - 1) as u16;
        // SAFETY: the CPU has AVX-512, and the mask keeps to the bytes that the caller vouches for.
        unsafe { _mm_mask_storeu_epi8(to.cast(), mask, _mm512_cvtepi32_epi8(cast(bits.0))) }
    }

    #[inline(always)]
    unsafe fn transpose(from: *const f32, stride: usize, to: [*mut f32; 8]) {
        // SAFETY: the contract is the same, and AVX-512 includes AVX2.
        unsafe { Avx2::transpose(from, stride, to) }
    }
}
