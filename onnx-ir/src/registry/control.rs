//! Operators that run subgraphs.

use super::prelude::*;

pub const RULES: &[Rule] = &[rule(If, 1, if_)];

fn if_(node: &mut Reader) -> Result<Lowered> {
    let (then, otherwise) = (node.subgraph("then_branch", vec![])?, node.subgraph("else_branch", vec![])?);
    ensure!(then.outputs.len() == otherwise.outputs.len(), "its branches have different numbers of outputs");
    let pairs = then.outputs.iter().zip(&otherwise.outputs);
    let outputs: Vec<_> = pairs.map(|(&a, &b)| node.fact(a).either(&node.fact(b))).collect();
    call!(if_(node.input(0)?, then, otherwise)).returns_all(outputs)
}
