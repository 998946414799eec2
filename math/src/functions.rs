//! Transcendental functions of floats. The polynomials are minimax fits unless they are named as
//! series.

use core::f32::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, LN_2, LOG2_E, SQRT_2};

use crate::lanes::{Lanes, Select};

/// Adding this rounds a float to an integer and leaves that integer, biased as an exponent, in the
/// lowest bits.
const ROUNDER: f32 = 12_582_912.0 + 127.0;
/// ln 2 in two parts, the first so short that its products with exponents are exact.
const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
/// The bit of a float that holds its sign.
pub const SIGN_BIT: u32 = 1 << 31;
/// From here on, every float is an integer.
const TWO_TO_23: f32 = 8_388_608.0;

impl<L: Lanes> Functions for L {}

/// The functions, lane by lane.
#[allow(missing_docs, reason = "the names are the functions")]
pub trait Functions: Lanes {
    /// The coefficients go from the highest down. Horner's rule runs in x² over pairs of them,
    /// which halves the chain of dependent steps: its latency, not its length in instructions, is
    /// what limits these functions.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let square = self * self;
        let mut sum = if N % 2 == 1 {
            Self::splat(coefficients[0])
        } else {
            self.mul_add(coefficients[0], coefficients[1])
        };
        for &[high, low] in coefficients[2 - N % 2..].as_chunks().0 {
            sum = sum.mul_add(square, self.mul_add(high, low));
        }
        sum
    }

    /// 2ⁿ from `n + ROUNDER`, for n from -127, where it is zero, to 128, where it is infinite.
    #[inline(always)]
    fn power_of_two(self) -> Self {
        self.shift_bits_left(23)
    }

    /// Splits eˣ into m·2ⁿ, and returns m and `n + ROUNDER`.
    #[inline(always)]
    fn exp_parts(self) -> (Self, Self) {
        let rounded = self.mul_add(LOG2_E, ROUNDER);
        let n = rounded - ROUNDER;
        let rest = n.mul_add(-LN_2_PARTS[1], n.mul_add(-LN_2_PARTS[0], self));
        (
            rest.polynomial([
                0.008_290_322_5,
                0.041_897_997,
                0.166_676_37,
                0.499_991_48,
                0.999_999_7,
                1.0,
            ]),
            rounded,
        )
    }

    #[inline(always)]
    fn exp(self) -> Self {
        let (mantissa, rounded) = self.at_least(-105.0).at_most(89.0).exp_parts();
        // Scaling in two steps reaches the subnormal numbers and infinity.
        let half = (rounded - ROUNDER).mul_add(0.5, ROUNDER);
        mantissa * half.power_of_two() * (rounded - half + ROUNDER).power_of_two()
    }

    /// eˣ for x ≤ 0. Results below 10⁻³⁸ are zero.
    #[inline(always)]
    fn exp_of_negative(self) -> Self {
        let (mantissa, rounded) = self.at_least(-88.0).exp_parts();
        mantissa * rounded.power_of_two()
    }

    #[inline(always)]
    fn ln(self) -> Self {
        let subnormal = self.lt(f32::MIN_POSITIVE);
        let normal = subnormal.select(self * TWO_TO_23, self);
        let exponent = normal.shift_bits_right(23).or_bits(TWO_TO_23) - (TWO_TO_23 + 127.0);
        let exponent = subnormal.select(exponent - 23.0, exponent);
        let mantissa = normal.and_bits((1 << 23) - 1).or_bits(1.0);
        let low = mantissa.lt(SQRT_2);
        let (mantissa, exponent) =
            (low.select(mantissa, mantissa * 0.5), low.select(exponent, exponent + 1.0));
        // The series of 2·atanh.
        let ratio = (mantissa - 1.0) / (mantissa + 1.0);
        let series = (ratio * ratio).polynomial([2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
        let finite = self.lt(f32::INFINITY).select(exponent.mul_add(LN_2, ratio * series), self);
        self.lt(0.0).select(f32::NAN, self.eq(0.0).select(f32::NEG_INFINITY, finite))
    }

    /// 1 + e⁻ˣ. It is infinite from x = -88.4 down, a little early.
    #[inline(always)]
    fn sigmoid_divisor(self) -> Self {
        let (mantissa, rounded) = (-self).at_least(-88.0).at_most(89.0).exp_parts();
        mantissa.mul_add(rounded.power_of_two(), 1.0)
    }

    #[inline(always)]
    fn sigmoid(self) -> Self {
        Self::splat(1.0) / self.sigmoid_divisor()
    }

    #[inline(always)]
    fn swish(self, alpha: f32) -> Self {
        self / (self * alpha).sigmoid_divisor()
    }

    #[inline(always)]
    fn tanh(self) -> Self {
        /// From here on, the result rounds to one.
        const END: f32 = 9.0;
        let square = self * self;
        let above =
            square.polynomial([1.341_982_5e-8, 2.066_126_4e-5, 0.003_498_996, 0.133_839_8, 1.0]);
        let below =
            square.polynomial([7.804_730_4e-7, 3.291_038_4e-4, 0.025_890_207, 0.467_173, 1.0]);
        let magnitude = Self::splat(END).lt(self.abs()).select(1.0, self.abs() * above / below);
        magnitude.at_most(1.0).or_bits(self.and_bits(SIGN_BIT))
    }

    /// ln(1 + eˣ).
    #[inline(always)]
    fn softplus(self) -> Self {
        let decay = self.or_bits(-0.0).exp_of_negative();
        // The series of 2·atanh, which does not cancel where the decay is small.
        let ratio = decay / (decay + 2.0);
        let series = [2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0];
        ratio.mul_add((ratio * ratio).polynomial(series), self.at_least(0.0))
    }

    /// x·tanh(softplus x).
    #[inline(always)]
    fn mish(self) -> Self {
        let growth = self.at_most(20.0).exp();
        let numerator = growth * (growth + 2.0);
        self * (numerator / (numerator + 2.0))
    }

    /// The nearest integer, and the even one of two.
    #[inline(always)]
    fn round(self) -> Self {
        let rounded = (self.abs() + TWO_TO_23 - TWO_TO_23).or_bits(self.and_bits(SIGN_BIT));
        self.abs().lt(TWO_TO_23).select(rounded, self)
    }

    #[inline(always)]
    fn floor(self) -> Self {
        let nearest = self.round();
        self.lt(nearest).select(nearest - 1.0, nearest)
    }

    #[inline(always)]
    fn ceil(self) -> Self {
        let nearest = self.round();
        nearest.lt(self).select(nearest + 1.0, nearest).or_bits(self.and_bits(SIGN_BIT))
    }

    /// The sine of the angle that lies `quarter_turns` further on. Large angles go to `exact`.
    #[inline(always)]
    fn sine(self, quarter_turns: f32, exact: fn(f32) -> f32) -> Self {
        /// π/2 in parts, the first two so short that their products with the turns below `LIMIT`
        /// are exact.
        const QUARTER_TURN: [f32; 3] = [201.0 / 128.0, 2029.0 / 4_194_304.0, 7.549_79e-8];
        const LIMIT: f32 = 8192.0;
        let rounded = self.mul_add(FRAC_2_PI, 1.5 * TWO_TO_23);
        let (turns, quadrant) = (rounded - 1.5 * TWO_TO_23, rounded + quarter_turns);
        let mut rest = self;
        for part in QUARTER_TURN {
            rest = turns.mul_add(-part, rest);
        }
        let sine = rest
            * (rest * rest).polynomial([
                1.0 / 362_880.0,
                -1.0 / 5040.0,
                1.0 / 120.0,
                -1.0 / 6.0,
                1.0,
            ]);
        let cosine = (rest * rest).polynomial([1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0]);
        let is_odd = quadrant.shift_bits_left(31).or_bits(1.0).lt(0.0);
        let near = is_odd.select(cosine, sine)
            * quadrant.shift_bits_left(30).and_bits(SIGN_BIT).or_bits(1.0);
        self.map_where(Self::splat(LIMIT).lt(self.abs()), exact, near)
    }

    /// Where [`Self::normal_tail`] has become zero.
    const TAIL_END: f32 = 12.0;

    /// The chance that a standard normal variable exceeds x, for x from 0 to `TAIL_END`.
    #[inline(always)]
    fn normal_tail(self) -> Self {
        let log2 = self
            .polynomial([
                -7.319_052e-7,
                1.172_461_45e-5,
                -4.027_099e-5,
                -5.327_249_5e-4,
                0.007_649_304,
                -0.052_957_05,
                -0.459_037_42,
                -1.151_126_4,
                -1.0,
            ])
            .at_least(-127.0);
        let rounded = log2 + ROUNDER;
        let rest = log2 - (rounded - ROUNDER);
        rest.polynomial([0.001_326_475, 0.009_671_52, 0.055_507_336, 0.240_222_42, LN_2, 1.0])
            * rounded.power_of_two()
    }

    #[inline(always)]
    fn erf(self) -> Self {
        let tail = (self.abs() * SQRT_2).at_most(Self::TAIL_END).normal_tail();
        let far = tail.mul_add(-2.0, 1.0).or_bits(self.and_bits(SIGN_BIT));
        let series = (self * self).polynomial([
            -1.0 / 1320.0,
            1.0 / 216.0,
            -1.0 / 42.0,
            0.1,
            -1.0 / 3.0,
            1.0,
        ]);
        self.abs().lt(0.6).select(self * FRAC_2_SQRT_PI * series, far)
    }

    #[inline(always)]
    fn gelu(self) -> Self {
        let distance = self.abs().at_most(Self::TAIL_END);
        // Unlike a maximum, this makes NaN of minus infinity, as the formula does.
        let positive_part = self.mul_add(0.5, self.abs() * 0.5);
        (-distance).mul_add(distance.normal_tail(), positive_part)
    }

    #[inline(always)]
    fn gelu_tanh(self) -> Self {
        // (1 + tanh u) / 2 is sigmoid 2u, which does not cancel.
        const FACTOR: f32 = FRAC_2_SQRT_PI * SQRT_2;
        self / (self * (self * self).mul_add(0.044_715 * FACTOR, FACTOR)).sigmoid_divisor()
    }
}
