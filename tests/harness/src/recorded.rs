//! Values as the `.pb` files hold them. It decodes tensors without the product's code, which it
//! thus checks.

use burn::tensor::{DType, Device, TensorData, bf16, f16};
use onnx_model::{Element, Value};
use onnx_model_file::Bytes;
use onnx_model_file::case::{Keys, Stored};
use prost::Message;

/// A value with its elements on the host.
#[derive(Clone, Debug)]
pub enum Recorded {
    /// A tensor's type, shape and elements.
    Tensor(Element, Vec<usize>, Elements),
    /// A sequence.
    Sequence(Vec<Recorded>),
    /// A map's keys and its values.
    Map(Box<[Recorded; 2]>),
    /// An optional without a value.
    Absent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Elements {
    Floats(Vec<f64>),
    Ints(Vec<i128>),
    Strings(Vec<String>),
}

#[derive(Clone, PartialEq, Message)]
struct TensorProto {
    #[prost(int64, repeated, tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(float, repeated, tag = "4")]
    float_data: Vec<f32>,
    #[prost(int32, repeated, tag = "5")]
    int32_data: Vec<i32>,
    #[prost(string, repeated, tag = "6")]
    string_data: Vec<String>,
    #[prost(int64, repeated, tag = "7")]
    int64_data: Vec<i64>,
    #[prost(bytes, tag = "9")]
    raw_data: Vec<u8>,
    #[prost(double, repeated, tag = "10")]
    double_data: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    uint64_data: Vec<u64>,
}

fn decoded_map(keys: Keys, scalars: &[Bytes]) -> Recorded {
    let dims = vec![scalars.len() as i64];
    let keys = match keys {
        Keys::Ints(data_type, int64_data) => {
            TensorProto { data_type, int64_data, ..Default::default() }
        }
        Keys::Strings(string_data) => {
            TensorProto { data_type: 8, string_data, ..Default::default() }
        }
    };
    let mut values = TensorProto { data_type: 1, ..Default::default() };
    for scalar in scalars {
        // Merging appends to the lists, but replaces the raw bytes.
        let earlier = std::mem::take(&mut values.raw_data);
        values.merge(&scalar[..]).unwrap();
        values.raw_data.splice(..0, earlier);
    }
    Recorded::Map(
        [keys, values].map(|part| TensorProto { dims: dims.clone(), ..part }.decoded()).into(),
    )
}

/// ONNX's number for an element type, its width, and the Burn type in which it crosses the
/// boundary.
#[rustfmt::skip]
const TYPES: [(i32, Element, usize, DType); 25] = {
    use Element::*;
    [
        (1, F32, 32, DType::F32), (2, U8, 8, DType::U8), (3, I8, 8, DType::I8),
        (4, U16, 16, DType::U16), (5, I16, 16, DType::I16), (6, I32, 32, DType::I32),
        (7, I64, 64, DType::I64), (9, Bool, 8, DType::Bool(burn::tensor::BoolStore::Native)),
        (10, F16, 16, DType::F16), (11, F64, 64, DType::F64), (12, U32, 32, DType::U32),
        (13, U64, 64, DType::U64), (16, Bf16, 16, DType::BF16), (17, F8E4M3Fn, 8, DType::F32),
        (18, F8E4M3Fnuz, 8, DType::F32), (19, F8E5M2, 8, DType::F32),
        (20, F8E5M2Fnuz, 8, DType::F32), (21, U4, 4, DType::U8), (22, I4, 4, DType::I8),
        (23, F4E2M1, 4, DType::F32), (24, F8E8M0, 8, DType::F32), (25, U2, 2, DType::U8),
        (26, I2, 2, DType::I8), (27, F6E2M3, 6, DType::F32), (28, F6E3M2, 6, DType::F32),
    ]
};

impl TensorProto {
    fn decoded(self) -> Recorded {
        let shape: Vec<_> = self.dims.iter().map(|&dim| dim as usize).collect();
        let Some(&(_, element, bits, dtype)) =
            TYPES.iter().find(|(code, ..)| *code == self.data_type)
        else {
            return Recorded::Tensor(Element::String, shape, Elements::Strings(self.string_data));
        };
        let little_endian =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        // Four codes of six bits fill three bytes.
        let (group, codes) = if bits == 6 { (3, 4) } else { (bits.div_ceil(8), 1) };
        let words = (self.raw_data.chunks(group).map(little_endian))
            .flat_map(|word| (0..codes).map(move |at| word >> (at * bits)))
            .chain(self.float_data.iter().map(|float| float.to_bits().into()))
            .chain(self.double_data.iter().map(|float| float.to_bits()))
            .chain(self.int32_data.iter().map(|&int| int as u64))
            .chain(self.int64_data.iter().map(|&int| int as u64))
            .chain(self.uint64_data);
        // Each code is moved to the top of its word, from where a shift brings it down with or
        // without its sign.
        let raised = words.flat_map(|word| {
            (0..(8 / bits).max(1)).map(move |at| word >> (at * bits) << (64 - bits))
        });
        let raised = raised.take(shape.iter().product());
        let elements = match dtype {
            _ if dtype.is_float() => {
                Elements::Floats(raised.map(|top| float(element, top >> (64 - bits))).collect())
            }
            _ if dtype.is_int() => {
                Elements::Ints(raised.map(|top| (top as i64 >> (64 - bits)).into()).collect())
            }
            _ => Elements::Ints(raised.map(|top| (top >> (64 - bits)).into()).collect()),
        };
        Recorded::Tensor(element, shape, elements)
    }
}

/// The narrow floats are `f16` with fewer bits and another bias.
fn float(element: Element, code: u64) -> f64 {
    let half = |sign: u64, magnitude: u64, scale: f64| {
        f64::from(f16::from_bits((sign << 15 | magnitude) as u16)) * scale
    };
    match (element, code) {
        (Element::F64, _) => f64::from_bits(code),
        (Element::F32, _) => f32::from_bits(code as u32).into(),
        (Element::F16, _) => f16::from_bits(code as u16).into(),
        (Element::Bf16, _) => bf16::from_bits(code as u16).into(),
        (Element::F8E4M3Fn, 0x7f | 0xff) | (Element::F8E4M3Fnuz | Element::F8E5M2Fnuz, 0x80) => {
            f64::NAN
        }
        (Element::F8E4M3Fn, _) => half(code >> 7, (code & 0x7f) << 7, 256.0),
        (Element::F8E4M3Fnuz, _) => half(code >> 7, (code & 0x7f) << 7, 128.0),
        (Element::F8E5M2, _) => half(code >> 7, (code & 0x7f) << 8, 1.0),
        (Element::F8E5M2Fnuz, _) if code & 0x7c == 0x7c => half(code >> 7, (code & 0x7b) << 8, 1.0),
        (Element::F8E5M2Fnuz, _) => half(code >> 7, (code & 0x7f) << 8, 0.5),
        (Element::F6E2M3, _) => half(code >> 5, (code & 31) << 7, 16384.0),
        (Element::F6E3M2, _) => half(code >> 5, (code & 31) << 8, 4096.0),
        (Element::F4E2M1, _) => half(code >> 3, (code & 7) << 9, 16384.0),
        (_, 0xff) => f64::NAN,
        _ => (code as f64 - 127.0).exp2(),
    }
}

impl Recorded {
    /// The norm of the difference from `exact` over that one's norm. It is infinite unless both are tensors
    /// of floats of one shape.
    pub fn error_from(&self, exact: &Self) -> f64 {
        match (self, exact) {
            (
                Self::Tensor(_, shape, Elements::Floats(found)),
                Self::Tensor(_, exact_shape, Elements::Floats(exact)),
            ) if shape == exact_shape => {
                let difference: f64 = found.iter().zip(exact).map(|(a, b)| (a - b).powi(2)).sum();
                let size: f64 = exact.iter().map(|it| it * it).sum();
                (difference / size).sqrt().abs()
            }
            _ => f64::INFINITY,
        }
    }

