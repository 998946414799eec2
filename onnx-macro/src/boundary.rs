//! The typed face of a model. It follows the declared types alone, so that inference never changes a signature.

use std::collections::HashSet;

use onnx_model_ir::{Element, Extent, Model, Port, Type};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

use crate::calls::{element, unsuffixed};

pub fn methods(model: &Model) -> TokenStream {
    let names = argument_names(&model.inputs);
    let types = model.inputs.iter().map(input_type);
    let arguments = quote!(#(#names: #types),*);
    let takes = model.outputs.iter().map(|_| quote!(__outputs.take()?));
    let (output, result) = (tuple(model.outputs.iter().map(output_type)), tuple(takes));
    quote! {
        /// The model's inputs, in the order of the arguments of [`forward`](Self::forward).
        pub const INPUTS: &'static [::onnx_model::Port] = __onnx_model::INPUTS;

        /// The model's outputs, in the order of the results of [`forward`](Self::forward).
        pub const OUTPUTS: &'static [::onnx_model::Port] = __onnx_model::OUTPUTS;

        /// The keys and values of the model's `metadata_props`.
        pub const METADATA: &'static [(&'static str, &'static str)] = __onnx_model::METADATA;

        /// Runs the model.
        ///
        /// # Panics
        ///
        /// With the text of the error that [`try_forward`](Self::try_forward) returns.
        #[must_use]
        #[track_caller]
        pub fn forward(&self, #arguments) -> #output {
            ::onnx_model::__private::or_panic(self.try_forward(#(#names),*))
        }

        /// Runs the model.
        ///
        /// # Errors
        ///
        /// If an input does not fit its declaration, or a node cannot work on what it gets.
        pub fn try_forward(&self, #arguments) -> ::core::result::Result<#output, ::onnx_model::Error> {
            let mut __outputs = self.weights.forward([#(self.weights.input(#names)),*].into())?;
            ::core::result::Result::Ok(#result)
        }
    }
}

/// The one item, or a tuple of them.
fn tuple(items: impl ExactSizeIterator<Item = TokenStream>) -> TokenStream {
    if items.len() == 1 { quote!(#(#items)*) } else { quote!((#(#items),*)) }
}

fn input_type(port: &Port) -> TokenStream {
    use Element::*;
    let Type::Tensor(element, Some(shape)) = &port.kind else { return output_type(port) };
    let primitive = match element {
        _ if !shape.is_empty() || *element == String => return output_type(port),
        F16 => return quote!(::onnx_model::__private::f16),
        Bf16 => return quote!(::onnx_model::__private::bf16),
        F8E4M3Fn | F8E4M3Fnuz | F8E5M2 | F8E5M2Fnuz | F8E8M0 | F4E2M1 => F32,
        I4 | I2 => I8,
        U4 | U2 => U8,
        primitive => *primitive,
    };
    let primitive = format_ident!("{primitive}");
    quote!(#primitive)
}

fn output_type(port: &Port) -> TokenStream {
    let (kind, rank) = match &port.kind {
        Type::Tensor(Element::String, _) => return quote!(::onnx_model::Value),
        Type::Tensor(Element::Bool, Some(shape)) => (quote!(, ::onnx_model::__private::Bool), shape.len()),
        Type::Tensor(element, Some(shape)) if element.is_float() => (quote!(), shape.len()),
        Type::Tensor(_, Some(shape)) => (quote!(, ::onnx_model::__private::Int), shape.len()),
        _ => return quote!(::onnx_model::Value),
    };
    let rank = unsuffixed(rank.max(1));
    quote!(::onnx_model::__private::Tensor<#rank #kind>)
}

/// The ONNX names in snake case, or numbered names where those would not do.
fn argument_names(inputs: &[Port]) -> Vec<Ident> {
    let mut taken = HashSet::new();
    let name = |(position, port): (usize, &Port)| {
        let words = port.name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
        // syn takes `gen` for an identifier, which it no longer is in the 2024 edition.
        if syn::parse_str::<Ident>(&name).is_err() || name == "gen" {
            name = format!("input_{position}");
        }
        while !taken.insert(name.clone()) {
            name = format!("{name}_{position}");
        }
        format_ident!("{name}")
    };
    inputs.iter().enumerate().map(name).collect()
}

/// The declarations, for the runtime to check against.
pub fn ports(ports: &[Port]) -> TokenStream {
    let (names, types) = (ports.iter().map(|port| &port.name), ports.iter().map(|port| declared(&port.kind)));
    quote!(&[#(port(#names, #types)),*])
}

fn declared(kind: &Type) -> TokenStream {
    let extent = |extent: &Extent| match extent {
        Extent::Fixed(size) => {
            let size = unsuffixed(*size);
            quote!(Extent::Fixed(#size))
        }
        Extent::Symbolic(name) => quote!(Extent::Symbolic(#name)),
    };
    let (variant, fields) = match kind {
        Type::Tensor(of, shape) => {
            let (of, extents) = (element(*of), shape.iter().flatten().map(extent));
            let shape = if shape.is_some() { quote!(Some(&[#(#extents),*])) } else { quote!(None) };
            (quote!(Tensor), quote!(#of, #shape))
        }
        Type::Sequence(item) => (quote!(Sequence), [quote!(&), declared(item)].into_iter().collect()),
        Type::Optional(item) => (quote!(Optional), [quote!(&), declared(item)].into_iter().collect()),
        Type::Undeclared => return quote!(Type::Undeclared),
    };
    quote!(Type::#variant(#fields))
}
