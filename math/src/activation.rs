//! The functions that an epilogue can end with.

/// A function of one float that can be fused into a product. All but `Threshold` keep NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activation {
    /// x.
    #[default]
    None,
    /// max(x, 0).
    Relu,
    /// min(max(x, `min`), `max`).
    Clip {
        /// The lower bound.
        min: f32,
        /// The upper bound, which wins if it is the smaller.
        max: f32,
    },
    /// `alpha`·x below zero, and x elsewhere.
    LeakyRelu {
        /// The slope below zero.
        alpha: f32,
    },
    /// Zero up to `alpha`, and x above.
    Threshold {
        /// The greatest number that becomes zero.
        alpha: f32,
    },
    /// 1 / (1 + e⁻ˣ).
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// `alpha`·x + `beta`, clipped to between 0 and 1.
    HardSigmoid {
        /// The slope.
        alpha: f32,
        /// The value at zero.
        beta: f32,
    },
    /// x times x/6 + ½ clipped to between 0 and 1.
    HardSwish,
    /// x·sigmoid(`alpha`·x).
    Swish {
        /// One for SiLU.
        alpha: f32,
    },
    /// x·(1 + erf(x/√2)) / 2.
    Gelu,
    /// GELU's approximation by tanh.
    GeluTanh,
    /// `alpha`·(eˣ - 1) below zero, and `gamma`·x elsewhere.
    Elu {
        /// The distance below zero that it tends to.
        alpha: f32,
        /// The slope above zero.
        gamma: f32,
    },
    /// `alpha`·x + `beta`.
    Affine {
        /// The slope.
        alpha: f32,
        /// The value at zero.
        beta: f32,
    },
    /// x / (1 + |x|).
    Softsign,
    /// ln(1 + eˣ).
    Softplus,
    /// x·tanh(softplus(x)).
    Mish,
}

impl Activation {
    /// The bounds of an activation that only clamps. Kernels apply those in registers, and leave
    /// the other activations to a pass of their own, so that their code stays small.
    #[inline(always)]
    pub fn bounds(self) -> Option<[f32; 2]> {
        match self {
            Self::Relu => Some([0.0, f32::INFINITY]),
            Self::Clip { min, max } => Some([min, max]),
            _ => None,
        }
    }
}
