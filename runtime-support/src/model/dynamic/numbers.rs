//! What the option `values` takes.

use onnx_model_ir::Literal;

use crate::prelude::*;

/// The elements of a small input, for [`DynamicOptions::values`](crate::DynamicOptions::values).
///
/// It is made of a number, a `bool`, or an array or a `Vec` of them.
#[derive(Clone, Debug)]
pub struct Numbers(pub(super) Vec<Literal>);

macro_rules! from_lone_numbers {
    ($($variant:ident: $($type:ty),*;)*) => {$($(
        impl From<$type> for Numbers {
            fn from(number: $type) -> Self {
                Self(vec![Literal::$variant(number.into())])
            }
        }
    )*)*};
}

from_lone_numbers! {
    Int: i8, i16, i32, i64, u8, u16, u32, u64;
    Float: f32, f64;
    Bool: bool;
}

impl<T: Into<Numbers>> From<Vec<T>> for Numbers {
    fn from(items: Vec<T>) -> Self {
        Self(items.into_iter().flat_map(|item| item.into().0).collect())
    }
}

impl<T: Into<Numbers>, const N: usize> From<[T; N]> for Numbers {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

/// For the command.
#[doc(hidden)]
impl From<Literal> for Numbers {
    fn from(literal: Literal) -> Self {
        Self(vec![literal])
    }
}
