//! Arithmetic on several operands, alone or in groups. It works in place where it can, and keeps an
//! operand's layout.

use onnx_model_kernels::{self as kernels, Formula, Operand, Strided, Unary};

use super::buffer::Buffer;
use super::elementwise::{kernel_activation, kernel_power};
use super::view::{Dense, View, floats_mut, strides_in_order};
use crate::axes::broadcast;
use crate::ops::{Operation, Step};
use crate::prelude::*;
use crate::value::Binary;

/// `values` holds just what the `pending` steps read from outside. Each step comes after the
/// position of its result.
pub fn formula(
    values: &mut [Option<Value>],
    pending: &[(usize, Step)],
    shape: &[usize],
) -> Option<Value> {
    let known = (0..values.len()).filter(|&position| values[position].is_some());
    let positions = Vec::from_iter(known.chain(pending.iter().map(|&(position, _)| position)));
    let lowered = |(_, step): &(usize, Step)| {
        let mut operands = [0; 3];
        for (renumbered, operand) in operands.iter_mut().zip(step.operands) {
            *renumbered = positions.iter().position(|position| position == operand)?;
        }
        kernel_step(step.operation, operands)
    };
    let steps = pending.iter().map(lowered).collect::<Option<Vec<_>>>()?;
    evaluate(&mut Vec::from_iter(values.iter_mut().flatten()), &steps, shape)
}

fn kernel_step(operation: Operation, operands @ [a, b, _]: [usize; 3]) -> Option<kernels::Step> {
    use kernels::Binary::*;
    let unary = |function| kernels::Step::Unary(function, a);
    let binary = |function| kernels::Step::Binary(function, [a, b]);
    Some(match operation {
        Operation::Abs => unary(Unary::Abs),
        Operation::Activate { activation } => unary(kernel_activation(activation)?.into()),
        Operation::Add => binary(Add),
        Operation::Ceil => unary(Unary::Ceil),
        Operation::Cos => unary(Unary::Cos),
        Operation::Div => binary(Div),
        Operation::Equal => binary(Equal),
        Operation::Erf => unary(Unary::Erf),
        Operation::Exp => unary(Unary::Exp),
        Operation::Floor => unary(Unary::Floor),
        Operation::Less => binary(Less),
        Operation::LessOrEqual => binary(LessOrEqual),
        Operation::Log => unary(Unary::Log),
        Operation::Max => binary(Max),
        Operation::Min => binary(Min),
        Operation::Mul => binary(Mul),
        Operation::Neg => unary(Unary::Neg),
        Operation::Pow { exponent } => unary(kernel_power(exponent)?),
        Operation::Prelu => binary(PRelu),
        Operation::Reciprocal => unary(Unary::Reciprocal),
        Operation::Round => unary(Unary::Round),
        Operation::Sin => unary(Unary::Sin),
        Operation::Sqrt => unary(Unary::Sqrt),
        Operation::Sub => binary(Sub),
        Operation::Where => kernels::Step::Select(operands),
    })
}

pub fn binary(op: Binary, a: &mut Value, b: &mut Value) -> Option<Value> {
    let function = match op {
        Binary::Add => kernels::Binary::Add,
        Binary::Sub => kernels::Binary::Sub,
        Binary::Mul => kernels::Binary::Mul,
        Binary::Div => kernels::Binary::Div,
        _ => return None,
    };
    pairwise(function, a, b)
}

pub fn pairwise(function: kernels::Binary, a: &mut Value, b: &mut Value) -> Option<Value> {
    let shape = (a.element() == Element::F32 && b.element() == Element::F32)
        .then(|| broadcast(a.shape(), b.shape()))?;
    evaluate(&mut [a, b], &[kernels::Step::Binary(function, [0, 1])], &shape.ok()?)
}

/// The condition holds booleans, and the other two have one type.
pub fn choose(
    condition: &mut Value,
    yes: &mut Value,
    no: &mut Value,
    shape: &[usize],
) -> Option<Value> {
    let operands = (no.element() == Element::F32).then_some([condition, yes, no]);
    evaluate(&mut operands?, &[kernels::Step::Select([0, 1, 2])], shape)
}

