//! Pools.

use super::prelude::*;
use super::shape::sizes;
use super::window::{Window, images_like};

pub const RULES: &[Rule] = &[
    rule(AveragePool, 1, average_pool).limits("As MaxPool."),
    rule(GlobalAveragePool, 1, |node| global_pool(node, record!(Reduction::Mean))),
    rule(GlobalLpPool, 1, global_lp_pool),
    rule(GlobalMaxPool, 1, |node| global_pool(node, record!(Reduction::Max))),
    rule(LpPool, 1, lp_pool).limits("As MaxPool."),
    rule(MaxPool, 1, max_pool).limits(
        "Where the padded input is smaller than the window, the output is empty, as the spec says; ONNX \
         Runtime may give one element.",
    ),
    rule(MaxUnpool, 9, max_unpool),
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

fn max_unpool(node: &mut Reader) -> Result<Lowered> {
    let ([x, indices], shape) = (node.inputs()?, node.optional_input(2));
    let window = Window::read_without(node, &["auto_pad", "dilations"])?;
    ensure!(!window.kernel.is_empty(), "the attribute \"kernel_shape\" is missing");
    let output = match shape {
        Some(shape) => node.fact(x).with_shape(sizes(&node.fact(shape))),
        None => images_like(&node.fact(x), node.fact(x).dim(1)),
    };
    call!(max_unpool(x, indices, shape, window)).returns(output)
}

fn lp_pool(node: &mut Reader) -> Result<Lowered> {
    let (x, window, output) = pool(node)?;
    call!(lp_pool(x, window, norm_order(node)?)).returns(output)
}

fn norm_order(node: &mut Reader) -> Result<f64> {
    let p = if node.opset < 2 { node.float("p", 2.0)? } else { node.int("p", 2)? as f64 };
    ensure!(p > 0.0 && p.is_finite(), "attribute \"p\": expected a positive number, found {p}");
    Ok(p)
}

/// A global pool's input and its result.
fn global(node: &mut Reader) -> Result<(ValueId, Fact)> {
    let x = node.input(0)?;
    let mut output = node.fact(x).like();
    output.shape.iter_mut().flatten().skip(2).for_each(|dim| *dim = 1i64.into());
    Ok((x, output))
}

fn global_pool(node: &mut Reader, reduction: Arg) -> Result<Lowered> {
    let (x, output) = global(node)?;
    call!(global_pool(x, reduction)).returns(output)
}

fn global_lp_pool(node: &mut Reader) -> Result<Lowered> {
    let (x, output) = global(node)?;
    call!(global_lp_pool(x, norm_order(node)?)).returns(output)
}
