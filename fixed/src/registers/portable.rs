//! Targets whose registers are known when they are compiled for.

/// The kind of registers that a CPU has.
#[derive(Clone, Copy, Debug)]
pub struct Registers(());

impl Registers {
    #[inline(always)]
    pub fn best() -> Self {
        Self(())
    }

    pub fn available() -> impl Iterator<Item = Self> {
        [Self(())].into_iter()
    }

    /// Runs a step in a function of its own, which keeps the time to compile a model linear.
    #[inline(never)]
    pub fn enter(self, step: impl FnOnce()) {
        step();
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod narrow {
    use core::arch::aarch64::*;

    crate::vector::vectors! {
        F32x4(float32x4_t) = [f32; 4]: vdupq_n_f32, vaddq_f32, vmulq_f32;
        I32x4(int32x4_t) = [i32; 4]: vdupq_n_s32, vaddq_s32, vmulq_s32;
    }
}

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
mod narrow {
    use core::arch::wasm32::*;

    crate::vector::vectors! {
        F32x4(v128) = [f32; 4]: f32x4_splat, f32x4_add, f32x4_mul;
        I32x4(v128) = [i32; 4]: i32x4_splat, i32x4_add, i32x4_mul;
    }
}

core::cfg_select! {
    any(all(target_arch = "aarch64", target_feature = "neon"), all(target_arch = "wasm32", target_feature = "simd128")) => {
        pub use narrow::{F32x4, I32x4};
        pub use crate::__narrow_form as form_for_target;
    }
    _ => {
        pub use crate::__scalar_form as form_for_target;
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __narrow_form {
    ($narrow:expr, $scalar:expr) => {
        $narrow
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __scalar_form {
    ($narrow:expr, $scalar:expr) => {
        $scalar
    };
}

/// Runs the form of a step that suits the target.
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    ($registers:ident, $step:expr $(,)?) => {
        $registers.enter(
            #[inline(always)]
            || $step,
        )
    };
    ($registers:ident, $avx512:expr, $avx2:expr, $narrow:expr, $scalar:expr $(,)?) => {
        $crate::__dispatch!($registers, $crate::__private::form_for_target!($narrow, $scalar))
    };
}
