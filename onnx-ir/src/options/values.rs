//! `values(…)`: turns small inputs into constants, so that what hangs on them is known at import.

use onnx_model_file::SMALL;
use onnx_model_ops::Kind;

use super::Name;
use crate::error::some_of;
use crate::onnx_graph::OnnxGraph;
use crate::{Data, Extent, Port, Result, Tensor, Type, Values};

/// A number that an option gives. It has no width yet.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names are the kinds")]
pub enum Literal {
    Int(i128),
    Float(f64),
    Bool(bool),
}

impl Literal {
    /// From text with commas between them.
    pub fn list(text: &str) -> Result<Vec<Self>> {
        let one = |text: &str| {
            let number = text.parse().map(Self::Int).or_else(|_| text.parse().map(Self::Float));
            let parsed = number.or_else(|_| text.parse().map(Self::Bool));
            parsed.map_err(|_| error!("expected a number, `true` or `false`, found {text:?}"))
        };
        text.split(',').map(str::trim).map(one).collect()
    }
}

/// It comes after the parameters are chosen, which no option may change.
pub fn fix(
    given: &[(Name, Vec<Literal>)],
    inputs: &mut Vec<Port>,
    graph: &mut OnnxGraph,
    values: &mut Values,
) -> Result<()> {
    for (name, numbers) in given {
        let Some(position) = inputs.iter().position(|port| port.name == name.text) else {
            let names = some_of(inputs.iter().map(|port| port.name));
            return Err(name.blame(error!("there is no input {name}; the model takes {names}")));
        };
        let tensor = tensor(&inputs.remove(position), numbers);
        let tensor = tensor
            .map_err(|error| name.blame(error.within(format_args!("the value of {name}"))))?;
        values.set_constant(graph.inputs.remove(position), tensor, false);
    }
    Ok(())
}

fn tensor(Port { kind, .. }: &Port, numbers: &[Literal]) -> Result<Tensor> {
    let &Type::Tensor(element, Some(extents)) = kind else {
        bail!("expected an input that is a tensor with a rank, found {kind}");
    };
    let shape = shape_for(extents, numbers.len())
        .ok_or_else(|| error!("{} numbers do not make one {kind}", numbers.len()))?;
    ensure!(numbers.len() <= SMALL, "it has {} numbers, and the limit is {SMALL}", numbers.len());
    let misfit = |number: &Literal| match number {
        Literal::Int(int) => error!("{int} is no {element}"),
        Literal::Float(float) => error!("{float:?} is no {element}"),
        Literal::Bool(flag) => error!("{flag} is no {element}"),
    };
    let int = |number: &Literal| match (*number, element.kind()) {
        (Literal::Bool(flag), Kind::Bool) => Ok(flag.into()),
        (Literal::Int(int), Kind::Int) if element.int_range().contains(&int) => Ok(int as i64),
        _ => Err(misfit(number)),
    };
    let float = |number: &Literal| {
        let exact = match *number {
            Literal::Float(float) => float,
            Literal::Int(int) => int as f64,
            Literal::Bool(_) => return Err(misfit(number)),
        };
        let rounded = element.round(exact);
        let fits = element.bits() >= 16 && rounded.is_finite() == exact.is_finite();
        if fits { Ok(rounded) } else { Err(misfit(number)) }
    };
    let data = match element.kind() {
        Kind::Float => Data::Floats(numbers.iter().map(float).collect::<Result<_>>()?),
        Kind::Int | Kind::Bool => Data::Ints(numbers.iter().map(int).collect::<Result<_>>()?),
        Kind::String => bail!("expected an input of numbers, found {kind}"),
    };
    Ok(Tensor { element, shape, data, label: None })
}

/// The one shape of `count` elements that fits, if there is just one.
fn shape_for(extents: &[Extent], count: usize) -> Option<Vec<usize>> {
    let fixed = |extent: &Extent| if let Extent::Fixed(size) = *extent { Some(size) } else { None };
    let open = count.checked_div(extents.iter().filter_map(fixed).product()).unwrap_or(0);
    let shape = Vec::from_iter(extents.iter().map(|extent| fixed(extent).unwrap_or(open)));
    let is_plain =
        open == 1 || extents.iter().filter(|extent| fixed(extent).is_none()).count() <= 1;
    (is_plain && shape.iter().product::<usize>() == count).then_some(shape)
}
