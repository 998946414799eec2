//! Single numbers, and the functions of them.

use onnx_model_math::{Binary, Unary};
use onnx_model_ops::Element;

/// Whether a step can compute with this type. A `bool` is a byte that is zero or one.
pub fn is_supported(element: Element) -> bool {
    use Element::*;
    matches!(element, F32 | Bool | I8 | U8 | I16 | U16 | I32 | U32 | I64)
}

/// A number of any type that a step computes with.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
#[allow(missing_docs, reason = "the names are the kinds")]
pub enum Scalar {
    Float(f32),
    Int(i64),
}

impl Scalar {
    /// As Cast converts it.
    pub fn cast(self, to: Element) -> Self {
        match (self, to) {
            (Self::Float(_), Element::F32) => self,
            (Self::Float(float), Element::Bool) => Self::Int((float != 0.0).into()),
            (Self::Float(float), _) => Self::Int(to.truncate(float.into())),
            (Self::Int(int), Element::F32) => Self::Float(int as f32),
            (Self::Int(int), _) => Self::Int(to.wrap(int)),
        }
    }

    pub(crate) fn float(self) -> f32 {
        match self {
            Self::Float(float) => float,
            Self::Int(int) => int as f32,
        }
    }

    pub(crate) fn int(self) -> i64 {
        match self {
            Self::Float(float) => float as i64,
            Self::Int(int) => int,
        }
    }

    /// The element at `position` of some little-endian bytes.
    pub fn read(element: Element, bytes: &[u8], position: usize) -> Self {
        let width = element.bits() / 8;
        let mut word = [0; 8];
        word[..width].copy_from_slice(&bytes[position * width..][..width]);
        match (element, i64::from_le_bytes(word)) {
            (Element::F32, bits) => Self::Float(f32::from_bits(bits as u32)),
            (_, bits) => Self::Int(element.wrap(bits)),
        }
    }

    /// The reverse of [`read`](Self::read).
    pub fn write(self, element: Element, bytes: &mut [u8], position: usize) {
        let width = element.bits() / 8;
        let bits = match self.cast(element) {
            Self::Float(float) => float.to_bits().into(),
            Self::Int(int) => int,
        };
        bytes[position * width..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
    }
}

/// Its result is a `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are those of ONNX's operators")]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
}

/// A function of one, two or three numbers.
#[derive(Clone, Copy, Debug)]
pub enum Function {
    /// Of a float.
    Unary(Unary),
    /// One of `libm`'s, with its name.
    Library(&'static str, fn(f32) -> f32),
    /// Of two numbers of the result's type.
    Binary(Binary),
    /// Of two numbers of one type.
    Compare(Comparison),
    /// The second operand where the first is true, and else the third.
    Select,
    /// To the result's type.
    Cast,
}

impl Function {
    pub(crate) fn of(self, result: Element, [a, b, c]: [Scalar; 3]) -> Scalar {
        match self {
            Self::Unary(function) => Scalar::Float(function.of_float(a.float())),
            Self::Library(_, function) => Scalar::Float(function(a.float())),
            Self::Binary(function) if result.is_float() => {
                Scalar::Float(function.of_floats(a.float(), b.float()))
            }
            Self::Binary(function) => {
                Scalar::Int(result.wrap(function.of_integers(a.int(), b.int())))
            }
            Self::Compare(Comparison::Equal) => Scalar::Int((a == b).into()),
            Self::Compare(Comparison::Less) => Scalar::Int((a < b).into()),
            Self::Compare(Comparison::LessOrEqual) => Scalar::Int((a <= b).into()),
            Self::Select if a.int() != 0 => b,
            Self::Select => c,
            Self::Cast => a.cast(result),
        }
    }
}