/// Runs steps whose result is floats of `shape`, over operands of floats and booleans that
/// broadcast to it.
fn evaluate(
    operands: &mut [&mut Value],
    steps: &[kernels::Step],
    shape: &[usize],
) -> Option<Value> {
    let fits =
        operands.len() <= Formula::MAX_OPERANDS && (1..=Formula::MAX_STEPS).contains(&steps.len());
    if !fits || operands.iter().all(|operand| operand.host_for(shape).is_some()) {
        return None;
    }
    let full_view = |operand| View::floats(operand).filter(|view| view.shape == shape);
    let mut reusable = None;
    for (index, operand) in operands.iter_mut().enumerate() {
        if operand.shape() == shape
            && floats_mut(operand).is_some()
            && let Some(view) = View::floats(operand)
            && let order = view.order()
            && view.is_dense_in(&order)
        {
            reusable = Some((index, order));
            break;
        }
    }
    let Some((index, order)) = reusable else {
        let model = operands.iter().find_map(|operand| full_view(operand));
        let order = model.map_or_else(|| (0..shape.len()).collect(), |view| view.order());
        let (strides, mut out) = (strides_in_order(shape, &order), Buffer::for_floats(shape));
        run(operands.iter().map(|operand| Some(&**operand)), steps, shape, &order, out.as_mut())?;
        return out.into_value(operands[0], Element::F32, shape, &strides);
    };
    let (before, rest) = operands.split_at_mut(index);
    let (target, after) = rest.split_first_mut()?;
    let [before, after] =
        [before, after].map(|others| others.iter().map(|operand| Some(&**operand)));
    let count = target.count();
    run(
        before.chain([None]).chain(after),
        steps,
        shape,
        &order,
        &mut floats_mut(target)?[..count],
    )?;
    Some(target.clone())
}

/// An operand that is `None` is the output itself, whose axes lie in `order`.
fn run<'a>(
    operands: impl Iterator<Item = Option<&'a Value>>,
    steps: &[kernels::Step],
    shape: &[usize],
    order: &[usize],
    out: &mut [f32],
) -> Option<()> {
    let source = |operand: Option<_>| {
        operand.map_or(Some(None), |value| Source::new(value, shape, order).map(Some))
    };
    let sources = operands.map(source).collect::<Option<Vec<_>>>()?;
    let operands = Vec::from_iter(
        sources.iter().map(|source| source.as_ref().map_or(Operand::Output, Source::operand)),
    );
    Formula { shape, operands: &operands, steps }.evaluate(out, &strides_in_order(shape, order));
    Some(())
}

/// An operand, with strides for the shape of the result.
struct Source<'a> {
    elements: Dense<'a>,
    strides: Vec<usize>,
    holds_flags: bool,
}

impl<'a> Source<'a> {
    fn new(value: &'a Value, shape: &[usize], order: &[usize]) -> Option<Self> {
        let holds_flags = value.element() == Element::Bool;
        let view = if holds_flags {
            View::of(value).filter(|view| view.element_size == 1)
        } else {
            View::floats(value)
        }?;
        let innermost = order.iter().rfind(|&&axis| shape[axis] > 1);
        // A copy transposes in whole cache lines, which a formula would read float by float.
        if view.shape == shape && innermost.is_some_and(|&axis| view.strides[axis] > 1) {
            return Some(Self {
                elements: view.dense_in(order),
                strides: strides_in_order(shape, order),
                holds_flags,
            });
        }
        Some(Self {
            elements: Dense::Borrowed(view.bytes),
            strides: view.stretched(shape.len()),
            holds_flags,
        })
    }

    fn operand(&self) -> Operand<'_> {
        match self.holds_flags {
            true => Operand::Flags(self.elements.bytes(), &self.strides),
            false => {
                Operand::Floats(Strided { data: self.elements.data(), strides: &self.strides })
            }
        }
    }
}
