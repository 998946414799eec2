//! The table of a model's constants.

use std::collections::HashMap;

use onnx_model_ir::{Constant, Data, Encoding, Parameter, Span, Tensor, ValueId, Values};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::embed::Excerpt;
use crate::layout::Kept;
use crate::literals::{element, float, unsuffixed};

/// Every parameter, used or not, and then the other constants that the calls read.
pub struct Table<'a> {
    values: &'a Values,
    positions: HashMap<ValueId, usize>,
    entries: Vec<TokenStream>,
    /// What the binary has of each of the model's files. It is empty if the weights are external.
    files: &'a [Kept],
    /// The other bytes that the binary needs. They count as files that come after those.
    excerpts: Vec<Excerpt>,
}

impl<'a> Table<'a> {
    pub fn new(values: &'a Values, files: &'a [Kept]) -> Self {
        let mut table =
            Self { values, positions: HashMap::new(), entries: vec![], files, excerpts: vec![] };
        for id in values.parameters() {
            table.position(id);
        }
        table
    }

    /// Where a value is in the table, if it is a constant.
    pub fn position(&mut self, id: ValueId) -> Option<usize> {
        let constant = self.values.constant(id)?;
        if !self.positions.contains_key(&id) {
            let entry = self.entry(constant);
            self.positions.insert(id, self.entries.len());
            self.entries.push(entry);
        }
        Some(self.positions[&id])
    }

    pub fn excerpts(&self) -> &[Excerpt] {
        &self.excerpts
    }

    pub fn into_entries(self) -> Vec<TokenStream> {
        self.entries
    }

    fn entry(&mut self, constant: &Constant) -> TokenStream {
        let stored = self.stored(&constant.tensor, constant.parameter.is_some());
        match &constant.parameter {
            Some(Parameter { name, trains: true }) => quote!(#stored.trained(#name)),
            Some(Parameter { name, trains: false }) => quote!(#stored.untrained(#name)),
            None => stored,
        }
    }

    fn stored(&mut self, tensor: &Tensor, is_parameter: bool) -> TokenStream {
        let label = tensor.label.as_ref().filter(|_| is_parameter || tensor.is_unread());
        let is_loaded = label.is_some() && is_parameter && self.files.is_empty();
        let data = if is_loaded { quote!(External) } else { self.data(&tensor.data, is_parameter) };
        let (element, shape) =
            (element(tensor.element), tensor.shape.iter().copied().map(unsuffixed));
        let label = label.map(|label| quote!(.labelled(#label)));
        quote!(Stored::new(#element, &[#(#shape),*], Data::#data) #label)
    }

    fn data(&mut self, data: &Data, is_parameter: bool) -> TokenStream {
        match data {
            Data::File(span, encoding) if let Some(kept) = self.files.get(span.file) => {
                encoded(kept.locate(*span), *encoding)
            }
            Data::File(span, encoding) => {
                encoded(self.add(Excerpt::Span(*span), span.len), *encoding)
            }
            Data::Joined(bytes, encoding) | Data::Read(bytes, encoding, _) => {
                encoded(self.add(Excerpt::Bytes(bytes.clone()), bytes.len()), *encoding)
            }
            Data::Ints(ints) => {
                let ints = ints.iter().copied().map(Literal::i64_unsuffixed);
                quote!(Ints(&[#(#ints),*]))
            }
            Data::Floats(floats) => {
                let floats = floats.iter().copied().map(float);
                quote!(Floats(&[#(#floats),*]))
            }
            Data::Strings(strings) => quote!(Strings(&[#(#strings),*])),
            Data::Sparse(parts) => {
                let parts = parts.iter().map(|part| self.stored(part, is_parameter));
                quote!(Sparse(&[#(#parts),*]))
            }
        }
    }

    /// Gives the place that the binary has for it.
    fn add(&mut self, excerpt: Excerpt, len: usize) -> Span {
        self.excerpts.push(excerpt);
        Span { file: self.files.len() + self.excerpts.len() - 1, offset: 0, len }
    }
}

fn encoded(span: Span, encoding: Encoding) -> TokenStream {
    let [file, offset, len] = [span.file, span.offset, span.len].map(unsuffixed);
    let variant = if encoding == Encoding::Raw { quote!(Raw) } else { quote!(Varint) };
    quote!(#variant(#file, #offset, #len))
}
