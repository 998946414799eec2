//! Reads a constant from the bytes that hold it.

use alloc::sync::Arc;

use burn::tensor::{DType, TensorData};
use onnx_model_file::{Encoded, Encoding, SMALL};

use super::weight_bytes::WeightBytes;
use super::{Data, File, Held, Host, Stored, element_of};
use crate::axes;
use crate::prelude::*;

/// A constant together with its bytes, which are in the binary or were loaded.
#[derive(Clone)]
pub struct FileTensor {
    pub stored: &'static Stored,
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
    /// Written out in [`Stored::data`].
    Literal,
}

impl FileTensor {
    /// The constant as the binary has it.
    pub fn embedded(stored: &'static Stored, files: &[File]) -> Self {
        // A file that shrank during the build gives too few elements, which reading reports.
        let encoded = |file: usize, offset, len, encoding| {
            let bytes = WeightBytes::Embedded(
                files[file].bytes().get(offset..offset + len).unwrap_or_default(),
            );
            Self { stored, contents: Contents::Encoded(bytes, encoding) }
        };
        match stored.data {
            Data::Raw(file, offset, len) => encoded(file, offset, len, Encoding::Raw),
            Data::Varint(file, offset, len) => encoded(file, offset, len, Encoding::Varint),
            Data::Sparse(parts) => {
                Self::sparse(stored, parts.each_ref().map(|part| Self::embedded(part, files)))
            }
            _ => Self { stored, contents: Contents::Literal },
        }
    }

    pub fn encoded(stored: &'static Stored, Encoded { bytes, encoding }: Encoded) -> Self {
        Self { stored, contents: Contents::Encoded(WeightBytes::loaded(bytes), encoding) }
    }

    #[cfg(feature = "std")]
    pub fn held(stored: &'static Stored, bytes: onnx_model_file::Bytes) -> Self {
        Self { stored, contents: Contents::Held(WeightBytes::loaded(bytes)) }
    }

    pub fn sparse(stored: &'static Stored, values_and_indices: [Self; 2]) -> Self {
        Self { stored, contents: Contents::Sparse(Arc::new(values_and_indices)) }
    }

    /// A small tensor goes where the macro's literals go, so that its source does not change how
    /// results round.
    pub fn on_host(&self) -> Option<Host> {
        let Stored { element, shape, .. } = *self.stored;
        let is_ordinary = element.dtype().is_ok_and(|dtype| element_of(dtype) == element);
        match shape.iter().product::<usize>() {
            0 => Some(Host::empty(element)),
            _ if matches!(self.contents, Contents::Literal) => self.decode().ok(),
            ..=SMALL if is_ordinary => self.decode().ok(),
            _ => None,
        }
    }

    /// The elements as Burn would hold them, though not aligned, if the file has them so.
    pub fn bytes(&self) -> Option<&WeightBytes> {
        let (element, size) = (self.stored.element, self.stored.element.dtype().ok()?.size());
        let is_native = element != Element::Bool
            && size * 8 == element.bits()
            && cfg!(target_endian = "little");
        let bytes =
            if let Contents::Held(bytes) = &self.contents { bytes } else { self.raw_bytes()? };
        (is_native && bytes.len() == size * self.stored.shape.iter().product::<usize>())
            .then_some(bytes)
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
                Encoded { bytes: bytes.get(), encoding: *encoding }
                    .into_raw(tensor.stored.element.bits()),
            ),
            _ => None,
        };
        raw(self).is_some_and(|own| Some(own) == raw(other))
    }

    /// A flat copy of the elements.
    pub fn to_data(&self) -> Result<TensorData> {
        let element = self.stored.element;
        match (&self.contents, self.bytes()) {
            (Contents::Held(bytes), _) | (_, Some(bytes)) => {
                Ok(aligned_data(&bytes.get(), element.dtype()?))
            }
            (_, None) => self.decode()?.to_data(element),
        }
    }

    fn decode(&self) -> Result<Host> {
        let count = axes::checked_count(self.stored.shape)?;
        let host = match (&self.contents, &self.stored.data) {
            (Contents::Encoded(bytes, encoding), _) => {
                self.unpack(&Encoded { bytes: bytes.get(), encoding: *encoding }, count)
            }
            (Contents::Held(_), _) => Host::from_data(&self.to_data()?),
            (Contents::Sparse(parts), _) => self.densify(parts, count)?,
            (_, Data::Ints(ints)) => Host::Ints(ints.to_vec()),
            (_, Data::Floats(floats)) => Host::Floats(floats.to_vec()),
            (_, Data::Strings(strings)) => {
                Host::Strings(strings.iter().map(|&string| string.to_owned()).collect())
            }
            _ => bail!("a constant of shape {:?} is not in the binary", self.stored.shape),
        };
        ensure!(
            host.len() == count,
            "a constant of shape {:?} has {} elements",
            self.stored.shape,
            host.len()
        );
        Ok(host)
    }

    /// Turns the words of a file into elements.
    fn unpack(&self, encoded: &Encoded, count: usize) -> Host {
        let (element, bits) = (self.stored.element, self.stored.element.bits());
        let per_word = (8 / bits).max(1);
        let codes_of =
            |word: u64| (0..per_word).map(move |at| word >> (at * bits) & u64::MAX >> (64 - bits));
        // The last byte of packed elements may be padded.
        let mut codes: Vec<u64> = encoded.words(bits).into_iter().flat_map(codes_of).collect();
        if codes.len() == count.next_multiple_of(per_word) {
            codes.truncate(count);
        }
        Host::from_codes(codes, element)
    }

    fn densify(&self, [values, indices]: &[Self; 2], count: usize) -> Result<Host> {
        let (mut values, Host::Ints(coordinates)) = (values.decode()?, indices.decode()?) else {
            bail!("a sparse tensor needs integers as indices");
        };
        let shape = if indices.stored.shape.len() == 2 { self.stored.shape } else { &[count] };
        ensure!(
            coordinates.len() == values.len() * shape.len(),
            "a sparse tensor needs one index for each value"
        );
        let mut picks = vec![values.len(); count];
        for (position, at) in coordinates.chunks(shape.len().max(1)).enumerate() {
            let step = |offset, (&index, &size)| {
                Ok::<_, crate::Error>(offset * size + axes::index_of(index, size)?)
            };
            picks[at.iter().zip(shape).try_fold(0, step)?] = position;
        }
        let zero = if let Host::Strings(_) = values {
            Host::Strings(vec![String::new()])
        } else {
            Host::Ints(vec![0])
        };
        values.append(&zero.fitted(self.stored.element)?)?;
        Ok(values.pick(&picks))
    }
}

/// A flat copy that Burn can use: it needs bytes to be aligned for their type.
pub fn aligned_data(bytes: &[u8], dtype: DType) -> TensorData {
    let mut aligned =
        burn::tensor::Bytes::from_elems(Vec::<u64>::with_capacity(bytes.len().div_ceil(8)));
    aligned.extend_from_byte_slice_aligned(bytes, align_of::<u64>());
    TensorData::from_bytes(aligned, [bytes.len() / dtype.size()], dtype)
}
