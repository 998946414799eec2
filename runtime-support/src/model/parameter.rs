//! A Burn `Param` of any rank and kind.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::{Device, Int, Shape, Tensor};

use super::FileTensor;
use crate::error::or_panic;
use crate::prelude::*;

/// A way in which `Module` turns a parameter into another.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    Fork(&'a Device),
    ToDevice(&'a Device),
    Train,
    Valid,
    Materialize,
}

impl Change<'_> {
    pub fn apply<M: Module>(self, module: M) -> M {
        match self {
            Self::Fork(device) => module.fork(device),
            Self::ToDevice(device) => module.to_device(device),
            Self::Train => module.train(),
            Self::Valid => module.valid(),
            Self::Materialize => module.materialize(),
        }
    }
}

macro_rules! parameters {
    ($($variant:ident: $rank:literal, $is_float:literal $(, $kind:ty)?;)*) => {
        /// Each method goes through the `Param`'s own, since only those reach its LoRA adapter.
        #[derive(Clone, Debug)]
        pub enum Parameter {
            $($variant(Param<Tensor<$rank $(, $kind)?>>),)*
        }

        impl Parameter {
            /// Reads the file when it is first needed. A scalar has the shape `[1]`.
            pub fn lazy(file: FileTensor, device: &Device) -> Option<Self> {
                let shape = if file.stored.shape.is_empty() { &[1] } else { file.stored.shape };
                Some(match (shape.len(), file.stored.element.is_float()) {
                    $(($rank, $is_float) => {
                        let init = move |device: &Device, requires_grad: bool| {
                            let tensor = or_panic(Tensor::<$rank $(, $kind)?>::try_from(file.to_value(device)));
                            burn::module::Parameter::set_require_grad(tensor, requires_grad)
                        };
                        let (id, trains) = (ParamId::new(), file.stored.trains);
                        Self::$variant(Param::uninitialized(id, init, device.clone(), trains, Shape::from(shape)))
                    })*
                    _ => return None,
                })
            }

            pub fn value(&self) -> Value {
                match self {
                    $(Self::$variant(param) => param.val().into(),)*
                }
            }

            pub fn changed(self, change: Change) -> Self {
                match self {
                    $(Self::$variant(param) => Self::$variant(change.apply(param)),)*
                }
            }

            pub fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
                match self {
                    $(Self::$variant(param) => param.visit(visitor),)*
                }
            }

            pub fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
                match self {
                    $(Self::$variant(param) => Self::$variant(Module::map(param, mapper)),)*
                }
            }
        }
    };
}

parameters! {
    Float1: 1, true; Float2: 2, true; Float3: 3, true; Float4: 4, true;
    Float5: 5, true; Float6: 6, true; Float7: 7, true; Float8: 8, true;
    Int1: 1, false, Int; Int2: 2, false, Int; Int3: 3, false, Int; Int4: 4, false, Int;
    Int5: 5, false, Int; Int6: 6, false, Int; Int7: 7, false, Int; Int8: 8, false, Int;
}
