//! Matrix products.

use super::prelude::*;
use crate::fact::broadcast;

pub const RULES: &[Rule] =
    &[rule(Onnx::Gemm, 1, |node| gemm(node, Epilogue::NONE)), rule(Onnx::MatMul, 1, mat_mul)];

pub fn gemm(node: &mut Reader, epilogue: Epilogue<ValueId>) -> Result<Lowered> {
    let ([a, b], c) = (node.inputs()?, node.optional_input(2));
    let (alpha, beta) = (node.float("alpha", 1.0)?, node.float("beta", 1.0)?);
    let (trans_a, trans_b) = (node.flag("transA", false)?, node.flag("transB", false)?);
    if node.opset < 7 {
        // It allowed C to broadcast, which does no harm where C has the full shape.
        node.flag("broadcast", false)?;
    }
    let shape = vec![node.fact(a).dim(trans_a.into()), node.fact(b).dim((!trans_b).into())];
    Gemm { a, b, c, alpha, beta, trans_a, trans_b, epilogue }
        .returns(node.fact(a).with_shape(shape))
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
