//! The Rust names and types of ports. They follow the declared types alone, so that inference never
//! changes a signature.

use std::collections::HashSet;

use onnx_model_ops::Kind;

use crate::{Element, Port, Type};

/// How a value crosses into or out of `forward`.
#[derive(Clone, Copy)]
pub enum RustType {
    /// A primitive, `f16` or `bf16`, named as the element is.
    Scalar(Element),
    /// Burn's tensor of a rank.
    Tensor(usize, Kind),
    /// The runtime's `Value`.
    Value,
}

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield";

impl RustType {
    /// As an argument.
    pub fn of_input(port: &Port) -> Self {
        use Element::*;
        match port.kind {
            Type::Tensor(element, Some([])) if element != String => {
                RustType::Scalar(match element {
                    F8E4M3Fn | F8E4M3Fnuz | F8E5M2 | F8E5M2Fnuz | F8E8M0 => F32,
                    F6E2M3 | F6E3M2 | F4E2M1 => F32,
                    I4 | I2 => I8,
                    U4 | U2 => U8,
                    other => other,
                })
            }
            _ => Self::of_output(port),
        }
    }

    /// As a result.
    pub fn of_output(port: &Port) -> Self {
        match &port.kind {
            Type::Tensor(element, Some(shape)) if *element != Element::String => {
                RustType::Tensor(shape.len().max(1), element.kind())
            }
            _ => RustType::Value,
        }
    }
}

/// The ONNX names in snake case, or numbered names where those would not do.
pub fn argument_names(inputs: &[&Port], reserved: &[&str]) -> Vec<String> {
    rust_names(inputs, reserved, "input")
}

/// The same for outputs.
pub fn result_names(outputs: &[&Port]) -> Vec<String> {
    rust_names(outputs, &[], "output")
}

fn rust_names(ports: &[&Port], reserved: &[&str], stem: &str) -> Vec<String> {
    let mut taken: HashSet<_> = reserved.iter().map(ToString::to_string).collect();
    let name = |(position, port): (usize, &&Port)| {
        let words =
            port.name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
        if !name.starts_with(char::is_alphabetic) || KEYWORDS.split(' ').any(|word| word == name) {
            name = format!("{stem}_{position}");
        }
        while !taken.insert(name.clone()) {
            name = format!("{name}_{position}");
        }
        name
    };
    ports.iter().enumerate().map(name).collect()
}

/// The ports that are not at these positions.
pub fn without<'a>(ports: &'a [Port], positions: &[usize]) -> Vec<&'a Port> {
    let others = (0..ports.len()).filter(|position| !positions.contains(position));
    others.map(|position| &ports[position]).collect()
}
