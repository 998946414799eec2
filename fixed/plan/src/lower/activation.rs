//! Activations, and the epilogues that end with one.

use super::prelude::*;

pub fn activated(x: Formula, activation: Activation) -> Result<Formula> {
    match activation {
        Activation::None => return Ok(x),
        Activation::Relu if !x.element.is_float() => return Ok(x.binary(Binary::Max, 0.0)),
        _ => ensure!(x.element.is_float(), "expected floats, found {}", x.element),
    }
    let function =
        activation.in_f32().ok_or_else(|| error!("there is no step for {activation:?}"))?;
    Ok(x.unary(function))
}

pub fn activate(x: &Tensor, activation: Activation) -> Result<Tensor> {
    Ok(Tensor { axes: x.axes.clone(), value: activated(x.value.clone(), activation)? })
}

pub fn plus(plan: &mut Lowering, y: &Tensor, addend: Option<Tensor>) -> Result<Tensor> {
    let Some(addend) = addend else { return Ok(y.clone()) };
    addend.expect(y.element())?;
    addend.expanded(&y.shape())?;
    plan.zip([y, &addend], |[y, addend]| y + addend)
}

pub fn finish(plan: &mut Lowering, mut y: Tensor, epilogue: &Epilogue<Id>) -> Result<Tensor> {
    for &addend in &epilogue.addends {
        let addend = plan.get(addend)?;
        y = plan.zip([&y, &addend], |[y, addend]| y + addend)?;
    }
    activate(&y, epilogue.activation)
}
