//! Constant tensors: where their data lies, and the values of small ones.

use half::{bf16, f16};
use onnx_model_file::{self as file, Bytes, Contents, Encoded, checked_shape};

use crate::files::Files;
use crate::proto::{SparseTensorProto, TensorProto};
use crate::{Element, Encoding, Result, limits};

/// A constant tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The element type.
    pub element: Element,
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// The elements, in row-major order.
    pub data: Data,
    /// By what another file of the same graph knows it, if the model has it as a tensor.
    pub label: Option<String>,
}

/// The elements of a [`Tensor`].
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// Left in a file, for the runtime to read.
    File(Span, Encoding),
    /// Put together from the pieces in which a file has it.
    Joined(Bytes, Encoding),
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

impl Tensor {
    pub(crate) fn ints(values: Vec<i64>) -> Self {
        Self {
            element: Element::I64,
            shape: vec![values.len()],
            data: Data::Ints(values),
            label: None,
        }
    }

    pub(crate) fn floats(values: Vec<f64>) -> Self {
        Self {
            element: Element::F32,
            shape: vec![values.len()],
            data: Data::Floats(values),
            label: None,
        }
    }

    pub(crate) fn strings(values: Vec<String>) -> Self {
        Self {
            element: Element::String,
            shape: vec![values.len()],
            data: Data::Strings(values),
            label: None,
        }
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

    /// Whether it has so many numbers that neither the import nor [`Origin::fixed`](crate::Origin)
    /// looks at them.
    pub fn is_unread(&self) -> bool {
        file::is_unread(self.element, &self.shape)
    }

    /// The tensors of the file that this one is made of.
    pub(crate) fn parts(&self) -> &[Self] {
        if let Data::Sparse(parts) = &self.data { &parts[..] } else { std::slice::from_ref(self) }
    }

    /// About what a clone takes beyond that of any other tensor, in memory or in the expansion.
    pub(crate) fn copied_bytes(&self) -> usize {
        let of_data = |part: &Self| match &part.data {
            Data::Strings(strings) => string_bytes(strings),
            Data::Joined(bytes, _) => bytes.len(),
            _ => 0,
        };
        self.parts()
            .iter()
            .map(|part| of_data(part) + part.label.as_ref().map_or(0, String::len))
            .sum()
    }

    pub(crate) fn has_external_data(&self) -> bool {
        self.parts().iter().any(|part| matches!(part.data, Data::File(Span { file: 1.., .. }, _)))
    }

    pub(crate) fn decode(proto: &TensorProto, files: &mut Files) -> Result<Self> {
        let tensor = file::Tensor::new(proto)?;
        let is_small = !file::is_unread(tensor.element, &tensor.shape);
        let data = match &tensor.contents {
            Contents::Strings(strings) => {
                Data::Strings(strings.iter().map(text).collect::<Result<_>>()?)
            }
            Contents::External(external) => {
                Data::File(files.external_span(&tensor, external)?, Encoding::Raw)
            }
            Contents::Inline(encoded) => {
                let small = is_small.then(|| literal(tensor.element, encoded)).flatten();
                small.unwrap_or_else(|| files.locate(encoded))
            }
        };
        files.mark_as_used(&proto.label);
        Ok(Self {
            element: tensor.element,
            shape: tensor.shape,
            data,
            label: Some(proto.label.clone()),
        })
    }

    pub(crate) fn decode_sparse(proto: &SparseTensorProto, files: &mut Files) -> Result<Self> {
        let (Some(values), Some(indices)) = (&proto.values, &proto.indices) else {
            bail!("a sparse tensor needs values and indices");
        };
        let parts = [Self::decode(values, files)?, Self::decode(indices, files)?];
        let shape = checked_shape(&proto.dims)?;
        limits::check_computed_constant(&shape)?;
        let (count, indices) = (parts[0].count(), &parts[1].shape);
        ensure!(
            parts[1].element == Element::I64
                && (*indices == [count] || *indices == [count, shape.len()]),
            "its {count} values need as many indices of i64, but it has {} of shape {indices:?}",
            parts[1].element
        );
        Ok(Self { element: parts[0].element, shape, data: Data::Sparse(parts.into()), label: None })
    }
}

pub fn string_bytes(strings: &[String]) -> usize {
    size_of_val(strings) + strings.iter().map(String::len).sum::<usize>()
}

pub fn text(bytes: &Bytes) -> Result<String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| error!("a string is not UTF-8"))
}

/// Decodes the types that inference understands.
fn literal(element: Element, encoded: &Encoded) -> Option<Data> {
    use Element::*;
    let words = encoded.words(element.bits());
    let floats = |decode: fn(u64) -> f64| Data::Floats(words.iter().copied().map(decode).collect());
    let ints =
        |decode: &dyn Fn(u64) -> i64| Data::Ints(words.iter().copied().map(decode).collect());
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
