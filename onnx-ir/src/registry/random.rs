//! Operators that draw random numbers.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::Bernoulli, 15, bernoulli),
    rule(Onnx::Dropout, 1, dropout),
    rule(Onnx::Multinomial, 7, multinomial),
    rule(Onnx::RandomNormal, 1, |node| of_shape(node, normal)),
    rule(Onnx::RandomNormalLike, 1, |node| like(node, normal)),
    rule(Onnx::RandomUniform, 1, |node| of_shape(node, uniform)),
    rule(Onnx::RandomUniformLike, 1, |node| like(node, uniform)),
];

fn normal(node: &mut Reader) -> Result<RandomLaw> {
    Ok(RandomLaw::Normal { mean: node.float("mean", 0.0)?, scale: node.float("scale", 1.0)? })
}

fn uniform(node: &mut Reader) -> Result<RandomLaw> {
    Ok(RandomLaw::Uniform { low: node.float("low", 0.0)?, high: node.float("high", 1.0)? })
}

/// The seed as a constant of this node's own, on which the runtime counts the node's draws.
fn seed(node: &mut Reader) -> Result<Option<ValueId>> {
    Ok(node.get::<f64>("seed")?.map(|seed| node.constant(Tensor::int(seed.to_bits() as i64))))
}

fn of_shape(node: &mut Reader, law: fn(&mut Reader) -> Result<RandomLaw>) -> Result<Lowered> {
    let (shape, element) =
        (node.required::<List<usize>>("shape")?, node.get_or("dtype", Element::F32)?);
    let output = Fact::new(element, Vec::from_iter(shape.iter().map(|&size| Dim::from(size))));
    Random { shape, element, law: law(node)?, seed: seed(node)? }.returns(output)
}

fn like(node: &mut Reader, law: fn(&mut Reader) -> Result<RandomLaw>) -> Result<Lowered> {
    let (x, element) = (node.input(0)?, node.optional_element("dtype")?);
    RandomLike { x, element, law: law(node)?, seed: seed(node)? }
        .returns(retyped(&node.fact(x), element))
}

fn retyped(x: &Fact, element: Option<Element>) -> Fact {
    x.with_element(element.or(x.element))
}

fn bernoulli(node: &mut Reader) -> Result<Lowered> {
    let (x, element) = (node.input(0)?, node.optional_element("dtype")?);
    Bernoulli { probabilities: x, element, seed: seed(node)? }
        .returns(retyped(&node.fact(x), element))
}

fn multinomial(node: &mut Reader) -> Result<Lowered> {
    let (x, samples) = (node.input(0)?, node.get_or("sample_size", 1usize)?);
    let element = node.get_or("dtype", Element::I32)?;
    ensure!(
        matches!(element, Element::I32 | Element::I64),
        "attribute \"dtype\": expected i32 or i64, found {element}"
    );
    let output = Fact::new(element, vec![node.fact(x).dim(0), samples.into()]);
    Multinomial { logits: x, samples, element, seed: seed(node)? }.returns(output)
}

/// It trains unless `is_test` before opset 7, never up to opset 11, and then if an input says so.
fn dropout(node: &mut Reader) -> Result<Lowered> {
    let (x, ratio) = (node.input(0)?, node.moved_input("ratio", 12, 1)?);
    let (training, seed) = if node.opset >= 12 {
        (node.optional_input(2), node.get("seed")?.map(|seed| node.constant(Tensor::int(seed))))
    } else {
        let trains = node.opset < 7 && !node.flag("is_test", false)?;
        (trains.then(|| node.constant(Tensor { element: Element::Bool, ..Tensor::int(1) })), None)
    };
    // The mask had the type of the data before opset 10.
    let (output, mask) = (node.fact(x).like(), (node.opset >= 10).then_some(Element::Bool));
    let outputs = [output.like(), retyped(&output, mask)];
    match training.filter(|&training| node.fact(training).ints() != Some(vec![0])) {
        Some(training) => Dropout { x, ratio, training, mask, seed }.returns_all(outputs),
        None if node.has_output(1) => IdleDropout { x, mask }.returns_all(outputs),
        None => Call::Identity(x).returns(output),
    }
}
