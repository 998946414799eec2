//! Arithmetic on `f32`, alone or in groups. It works in place where it can, and keeps an operand's
//! layout.

use onnx_model_kernels::{Formula, Operand, Strided};
use onnx_model_ops::{Operation, Step};

use super::functions::kernel_step;
use super::prelude::*;

/// `values` holds just what the `pending` steps read from outside. Each step comes after the
/// position of its result.
pub fn formula(
    values: &mut [Option<Value>],
    pending: &[(usize, &Step)],
    shape: &[usize],
    run: &Run,
) -> Option<Value> {
    let known = (0..values.len()).filter(|&position| values[position].is_some());
    let positions = Vec::from_iter(known.chain(pending.iter().map(|&(position, _)| position)));
    let lowered = |(_, step): &(usize, &Step)| {
        let mut operands = [0; 3];
        for (renumbered, operand) in operands.iter_mut().zip(&*step.operands) {
            *renumbered = positions.iter().position(|position| position == operand)?;
        }
        kernel_step(step.operation, operands)
    };
    let steps = pending.iter().map(lowered).collect::<Option<Vec<_>>>()?;
    evaluate(&mut Vec::from_iter(values.iter_mut().flatten()), &steps, shape, run)
        .inspect(|_| run.note("formula", None))
}

pub fn unary(operation: Operation, x: &mut Value, run: &Run) -> Option<Value> {
    let kernels::Step::Unary(function, _) = kernel_step(operation, [0; 3])? else { return None };
    let view = x.host().is_none().then(|| View::floats(x, run))??;
    run.note("unary", None);
    let (order, count) = (view.order(), view.count());
    if view.is_dense_in(&order)
        && let Some(floats) = floats_mut(x, run)
    {
        kernels::unary_in_place(function, &mut floats[..count], run.kernels());
        return Some(x.clone());
    }
    let mut out = Buffer::for_floats(x.shape(), run);
    kernels::unary(
        function,
        View::floats(x, run)?.dense_in(&order, run).data(),
        out.as_mut(),
        run.kernels(),
    );
    out.into_value(x, Element::F32, x.shape(), &strides_in_order(x.shape(), &order))
}

pub fn inverse(function: Inverse, x: &mut Value, run: &Run) -> Option<Value> {
    let function = match function {
        Inverse::Asin => kernels::Inverse::Asin,
        Inverse::Acos => kernels::Inverse::Acos,
        Inverse::Atan => kernels::Inverse::Atan,
        Inverse::Asinh => kernels::Inverse::Asinh,
        Inverse::Acosh => kernels::Inverse::Acosh,
        Inverse::Atanh => kernels::Inverse::Atanh,
        Inverse::Log1p => kernels::Inverse::Log1p,
    };
    let view = x.host().is_none().then(|| View::floats(x, run))??;
    let (order, mut out) = (view.order(), Buffer::for_floats(x.shape(), run));
    kernels::inverse(function, view.dense_in(&order, run).data(), out.as_mut(), run.kernels());
    run.note("inverse", None);
    out.into_value(x, Element::F32, x.shape(), &strides_in_order(x.shape(), &order))
}

pub fn pairwise(operation: Operation, a: &mut Value, b: &mut Value, run: &Run) -> Option<Value> {
    let are_floats = [a.element(), b.element()] == [Element::F32; 2];
    let shape = are_floats.then(|| broadcast(a.shape(), b.shape()))?.ok()?;
    evaluate(&mut [a, b], &[kernel_step(operation, [0, 1, 0])?], &shape, run)
        .inspect(|_| run.note("pairwise", None))
}

/// The condition holds booleans, and the other two have one type.
pub fn choose(
    condition: &mut Value,
    yes: &mut Value,
    no: &mut Value,
    shape: &[usize],
    run: &Run,
) -> Option<Value> {
    let operands = (no.element() == Element::F32).then_some([condition, yes, no]);
    evaluate(&mut operands?, &[kernels::Step::Select([0, 1, 2])], shape, run)
        .inspect(|_| run.note("choose", None))
}

/// Runs steps whose result is floats of `shape`, over operands of floats and booleans that
/// broadcast to it.
fn evaluate(
    operands: &mut [&mut Value],
    steps: &[kernels::Step],
    shape: &[usize],
    run: &Run,
) -> Option<Value> {
    let fits =
        operands.len() <= Formula::MAX_OPERANDS && (1..=Formula::MAX_STEPS).contains(&steps.len());
    if !fits || operands.iter().all(|operand| operand.host_for(shape).is_some()) {
        return None;
    }
    let full_view = |operand| View::floats(operand, run).filter(|view| view.shape == shape);
    let mut reusable = None;
    for (index, operand) in operands.iter_mut().enumerate() {
        if operand.shape() == shape
            && floats_mut(operand, run).is_some()
            && let Some(view) = View::floats(operand, run)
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
        let (strides, mut out) = (strides_in_order(shape, &order), Buffer::for_floats(shape, run));
        evaluate_into(
            operands.iter().map(|operand| Some(&**operand)),
            steps,
            shape,
            &order,
            out.as_mut(),
            run,
        )?;
        return out.into_value(operands[0], Element::F32, shape, &strides);
    };
    let (before, rest) = operands.split_at_mut(index);
    let (target, after) = rest.split_first_mut()?;
    let [before, after] =
        [before, after].map(|others| others.iter().map(|operand| Some(&**operand)));
    let count = target.count();
    let out = &mut floats_mut(target, run)?[..count];
    evaluate_into(before.chain([None]).chain(after), steps, shape, &order, out, run)?;
    Some(target.clone())
}

/// An operand that is `None` is the output itself, whose axes lie in `order`.
fn evaluate_into<'a>(
    operands: impl Iterator<Item = Option<&'a Value>>,
    steps: &[kernels::Step],
    shape: &[usize],
    order: &[usize],
    out: &mut [f32],
    run: &Run,
) -> Option<()> {
    let source = |operand: Option<_>| {
        operand.map_or(Some(None), |value| Source::new(value, shape, order, run).map(Some))
    };
    let sources = operands.map(source).collect::<Option<Vec<_>>>()?;
    let operands = Vec::from_iter(
        sources.iter().map(|source| source.as_ref().map_or(Operand::Output, Source::operand)),
    );
    Formula { shape, operands: &operands, steps }.evaluate(
        out,
        &strides_in_order(shape, order),
        run.kernels(),
    );
    Some(())
}

/// An operand, with strides for the shape of the result.
struct Source<'a> {
    elements: Dense<'a>,
    strides: Vec<usize>,
    holds_flags: bool,
}

impl<'a> Source<'a> {
    fn new(value: &'a Value, shape: &[usize], order: &[usize], run: &Run) -> Option<Self> {
        let holds_flags = value.element() == Element::Bool;
        let view = if holds_flags {
            View::of(value, run).filter(|view| view.element_size == 1)
        } else {
            View::floats(value, run)
        }?;
        let innermost = order.iter().rfind(|&&axis| shape[axis] > 1);
        // A copy transposes in whole cache lines, which a formula would read float by float.
        let (elements, strides) =
            match view.shape == shape && innermost.is_some_and(|&axis| view.strides[axis] > 1) {
                true => (view.dense_in(order, run), strides_in_order(shape, order)),
                false => (Dense::Borrowed(view.bytes), view.broadcast_strides(shape.len())),
            };
        Some(Self { elements, strides, holds_flags })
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
