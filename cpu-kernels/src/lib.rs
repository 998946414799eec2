//! SIMD and threads over plain slices: the arithmetic behind `onnx-model` on a CPU.
//!
//! - The instruction set is chosen at run time. `ONNX_MODEL_ISA=avx2` or `scalar` caps it.
//! - Threads and memory come from a [`Context`]. Large jobs use the caller's rayon pool. Results have the same bits for any number of threads.
//! - Outputs are overwritten, so they may hold anything beforehand.
//! - Every function panics if a slice does not fit the sizes and strides that come with it. Sizes
//!   may be zero.
#![no_std]
#![cfg_attr(
    not(target_arch = "x86_64"),
    allow(dead_code, reason = "only x86 has a method for the rounded products")
)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod attention;
mod axes;
mod binary;
mod block_quantized;
mod context;
mod conv;
mod copy;
mod delta_rule;
mod distances;
mod elimination;
mod epilogue;
mod forest;
mod formula;
mod fourier;
mod gemm;
mod half;
mod integer;
mod inverse;
mod jobs;
#[cfg_attr(not(feature = "std"), path = "lease_no_std.rs")]
mod lease;
mod memory;
mod parallel;
mod pool;
mod recurrent;
mod reduce;
mod regions;
mod resample;
mod rotary;
mod rounded;
mod rows;
mod runs;
mod selection;
mod shape;
mod simd;
#[cfg(feature = "std")]
mod sync;
#[cfg(test)]
mod tests;
mod truncation;
mod unary;
mod wide_product;
mod window;

pub use attention::{Attention, ZeroedRows, attention};
pub use axes::Strided;
pub use binary::Binary;
pub use block_quantized::{BlockMatrix, PackedBlockMatrix, Precision, matmul_blocks};
pub use context::{Cancelled, Context};
pub use conv::{ConvInput, ConvMethod, PackedConv, conv};
pub use copy::copy_strided;
pub use delta_rule::{DeltaRule, delta_rule};
pub use distances::row_distances;
pub use elimination::{determinants, invert};
pub use epilogue::Epilogue;
pub use forest::{PackedForest, TreeNode, TreeTest, sum_votes};
pub use formula::{Formula, Operand, Step};
pub use fourier::{fourier, fourier_cost};
pub use gemm::{Matrix, PackedMatrix, matmul, matmul_packed};
pub use half::{Half, narrow_to_halves, round_to_halves, widen_halves};
pub use integer::{
    ByteFilters, ByteImage, ByteType, Codes, Combine, IntegerOutput, PackedByteConv, Quantization,
    Rescale, conv_int8, dequantize, dynamic_quantize, quantize, requantize,
};
pub use inverse::{Inverse, inverse};
pub use lease::{Lease, ModelMemory};
pub use memory::{Buffer, has_room_for_bytes, has_room_now, release_file_pages};
pub use onnx_model_math::{Activation, Unary};
pub use pool::{Pooling, average_pool, max_pool, max_pool_bytes};
pub use recurrent::{
    CellOptions, Recurrence, RecurrentCell, RecurrentProduct, RecurrentWeights, recur,
};
pub use reduce::{Reduction, reduce};
pub use regions::{BinTap, pool_bins};
pub use resample::{Blend, blend, blend_doubles, take, take_grid};
pub use rotary::{Rotation, rotate};
pub use rounded::{BLOCK_OF_4_BITS, LeftKind, Rounding, round_to_4_bits};
pub use rows::{layer_norm, log_softmax, rms_norm, softmax};
pub use runs::{Elements, RowFunction, RunFunction, fill_rows, map_runs};
pub use selection::top_k;
pub use truncation::truncate;
pub use unary::{unary, unary_in_place};
pub use wide_product::{Wide, matmul_wide};
pub use window::{ConvGeometry, Image, Pads, Window};

/// The name of the instruction set in use: `avx512`, `avx2`, `neon`, `simd128` or `scalar`.
pub fn instruction_set() -> &'static str {
    simd::Level::current().name()
}
