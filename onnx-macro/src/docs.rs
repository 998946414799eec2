//! The table of inputs and outputs in the struct's documentation.

use onnx_model_ir::{Model, Port, Type};
use proc_macro2::TokenStream;
use quote::quote;

pub fn of(model: &Model) -> TokenStream {
    let inputs = model.inputs.iter().map(|port| ("Input", port.name, describe(&port.kind)));
    table(
        inputs.chain(model.outputs.iter().map(|port| ("Output", port.name, describe(&port.kind)))),
    )
}

/// A row has a direction, a name, and the Markdown of a type and a shape.
pub fn table<'a>(rows: impl Iterator<Item = (&'a str, &'a str, (String, String))>) -> TokenStream {
    let head = ["", "An ONNX model.", "", "| | Name | Element type | Shape |", "|---|---|---|---|"]
        .map(str::to_owned);
    let rows = rows.map(|(direction, name, (element, shape))| {
        format!("| {direction} | {} | {element} | {shape} |", inert(name))
    });
    // The space is the one after `///`, so that these lines align with the user's own.
    let lines = head.into_iter().chain(rows);
    let lines = lines.map(|line| format!(" {line}").trim_end().to_owned());
    quote!(#(#[doc = #lines])*)
}

pub fn of_field(port: &Port) -> String {
    let (element, shape) = describe(&port.kind);
    format!(" {}: {element}, of the shape {shape}.", inert(port.name))
}

fn describe(kind: &Type) -> (String, String) {
    let inside = |container: &str, item: &Type| {
        let (element, shape) = describe(item);
        (format!("{container} {element}"), shape)
    };
    match kind {
        Type::Tensor(element, None) => (inert(&element.to_string()), "any".to_owned()),
        Type::Tensor(element, Some(shape)) => {
            let extents: Vec<_> = shape.iter().map(|extent| format!("{extent:?}")).collect();
            (inert(&element.to_string()), inert(&format!("[{}]", extents.join(", "))))
        }
        Type::Sequence(item) => inside("sequence of", item),
        Type::Map(keys, values) => (format!("map of `{keys}` to `{values}`"), "any".to_owned()),
        Type::Optional(item) => inside("optional", item),
        Type::Undeclared => ("any".to_owned(), "any".to_owned()),
    }
}

/// Markdown that shows a model's text and does nothing else: no link, no HTML, and above all no
/// doctest.
fn inert(text: &str) -> String {
    let is_safe_in_code = |c: char| c.is_alphanumeric() || " _-+*/.,:()[]?".contains(c);
    if text.chars().all(is_safe_in_code) {
        return format!("`{text}`");
    }
    let escaped =
        |c: char| if c.is_alphanumeric() { c.to_string() } else { format!("&#{};", u32::from(c)) };
    format!("<code>{}</code>", text.chars().map(escaped).collect::<String>())
}
