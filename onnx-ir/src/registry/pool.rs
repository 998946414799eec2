//! Pools.

use super::prelude::*;
use super::shape::sizes;
use super::window::{self, images_like};

pub const RULES: &[Rule] = &[
    rule(Onnx::AveragePool, 1, average_pool).limits("SAME padding is as MaxPool's."),
    rule(Onnx::GlobalAveragePool, 1, |node| global_pool(node, Reduction::Mean)),
    rule(Onnx::GlobalLpPool, 1, global_lp_pool),
    rule(Onnx::GlobalMaxPool, 1, |node| global_pool(node, Reduction::Max)),
    rule(Onnx::LpPool, 1, lp_pool).limits("SAME padding is as MaxPool's."),
    rule(Onnx::MaxPool, 1, max_pool).limits(
        "As in TensorFlow, SAME padding is never negative and allows for dilation. As in PyTorch, a \
         window of padding alone gives -∞.",
    ),
    rule(Onnx::MaxUnpool, 9, max_unpool),
];

/// A pool's input, its window and its result.
fn pool(node: &mut Reader) -> Result<(ValueId, Window, Fact)> {
    let (x, window) = (node.input(0)?, window::read_for_pool(node)?);
    let output = window::pooled(&window, &node.fact(x));
    Ok((x, window, output))
}

fn average_pool(node: &mut Reader) -> Result<Lowered> {
    let (x, window, output) = pool(node)?;
    // ONNX Runtime has another kernel from opset 19 on, and the two count differently.
    let counts_overhang = node.opset < 19 && window.rounding != WindowRounding::Up;
    let divisor = match node.flag("count_include_pad", false)? {
        false => PoolDivisor::Input,
        true if counts_overhang => PoolDivisor::Window,
        true => PoolDivisor::InputAndPadding,
    };
    AveragePool { x, window, divisor }.returns(output)
}

fn max_pool(node: &mut Reader) -> Result<Lowered> {
    let ((x, window, output), column_major) = (pool(node)?, node.flag("storage_order", false)?);
    if !node.has_output(1) {
        return MaxPool { x, window }.returns(output);
    }
    MaxPoolWithIndices { x, window, column_major }
        .returns_all([output.like(), output.with_element(Element::I64)])
}

fn max_unpool(node: &mut Reader) -> Result<Lowered> {
    let ([x, indices], shape) = (node.inputs()?, node.optional_input(2));
    let window = window::read_without(node, &["auto_pad", "dilations"])?;
    ensure!(!window.kernel.is_empty(), "the attribute \"kernel_shape\" is missing");
    let output = match shape {
        Some(shape) => node.fact(x).with_shape(sizes(&node.fact(shape))),
        None => images_like(&node.fact(x), node.fact(x).dim(1)),
    };
    MaxUnpool { x, indices, output_shape: shape, window }.returns(output)
}

fn lp_pool(node: &mut Reader) -> Result<Lowered> {
    let (x, window, output) = pool(node)?;
    LpPool { x, window, p: norm_order(node)? }.returns(output)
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

fn global_pool(node: &mut Reader, reduction: Reduction) -> Result<Lowered> {
    let (x, output) = global(node)?;
    GlobalPool { x, reduction }.returns(output)
}

fn global_lp_pool(node: &mut Reader) -> Result<Lowered> {
    let (x, output) = global(node)?;
    GlobalLpPool { x, p: norm_order(node)? }.returns(output)
}
