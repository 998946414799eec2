//! Matrix products.

use super::prelude::*;
use super::slicing::any_sizes;
use crate::fact::broadcast;

pub const RULES: &[Rule] = &[rule(Onnx::Gemm, 1, gemm), rule(Onnx::MatMul, 1, mat_mul)];

fn gemm(node: &mut Reader) -> Result<Lowered> {
    let (call, output) = gemm_call(node, Epilogue::NONE)?;
    if node.opset < 29 || node.fact(call.a).rank() == Some(2) {
        return call.returns(output);
    }
    // A need not be a matrix.
    let Gemm { a, b, c, alpha, beta, trans_a, trans_b, epilogue } = call;
    let (a, b) = (transposed(node, a, trans_a, false), transposed(node, b, trans_b, false));
    let y = node.first_call(MatMul { a, b, epilogue }, product(&node.fact(a), &node.fact(b)));
    let (y, c) = (node.scaled(y, alpha), c.filter(|_| beta != 0.0).map(|c| node.scaled(c, beta)));
    let y = node.plus(y, c);
    node.gives(y)
}

/// The call of a Gemm on matrices, and its result.
pub fn gemm_call(node: &mut Reader, epilogue: Epilogue<ValueId>) -> Result<(Gemm<ValueId>, Fact)> {
    let ([a, b], c) = (node.inputs()?, node.optional_input(2));
    let (alpha, beta) = (node.float("alpha", 1.0)?, node.float("beta", 1.0)?);
    let (trans_a, trans_b) = (node.flag("transA", false)?, node.flag("transB", false)?);
    if node.opset < 7 {
        // It allowed C to broadcast, which does no harm where C has the full shape.
        node.flag("broadcast", false)?;
    }
    let shape = vec![node.fact(a).dim(trans_a.into()), node.fact(b).dim((!trans_b).into())];
    Ok((Gemm { a, b, c, alpha, beta, trans_a, trans_b, epilogue }, node.fact(a).with_shape(shape)))
}

/// With the last two axes swapped if it `transposes`, and the first as its rows if they `rows_lead`.
pub fn transposed(node: &mut Reader, x: ValueId, transposes: bool, rows_lead: bool) -> ValueId {
    if !transposes && !rows_lead {
        return x;
    }
    node.first_call(FusedMatMulOperand { x, transposes, rows_lead }, any_sizes(&node.fact(x)))
}

fn mat_mul(node: &mut Reader) -> Result<Lowered> {
    let [a, b] = node.inputs()?;
    MatMul { a, b, epilogue: Epilogue::NONE }.returns(product(&node.fact(a), &node.fact(b)))
}

/// The result of `numpy.matmul`.
pub fn product(a: &Fact, b: &Fact) -> Fact {
    let shape = a.shape.as_deref().zip(b.shape.as_deref()).and_then(|shapes| match shapes {
        ([a_batch @ .., m, _], [b_batch @ .., _, n]) => {
            Some([broadcast(a_batch, b_batch), vec![*m, *n]].concat())
        }
        ([rest @ .., _], [_]) => Some(rest.to_vec()),
        ([_], [batch @ .., _, n]) => Some([batch, &[*n]].concat()),
        _ => None,
    });
    a.with_shape(shape)
}
