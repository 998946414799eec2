//! Copies a description with other operands in it, which is how an interpreter makes a call.

use alloc::vec::Vec;

use crate::{Element, List, Text};

/// Its user implements it for values and for subgraphs. All else keeps its form.
pub trait Bind<B> {
    type Bound;

    /// Meets the operands in the order of the fields.
    fn bind(&self, binder: &mut B) -> Self::Bound;
}

macro_rules! unchanged {
    ($($(for<$item:ident>)? [$type:ty])*) => {$(
        impl<B $(, $item: Clone)?> Bind<B> for $type {
            type Bound = Self;

            fn bind(&self, _: &mut B) -> Self {
                self.clone()
            }
        }
    )*};
}

unchanged!([bool] [i64] [u64] [usize] [f64] [Text] [Element] for<T> [List<T>]);

impl<B, T: Bind<B>> Bind<B> for Option<T> {
    type Bound = Option<T::Bound>;

    fn bind(&self, binder: &mut B) -> Self::Bound {
        self.as_ref().map(|item| item.bind(binder))
    }
}

impl<B, T: Bind<B>> Bind<B> for Vec<T> {
    type Bound = Vec<T::Bound>;

    fn bind(&self, binder: &mut B) -> Self::Bound {
        self.iter().map(|item| item.bind(binder)).collect()
    }
}
