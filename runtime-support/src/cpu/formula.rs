//! Arithmetic on `f32`, alone or in groups. It works in place where it can, and keeps an operand's
//! layout.

use onnx_model_kernels::{Formula, Operand, Strided};
use onnx_model_ops::{Operation, Step};

use super::functions::kernel_step;
use super::prelude::*;

/// One item for each operand, or for each step, of a usual formula.
type Few<T> = SmallVec<[T; 8]>;

/// `values` holds just what the `pending` steps read from outside. Each step comes after the
/// position of its result.
pub fn formula(
    values: &mut [Option<Value>],
    pending: &[(usize, &Step)],
    shape: &[usize],
    run: &Run,
) -> Offer<Value> {
    let known = (0..values.len()).filter(|&position| values[position].is_some());
    let positions = Few::from_iter(known.chain(pending.iter().map(|&(position, _)| position)));
    let lowered = |(_, step): &(usize, &Step)| {
        let mut operands = [0; 3];
        for (renumbered, operand) in operands.iter_mut().zip(&*step.operands) {
            *renumbered =
                positions.iter().position(|position| position == operand).or_decline(MISFIT)?;
        }
        kernel_step(step.operation, operands)
    };
    let steps = pending.iter().map(lowered).collect::<Offer<Few<_>>>()?;
    evaluate(&mut Few::from_iter(values.iter_mut().flatten()), &steps, shape, run)
}

pub fn unary(operation: Operation, x: &mut Value, run: &Run) -> Offer<Value> {
    let kernels::Step::Unary(function, _) = kernel_step(operation, [0; 3])? else {
        return Err(Declined(MISFIT));
    };
    require_off_host(x)?;
    let count = x.count();
    let (order, is_dense) = order_of(x, run)?;
    if is_dense && let Some(floats) = floats_mut(x) {
        kernels::unary_in_place(function, &mut floats[..count], run.kernels());
        return Ok(x.clone());
    }
    let input = View::floats(x, run)?.dense_in(&order, run)?;
    let mut out = Buffer::for_floats(x.shape(), run)?;
    kernels::unary(function, input.data(), out.as_mut(), run.kernels());
    Ok(out.into_ordered(x, Element::F32, x.shape(), &order))
}

/// The axes of floats as they lie in memory, and whether they lie so without gaps.
fn order_of(x: &Value, run: &Run) -> Offer<(Dims, bool)> {
    let view = View::floats(x, run)?;
    let order = view.order();
    let is_dense = view.is_dense_in(&order);
    Ok((order, is_dense))
}

pub fn inverse(function: Inverse, x: &mut Value, run: &Run) -> Offer<Value> {
    let function = match function {
        Inverse::Asin => kernels::Inverse::Asin,
        Inverse::Acos => kernels::Inverse::Acos,
        Inverse::Atan => kernels::Inverse::Atan,
        Inverse::Asinh => kernels::Inverse::Asinh,
        Inverse::Acosh => kernels::Inverse::Acosh,
        Inverse::Atanh => kernels::Inverse::Atanh,
        Inverse::Log1p => kernels::Inverse::Log1p,
    };
    require_off_host(x)?;
    let view = View::floats(x, run)?;
    let order = view.order();
    let mut out = Buffer::for_floats(x.shape(), run)?;
    kernels::inverse(function, view.dense_in(&order, run)?.data(), out.as_mut(), run.kernels());
    Ok(out.into_ordered(x, Element::F32, x.shape(), &order))
}

pub fn pairwise(operation: Operation, a: &mut Value, b: &mut Value, run: &Run) -> Offer<Value> {
    require([a.element(), b.element()] == [Element::F32; 2], "the operands are not f32")?;
    let shape = broadcast(a.shape(), b.shape())?;
    evaluate(&mut [a, b], &[kernel_step(operation, [0, 1, 0])?], &shape, run)
}

