//! Convolutions.

use super::prelude::*;
use super::window::Window;

pub const RULES: &[Rule] = &[rule(Conv, 1, conv)];

fn conv(node: &mut Reader) -> Result<Lowered> {
    let ([x, weight], bias) = (node.inputs()?, node.optional_input(2));
    let (window, groups) = (Window::read(node)?, node.get_or("group", 1usize)?);
    let output = window.output(&node.fact(x), node.fact(weight).dim(0));
    call!(conv(x, weight, bias, window, groups, record!(Epilogue::NONE))).returns(output)
}
