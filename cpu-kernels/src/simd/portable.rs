//! The instruction sets that are part of their compilation target and need no detection.

use super::Isa;

/// Plain arrays, which the compiler maps to the target's baseline vectors if it has any.
#[derive(Clone, Copy)]
pub(crate) struct Scalar;

impl Isa for Scalar {
    type Pulp = pulp::Scalar128b;
    const PULP: Self::Pulp = pulp::Scalar128b;
    const TILE_VECTORS: usize = 2;
    const HAS_FMA: bool = false;
}

/// Plain arrays in the shapes of AVX-512, to test those shapes on any machine.
#[cfg(test)]
#[derive(Clone, Copy)]
pub(crate) struct Emulated;

#[cfg(test)]
impl Isa for Emulated {
    type Pulp = pulp::Scalar512b;
    const PULP: Self::Pulp = pulp::Scalar512b;
    const TILE_VECTORS: usize = 4;
    const HAS_FMA: bool = false;
    const SKIPS_ZEROS: bool = true;
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
#[derive(Clone, Copy)]
pub(crate) struct Neon;

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
impl Isa for Neon {
    type Pulp = pulp::aarch64::Neon;
    // SAFETY: the target has NEON.
    const PULP: Self::Pulp = unsafe { pulp::aarch64::Neon::new_unchecked() };
    const TILE_VECTORS: usize = 4;
}

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
#[derive(Clone, Copy)]
pub(crate) struct Simd128;

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
impl Isa for Simd128 {
    type Pulp = pulp::wasm::Simd128;
    // SAFETY: the target has SIMD.
    const PULP: Self::Pulp = unsafe { pulp::wasm::Simd128::new_unchecked() };
    const TILE_VECTORS: usize = 2;
    const HAS_FMA: bool = false;
}