/// The condition holds booleans, and the other two have one type.
pub fn choose(
    condition: &mut Value,
    yes: &mut Value,
    no: &mut Value,
    shape: &[usize],
    run: &Run,
) -> Offer<Value> {
    require(no.element() == Element::F32, "the operands are not f32")?;
    evaluate(&mut [condition, yes, no], &[kernels::Step::Select([0, 1, 2])], shape, run)
}

/// Runs steps whose result is floats of `shape`, over operands of floats and booleans that
/// broadcast to it.
fn evaluate(
    operands: &mut [&mut Value],
    steps: &[kernels::Step],
    shape: &[usize],
    run: &Run,
) -> Offer<Value> {
    require(!steps.is_empty(), "its steps have run one by one")?;
    require(
        operands.len() <= Formula::MAX_OPERANDS && steps.len() <= Formula::MAX_STEPS,
        "it has too many operands or steps",
    )?;
    if operands.iter().all(|operand| operand.host_for(shape).is_some()) {
        require_off_host(operands[0])?;
    }
    let reusable = operands.iter_mut().enumerate().find_map(|(index, operand)| {
        (operand.shape() == shape && floats_mut(operand).is_some()).then_some(())?;
        let (order, is_dense) = order_of(operand, run).ok()?;
        is_dense.then_some((index, order))
    });
    let Some((index, order)) = reusable else {
        let mut whole = operands.iter().filter(|operand| operand.shape() == shape);
        let order = whole.find_map(|operand| order_of(operand, run).ok());
        let order = order.map_or_else(|| all_axes(shape.len()), |(order, _)| order);
        let mut out = Buffer::for_floats(shape, run)?;
        let sources = operands.iter().map(|operand| Some(&**operand));
        evaluate_into(sources, steps, shape, &order, out.as_mut(), run)?;
        return Ok(out.into_ordered(operands[0], Element::F32, shape, &order));
    };
    let (before, rest) = operands.split_at_mut(index);
    let (target, after) = rest.split_first_mut().or_decline(MISFIT)?;
    let [before, after] =
        [before, after].map(|others| others.iter().map(|operand| Some(&**operand)));
    let count = target.count();
    let out = &mut floats_mut(target).or_decline(MISFIT)?[..count];
    evaluate_into(before.chain([None]).chain(after), steps, shape, &order, out, run)?;
    Ok(target.clone())
}

/// An operand that is `None` is the output itself, whose axes lie in `order`.
fn evaluate_into<'a>(
    operands: impl Iterator<Item = Option<&'a Value>>,
    steps: &[kernels::Step],
    shape: &[usize],
    order: &[usize],
    out: &mut [f32],
    run: &Run,
) -> Offer<()> {
    let mut sources = Few::new();
    for operand in operands {
        sources.push(operand.map(|value| Source::new(value, shape, order, run)).transpose()?);
    }
    let operands = Few::from_iter(
        sources.iter().map(|source| source.as_ref().map_or(Operand::Output, Source::operand)),
    );
    let formula = Formula { shape, operands: &operands, steps };
    formula.evaluate(out, &strides_in_order(shape, order), run.kernels());
    Ok(())
}

/// An operand, with strides for the shape of the result.
struct Source<'a> {
    elements: Dense<'a>,
    strides: Dims,
    holds_flags: bool,
}

impl<'a> Source<'a> {
    fn new(value: &'a Value, shape: &[usize], order: &[usize], run: &Run) -> Offer<Self> {
        let holds_flags = value.element() == Element::Bool;
        let view = if holds_flags { View::of(value, run) } else { View::floats(value, run) }?;
        let innermost = order.iter().rfind(|&&axis| shape[axis] > 1);
        // A copy transposes in whole cache lines, which a formula would read float by float.
        let (elements, strides) =
            match view.shape == shape && innermost.is_some_and(|&axis| view.strides[axis] > 1) {
                true => (view.dense_in(order, run)?, strides_in_order(shape, order)),
                false => (Dense::Borrowed(view.bytes), view.broadcast_strides(shape.len())),
            };
        Ok(Self { elements, strides, holds_flags })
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
