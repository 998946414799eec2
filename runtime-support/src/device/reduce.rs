//! Work in which a result depends on many elements.

use burn::tensor::DType;

use super::prelude::*;

pub fn fold(x: DispatchTensor, fold: Fold, axis: usize) -> DispatchTensor {
    match (x.dtype().is_float(), fold) {
        (true, Fold::Sum) => Dispatch::float_sum_dim(x, axis),
        (true, Fold::Prod) => Dispatch::float_prod_dim(x, axis),
        (true, Fold::Max) => Dispatch::float_max_dim(x, axis),
        (true, Fold::Min) => Dispatch::float_min_dim(x, axis),
        (false, Fold::Sum) => Dispatch::int_sum_dim(x, axis),
        (false, Fold::Prod) => Dispatch::int_prod_dim(x, axis),
        (false, Fold::Max) => Dispatch::int_max_dim(x, axis),
        (false, Fold::Min) => Dispatch::int_min_dim(x, axis),
    }
}

pub fn first_extreme(
    floats: DispatchTensor,
    axis: usize,
    largest: bool,
    to: DType,
) -> DispatchTensor {
    let search = if largest { Dispatch::float_argmax } else { Dispatch::float_argmin };
    search(floats, axis, to.into())
}

pub fn accumulate(floats: DispatchTensor, axis: usize, multiplies: bool) -> DispatchTensor {
    let accumulate = if multiplies { Dispatch::float_cumprod } else { Dispatch::float_cumsum };
    accumulate(floats, axis)
}

/// Of floats. The axis stays.
pub fn mean(x: DispatchTensor, axis: usize) -> DispatchTensor {
    Dispatch::float_mean_dim(x, axis)
}

/// The operands have one rank.
pub fn matmul(a: DispatchTensor, b: DispatchTensor) -> DispatchTensor {
    if a.dtype().is_float() { Dispatch::float_matmul(a, b) } else { Dispatch::int_matmul(a, b) }
}
