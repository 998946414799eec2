//! Operators that repeat, mask, reorder or reinterpret elements.

use super::prelude::*;
use super::shape::sizes;
use super::slicing::any_sizes;

pub const RULES: &[Rule] = &[
    rule(Onnx::BitCast, 26, bit_cast).limits("A NaN may lose its payload."),
    rule(Onnx::CenterCropPad, 18, center_crop_pad),
    rule(Onnx::DepthToSpace, 1, depth_to_space),
    rule(Onnx::EyeLike, 9, eye_like),
    rule(Onnx::ReverseSequence, 10, reverse_sequence),
    rule(Onnx::SpaceToDepth, 1, space_to_depth),
    rule(Onnx::Tile, 1, tile),
    rule(Onnx::Trilu, 14, trilu),
];

fn bit_cast(node: &mut Reader) -> Result<Lowered> {
    let (x, to) = (node.input(0)?, node.required::<Element>("to")?);
    BitCast { x, to }.returns(node.fact(x).with_element(to))
}

fn center_crop_pad(node: &mut Reader) -> Result<Lowered> {
    let ([x, shape], axes) = (node.inputs()?, node.get::<List<i64>>("axes")?);
    CenterCropPad { x, shape, axes }.returns(any_sizes(&node.fact(x)))
}

fn depth_to_space(node: &mut Reader) -> Result<Lowered> {
    let (x, size) = (node.input(0)?, node.positive("blocksize", None)?);
    let channels_lead = node.opset >= 11 && node.choice("mode", &["DCR", "CRD"])? == "CRD";
    let (fact, block) = (node.fact(x), Dim::from(size));
    let shape = vec![
        fact.dim(0),
        fact.dim(1).exact_div(block * block),
        fact.dim(2) * block,
        fact.dim(3) * block,
    ];
    DepthToSpace { x, block: size, channels_lead }.returns(fact.with_shape(shape))
}

fn space_to_depth(node: &mut Reader) -> Result<Lowered> {
    let (x, size) = (node.input(0)?, node.positive("blocksize", None)?);
    let channels_lead = node.opset >= 28 && node.choice("mode", &["DCR", "CRD"])? == "CRD";
    let (fact, block) = (node.fact(x), Dim::from(size));
    let [height, width] = [2, 3].map(|axis| fact.dim(axis).exact_div(block));
    let shape = vec![fact.dim(0), fact.dim(1) * block * block, height, width];
    SpaceToDepth { x, block: size, channels_lead }.returns(fact.with_shape(shape))
}

fn eye_like(node: &mut Reader) -> Result<Lowered> {
    let (x, element, k) = (node.input(0)?, node.optional_element("dtype")?, node.int("k", 0)?);
    let fact = node.fact(x);
    EyeLike { x, element, k }.returns(fact.with_element(element.or(fact.element)))
}

fn reverse_sequence(node: &mut Reader) -> Result<Lowered> {
    let ([x, lengths], axes) =
        (node.inputs()?, [node.int("batch_axis", 1)?, node.int("time_axis", 0)?]);
    ensure!(
        matches!(axes, [0, 1] | [1, 0]),
        "expected batch_axis and time_axis to be 0 and 1, found {axes:?}"
    );
    ReverseSequence { x, lengths, batch_leads: axes == [0, 1] }.returns(node.fact(x).like())
}

fn tile(node: &mut Reader) -> Result<Lowered> {
    let [x, repeats] = node.inputs()?;
    let fact = node.fact(x);
    if node.opset < 6 {
        return TileOneAxis { x, times: repeats, axis: node.input(2)? }.returns(any_sizes(&fact));
    }
    let tiled = |repeats: Vec<Dim>| {
        (0..).zip(repeats).map(|(axis, times)| fact.dim(axis) * times).collect::<Vec<_>>()
    };
    let output = sizes(&node.fact(repeats))
        .map_or_else(|| any_sizes(&fact), |repeats| fact.with_shape(tiled(repeats)));
    Tile { x, repeats }.returns(output)
}

pub fn trilu(node: &mut Reader) -> Result<Lowered> {
    let (x, k) = (node.input(0)?, node.optional_input(1));
    Trilu { x, k, upper: node.flag("upper", true)? }.returns(node.fact(x).like())
}
