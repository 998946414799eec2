//! Prints graphs as functions, one statement a node. It knows no operator.

use std::collections::{HashMap, HashSet};

use onnx_model_ir::{Graph, Model, Node, ValueId, Values};
use onnx_model_ops::{Signature, Term};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};

use crate::literals::{element, float, unsuffixed};
use crate::tensors::Table;

/// rustc's time for a function, and its code for dropping values at an error, grow faster than its
/// length. So longer graphs are cut into parts.
const NODES_PER_FUNCTION: usize = 50;

/// The model's functions. `graph_0` is the main graph.
pub fn functions(model: &Model, table: &mut Table) -> Vec<TokenStream> {
    let mut printer = Printer { values: &model.values, table, functions: Vec::new() };
    printer.function(&model.graph.inputs, &model.graph.nodes, &model.graph.outputs);
    printer.functions
}

struct Printer<'a, 'b> {
    values: &'a Values,
    table: &'a mut Table<'b>,
    functions: Vec<TokenStream>,
}

/// How many reads of each variable of a function are still to come. The last one moves it, which
/// frees its buffer.
struct Reads(HashMap<ValueId, usize>);

impl Reads {
    fn new(reads: impl Iterator<Item = ValueId>) -> Self {
        let mut counts = HashMap::new();
        reads.for_each(|id| *counts.entry(id).or_default() += 1);
        Self(counts)
    }

    fn binding(&self, id: Option<ValueId>) -> TokenStream {
        id.filter(|id| self.0.contains_key(id))
            .map_or(quote!(_), |id| variable(id).into_token_stream())
    }

