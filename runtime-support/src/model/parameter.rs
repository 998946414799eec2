//! A Burn `Param` of any rank and kind.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::{Bool, Device, Int, Shape, Tensor};

use crate::error::or_panic;
use crate::prelude::*;
use crate::primitives::read_in;
use crate::storage::{FileTensor, Value};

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

/// Burn has no rank 0, so a scalar has the shape `[1]`.
pub fn parameter_shape(shape: &[usize]) -> &[usize] {
    if shape.is_empty() { &[1] } else { shape }
}

macro_rules! parameters {
    ($($variant:ident: $rank:literal, $of:ident $(, $kind:ty)?;)*) => {
        /// Each method goes through the `Param`'s own, since only those reach its LoRA adapter.
        #[derive(Clone, Debug)]
        pub enum Parameter {
            $($variant(Param<Tensor<$rank $(, $kind)?>>),)*
        }

        impl Parameter {
            /// Reads the file when it is first needed.
            pub fn lazy(id: ParamId, file: FileTensor, trains: bool, device: &Device) -> Option<Self> {
                let shape = Shape::from(parameter_shape(&file.shape));
                Some(match (shape.len(), file.element.kind()) {
                    $(($rank, Kind::$of) => {
                        let init = move |device: &Device, requires_grad: bool| {
                            let value = Value::from_file(&file, device);
                            let tensor = or_panic(Tensor::<$rank $(, $kind)?>::try_from(value));
                            burn::module::Parameter::set_require_grad(tensor, requires_grad)
                        };
                        Self::$variant(Param::uninitialized(id, init, device.clone(), trains, shape))
                    })*
                    _ => return None,
                })
            }

            pub fn id(&self) -> ParamId {
                match self {
                    $(Self::$variant(param) => param.id,)*
                }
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
                    $(Self::$variant(param) => {
                        let param = Module::map(param, mapper);
                        if param.is_initialized() {
                            read_in(&param.base().without_autodiff().into_dispatch());
                        }
                        Self::$variant(param)
                    })*
                }
            }
        }
    };
}

parameters! {
    Float1: 1, Float; Float2: 2, Float; Float3: 3, Float; Float4: 4, Float;
    Float5: 5, Float; Float6: 6, Float; Float7: 7, Float; Float8: 8, Float;
    Int1: 1, Int, Int; Int2: 2, Int, Int; Int3: 3, Int, Int; Int4: 4, Int, Int;
    Int5: 5, Int, Int; Int6: 6, Int, Int; Int7: 7, Int, Int; Int8: 8, Int, Int;
    Bool1: 1, Bool, Bool; Bool2: 2, Bool, Bool; Bool3: 3, Bool, Bool; Bool4: 4, Bool, Bool;
    Bool5: 5, Bool, Bool; Bool6: 6, Bool, Bool; Bool7: 7, Bool, Bool; Bool8: 8, Bool, Bool;
}
