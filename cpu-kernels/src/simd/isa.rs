//! What a kernel may ask of an instruction set.

use pulp::Simd;

/// The most lanes that any [`Vector`] has.
pub(crate) const MAX_LANES: usize = 16;

/// An instruction set. Kernels are generic over it and `#[inline(always)]`, as are the closures
/// inside them: code that is not inlined into [`Isa::enter`] is compiled without the instructions.
///
/// Only `dispatch!` names the implementors, so a kernel that runs with one knows that the CPU has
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
    /// Whether [`Isa::load_f16`] and [`Isa::store_f16`] do anything.
    const CONVERTS_F16: bool = false;
    /// Whether a product has been measured to gain by skipping zeros.
    const SKIPS_ZEROS: bool = false;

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

    /// Loads a vector of `f16` as floats, if one instruction does that.
    ///
    /// # Safety
    /// `from` is readable for the lanes.
    #[inline(always)]
    unsafe fn load_f16(_from: *const u16) -> Option<Vector<Self>> {
        None
    }

    /// Stores the nearest `f16` of each lane, if one instruction does that.
    ///
    /// # Safety
    /// `to` is writable for the lanes.
    #[inline(always)]
    unsafe fn store_f16(_floats: Vector<Self>, _to: *mut u16) {}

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

    /// Combines the lanes of each of six vectors, and gives the results in the first six lanes.
    #[inline(always)]
    fn fold_each(
        vectors: [Vector<Self>; 6],
        combine: impl Fn(Vector<Self>, Vector<Self>) -> Vector<Self>,
    ) -> Vector<Self> {
        let mut lanes = [[0.0; MAX_LANES]; 6];
        vectors.iter().zip(&mut lanes).for_each(|(vector, lanes)| vector.write(lanes));
        let column = |lane: usize| Vector::read(&lanes.map(|lanes| lanes[lane]));
        (1..Self::LANES).map(column).fold(column(0), combine)
    }

    /// `a * b + c`, fused where `core` offers that.
    #[inline(always)]
    fn mul_add_f64(a: f64, b: f64, c: f64) -> f64 {
        a * b + c
    }

    /// The bytes of a core's fastest cache for data.
    fn first_level_cache() -> usize {
        32 << 10
    }

    /// A bit for each lane that is not zero.
    #[inline(always)]
    fn nonzero_lanes(vector: Vector<Self>) -> u16 {
        let mut lanes = [0.0; MAX_LANES];
        vector.write(&mut lanes);
        (0..Self::LANES).map(|lane| u16::from(lanes[lane] != 0.0) << lane).sum()
    }

    /// How many of the `numbers` are below `bound`.
    #[inline(always)]
    fn count_below(numbers: &[i32; 16], bound: i32) -> u32 {
        numbers.iter().map(|&number| u32::from(number < bound)).sum()
    }

    /// A bit for each lane in which `table[index] & mask > bound`, if registers can look that up.
    /// Gathers are no way: some CPUs take fifty cycles for one.
    #[inline(always)]
    fn masked_above(_table: &[i32; 64], _indices_masks_bounds: [&[i32; 8]; 3]) -> Option<u8> {
        None
    }

    /// For vectors of bytes: `there` where one is `here` and its rank is above `bound`, as an `i8`.
    #[inline(always)]
    fn branch_bytes(
        mut bytes: Vector<Self>,
        here: u8,
        ranks: Vector<Self>,
        bound: u8,
        there: u8,
    ) -> Vector<Self> {
        let ranks = pulp::bytemuck::bytes_of(&ranks.0);
        for (byte, &rank) in pulp::bytemuck::bytes_of_mut(&mut bytes.0).iter_mut().zip(ranks) {
            let moves = (*byte == here) & (rank.cast_signed() > bound.cast_signed());
            *byte = if moves { there } else { *byte };
        }
        bytes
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

/// `S::LANES` floats. A plain `f32` stands for itself in every lane wherever an operand is
/// expected.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Vector<S: Isa>(pub(super) <S::Pulp as Simd>::f32s);
