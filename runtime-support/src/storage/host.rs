//! Elements in host memory.

use burn::tensor::{DType, TensorData, bf16, f16};
use bytemuck::{Pod, pod_read_unaligned};

use super::{Held, Minifloat};
use crate::axes::expect_room_for_strings;
use crate::prelude::*;

/// Elements in row-major order, each in the widest type of its kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Host {
    /// Integers and booleans. A `u64` keeps its bits.
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    Strings(Vec<String>),
}

/// Evaluates an expression on whichever vector is there, and wraps the result in the same variant.
macro_rules! map_vector {
    ($host:expr, |$vector:ident| $result:expr) => {
        match $host {
            Host::Ints($vector) => Host::Ints($result),
            Host::Floats($vector) => Host::Floats($result),
            Host::Strings($vector) => Host::Strings($result),
        }
    };
}

impl Host {
    pub fn empty(element: Element) -> Self {
        match element.kind() {
            Kind::Float => Self::Floats(vec![]),
            Kind::Int | Kind::Bool => Self::Ints(vec![]),
            Kind::String => Self::Strings(vec![]),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Ints(ints) => ints.len(),
            Self::Floats(floats) => floats.len(),
            Self::Strings(strings) => strings.len(),
        }
    }

    /// The elements at `offsets`.
    pub fn pick(&self, offsets: &[usize]) -> Result<Self> {
        if let Self::Strings(all) = self {
            expect_room_for_strings(offsets.iter().map(|&offset| all[offset].len()))?;
        }
        Ok(map_vector!(self, |all| offsets.iter().map(|&offset| all[offset].to_owned()).collect()))
    }

    pub fn append(&mut self, other: &Self) -> Result<()> {
        match (self, other) {
            (Self::Ints(own), Self::Ints(other)) => own.extend(other),
            (Self::Floats(own), Self::Floats(other)) => own.extend(other),
            (Self::Strings(own), Self::Strings(other)) => own.extend_from_slice(other),
            _ => bail!("the element types differ"),
        }
        Ok(())
    }

    /// Converts numbers as a cast does: floats round or lose their fraction, and integers lose
    /// their high bits.
    pub fn fitted(self, element: Element) -> Result<Self> {
        Ok(match (self, element.kind()) {
            (strings @ Self::Strings(_), Kind::String) => strings,
            (Self::Strings(_), _) => bail!("expected numbers, found strings"),
            (_, Kind::String) => bail!("expected strings, found numbers"),
            // These spare the usual types a match for each element.
            (ints @ Self::Ints(_), Kind::Int) if element.bits() == 64 => ints,
            (Self::Floats(floats), _) if element == Element::F32 => {
                Self::Floats(mapped(floats, |float| (float as f32).into()))
            }
            (Self::Ints(ints), Kind::Float) => {
                Self::Floats(mapped(ints, |int| element.round(int as f64)))
            }
            (Self::Ints(ints), _) => Self::Ints(mapped(ints, |int| element.wrap(int))),
            (Self::Floats(floats), Kind::Float) => {
                Self::Floats(mapped(floats, |float| element.round(float)))
            }
            (Self::Floats(floats), Kind::Int) => {
                Self::Ints(mapped(floats, |float| element.truncate(float)))
            }
            (Self::Floats(floats), Kind::Bool) => {
                Self::Ints(mapped(floats, |float| (float != 0.0).into()))
            }
        })
    }

