//! `state(…)`: pairs inputs with the outputs that feed them.

use super::Name;
use super::pattern::{filled, starred};
use crate::error::some_of;
use crate::{Element, Extent, Feedback, Port, Result, Type};

/// What the patterns of the option `state` pair, in the order of the inputs.
pub fn pair(
    inputs: &[Port],
    outputs: &[Port],
    patterns: &[(Name, Name)],
    flags: &[Name],
) -> Result<Vec<Feedback>> {
    let mut pairs: Vec<Feedback> = Vec::new();
    for (to, from) in patterns {
        let stars = [to, from].map(|pattern| pattern.text.matches('*').count());
        if stars[0] != stars[1] {
            return Err(from.blame(error!("expected as many `*` on each side")));
        }
        let matches = inputs
            .iter()
            .enumerate()
            .filter_map(|(input, port)| Some((input, starred(&to.text, port.name)?)));
        let before = pairs.len();
        for (input, starred) in matches {
            if pairs.iter().any(|pair| pair.input == input) {
                return Err(to.blame(error!("the input {:?} is fed twice", inputs[input].name)));
            }
            let output = feeder(&inputs[input], outputs, &filled(&from.text, &starred));
            pairs
                .push(Feedback { input, output: Some(output.map_err(|error| from.blame(error))?) });
        }
        if pairs.len() == before {
            let error = error!(
                "no input matches {to}; inputs go on the left, and the model takes {}",
                names(inputs)
            );
            return Err(to.blame(error));
        }
    }
    for name in flags {
        let input = flag(inputs, name).map_err(|error| name.blame(error))?;
        if pairs.iter().any(|pair| pair.input == input) {
            return Err(name.blame(error!("the input {name} is fed twice")));
        }
        pairs.push(Feedback { input, output: None });
    }
    pairs.sort_by_key(|pair| pair.input);
    Ok(pairs)
}

/// The position of the input `name`, which must be one boolean.
fn flag(inputs: &[Port], name: &Name) -> Result<usize> {
    let Some(position) = inputs.iter().position(|port| port.name == name.text) else {
        bail!("there is no input {name}; the model takes {}", names(inputs));
    };
    let kind = &inputs[position].kind;
    let is_flag = matches!(kind, Type::Tensor(Element::Bool, Some(shape)) if shape.iter().all(|it| *it == Extent::Fixed(1)));
    ensure!(is_flag, "only one boolean can turn true, and {name} is {kind}");
    Ok(position)
}

/// The position of the output `name`, which must suit `input`.
fn feeder(input: &Port, outputs: &[Port], name: &str) -> Result<usize> {
    let Some(position) = outputs.iter().position(|port| port.name == name) else {
        bail!(
            "there is no output {name:?} to feed {:?}; the model gives {}",
            input.name,
            names(outputs)
        );
    };
    let Type::Tensor(element, Some(shape)) = &input.kind else {
        bail!(
            "a state starts as zeros, so {:?} must be declared as a tensor with a rank",
            input.name
        );
    };
    let suits = match &outputs[position].kind {
        Type::Tensor(own, own_shape) => {
            own == element && own_shape.iter().all(|own| own.len() == shape.len())
        }
        other => *other == Type::Undeclared,
    };
    ensure!(
        suits,
        "the output {name:?} and the input {:?} differ in type or rank; the input is {element} of \
         rank {}",
        input.name,
        shape.len()
    );
    Ok(position)
}

fn names(ports: &[Port]) -> String {
    some_of(ports.iter().map(|port| port.name))
}