    fn read(&mut self, id: ValueId) -> TokenStream {
        let (name, left) = (variable(id), self.0.entry(id).or_insert(1));
        *left -= 1;
        if *left == 0 { quote!(#name) } else { quote!(#name.clone()) }
    }
}

impl Printer<'_, '_> {
    /// Adds a function and returns its name.
    fn function(&mut self, inputs: &[ValueId], nodes: &[Node], outputs: &[ValueId]) -> Ident {
        let position = self.functions.len();
        self.functions.push(TokenStream::new());
        let parts =
            if nodes.len() > NODES_PER_FUNCTION { self.parts(nodes, outputs) } else { vec![] };
        let nodes = if parts.is_empty() { nodes } else { &[] };

        let inner = nodes
            .iter()
            .flat_map(Node::reads)
            .chain(parts.iter().flat_map(|part| part.inputs.clone()));
        let reads = &mut Reads::new(inner.chain(outputs.iter().copied()));
        let inputs: Vec<_> = inputs.iter().map(|&id| reads.binding(Some(id))).collect();
        let mut statements: Vec<_> = nodes.iter().map(|node| self.statement(node, reads)).collect();
        statements.extend(parts.iter().map(|part| self.part_statement(part, reads)));
        let (name, outputs) = (format_ident!("graph_{position}"), self.values(outputs, reads));
        self.functions[position] = quote! {
            #[inline(never)]
            fn #name(w: &Weights, inputs: Vec<Value>, run: &Run) -> Result<Vec<Value>> {
                let [#(#inputs),*] = unpack(inputs)?;
                #(#statements)*
                Ok(#outputs)
            }
        };
        name
    }

    fn parts<'n>(&self, nodes: &'n [Node], outputs: &[ValueId]) -> Vec<Part<'n>> {
        let mut read_later: HashSet<_> = outputs.iter().copied().collect();
        let mut parts = Vec::new();
        for nodes in nodes.chunks(NODES_PER_FUNCTION).rev() {
            let mut known: HashSet<_> = nodes.iter().flat_map(Node::writes).collect();
            let outputs =
                nodes.iter().flat_map(Node::writes).filter(|id| read_later.contains(id)).collect();
            let inputs =
                self.variables(nodes.iter().flat_map(Node::reads).filter(|&id| known.insert(id)));
            read_later.extend(&inputs);
            parts.push(Part { inputs, nodes, outputs });
        }
        parts.reverse();
        parts
    }

    fn part_statement(&mut self, part: &Part, reads: &mut Reads) -> TokenStream {
        let (function, inputs) = (
            self.function(&part.inputs, part.nodes, &part.outputs),
            self.values(&part.inputs, reads),
        );
        let outputs = part.outputs.iter().map(|&id| variable(id));
        quote!(let [#(#outputs),*] = unpack(#function(w, #inputs, run)?)?;)
    }

    fn statement(&mut self, node: &Node, reads: &mut Reads) -> TokenStream {
        let Signature { function, returns_list, takes_context, .. } = node.call.signature();
        let argument = self.term(&node.call.argument().term(), reads);
        let (function, context) = (ident(function), takes_context.then(|| quote!(, w)));
        let label = node.label();
        let outputs = node.outputs.iter().map(|&id| reads.binding(id));
        if returns_list {
            quote!(let [#(#outputs),*] = unpack(ops::#function(#argument #context, run).at(#label, run)?)?;)
        } else {
            quote!(let #(#outputs)* = ops::#function(#argument #context, run).at(#label, run)?;)
        }
    }

    fn term(&mut self, term: &Term<ValueId, Graph>, reads: &mut Reads) -> TokenStream {
        match term {
            Term::Value(id) => self.value(**id, reads),
            Term::Graph(graph) => self.body(graph, reads),
            Term::Bool(value) => quote!(#value),
            Term::Int(value) => Literal::i64_unsuffixed(*value).into_token_stream(),
            Term::Float(value) => float(*value),
            Term::Text(text) => quote!(Cow::Borrowed(#text)),
            Term::Element(of) => element(*of),
            Term::Option(None) => quote!(None),
            Term::Option(Some(inner)) => {
                let inner = self.term(inner, reads);
                quote!(Some(#inner))
            }
            Term::Vec(items) => {
                let items = items.iter().map(|item| self.term(item, reads));
                quote!(Vec::from([#(#items),*]))
            }
            Term::List(items) => {
                let items = items.iter().map(|item| self.term(item, reads));
                quote!(Cow::Borrowed(&[#(#items),*]))
            }
            Term::Record(path, fields) => {
                let path = path.iter().map(|segment| ident(segment));
                let names = fields.iter().map(|(name, _)| ident(name));
                let values = fields.iter().map(|(_, value)| self.term(value, reads));
                let fields = (!fields.is_empty()).then(|| quote!({ #(#names: #values),* }));
                quote!(ops #(::#path)* #fields)
            }
        }
    }

    /// A subgraph is a function that takes its inputs, and then the outer values that it reads.
    fn body(&mut self, graph: &Graph, reads: &mut Reads) -> TokenStream {
        let captures = self.variables(graph.captures().into_iter());
        let function =
            self.function(&[&graph.inputs[..], &captures].concat(), &graph.nodes, &graph.outputs);
        let captures = self.values(&captures, reads);
        quote!(ops::Body::new(&|inputs, run| #function(w, inputs, run), #captures))
    }

    fn variables(&self, ids: impl Iterator<Item = ValueId>) -> Vec<ValueId> {
        ids.filter(|&id| self.values.constant(id).is_none()).collect()
    }

    fn value(&mut self, id: ValueId, reads: &mut Reads) -> TokenStream {
        match self.table.position(id).map(unsuffixed) {
            Some(position) => quote!(w.get(#position)),
            None => reads.read(id),
        }
    }

    fn values(&mut self, ids: &[ValueId], reads: &mut Reads) -> TokenStream {
        let values = ids.iter().map(|&id| self.value(id, reads));
        quote!(Vec::from([#(#values),*]))
    }
}

/// A run of nodes that gets a function of its own.
struct Part<'a> {
    inputs: Vec<ValueId>,
    nodes: &'a [Node],
    outputs: Vec<ValueId>,
}

fn ident(name: &str) -> Ident {
    Ident::new(name, Span::call_site())
}

fn variable(id: ValueId) -> Ident {
    ident(&format!("x{}", id.0))
}
