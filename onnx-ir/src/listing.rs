//! Prints a model as text, one call a line, for `ONNX_MODEL_DUMP`.

use std::fmt::{self, Display, Formatter};

use crate::{Arg, Data, Graph, Model, ValueId, Values};

impl Display for Model {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", Listing { values: &self.values, depth: 0 }.graph(&self.graph))
    }
}

#[derive(Clone, Copy)]
struct Listing<'a> {
    values: &'a Values,
    depth: usize,
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Listing<'_> {
    fn graph(self, graph: &Graph) -> String {
        let (inner, indent) = (Self { depth: self.depth + 1, ..self }, "    ".repeat(self.depth));
        let defined = |id: ValueId| format!("x{}: {}", id.0, self.values[id].fact);
        let mut text = format!("({}) {{\n", joined(graph.inputs.iter().copied().map(defined)));
        for node in &graph.nodes {
            let outputs = joined(node.outputs.iter().map(|id| id.map_or("_".to_owned(), defined)));
            let (function, args) = (node.call.function, inner.args(&node.call.args));
            text += &format!(
                "{indent}    {outputs} = {function}({args})  // {:?} ({})\n",
                node.name, node.operator
            );
        }
        text + &format!(
            "{indent}    return {}\n{indent}}}",
            joined(graph.outputs.iter().map(|&id| self.value(id)))
        )
    }

    fn value(self, id: ValueId) -> String {
        let Some(constant) = self.values.constant(id) else { return format!("x{}", id.0) };
        let fact = &self.values[id].fact;
        match (&constant.parameter, &constant.tensor.data) {
            (Some(parameter), _) => format!("{fact} {:?}", parameter.name),
            (None, Data::Ints(ints)) => format!("{fact} {ints:?}"),
            (None, Data::Floats(floats)) => format!("{fact} {floats:?}"),
            (None, _) => fact.to_string(),
        }
    }

    fn args(self, args: &[Arg]) -> String {
        joined(args.iter().map(|arg| self.arg(arg)))
    }

    fn arg(self, arg: &Arg) -> String {
        match arg {
            Arg::Value(id) => self.value(*id),
            Arg::Values(ids) => format!("[{}]", joined(ids.iter().map(|&id| self.value(id)))),
            Arg::Bool(value) => value.to_string(),
            Arg::Int(value) => value.to_string(),
            Arg::Float(value) => format!("{value:?}"),
            Arg::Text(text) => format!("{text:?}"),
            Arg::Element(element) => element.to_string(),
            Arg::Option(inner) => inner.as_ref().map_or("_".to_owned(), |inner| self.arg(inner)),
            Arg::List(items) => format!("[{}]", self.args(items)),
            Arg::Struct(path, fields) if fields.is_empty() => path.clone(),
            Arg::Struct(path, fields) => {
                format!(
                    "{path} {{ {} }}",
                    joined(fields.iter().map(|(name, arg)| format!("{name}: {}", self.arg(arg))))
                )
            }
            Arg::Graph(graph) => self.graph(graph),
            Arg::Supplied(index) => format!("operator {index}"),
            Arg::Device => "device".to_owned(),
        }
    }
}
