//! What the files of this layer import.

pub use burn::backend::ops::{
    ActivationOps, BoolTensorOps, FloatTensorOps, IntTensorOps, ModuleOps,
};
pub use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};

pub use crate::prelude::*;
pub use crate::work::*;

/// Calls the float, integer or boolean form of a Burn operation.
macro_rules! by_kind {
    ($kind:expr, $float:ident | $int:ident | $bool:ident ($($arg:expr),*)) => {
        match $kind {
            Kind::Float => Dispatch::$float($($arg),*),
            Kind::Int => Dispatch::$int($($arg),*),
            _ => Dispatch::$bool($($arg),*),
        }
    };
}
