//! The table of a model's constants.

use std::collections::HashMap;

use onnx_model_ir::{Constant, Data, Encoding, Parameter, Span, Tensor, ValueId, Values};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::calls::{element, float, unsuffixed};

/// Every parameter, used or not, and then the other constants that the calls read.
pub struct Table<'a> {
    values: &'a Values,
    positions: HashMap<ValueId, usize>,
    entries: Vec<TokenStream>,
    /// If the weights are external, the parts of the files that the binary needs all the same.
    excerpts: Option<Vec<Span>>,
}

impl<'a> Table<'a> {
    pub fn new(values: &'a Values, is_external: bool) -> Self {
        let mut table =
            Self { values, positions: HashMap::new(), entries: Vec::new(), excerpts: is_external.then(Vec::new) };
        for id in values.ids().filter(|&id| values.constant(id).is_some_and(|constant| constant.parameter.is_some())) {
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

    pub fn excerpts(&self) -> Option<&[Span]> {
        self.excerpts.as_deref()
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
        let label = tensor.label.as_ref().filter(|_| is_parameter);
        let is_loaded = label.is_some() && self.excerpts.is_some();
        let data = if is_loaded { quote!(External) } else { self.data(&tensor.data, is_parameter) };
        let (element, shape) = (element(tensor.element), tensor.shape.iter().copied().map(unsuffixed));
        let label = label.map(|label| quote!(.labelled(#label)));
        quote!(Stored::new(#element, &[#(#shape),*], Data::#data) #label)
    }

    fn data(&mut self, data: &Data, is_parameter: bool) -> TokenStream {
        match data {
            Data::File(span, encoding) => {
                let span = self.embedded(*span);
                let [file, offset, len] = [span.file, span.offset, span.len].map(unsuffixed);
                let variant = if *encoding == Encoding::Raw { quote!(Raw) } else { quote!(Varint) };
                quote!(#variant(#file, #offset, #len))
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

    /// Where the binary has these bytes.
    fn embedded(&mut self, span: Span) -> Span {
        let Some(excerpts) = &mut self.excerpts else { return span };
        excerpts.push(span);
        Span { file: excerpts.len() - 1, offset: 0, ..span }
    }
}
