//! A model's constants, and how they are read from its files.

use burn::tensor::{Bytes, Device, TensorData};

use crate::axes;
use crate::prelude::*;
use crate::value::{Host, Storage};

/// A constant tensor, as the macro found it.
pub struct Stored {
    pub(super) element: Element,
    pub(super) shape: &'static [usize],
    data: Data,
    /// The name, if it is a parameter.
    pub(super) name: Option<&'static str>,
    pub(super) trains: bool,
}

pub enum Data {
    /// A file, an offset and a length: little-endian elements, the narrow ones packed from the low bits on.
    Raw(usize, usize, usize),
    /// The same with a protobuf varint for each element, or for each byte of packed ones.
    Varint(usize, usize, usize),
    Ints(&'static [i64]),
    Floats(&'static [f64]),
    Strings(&'static [&'static str]),
    /// Values, and their flat indices or their coordinates.
    Sparse(&'static [Stored; 2]),
}

impl Stored {
    pub const fn new(element: Element, shape: &'static [usize], data: Data) -> Self {
        Self { element, shape, data, name: None, trains: false }
    }

    pub const fn trained(self, name: &'static str) -> Self {
        Self { name: Some(name), trains: true, ..self }
    }

    pub const fn untrained(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }
}

/// A constant together with the files that hold it.
#[derive(Clone, Copy)]
pub struct FileTensor {
    pub(super) stored: &'static Stored,
    pub(super) files: &'static [&'static [u8]],
}

impl FileTensor {
    /// Reads nothing yet.
    pub(super) fn to_value(self, device: &Device) -> Value {
        let Stored { element, shape, .. } = *self.stored;
        let literal = if shape.contains(&0) { Some(Host::empty(element)) } else { self.literal() };
        Value::new(element, shape, device, literal.map_or(Storage::File(self), Storage::Host))
    }

    fn literal(self) -> Option<Host> {
        Some(match self.stored.data {
            Data::Ints(ints) => Host::Ints(ints.to_vec()),
            Data::Floats(floats) => Host::Floats(floats.to_vec()),
            Data::Strings(strings) => Host::Strings(strings.iter().map(|&string| string.to_owned()).collect()),
            _ => return None,
        })
    }

    /// The elements as Burn would hold them, though not aligned, if the file has them so.
    pub fn bytes(self) -> Option<&'static [u8]> {
        let element = self.stored.element;
        let is_native = element != Element::Bool && element.dtype().ok()?.size() * 8 == element.bits();
        self.raw_bytes().filter(|_| is_native && cfg!(target_endian = "little"))
    }

    /// The bytes of [`Data::Raw`].
    pub fn raw_bytes(self) -> Option<&'static [u8]> {
        let Data::Raw(file, offset, len) = self.stored.data else { return None };
        self.files[file].get(offset..offset + len)
    }

    /// Says that the weight now has another form, so that the program need not keep the file's pages as well.
    pub fn release(self) {
        #[cfg(all(feature = "flex", feature = "std", target_os = "linux"))]
        onnx_model_kernels::release_file_pages(self.bytes().unwrap_or_default());
    }

    /// A flat copy of the elements.
    pub fn to_data(self) -> Result<TensorData> {
        let (element, count) = (self.stored.element, axes::checked_count(self.stored.shape)?);
        let Some(bytes) = self.bytes() else { return self.decode(count)?.to_data(element) };
        let mut aligned = Bytes::from_elems(Vec::<u64>::with_capacity(bytes.len().div_ceil(8)));
        aligned.extend_from_byte_slice_aligned(bytes, align_of::<u64>());
        Ok(TensorData::from_bytes(aligned, [count], element.dtype()?))
    }

    fn decode(self, count: usize) -> Result<Host> {
        let width = self.stored.element.bits().div_ceil(8);
        let range = |file: usize, offset: usize, len: usize| {
            self.files[file].get(offset..offset + len).ok_or_else(|| error!("the model file changed during the build"))
        };
        let number = |digits: &[u8], bits: u32| {
            digits.iter().rev().fold(0, |word, &digit| word << bits | u64::from(digit) & ((1 << bits) - 1))
        };
        let host = match self.stored.data {
            Data::Raw(file, offset, len) => {
                self.unpack(range(file, offset, len)?.chunks(width).map(|b| number(b, 8)), count)
            }
            Data::Varint(file, offset, len) => {
                let varints = range(file, offset, len)?.split_inclusive(|byte| byte & 0x80 == 0);
                self.unpack(varints.map(|varint| number(varint, 7)), count)
            }
            Data::Sparse([values, indices]) => self.densify(values, indices, count)?,
            _ => self.literal().unwrap_or(Host::empty(self.stored.element)),
        };
        ensure!(host.len() == count, "a constant of shape {:?} has {} elements", self.stored.shape, host.len());
        Ok(host)
    }

    /// Turns the words of a file into elements.
    fn unpack(self, words: impl Iterator<Item = u64>, count: usize) -> Host {
        let (element, bits) = (self.stored.element, self.stored.element.bits());
        let per_word = (8 / bits).max(1);
        let codes = words.flat_map(|word| (0..per_word).map(move |at| word >> (at * bits) & u64::MAX >> (64 - bits)));
        // The last byte of packed elements may be padded.
        let mut codes: Vec<u64> = codes.collect();
        if codes.len() == count.next_multiple_of(per_word) {
            codes.truncate(count);
        }
        Host::from_codes(codes, element)
    }

    fn densify(self, values: &'static Stored, indices: &'static Stored, count: usize) -> Result<Host> {
        let decode = |stored: &'static Stored| Self { stored, ..self }.decode(stored.shape.iter().product());
        let (mut values, Host::Ints(coordinates)) = (decode(values)?, decode(indices)?) else {
            bail!("a sparse tensor needs integers as indices");
        };
        let shape = if indices.shape.len() == 2 { self.stored.shape } else { &[count] };
        ensure!(coordinates.len() == values.len() * shape.len(), "a sparse tensor needs one index for each value");
        let mut picks = vec![values.len(); count];
        for (position, at) in coordinates.chunks(shape.len().max(1)).enumerate() {
            let step = |offset, (&index, &size)| Ok::<_, crate::Error>(offset * size + axes::index_of(index, size)?);
            picks[at.iter().zip(shape).try_fold(0, step)?] = position;
        }
        let zero = if let Host::Strings(_) = values { Host::Strings(vec![String::new()]) } else { Host::Ints(vec![0]) };
        values.append(&zero.fitted(self.stored.element)?)?;
        Ok(values.pick(&picks))
    }
}
