//! Where a tensor's elements lie, and how they are spelled.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use onnx_model_ops::Element;

use crate::encoded::{varints, word_bits};
use crate::proto::{Entry, TensorProto};
use crate::{Bytes, Encoded, Encoding, Result, limits};

/// Tensors up to this many elements are cheap enough to decode at once.
pub const SMALL: usize = 64;

/// Whether a tensor has so many numbers that no build reads them: neither the import nor a digest.
pub fn is_unread(element: Element, shape: &[usize]) -> bool {
    element != Element::String && shape.iter().product::<usize>() > SMALL
}

/// The varints in this many bytes take about as long to count as a node takes to import.
const QUICK_TO_COUNT: usize = 8 << 10;

/// A tensor whose type and shape fit the size of its data.
pub struct Tensor {
    /// The element type.
    pub element: Element,
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// The elements, in row-major order.
    pub contents: Contents,
}

/// The elements of a [`Tensor`].
pub enum Contents {
    /// Numbers in the model file.
    Inline(Encoded),
    /// Numbers in an external-data file.
    External(External),
    /// Strings.
    Strings(Vec<Bytes>),
}

/// A range of an external-data file, in [`Encoding::Raw`].
pub struct External {
    /// The file, as the model names it.
    pub location: String,
    /// The first byte.
    pub offset: usize,
    /// The number of bytes.
    pub len: usize,
}

impl Tensor {
    /// Checks all that can be checked without reading a weight.
    pub fn new(proto: &TensorProto) -> Result<Self> {
        let (element, shape) =
            (Element::from_code(proto.data_type.into())?, checked_shape(&proto.dims)?);
        let count: usize = shape.iter().product();
        let contents = if element == Element::String {
            let found = proto.string_data.len();
            ensure!(found == count, "shape {shape:?} needs {count} strings, but it has {found}");
            Contents::Strings(proto.string_data.clone())
        } else if proto.data_location == 1 {
            Contents::External(External::new(&proto.external_data, raw_len(element, &shape))?)
        } else {
            Contents::Inline(numeric_field(proto, element))
        };
        let tensor = Self { element, shape, contents };
        if let Contents::Inline(encoded) = &tensor.contents {
            // Counting the varints of a weight would read all of it. Each takes one to ten bytes.
            let (varints, len) = (count.min(raw_len(element, &tensor.shape)), encoded.bytes.len());
            let is_plausible = (varints..=varints.saturating_mul(10)).contains(&len);
            if !(encoded.encoding == Encoding::Varint && len > QUICK_TO_COUNT && is_plausible) {
                tensor.check_length(encoded)?;
            }
        }
        Ok(tensor)
    }

    pub(crate) fn check_length(&self, Encoded { bytes, encoding }: &Encoded) -> Result<()> {
        let Self { element, shape, .. } = self;
        let found = match encoding {
            Encoding::Raw => bytes.len(),
            Encoding::Varint => (varints(bytes).count() * word_bits(element.bits())).div_ceil(8),
        };
        let len = raw_len(*element, shape);
        ensure!(found == len, "{element} of shape {shape:?} needs {len} bytes, but it has {found}");
        Ok(())
    }
}

impl External {
    fn new(entries: &[Entry], len: usize) -> Result<Self> {
        let entry =
            |key| entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
        let number = |key, default| match entry(key) {
            Some(text) => text
                .parse::<usize>()
                .map_err(|_| format!("its external {key} {text:?} is not a number")),
            None => Ok(default),
        };
        let location = entry("location").ok_or("its external data has no location")?.into();
        let (offset, stated) = (number("offset", 0)?, number("length", len)?);
        // To ONNX Runtime, a length of zero is none.
        let fits = stated == len || stated == 0;
        ensure!(fits, "it needs {len} bytes, but its external data has {stated}");
        Ok(Self { location, offset, len })
    }
}

/// A shape whose size in bits cannot overflow a `u64`, nor its size in bytes a `usize`.
pub fn checked_shape(dims: &[i64]) -> Result<Vec<usize>> {
    limits::check_rank(dims.len())?;
    let shape: Option<Vec<usize>> = dims.iter().map(|&dim| usize::try_from(dim).ok()).collect();
    let fits = |shape: &Vec<usize>| {
        let bits = shape.iter().try_fold(64u64, |bits, &dim| bits.checked_mul(dim.max(1) as u64));
        bits.is_some_and(|bits| usize::try_from(bits / 8).is_ok())
    };
    shape.filter(fits).ok_or_else(|| format!("its shape {dims:?} is impossible"))
}

fn raw_len(element: Element, shape: &[usize]) -> usize {
    (shape.iter().product::<usize>() as u64 * element.bits() as u64).div_ceil(8) as usize
}

/// The field that holds a tensor's numbers.
fn numeric_field(proto: &TensorProto, element: Element) -> Encoded {
    let typed = proto.typed_data.as_ref().filter(|_| proto.raw_data.is_empty());
    let typed = typed.and_then(|typed| typed.of(element));
    typed.unwrap_or_else(|| Encoded { bytes: proto.raw_data.clone(), encoding: Encoding::Raw })
}
