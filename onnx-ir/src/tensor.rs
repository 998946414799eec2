//! Constant tensors: where their data lies, and the values of small ones.

use half::{bf16, f16};
use prost::bytes::Bytes;

use crate::files::Files;
use crate::proto::{SparseTensorProto, TensorProto};
use crate::{Element, Result};

/// Tensors up to this many elements are decoded, for inference to use.
pub const SMALL: usize = 64;

/// A constant tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The element type.
    pub element: Element,
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// The elements, in row-major order.
    pub data: Data,
}

/// The elements of a [`Tensor`].
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// Left in a file, for the runtime to read.
    File(Span, Encoding),
    /// Integers or booleans. A `u64` keeps its bits.
    Ints(Vec<i64>),
    /// Floats of any width.
    Floats(Vec<f64>),
    /// Strings.
    Strings(Vec<String>),
    /// Values and their indices; all other elements are zero.
    Sparse(Box<[Tensor; 2]>),
}

/// A range of bytes in one of the model's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// An index into [`Model::files`](crate::Model::files).
    pub file: usize,
    /// The first byte.
    pub offset: usize,
    /// The number of bytes.
    pub len: usize,
}

/// How a file spells elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Little-endian, as in `raw_data`.
    Raw,
    /// One protobuf varint per element, or per byte of elements narrower than that.
    Varint,
}

impl Tensor {
    pub(crate) fn ints(values: Vec<i64>) -> Self {
        Self { element: Element::I64, shape: vec![values.len()], data: Data::Ints(values) }
    }

    pub(crate) fn floats(values: Vec<f64>) -> Self {
        Self { element: Element::F32, shape: vec![values.len()], data: Data::Floats(values) }
    }

    pub(crate) fn strings(values: Vec<String>) -> Self {
        Self { element: Element::String, shape: vec![values.len()], data: Data::Strings(values) }
    }

    pub(crate) fn int(value: i64) -> Self {
        Self { shape: vec![], ..Self::ints(vec![value]) }
    }

    pub(crate) fn float(value: f64) -> Self {
        Self { shape: vec![], ..Self::floats(vec![value]) }
    }

    pub(crate) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn decode(proto: &TensorProto, files: &mut Files) -> Result<Self> {
        let element = Element::from_code(proto.data_type.into())?;
        let (shape, count) = checked_shape(&proto.dims)?;
        let len = (count * element.bits()).div_ceil(8);
        let data = if element == Element::String {
            let found = proto.string_data.len();
            ensure!(found == count, "shape {shape:?} needs {count} strings, but it has {found}");
            Data::Strings(proto.string_data.iter().map(text).collect::<Result<_>>()?)
        } else if proto.data_location == 1 {
            Data::File(files.external_span(&proto.external_data, len)?, Encoding::Raw)
        } else {
            let (bytes, encoding) = numeric_field(proto, element)?;
            let found = match encoding {
                Encoding::Raw => bytes.len(),
                // Counting the varints of a weight would read all of it; the runtime does that.
                Encoding::Varint if count > SMALL && bytes.len() >= count.min(len) => len,
                Encoding::Varint => varints(&bytes).count() * element.bits().div_ceil(8),
            };
            ensure!(found == len, "{element} of shape {shape:?} needs {len} bytes, but it has {found}");
            let small = (count <= SMALL).then(|| literal(element, &bytes, encoding)).flatten();
            small.unwrap_or_else(|| Data::File(files.span_of(&bytes), encoding))
        };
        Ok(Self { element, shape, data })
    }

    pub(crate) fn decode_sparse(proto: &SparseTensorProto, files: &mut Files) -> Result<Self> {
        let (Some(values), Some(indices)) = (&proto.values, &proto.indices) else {
            bail!("a sparse tensor needs values and indices");
        };
        let parts = [Self::decode(values, files)?, Self::decode(indices, files)?];
        Ok(Self { element: parts[0].element, shape: checked_shape(&proto.dims)?.0, data: Data::Sparse(parts.into()) })
    }
}

pub fn text(bytes: &Bytes) -> Result<String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| error!("a string is not UTF-8"))
}

/// A shape and its number of elements, whose size in bits cannot overflow.
fn checked_shape(dims: &[i64]) -> Result<(Vec<usize>, usize)> {
    let shape: Option<Vec<usize>> = dims.iter().map(|&dim| usize::try_from(dim).ok()).collect();
    let fits = |shape: &Vec<usize>| shape.iter().try_fold(64usize, |bits, &dim| bits.checked_mul(dim.max(1))).is_some();
    let shape = shape.filter(fits).ok_or_else(|| error!("its shape {dims:?} is impossible"))?;
    let count = shape.iter().product();
    Ok((shape, count))
}

/// The field that holds a tensor's numbers.
fn numeric_field(proto: &TensorProto, element: Element) -> Result<(Bytes, Encoding)> {
    let (typed, encoding) = match element {
        Element::F32 => (&proto.float_data, Encoding::Raw),
        Element::F64 => (&proto.double_data, Encoding::Raw),
        Element::I64 => (&proto.int64_data, Encoding::Varint),
        Element::U32 | Element::U64 => (&proto.uint64_data, Encoding::Varint),
        _ => (&proto.int32_data, Encoding::Varint),
    };
    match typed.as_slice() {
        [] => Ok((proto.raw_data.clone(), Encoding::Raw)),
        [field] => Ok((field.clone(), encoding)),
        _ => bail!("its data comes in several pieces; save the model again with the `onnx` package"),
    }
}

fn varints(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let value = |varint: &[u8]| varint.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f));
    bytes.split_inclusive(|byte| byte & 0x80 == 0).map(value)
}

/// Decodes the types that inference understands.
fn literal(element: Element, bytes: &[u8], encoding: Encoding) -> Option<Data> {
    use Element::*;
    let little_endian = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let words: Vec<u64> = match encoding {
        Encoding::Raw => bytes.chunks(element.bits().div_ceil(8)).map(little_endian).collect(),
        Encoding::Varint => varints(bytes).collect(),
    };
    let floats = |decode: fn(u64) -> f64| Data::Floats(words.iter().copied().map(decode).collect());
    let ints = |decode: &dyn Fn(u64) -> i64| Data::Ints(words.iter().copied().map(decode).collect());
    let spare = 64 - element.bits();
    Some(match element {
        F64 => floats(f64::from_bits),
        F32 => floats(|word| f32::from_bits(word as u32).into()),
        F16 => floats(|word| f16::from_bits(word as u16).into()),
        Bf16 => floats(|word| bf16::from_bits(word as u16).into()),
        Bool => ints(&|word| (word != 0).into()),
        I8 | I16 | I32 | I64 => ints(&|word| (word << spare) as i64 >> spare),
        U8 | U16 | U32 | U64 => ints(&|word| (word << spare >> spare) as i64),
        _ => return None,
    })
}
