//! The declared inputs and outputs, and the check of an input against its declaration.

use crate::run::Run;
use core::fmt;

use burn::tensor::Device;
use onnx_model_ops::Narrowing;

use crate::error::Place;
use crate::prelude::*;
use crate::primitives::faults;
use crate::storage::{Storage, Value};

/// An input or output, as the model declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    name: &'static str,
    kind: Type,
}

/// The declared size of an axis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extent {
    /// Exactly this size.
    Fixed(usize),
    /// Any size, zero included. The name is empty where the model gives none.
    Symbolic(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Tensor(Element, Option<&'static [Extent]>),
    Sequence(&'static Type),
    Map(Element, Element),
    Optional(&'static Type),
    Undeclared,
}

pub const fn port(name: &'static str, kind: Type) -> Port {
    Port { name, kind }
}

impl Port {
    /// The ONNX name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The element type, if this is a tensor.
    pub const fn element(&self) -> Option<Element> {
        if let Type::Tensor(element, _) = self.kind { Some(element) } else { None }
    }

    /// The shape, if this is a tensor of a declared rank.
    pub const fn shape(&self) -> Option<&'static [Extent]> {
        if let Type::Tensor(_, shape) = self.kind { shape } else { None }
    }

    /// Checks an input and gives it the declared width. The graph relies on all that is declared.
    pub(super) fn admit(&self, value: Value, device: &Device, run: &Run) -> Result<Value> {
        faults::locate(self.kind.admit(value, device, run), Place::Input(self.name), run)
    }
}

impl Type {
    fn admit(self, value: Value, device: &Device, run: &Run) -> Result<Value> {
        let admit_all = |items: &[Value], kind: Type| {
            let items = items
                .iter()
                .map(|item| kind.admit(item.clone(), device, run))
                .collect::<Result<_>>()?;
            Ok(Value::from_sequence(items, device))
        };
        match (self, value.storage()) {
            (Self::Optional(_), Storage::Absent) | (Self::Undeclared, _) => {
                value.admitted_to(device, run)
            }
            (Self::Optional(kind), _) => kind.admit(value, device, run),
            // The graph does not rely on the shapes inside a sequence, and exporters declare them
            // loosely.
            (Self::Sequence(&Self::Tensor(element, _)), Storage::Sequence(items)) => {
                admit_all(items, Self::Tensor(element, None))
            }
            (Self::Sequence(&kind), Storage::Sequence(items)) => admit_all(items, kind),
            (Self::Sequence(_), _) => bail!("expected a sequence, found {value:?}"),
            (Self::Map(key_type, value_type), Storage::Map([keys, values])) => {
                let part = |element, part: &Value, name| {
                    let admitted = Self::Tensor(element, None).admit(part.clone(), device, run);
                    admitted
                        .map_err(|error| error.within(format_args!("its {name}")))?
                        .on_host_of(device, run)
                };
                Ok(Value::map_of(
                    part(key_type, keys, "keys")?,
                    part(value_type, values, "values")?,
                ))
            }
            (Self::Map(..), _) => bail!("expected a map, found {value:?}"),
            (Self::Tensor(..), _) if !value.is_tensor() => {
                bail!("expected a tensor, found {value:?}")
            }
            (Self::Tensor(element, shape), _) => {
                ensure!(
                    value.kind() == element.kind(),
                    "expected {element}, found {}",
                    value.element()
                );
                let fits =
                    |(own, &size): (&Extent, _)| !matches!(*own, Extent::Fixed(n) if n != size);
                if let Some(shape) = shape {
                    let matches =
                        shape.len() == value.rank() && shape.iter().zip(value.shape()).all(fits);
                    ensure!(matches, "expected shape {shape:?}, found {:?}", value.shape());
                }
                with_width(value.admitted_to(device, run)?, element, run)
            }
        }
    }
}

fn with_width(value: Value, element: Element, run: &Run) -> Result<Value> {
    value.expect_in_range_of(element, run)?;
    // The narrow floats come as `f32`, and their infinities must stay.
    let keep_infinity = Narrowing { saturate: false, ..Narrowing::DEFAULT };
    if value.element() == element {
        Ok(value)
    } else {
        value.cast_with(element, keep_infinity, run)
    }
}

impl fmt::Debug for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => write!(f, "{size}"),
            Self::Symbolic("") => f.write_str("?"),
            Self::Symbolic(name) => f.write_str(name),
        }
    }
}
