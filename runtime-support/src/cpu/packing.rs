//! From a weight as its file has it to the form that a kernel reads, and back where that form only
//! rearranges it.

use alloc::sync::Arc;

use onnx_model_file::Bytes;
use onnx_model_kernels::{Half, LeftKind, PackedMatrix, Rounding};

use super::half::widened;
use super::prelude::*;
use super::weights::{Origin, upload};
use crate::storage::{Holder, Unpack};

/// Lets `pack` read a weight, whose bytes need not be aligned. Unless it is loaded already, no copy
/// of it stays.
pub fn pack_from<T>(
    weight: &Value,
    run: &Run,
    pack: impl FnOnce(View, &Run) -> Result<T>,
) -> Result<T> {
    let run = &run.for_weights();
    let Some(Origin { bytes, half, strides }) = Origin::of(weight) else {
        let source =
            if weight.is_unloaded() { weight.loaded_by(upload, run)? } else { weight.clone() };
        return pack(View::of_numbers(&source, run)?, run);
    };
    let in_file = bytes.get()?;
    let wide = half.map(|format| widened(format, &in_file, run)).transpose()?;
    let view = View {
        bytes: wide.as_ref().map_or(&in_file[..], Buffer::bytes),
        element_size: weight.element().size_on_cpu(),
        shape: weight.shape(),
        strides,
    };
    let packed = pack(view, run);
    bytes.release();
    packed
}

/// How far products with `weight` may be rounded. Rounding one that is new in each run would take longer than it
/// saves.
pub fn rounding_of(weight: &Value, run: &Run) -> Option<Rounding> {
    run.rounding().filter(|_| weight.is_constant())
}

/// Packs a matrix of this shape and these strides.
pub fn packed_matrix(
    bytes: &[u8],
    [k, n]: [usize; 2],
    strides: [usize; 2],
    rounding: Option<(Rounding, LeftKind)>,
    run: &Run,
) -> PackedMatrix {
    match rounding {
        Some((rounding, left)) => {
            PackedMatrix::rounded(bytes, [k, n], strides, rounding, left, run.kernels())
        }
        None => PackedMatrix::new(bytes, k, n, strides[0], strides[1], run.kernels()),
    }
}

/// Frees a weight's loaded bytes. `unpack` writes the slice at an index of `axis`, row-major, from
/// a packed form.
pub fn free_file_bytes(
    weight: &Value,
    axis: usize,
    unpack: impl Fn(usize, &mut [u8]) + Send + Sync + 'static,
) {
    if let Some(Origin { bytes, half, strides }) = Origin::of(weight) {
        let shape = weight.shape().into();
        let element_size = weight.element().size_on_cpu();
        let packed = Packed { unpack: Box::new(unpack), axis, shape, strides, element_size, half };
        bytes.hand_over_to(Holder::Packed(Arc::new(packed)));
    }
}

type UnpackSlice = dyn Fn(usize, &mut [u8]) + Send + Sync;

struct Packed {
    unpack: Box<UnpackSlice>,
    axis: usize,
    shape: Dims,
    /// In the file.
    strides: Dims,
    element_size: usize,
    half: Option<Half>,
}

impl Packed {
    fn size_in_file(&self) -> usize {
        self.half.map_or(self.element_size, |_| size_of::<u16>())
    }

    /// The strides of the slices, one after another.
    fn unpacked_strides(&self) -> Dims {
        strides_in_order(&self.shape, &with_axis_first(self.axis, self.shape.len()))
    }

    fn slices_are_rows_of_file(&self) -> bool {
        let strides = self.unpacked_strides();
        (0..strides.len()).all(|axis| self.shape[axis] == 1 || strides[axis] == self.strides[axis])
    }

    fn copy_slices(&self, indices: &[usize], out: &mut [u8], run: &Run) -> Result<()> {
        let count = self.shape.iter().product::<usize>() / self.shape[self.axis];
        let mut slice = Buffer::new(count * self.element_size, run)?;
        for (&index, out) in indices.iter().zip(out.chunks_exact_mut(count * self.size_in_file())) {
            (self.unpack)(index, slice.as_mut());
            match self.half {
                Some(format) => kernels::narrow_to_halves(
                    format,
                    slice.as_mut(),
                    bytemuck::cast_slice_mut(out),
                    run.kernels(),
                ),
                None => out.copy_from_slice(slice.bytes()),
            }
        }
        Ok(())
    }
}

impl Unpack for Packed {
    fn all(&self, run: &Run) -> Result<Bytes> {
        let element_size = self.size_in_file();
        let mut slices = Buffer::for_elements(element_size, &self.shape, run)?;
        self.copy_slices(&Vec::from_iter(0..self.shape[self.axis]), slices.as_mut(), run)?;
        if self.slices_are_rows_of_file() {
            return Ok(Bytes::from_owner(slices));
        }
        let mut out = Buffer::for_elements(element_size, &self.shape, run)?;
        let strides = self.unpacked_strides();
        View { bytes: slices.bytes(), element_size, shape: &self.shape, strides }.copy_to(
            out.as_mut(),
            &self.strides,
            run,
        );
        Ok(Bytes::from_owner(out))
    }

    fn copy_rows(&self, height: usize, rows: &[usize], out: &mut [u8], run: &Run) -> Result<bool> {
        let are_slices = height == self.shape[self.axis] && self.slices_are_rows_of_file();
        if are_slices {
            self.copy_slices(rows, out, run)?;
        }
        Ok(are_slices)
    }
}
