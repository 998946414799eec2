//! Prints a model as text, one call a line, for `ONNX_MODEL_DUMP`.

use std::fmt::{self, Display, Formatter};

use onnx_model_ops::Term;

use crate::{Data, Graph, Model, Node, ValueId, Values};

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
            let args = match node.call.argument().term() {
                Term::Record(_, fields) => inner.fields(&fields),
                other => inner.term(&other),
            };
            let Node { name, operator, call, .. } = node;
            let function = call.signature().function;
            text +=
                &format!("{indent}    {outputs} = {function}({args})  // {name:?} ({operator})\n");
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

    fn term(self, term: &Term<ValueId, Graph>) -> String {
        match term {
            Term::Value(id) => self.value(**id),
            Term::Graph(graph) => self.graph(graph),
            Term::Bool(value) => value.to_string(),
            Term::Int(value) => value.to_string(),
            Term::Float(value) => format!("{value:?}"),
            Term::Text(text) => format!("{text:?}"),
            Term::Element(element) => element.to_string(),
            Term::Option(inner) => inner.as_ref().map_or("_".to_owned(), |inner| self.term(inner)),
            Term::Vec(items) | Term::List(items) => {
                format!("[{}]", joined(items.iter().map(|item| self.term(item))))
            }
            Term::Record(path, fields) if fields.is_empty() => path.join("::"),
            Term::Record(path, fields) => {
                format!("{} {{ {} }}", path.join("::"), self.fields(fields))
            }
        }
    }

    fn fields(self, fields: &[(&str, Term<ValueId, Graph>)]) -> String {
        joined(fields.iter().map(|(name, field)| format!("{name}: {}", self.term(field))))
    }
}
