//! Pools.

use super::prelude::*;
use super::window::Window;

pub const RULES: &[Rule] = &[
    rule(AveragePool, 1, average_pool),
    rule(GlobalAveragePool, 1, |node| global_pool(node, record!(Reduction::Mean))),
    rule(GlobalMaxPool, 1, |node| global_pool(node, record!(Reduction::Max))),
    rule(MaxPool, 1, max_pool),
];

/// A pool's input, its window and its result.
fn pool(node: &mut Reader) -> Result<(ValueId, Window, Fact)> {
    let (x, mut window) = (node.input(0)?, Window::read(node)?);
    ensure!(!window.kernel.is_empty(), "the attribute \"kernel_shape\" is missing");
    window.ceil_mode = node.flag("ceil_mode", false)?;
    let output = window.output(&node.fact(x), node.fact(x).dim(1));
    Ok((x, window, output))
}

fn average_pool(node: &mut Reader) -> Result<Lowered> {
    let (x, window, output) = pool(node)?;
    call!(average_pool(x, window, node.flag("count_include_pad", false)?)).returns(output)
}

fn max_pool(node: &mut Reader) -> Result<Lowered> {
    let ((x, window, output), column_major) = (pool(node)?, node.flag("storage_order", false)?);
    if !node.has_output(1) {
        return call!(max_pool(x, window)).returns(output);
    }
    call!(max_pool_with_indices(x, window, column_major))
        .returns_all([output.like(), output.with_element(Element::I64)])
}

fn global_pool(node: &mut Reader, reduction: Arg) -> Result<Lowered> {
    let x = node.input(0)?;
    let mut output = node.fact(x).like();
    output.shape.iter_mut().flatten().skip(2).for_each(|dim| *dim = 1i64.into());
    call!(global_pool(x, reduction)).returns(output)
}
