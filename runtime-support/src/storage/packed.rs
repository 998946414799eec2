//! The forms in which the CPU's kernels read a value. `cpu` makes them.

use alloc::sync::Arc;

use burn_std::sync::Mutex;
use once_cell::race::OnceBox;
use onnx_model_file::Bytes;
use onnx_model_kernels::{
    ConvGeometry, ConvMethod, PackedBlockMatrix, PackedByteConv, PackedConv, PackedForest,
    PackedMatrix,
};

use super::{Buffer, Census, Region};
use crate::once::{Once, OnceMap};
use crate::prelude::*;

#[derive(Default)]
pub struct Packed {
    /// As the right operand of a product: as it is, and transposed.
    pub matrix: [Once<Arc<PackedMatrix>>; 2],
    /// As that of a product of wider numbers.
    pub row_major: Once<Buffer>,
    pub conv: OnceMap<ConvGeometry, Mutex<Vec<ConvForm>>>,
    /// Also by the axis of the filters, and by their zero points.
    pub byte_conv: OnceMap<(ConvGeometry, usize, Vec<u8>), Arc<PackedByteConv>>,
    /// `None` if the kernel does not take them.
    pub blocks: Once<Option<Arc<PackedBlockMatrix>>>,
    /// A matrix for each gate of a recurrent layer.
    pub gates: Once<Vec<PackedMatrix>>,
    /// For the features of a tree ensemble, all of it. `None` if the kernel does not take it.
    pub forest: Once<Option<(PackedForest, Census)>>,
    /// The bytes of a weight that runs read as its file has them.
    pub file_bytes: Once<Bytes>,
    /// The axis along which the value has grown, and the region that it starts.
    pub room: OnceBox<(usize, Arc<Region>)>,
}

/// A convolution's weights for one method, and how many calls in a row have asked for others.
pub struct ConvForm {
    pub method: ConvMethod,
    pub packed: Arc<Once<Arc<PackedConv>>>,
    pub idle_calls: usize,
}
