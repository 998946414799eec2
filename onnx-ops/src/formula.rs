//! Elementwise work that is part of a larger call.

use alloc::vec::Vec;

use crate::List;

enums! {
    #[derive(Copy)]
    enum Activation {
        None,
        Affine { alpha: f64, beta: f64 },
        Celu { alpha: f64 },
        Clip { min: f64, max: f64 },
        Elu { alpha: f64 },
        Gelu,
        GeluTanh,
        HardSigmoid { alpha: f64, beta: f64 },
        HardSwish,
        LeakyRelu { alpha: f64 },
        Mish,
        Relu,
        ScaledTanh { alpha: f64, beta: f64 },
        Selu { alpha: f64, gamma: f64 },
        Shrink { lambd: f64, bias: f64 },
        Sigmoid,
        Softplus,
        Softsign,
        Swish { alpha: f64 },
        Tanh,
        ThresholdedRelu { alpha: f64 },
    }

    /// Each is named after the call that it stands for.
    #[derive(Copy)]
    enum Operation {
        Abs, Ceil, Cos, Erf, Exp, Floor, Log, Neg, Reciprocal, Round, Sin, Sqrt,
        Activate { activation: Activation },
        Pow { exponent: f64 },
        Add, Div, Equal, Less, LessOrEqual, Max, Min, Mul, Prelu, Sub,
        Where,
    }
}

structs! {
    /// One operator of a formula.
    struct Step {
        operation: Operation,
        /// Positions among the formula's inputs followed by its earlier steps.
        operands: List<usize>,
    }

    /// What follows a product or a convolution in the same call:
    /// `activation(result + addends[0] + addends[1] + …)`, with broadcasting.
    struct Epilogue<V> { addends: Vec<V>, activation: Activation }
}

impl<V> Epilogue<V> {
    pub const NONE: Self = Self { addends: Vec::new(), activation: Activation::None };

    pub fn is_none(&self) -> bool {
        self.addends.is_empty() && self.activation == Activation::None
    }

    /// With one more addend, ahead of the others.
    pub fn after(mut self, addend: Option<V>) -> Self {
        self.addends.splice(..0, addend);
        self
    }
}
