//! The floats of 8, 6 and 4 bits, which Burn lacks.

use onnx_model_ops::{Element, Narrowing, RoundMode};

#[derive(Clone, Copy)]
pub struct Minifloat {
    element: Element,
    mantissa_bits: i32,
    bias: i32,
    max: f64,
}

impl Minifloat {
    pub fn of(element: Element) -> Option<Self> {
        let (mantissa_bits, bias, max) = match element {
            Element::F8E4M3Fn => (3, 7, 448.0),
            Element::F8E4M3Fnuz => (3, 8, 240.0),
            Element::F8E5M2 => (2, 15, 57344.0),
            Element::F8E5M2Fnuz => (2, 16, 57344.0),
            Element::F8E8M0 => (0, 127, libm::exp2(127.0)),
            Element::F6E2M3 => (3, 1, 7.5),
            Element::F6E3M2 => (2, 3, 28.0),
            Element::F4E2M1 => (1, 1, 6.0),
            _ => return None,
        };
        Some(Self { element, mantissa_bits, bias, max })
    }

    /// In these types the code of negative zero means NaN.
    fn has_unsigned_zero(self) -> bool {
        matches!(self.element, Element::F8E4M3Fnuz | Element::F8E5M2Fnuz)
    }

    pub fn decode(self, code: u8) -> f64 {
        if self.element == Element::F8E8M0 {
            return if code == u8::MAX {
                f64::NAN
            } else {
                libm::ldexp(1.0, i32::from(code) - self.bias)
            };
        }
        let (sign_bit, one) = (1 << (self.element.bits() - 1), 1 << self.mantissa_bits);
        let (exponent, mantissa) =
            ((i32::from(code) & (sign_bit - 1)) / one, i32::from(code) % one);
        let significand = if exponent == 0 { mantissa } else { one + mantissa };
        let magnitude =
            match libm::ldexp(significand.into(), exponent.max(1) - self.bias - self.mantissa_bits)
            {
                _ if self.has_unsigned_zero() && code == 0x80 => f64::NAN,
                finite if finite <= self.max => finite,
                _ if self.element == Element::F8E5M2 && mantissa == 0 => f64::INFINITY,
                _ => f64::NAN,
            };
        if i32::from(code) & sign_bit == 0 { magnitude } else { -magnitude }
    }

    /// The nearest number of this type, with ties to even.
    pub fn narrow(self, float: f64, narrowing: Narrowing) -> f64 {
        if self.element == Element::F8E8M0 {
            return self.power_of_two(float.abs(), narrowing);
        }
        let has_nan = self.element.bits() == 8;
        if float.is_nan() {
            return if has_nan { float } else { 0.0 };
        }
        // Adding a number whose last place is this type's step rounds to that.
        let exponent = ((float.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - self.bias, 64);
        let rounder = f64::from_bits(((exponent - self.mantissa_bits + 52 + 1023) as u64) << 52);
        match (float.abs() + rounder - rounder).copysign(float) {
            0.0 if self.has_unsigned_zero() => 0.0,
            rounded if rounded.abs() <= self.max => rounded,
            _ if narrowing.saturate || !has_nan => self.max.copysign(float),
            _ if self.element == Element::F8E5M2 => f64::INFINITY.copysign(float),
            _ => f64::NAN,
        }
    }

    fn power_of_two(self, float: f64, Narrowing { saturate, round }: Narrowing) -> f64 {
        let min = self.max.recip();
        if !(min..=self.max).contains(&float) {
            return if saturate { float.clamp(min, self.max) } else { f64::NAN };
        }
        let below = libm::ldexp(1.0, libm::ilogb(float));
        let goes_up = match round {
            RoundMode::Up => float > below,
            RoundMode::Down => false,
            RoundMode::Nearest => float >= 1.5 * below,
        };
        if goes_up { 2.0 * below } else { below }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_keeps_every_finite_number_of_the_type() {
        use Element::*;
        for element in [F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0, F6E2M3, F6E3M2, F4E2M1] {
            let format = Minifloat::of(element).unwrap();
            let finite = || {
                (0..1u16 << element.bits())
                    .map(|code| format.decode(code as u8))
                    .filter(|x| x.is_finite())
            };
            assert!(finite().all(|x| format.narrow(x, Narrowing::DEFAULT) == x), "{element}");
            assert_eq!(finite().fold(0.0, f64::max), format.max, "{element}");
        }
    }
}