    /// A flat `TensorData` of the element's [`Held::dtype`].
    pub fn to_data(&self, element: Element) -> Result<TensorData> {
        fn data<T: Copy, E: burn::tensor::Element>(
            numbers: &[T],
            narrow: impl Fn(T) -> E,
        ) -> TensorData {
            TensorData::new(numbers.iter().copied().map(narrow).collect(), [numbers.len()])
        }
        Ok(match (self, element.dtype()?) {
            (Self::Floats(floats), DType::F64) => data(floats, |float| float),
            (Self::Floats(floats), DType::F16) => data(floats, f16::from_f64),
            (Self::Floats(floats), DType::BF16) => data(floats, bf16::from_f64),
            (Self::Floats(floats), _) => data(floats, |float| float as f32),
            (Self::Ints(ints), DType::I64) => data(ints, |int| int),
            (Self::Ints(ints), DType::I32) => data(ints, |int| int as i32),
            (Self::Ints(ints), DType::I16) => data(ints, |int| int as i16),
            (Self::Ints(ints), DType::I8) => data(ints, |int| int as i8),
            (Self::Ints(ints), DType::U64) => data(ints, |int| int as u64),
            (Self::Ints(ints), DType::U32) => data(ints, |int| int as u32),
            (Self::Ints(ints), DType::U16) => data(ints, |int| int as u16),
            (Self::Ints(ints), DType::U8) => data(ints, |int| int as u8),
            (Self::Ints(ints), _) => data(ints, |int| int != 0),
            (Self::Strings(_), _) => bail!("expected numbers, found strings"),
        })
    }

    /// The same, without a copy where the types agree.
    pub fn into_data(self, element: Element) -> Result<TensorData> {
        let shape = [self.len()];
        match (self, element) {
            (Self::Ints(ints), Element::I64) => Ok(TensorData::new(ints, shape)),
            (Self::Floats(floats), Element::F64) => Ok(TensorData::new(floats, shape)),
            (other, _) => other.to_data(element),
        }
    }

    /// Elements from their bits.
    pub fn from_codes(codes: Vec<u64>, element: Element) -> Self {
        let minifloat = Minifloat::of(element);
        let float = |code: u64| match (minifloat, element) {
            (Some(format), _) => format.decode(code as u8),
            (_, Element::F16) => f16::from_bits(code as u16).into(),
            (_, Element::Bf16) => bf16::from_bits(code as u16).into(),
            (_, Element::F32) => f32::from_bits(code as u32).into(),
            _ => f64::from_bits(code),
        };
        match element.kind() {
            Kind::Float => Self::Floats(codes.into_iter().map(float).collect()),
            _ => Self::Ints(codes.into_iter().map(|code| element.wrap(code as i64)).collect()),
        }
    }

    pub fn from_data(data: &TensorData) -> Self {
        Self::from_bytes(data.as_bytes(), data.dtype())
    }

    /// `TensorData`'s own conversions are several times slower, and take a third of a megabyte.
    pub fn from_bytes(data: &[u8], dtype: DType) -> Self {
        fn widened<T: Pod, U>(data: &[u8], widen: impl Fn(T) -> U) -> Vec<U> {
            data.chunks_exact(size_of::<T>())
                .map(|bytes| widen(pod_read_unaligned(bytes)))
                .collect()
        }
        match (dtype, dtype.size()) {
            (DType::F64, _) => Self::Floats(widened::<f64, _>(data, f64::from)),
            (DType::F32 | DType::Flex32, _) => Self::Floats(widened::<f32, _>(data, f64::from)),
            (DType::F16, _) => Self::Floats(widened::<f16, _>(data, f64::from)),
            (DType::BF16, _) => Self::Floats(widened::<bf16, _>(data, f64::from)),
            (DType::I32, _) => Self::Ints(widened::<i32, _>(data, i64::from)),
            (DType::I16, _) => Self::Ints(widened::<i16, _>(data, i64::from)),
            (DType::I8, _) => Self::Ints(widened::<i8, _>(data, i64::from)),
            (_, 8) => Self::Ints(widened::<i64, _>(data, i64::from)),
            (_, 4) => Self::Ints(widened::<u32, _>(data, i64::from)),
            (_, 2) => Self::Ints(widened::<u16, _>(data, i64::from)),
            _ => Self::Ints(widened::<u8, _>(data, i64::from)),
        }
    }
}

fn mapped<T, U>(items: Vec<T>, convert: impl Fn(T) -> U) -> Vec<U> {
    items.into_iter().map(convert).collect()
}

impl From<Vec<i64>> for Host {
    fn from(ints: Vec<i64>) -> Self {
        Self::Ints(ints)
    }
}

impl From<Vec<f64>> for Host {
    fn from(floats: Vec<f64>) -> Self {
        Self::Floats(floats)
    }
}

impl From<Vec<String>> for Host {
    fn from(strings: Vec<String>) -> Self {
        Self::Strings(strings)
    }
}
