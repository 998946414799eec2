//! Matrix products.

use std::collections::BTreeMap;

use super::activation::{finish, plus};
use super::prelude::*;

/// `numpy.matmul`: a vector counts as a row on the left and as a column on the right.
pub fn product(plan: &mut Lowering, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    b.expect(a.element())?;
    let misfit = || error!("cannot multiply the shapes {:?} and {:?}", a.shape(), b.shape());
    let left = if a.rank() == 1 { a.along(1, 2)? } else { a.clone() };
    let right = if b.rank() == 1 { b.along(0, 2)? } else { b.clone() };
    let ([stack_a @ .., rows, depth], [stack_b @ .., own_depth, columns]) =
        (&left.shape()[..], &right.shape()[..])
    else {
        return Err(misfit());
    };
    if depth != own_depth {
        return Err(misfit());
    }
    let stack = broadcast_shape(stack_a, stack_b)?;
    let left = plan.reusable(&left)?.expanded(&joined(&[&stack, &[*rows, *depth]]))?;
    let right = plan.reusable_by_rows(&right)?.expanded(&joined(&[&stack, &[*depth, *columns]]))?;
    let mut y = Tensor::new(&joined(&[&stack, &[*rows, *columns]]), |at| {
        let (stack, own) = at.split_at(stack.len());
        let step = Axis::new(*depth);
        let a = left.at(&[stack, &[own[0].clone(), step.into()]].concat());
        (a * right.at(&[stack, &[step.into(), own[1].clone()]].concat())).summed(&[step], vec![])
    })?;
    if b.rank() == 1 {
        y.axes.pop();
    }
    if a.rank() == 1 {
        y.axes.remove(stack.len());
    }
    Ok(y)
}

pub fn matrix(x: Tensor, is_transposed: bool) -> Result<Tensor> {
    x.permuted(if is_transposed { &[1, 0] } else { &[0, 1] })
}

pub fn mat_mul(plan: &mut Lowering, MatMul { a, b, epilogue }: &MatMul<Id>) -> Result<Tensor> {
    let [a, b] = plan.all([*a, *b])?;
    let y = product(plan, &a, &b)?;
    finish(plan, y, epilogue)
}

pub fn gemm(plan: &mut Lowering, call: &Gemm<Id>) -> Result<Tensor> {
    let &Gemm { a, b, c, alpha, beta, trans_a, trans_b, ref epilogue } = call;
    let a = matrix(plan.get_floats(a)?, trans_a)?;
    let b = matrix(plan.get(b)?, trans_b)?;
    let y = product(plan, &a, &b)?.map(|sum| sum * alpha as f32);
    let c = plan.optional(c.filter(|_| beta != 0.0))?.map(|c| c.map(|c| c * beta as f32));
    let y = plus(plan, &y, c)?;
    finish(plan, y, epilogue)
}

pub fn einsum(
    plan: &mut Lowering,
    Einsum { inputs, terms, output }: &Einsum<Id>,
) -> Result<Tensor> {
    ensure!(
        inputs.len() <= 2 && !terms.iter().any(|term| term.contains('.')),
        "there is no step for an ellipsis, or for three operands"
    );
    let mut sizes = BTreeMap::new();
    let mut operands = Vec::new();
    for (&id, term) in zip(inputs, &**terms) {
        let x = plan.get_floats(id)?;
        let fits = term.chars().count() == x.rank()
            && zip(term.chars(), x.shape())
                .all(|(letter, size)| *sizes.entry(letter).or_insert(size) == size);
        ensure!(fits, "the shape {:?} does not fit {term:?}", x.shape());
        operands.push((plan.reusable(&x)?, term));
    }
    let output = output.replace('.', "");
    let shape = output.chars().map(|letter| sizes.remove(&letter)).collect::<Option<Dims>>();
    Tensor::new(&shape.ok_or_else(|| error!("no operand has the axes {output:?}"))?, |at| {
        let summed = new_axes(&Vec::from_iter(sizes.values().copied()));
        let named = BTreeMap::from_iter(
            zip(output.chars(), at.to_vec()).chain(zip(sizes.keys().copied(), indices(&summed))),
        );
        let factor = |(x, term): &(Tensor, &Text)| {
            x.at(&Vec::from_iter(term.chars().map(|letter| named[&letter].clone())))
        };
        operands
            .iter()
            .map(factor)
            .reduce(|a, b| a * b)
            .unwrap_or(1.0.into())
            .summed(&summed, vec![])
    })
}
