//! The CPU's executor without the feature `flex`. No value is then on plain Flex, so it declines
//! all.

use burn::backend::DispatchTensor;
use burn::tensor::{DType, TensorData};
use onnx_model_ops::*;

use crate::prelude::*;
use crate::storage::{Census, Forest, Host, Value};
use crate::work::*;

type Sizes<'a> = &'a [usize];

macro_rules! stand_ins {
    ($answer:expr; $($name:ident($($parameter:ty),*) -> $result:ty;)*) => {$(
        pub fn $name($(_: $parameter),*) -> $result {
            $answer
        }
    )*};
}

stand_ins! {
    Default::default();
    append(&[Value], usize, Sizes) -> Option<Value>;
    attention([&Value; 3], &Attending) -> Option<Value>;
    average_pool(&Value, &Geometry, bool) -> Option<Value>;
    blend(&Value, usize, usize, Sizes, &[f64]) -> Option<Value>;
    choose(&mut Value, &mut Value, &mut Value, Sizes) -> Option<Value>;
    compacted(&Value) -> Option<Value>;
    conv(&Value, &Value, Option<&Value>, &Geometry, &mut Epilogue<Value>) -> Option<Value>;
    conv_integer([Centred; 2], &Geometry) -> Option<Value>;
    conv_pair(&Value, &ConvLayer<Value>, &mut ConvLayer<Value>, [&Geometry; 2]) -> Option<Value>;
    convert_halves(&DispatchTensor, DType) -> Option<DispatchTensor>;
    delta_rule(&DeltaRule) -> Option<[Value; 2]>;
    dequantize(&Quantized<Value>, Granularity) -> Option<Value>;
    dequantized_mean(&Quantized<Value>) -> Option<Value>;
    determinants(&Value) -> Option<Vec<f64>>;
    download(&DispatchTensor) -> Option<TensorData>;
    dynamic_quantize(&Value) -> Option<Vec<Value>>;
    first_extreme(&Value, usize, bool, Sizes) -> Option<Value>;
    fold(&Value, Fold, Sizes, Sizes) -> Option<Value>;
    formula(&mut [Option<Value>], &[(usize, &Step)], Sizes) -> Option<Value>;
    fourier(&Value, usize) -> Option<Value>;
    gather_blocks([&Value; 2], Option<&Value>, Sizes, BitBlocks, Sizes) -> Option<Value>;
    gather_elements(&Value, &Value, usize) -> Option<Value>;
    int_abs(&Value) -> Option<Value>;
    int_extreme(&Value, &Value, bool) -> Option<Value>;
    int_sign(&Value) -> Option<Value>;
    inverse(Inverse, &mut Value) -> Option<Value>;
    inverses(&Value) -> Option<Vec<f64>>;
    is_infinite(&Value) -> Option<Value>;
    keep_columns(&Value, &dyn Fn(usize) -> core::ops::Range<usize>) -> Option<Value>;
    layer_norm(&Value, &Value, Option<&Value>, usize, f64) -> Option<Value>;
    log_softmax(&mut Value, usize) -> Option<Value>;
    mat_mul_by_matrix(&Value, &Value, bool, &mut Epilogue<Value>) -> Option<Value>;
    mat_mul_integer([Centred; 2]) -> Option<Value>;
    mat_mul_n_bits(&Value, &Value, NBits, &mut Epilogue<Value>) -> Option<Value>;
    max_pool(&Value, &Geometry) -> Option<Value>;
    max_pool_bytes(&Value, &Geometry) -> Option<Value>;
    pad(&Value, Sizes, &Value, Sizes) -> Option<Value>;
    pairwise(Operation, &mut Value, &mut Value) -> Option<Value>;
    pool_regions(&Value, Sizes, bool, &RegionBins) -> Option<Value>;
    quantize(&Value, &Quantizer<Value>) -> Option<Value>;
    quantized_max_pool(&Quantized<Value>, &Geometry, &Quantizer<Value>) -> Option<Value>;
    read(&Value) -> Option<Host>;
    read_in(&DispatchTensor) -> ();
    recur(UsualCell, &[Walk], usize, Sizes) -> Option<Vec<[Value; 2]>>;
    repeats_along(&Value, usize) -> bool;
    requantize(&Requantize<Value>) -> Option<Value>;
    reshape(&Value, Sizes) -> Option<Value>;
    rms_norm(&Value, &Value, usize, f64) -> Option<Value>;
    rotate(&Value, &Value, &Value, usize, bool) -> Option<Value>;
    rounded(&Value) -> Option<Value>;
    row_distances(&Value, &Value) -> Option<Value>;
    scaled_conv_integer([Centred; 2], Option<&Value>, &Geometry, &mut Rescaling) -> Option<Value>;
    scaled_mat_mul_integer([Centred; 2], bool, &mut Rescaling) -> Option<Value>;
    scatter_elements(&Value, &Value, &Value, usize, Option<Fold>) -> Option<Value>;
    scatter_rows(&mut Value, Sizes, &Value, Option<Fold>) -> Option<Value>;
    softmax(&mut Value, usize) -> Option<Value>;
    squared_distances(&Value, &Value, Sizes) -> Option<Value>;
    sum_runs(&Value, Sizes, [usize; 2], usize) -> Option<Value>;
    sum_votes(&Value, &Value, &dyn Fn() -> Result<Forest>, usize) -> Option<(Vec<f64>, Census)>;
    take_grid(&Value, usize, [&[usize]; 2]) -> Option<Value>;
    take_slices(&Value, usize, &Value, Sizes) -> Option<Value>;
    top_k(&Value, usize, bool) -> Option<Value>;
    unary(Operation, &mut Value) -> Option<Value>;
    untransposed(&Value) -> Option<Value>;
    weighted_rows(&Value, &[[&Value; 2]]) -> Option<Value>;
    with_forward_strides(&DispatchTensor) -> Option<DispatchTensor>;
}

stand_ins! {
    Err(error!("the CPU's kernels need the feature `flex`"));
    accumulate(&Value, usize, Fold) -> Result<Value>;
    any_binary(Binary, &Value, &Value, Element, Sizes) -> Result<Value>;
    any_choice(&Value, &Value, &Value, Sizes) -> Result<Value>;
    any_fold(&Value, Fold, Sizes, Sizes) -> Result<Value>;
    cast(&Value, Element) -> Result<Value>;
    concat(&[Value], usize, Sizes) -> Result<Value>;
    map_floats(&Value, impl Fn(f64) -> f64) -> Result<Value>;
    mat_mul_stacks(&Value, &Value, Sizes) -> Result<Value>;
    take_rows(&Value, usize, Sizes, Sizes) -> Result<Value>;
    tensor(&Value) -> Result<&DispatchTensor>;
    upload(&Value) -> Result<DispatchTensor>;
    upload_data(TensorData, Element, Sizes) -> Result<DispatchTensor>;
}

pub fn fill_rows<T>(
    out: &mut [T],
    row_length: usize,
    _cost: usize,
    task: &(dyn Fn(core::ops::Range<usize>, &mut [T]) + Sync),
) {
    task(0..out.len().div_ceil(row_length.max(1)), out);
}

pub fn strided_bytes(_: &Value) -> Option<(&[u8], Vec<usize>)> {
    None
}
