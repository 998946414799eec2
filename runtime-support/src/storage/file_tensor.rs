//! Reads a constant from the bytes that hold it.

use alloc::sync::Arc;

use burn::tensor::{DType, TensorData};
use onnx_model_file::{Encoded, Encoding, SMALL};
use onnx_model_ops::List;

use super::weight_bytes::WeightBytes;
use super::{Data, File, Held, Host, Stored, element_of};
use crate::axes;
use crate::prelude::*;

/// A constant together with its bytes, which are in the binary or were loaded.
#[derive(Clone)]
pub struct FileTensor {
    pub element: Element,
    pub shape: List<usize>,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    /// As ONNX spells the elements.
    Encoded(WeightBytes, Encoding),
    /// As Burn holds them, in their [`Held::dtype`].
    #[cfg_attr(
        not(feature = "std"),
        expect(dead_code, reason = "only burn-store's formats are so")
    )]
    Held(WeightBytes),
    Sparse(Arc<[FileTensor; 2]>),
    /// Decoded by the import.
    Literal(Arc<Host>),
}

impl FileTensor {
    /// The constant as the binary has it.
    pub fn embedded(stored: &'static Stored, files: &[File]) -> Self {
        let (element, shape) = (stored.element, stored.shape.into());
        // A file that shrank during the build gives too few elements, which reading reports.
        let bytes = |file: usize, offset, len| {
            WeightBytes::Embedded(files[file].bytes().get(offset..offset + len).unwrap_or_default())
        };
        let literal = |host| Contents::Literal(Arc::new(host));
        let contents = match stored.data {
            Data::Raw(file, at, len) => Contents::Encoded(bytes(file, at, len), Encoding::Raw),
            Data::Varint(file, at, len) => {
                Contents::Encoded(bytes(file, at, len), Encoding::Varint)
            }
            Data::External => Contents::Encoded(WeightBytes::Embedded(&[]), Encoding::Raw),
            Data::Sparse(parts) => {
                Contents::Sparse(Arc::new(parts.each_ref().map(|part| Self::embedded(part, files))))
            }
            Data::Ints(ints) => literal(Host::Ints(ints.to_vec())),
            Data::Floats(floats) => literal(Host::Floats(floats.to_vec())),
            Data::Strings(all) => literal(Host::Strings(all.iter().map(|&it| it.into()).collect())),
        };
        Self { element, shape, contents }
    }

    pub fn encoded(element: Element, shape: List<usize>, numbers: Encoded) -> Self {
        let contents = Contents::Encoded(WeightBytes::loaded(numbers.bytes), numbers.encoding);
        Self { element, shape, contents }
    }

    #[cfg(feature = "std")]
    pub fn held(stored: &Stored, bytes: onnx_model_file::Bytes) -> Self {
        let contents = Contents::Held(WeightBytes::loaded(bytes));
        Self { element: stored.element, shape: stored.shape.into(), contents }
    }

    #[cfg(feature = "dynamic")]
    pub fn literal(element: Element, shape: List<usize>, host: Host) -> Self {
        Self { element, shape, contents: Contents::Literal(Arc::new(host)) }
    }

    /// From values and their indices. It fails if it could not be made dense.
    pub fn sparse(shape: List<usize>, parts: [Self; 2]) -> Result<Self> {
        axes::checked_count(&shape)?;
        sparse_offsets(&shape, &parts)?;
        Ok(Self { element: parts[0].element, shape, contents: Contents::Sparse(Arc::new(parts)) })
    }

    /// A small tensor goes where the macro's literals go, so that its source does not change how
    /// results round.
    pub fn on_host(&self) -> Option<Host> {
        let Self { element, ref shape, .. } = *self;
        let is_ordinary = element.dtype().is_ok_and(|dtype| element_of(dtype) == element);
        match shape.iter().product::<usize>() {
            0 => Some(Host::empty(element)),
            _ if matches!(self.contents, Contents::Literal(_)) => self.decode().ok(),
            ..=SMALL if is_ordinary => self.decode().ok(),
            _ => None,
        }
    }

    /// The elements as Burn would hold them, though not aligned, if the file has them so.
    pub fn bytes(&self) -> Option<&WeightBytes> {
        let (element, size) = (self.element, self.element.dtype().ok()?.size());
        let is_native = element != Element::Bool
            && size * 8 == element.bits()
            && cfg!(target_endian = "little");
        let bytes =
            if let Contents::Held(bytes) = &self.contents { bytes } else { self.raw_bytes()? };
        (is_native && bytes.len() == size * self.shape.iter().product::<usize>()).then_some(bytes)
    }