    pub(crate) fn decode(stored: Stored) -> Self {
        match stored {
            Stored::Tensor(bytes) => TensorProto::decode(bytes).unwrap().decoded(),
            Stored::Sequence(items) => {
                Self::Sequence(items.into_iter().map(Self::decode).collect())
            }
            Stored::Map(keys, scalars) => decoded_map(keys, &scalars),
            Stored::Absent => Self::Absent,
        }
    }

    /// Reads a value back from its device.
    pub fn of(value: &Value) -> Self {
        if let Some(items) = value.as_sequence() {
            return Self::Sequence(items.iter().map(Self::of).collect());
        }
        if let Some((keys, values)) = value.as_map() {
            return Self::Map([keys, values].map(Self::of).into());
        }
        let elements = match (value.as_strings(), value.to_data()) {
            _ if value.is_absent() => return Self::Absent,
            (Some(strings), _) => Elements::Strings(strings.to_vec()),
            (None, Ok(data)) if data.dtype().is_float() => Elements::Floats(data.iter().collect()),
            (None, Ok(data)) if data.dtype() == DType::U64 => {
                Elements::Ints(data.iter::<u64>().map(i128::from).collect())
            }
            (None, data) => Elements::Ints(data.unwrap().iter::<i64>().map(i128::from).collect()),
        };
        Self::Tensor(value.element(), value.shape().to_vec(), elements)
    }

    /// A form in which floats are equal only if their bits are.
    pub(crate) fn bits(&self) -> (String, Vec<u64>) {
        match self {
            Self::Tensor(element, shape, Elements::Floats(all)) => {
                (format!("{element}{shape:?}"), all.iter().map(|float| float.to_bits()).collect())
            }
            Self::Sequence(items) => {
                (format!("{:?}", Vec::from_iter(items.iter().map(Self::bits))), vec![])
            }
            other => (format!("{other:?}"), vec![]),
        }
    }

    pub(crate) fn into_value(self, device: &Device) -> Value {
        let (element, data) = match self {
            Self::Absent => return Value::absent(device),
            Self::Map(parts) => {
                let [keys, values] = parts.map(|part| part.into_value(device));
                return Value::from_map(keys, values).unwrap();
            }
            Self::Sequence(items) => {
                return Value::from_sequence(
                    items.into_iter().map(|item| item.into_value(device)).collect(),
                    device,
                );
            }
            Self::Tensor(_, shape, Elements::Strings(strings)) => {
                return Value::from_strings(strings, &shape, device).unwrap();
            }
            Self::Tensor(element, shape, Elements::Floats(floats)) => {
                (element, TensorData::new(floats, shape))
            }
            Self::Tensor(element @ Element::U64, shape, Elements::Ints(ints)) => {
                (element, TensorData::new(ints.into_iter().map(|int| int as u64).collect(), shape))
            }
            Self::Tensor(element, shape, Elements::Ints(ints)) => {
                (element, TensorData::new(ints.into_iter().map(|int| int as i64).collect(), shape))
            }
        };
        let (.., dtype) = TYPES.into_iter().find(|&(_, known, ..)| known == element).unwrap();
        Value::from_data(data.convert_dtype(dtype), device).unwrap()
    }
}
