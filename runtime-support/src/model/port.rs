//! The check of an input against its declaration.

use burn::tensor::Device;
use onnx_model_ops::{Extent, Narrowing, Port, Type};

use crate::error::Place;
use crate::prelude::*;
use crate::primitives::faults;
use crate::run::Run;
use crate::storage::{Storage, Value};

/// Checks an input and gives it the declared width. The graph relies on all that is declared.
pub(super) fn admit(port: &Port, value: Value, device: &Device, run: &Run) -> Result<Value> {
    faults::locate(admit_as(port.kind, value, device, run), Place::Input(port.name), run)
}

fn admit_as(declared: Type, value: Value, device: &Device, run: &Run) -> Result<Value> {
    let admit_all = |items: &[Value], kind: Type| {
        let items = items
            .iter()
            .map(|item| admit_as(kind, item.clone(), device, run))
            .collect::<Result<_>>()?;
        Ok(Value::from_sequence(items, device))
    };
    match (declared, value.storage()) {
        (Type::Optional(_), Storage::Absent) | (Type::Undeclared, _) => {
            value.admitted_to(device, run)
        }
        (Type::Optional(&kind), _) => admit_as(kind, value, device, run),
        // The graph does not rely on the shapes inside a sequence, and exporters declare them
        // loosely.
        (Type::Sequence(&Type::Tensor(element, _)), Storage::Sequence(items)) => {
            admit_all(items, Type::Tensor(element, None))
        }
        (Type::Sequence(&kind), Storage::Sequence(items)) => admit_all(items, kind),
        (Type::Sequence(_), _) => bail!("expected a sequence, found {value:?}"),
        (Type::Map(key_type, value_type), Storage::Map([keys, values])) => {
            let part = |element, part: &Value, name| {
                let admitted = admit_as(Type::Tensor(element, None), part.clone(), device, run);
                admitted
                    .map_err(|error| error.within(format_args!("its {name}")))?
                    .on_host_of(device, run)
            };
            Ok(Value::map_of(part(key_type, keys, "keys")?, part(value_type, values, "values")?))
        }
        (Type::Map(..), _) => bail!("expected a map, found {value:?}"),
        (Type::Tensor(..), _) if !value.is_tensor() => {
            bail!("expected a tensor, found {value:?}")
        }
        (Type::Tensor(element, shape), _) => {
            ensure!(
                value.kind() == element.kind(),
                "expected {element}, found {}",
                value.element()
            );
            let fits = |(own, &size): (&Extent, _)| !matches!(*own, Extent::Fixed(n) if n != size);
            if let Some(shape) = shape {
                let matches =
                    shape.len() == value.rank() && shape.iter().zip(value.shape()).all(fits);
                ensure!(matches, "expected shape {shape:?}, found {:?}", value.shape());
            }
            with_width(value.admitted_to(device, run)?, element, run)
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