    /// The bytes of [`Encoding::Raw`].
    pub fn raw_bytes(&self) -> Option<&WeightBytes> {
        let Contents::Encoded(bytes, Encoding::Raw) = &self.contents else { return None };
        Some(bytes).filter(|bytes| bytes.len() > 0)
    }

    /// Whether the two spell the same elements, in whichever way.
    pub fn has_elements_of(&self, other: &Self) -> bool {
        let raw = |tensor: &Self| match &tensor.contents {
            Contents::Encoded(bytes, encoding) => Some(
                Encoded { bytes: bytes.get().ok()?, encoding: *encoding }
                    .into_raw(tensor.element.bits()),
            ),
            _ => None,
        };
        raw(self).is_some_and(|own| Some(own) == raw(other))
    }

    /// A flat copy of the elements.
    pub fn to_data(&self) -> Result<TensorData> {
        let element = self.element;
        match (&self.contents, self.bytes()) {
            (Contents::Held(bytes), _) | (_, Some(bytes)) => {
                Ok(aligned_data(&bytes.get()?, element.dtype()?))
            }
            (_, None) => self.decode()?.to_data(element),
        }
    }

    fn decode(&self) -> Result<Host> {
        let count = axes::checked_count(&self.shape)?;
        let host = match &self.contents {
            Contents::Encoded(bytes, encoding) => {
                self.unpack(&Encoded { bytes: bytes.get()?, encoding: *encoding }, count)
            }
            Contents::Held(_) => Host::from_data(&self.to_data()?),
            Contents::Sparse(parts) => self.densify(parts, count)?,
            Contents::Literal(host) => Host::clone(host),
        };
        let (shape, found) = (&self.shape, host.len());
        ensure!(found == count, "a constant of shape {shape:?} has {found} elements");
        Ok(host)
    }

    /// Turns the words of a file into elements.
    fn unpack(&self, encoded: &Encoded, count: usize) -> Host {
        let (element, bits) = (self.element, self.element.bits());
        let per_word = (8 / bits).max(1);
        let codes_of =
            |word: u64| (0..per_word).map(move |at| word >> (at * bits) & u64::MAX >> (64 - bits));
        // The last byte of packed elements may be padded.
        let mut codes: Vec<u64> = encoded.words(bits).into_iter().flat_map(codes_of).collect();
        if codes.len().saturating_sub(count) * bits < 8 {
            codes.truncate(count);
        }
        Host::from_codes(codes, element)
    }

    fn densify(&self, parts: &[Self; 2], count: usize) -> Result<Host> {
        let mut values = parts[0].decode()?;
        let mut picks = vec![values.len(); count];
        for (position, offset) in sparse_offsets(&self.shape, parts)?.into_iter().enumerate() {
            picks[offset] = position;
        }
        let zero = if let Host::Strings(_) = values {
            Host::Strings(vec![String::new()])
        } else {
            Host::Ints(vec![0])
        };
        values.append(&zero.fitted(self.element)?)?;
        values.pick(&picks)
    }
}

/// Where each value of a sparse tensor lies in the dense one.
fn sparse_offsets(shape: &[usize], [values, indices]: &[FileTensor; 2]) -> Result<Vec<usize>> {
    let Host::Ints(coordinates) = indices.decode()? else {
        bail!("a sparse tensor needs integers as indices");
    };
    let shape = if indices.shape.len() == 2 { shape } else { &[shape.iter().product()] };
    let fits = coordinates.len() == values.shape.iter().product::<usize>() * shape.len();
    ensure!(fits, "a sparse tensor needs one index for each value");
    let step = |offset, (&index, &size)| Ok(offset * size + axes::index_of(index, size)?);
    coordinates
        .chunks(shape.len().max(1))
        .map(|at| at.iter().zip(shape).try_fold(0, step))
        .collect()
}

/// A flat copy that Burn can use: it needs bytes to be aligned for their type.
pub fn aligned_data(bytes: &[u8], dtype: DType) -> TensorData {
    let mut aligned =
        burn::tensor::Bytes::from_elems(Vec::<u64>::with_capacity(bytes.len().div_ceil(8)));
    aligned.extend_from_byte_slice_aligned(bytes, align_of::<u64>());
    TensorData::from_bytes(aligned, [bytes.len() / dtype.size()], dtype)
}
