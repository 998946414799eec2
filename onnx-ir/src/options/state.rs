//! `state(…)`: pairs inputs with the outputs that feed them.

use super::Name;
use crate::error::some_of;
use crate::{Feedback, Port, Result, Type};

/// What the patterns of the option `state` pair, in the order of the inputs.
pub fn pair(inputs: &[Port], outputs: &[Port], patterns: &[(Name, Name)]) -> Result<Vec<Feedback>> {
    let mut pairs: Vec<Feedback> = Vec::new();
    for (to, from) in patterns {
        let stars = [to, from].map(|pattern| pattern.text.matches('*').count());
        if !matches!(stars, [0, 0] | [1, 1]) {
            return Err(from.blame(error!("expected one `*` on each side, or none")));
        }
        let matches = inputs
            .iter()
            .enumerate()
            .filter_map(|(input, port)| Some((input, starred(&to.text, &port.name)?)));
        let before = pairs.len();
        for (input, starred) in matches {
            if pairs.iter().any(|pair| pair.input == input) {
                return Err(to.blame(error!("the input {:?} is fed twice", inputs[input].name)));
            }
            let output = feeder(&inputs[input], outputs, &from.text.replace('*', starred));
            pairs.push(Feedback { input, output: output.map_err(|error| from.blame(error))? });
        }
        if pairs.len() == before {
            let error = error!(
                "no input matches {to}; inputs go on the left, and the model takes {}",
                names(inputs)
            );
            return Err(to.blame(error));
        }
    }
    pairs.sort_by_key(|pair| pair.input);
    Ok(pairs)
}

/// What the `*` of a pattern stands for in `name`, if that matches.
fn starred<'a>(pattern: &str, name: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((before, after)) => name.strip_prefix(before)?.strip_suffix(after),
        None => (pattern == name).then_some(""),
    }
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
    some_of(ports.iter().map(|port| &*port.name))
}
