//! The table of a model's constants.

use std::collections::HashMap;

use onnx_model_ir::{Constant, Data, Encoding, Parameter, Tensor, ValueId, Values};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::calls::{element, float, unsuffixed};

/// Every parameter, used or not, and then the other constants that the calls read.
pub struct Table<'a> {
    values: &'a Values,
    positions: HashMap<ValueId, usize>,
    entries: Vec<TokenStream>,
}

impl<'a> Table<'a> {
    pub fn new(values: &'a Values) -> Self {
        let mut table = Self { values, positions: HashMap::new(), entries: Vec::new() };
        for id in values.ids().filter(|&id| values.constant(id).is_some_and(|constant| constant.parameter.is_some())) {
            table.position(id);
        }
        table
    }

    /// Where a value is in the table, if it is a constant.
    pub fn position(&mut self, id: ValueId) -> Option<usize> {
        let constant = self.values.constant(id)?;
        Some(*self.positions.entry(id).or_insert_with(|| {
            self.entries.push(entry(constant));
            self.entries.len() - 1
        }))
    }

    pub fn into_entries(self) -> Vec<TokenStream> {
        self.entries
    }
}

fn entry(constant: &Constant) -> TokenStream {
    let stored = stored(&constant.tensor);
    match &constant.parameter {
        Some(Parameter { name, trains: true }) => quote!(#stored.trained(#name)),
        Some(Parameter { name, trains: false }) => quote!(#stored.untrained(#name)),
        None => stored,
    }
}

fn stored(tensor: &Tensor) -> TokenStream {
    let data = match &tensor.data {
        Data::File(span, encoding) => {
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
            let parts = parts.iter().map(stored);
            quote!(Sparse(&[#(#parts),*]))
        }
    };
    let (element, shape) = (element(tensor.element), tensor.shape.iter().copied().map(unsuffixed));
    quote!(Stored::new(#element, &[#(#shape),*], Data::#data))
}
