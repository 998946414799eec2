//! Lets the shared functions of floats work on a register.

use onnx_model_math::{Lanes, Operand, Select};

use super::isa::{Isa, MAX_LANES, Vector};
use super::vector::Mask;

/// Methods that a vector has under the same name. Those in braces take operands, and the others a number of bits.
macro_rules! forwarded {
    ($($method:ident {$($operand:ident),*} ($($bits:ident)?) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $method(self, $($operand: impl Operand<Self>,)* $($bits: u32)?) -> $result {
            Vector::$method(self, $($operand.lanes(),)* $($bits)?)
        }
    )*};
}

impl<S: Isa> Lanes for Vector<S> {
    type Mask = Mask<S>;

    forwarded! {
        mul_add {factor, addend} () -> Self;
        lt {other} () -> Mask<S>;
        eq {other} () -> Mask<S>;
        at_least {bound} () -> Self;
        at_most {bound} () -> Self;
        abs {} () -> Self;
        sqrt {} () -> Self;
        and_bits {} (bits) -> Self;
        or_bits {other} () -> Self;
        shift_bits_left {} (amount) -> Self;
        shift_bits_right {} (amount) -> Self;
    }

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Vector::splat(value)
    }

    #[inline(always)]
    fn map_where(self, rarely: Mask<S>, function: fn(f32) -> f32, usual: Self) -> Self {
        if rarely.select(1.0, 0.0).greatest() == 0.0 {
            return usual;
        }
        let mut lanes = [0.0; MAX_LANES];
        self.write(&mut lanes);
        rarely.select(Self::read(&lanes.map(function)), usual)
    }
}

impl<S: Isa> Select<Vector<S>> for Mask<S> {
    #[inline(always)]
    fn select(
        self,
        if_true: impl Operand<Vector<S>>,
        if_false: impl Operand<Vector<S>>,
    ) -> Vector<S> {
        Mask::select(self, if_true.lanes(), if_false.lanes())
    }
}
