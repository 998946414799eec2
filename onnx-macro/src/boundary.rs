//! The typed face of a model. It follows the declared types alone, so that inference never changes
//! a signature.

use std::collections::HashSet;

use onnx_model_ir::{Element, Extent, Model, Port, Type};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, Path};

use crate::literals::{element, unsuffixed};

/// What a method takes and gives.
struct Signature {
    names: Vec<Ident>,
    arguments: TokenStream,
    output: TokenStream,
    /// The output, made from `__outputs`.
    result: TokenStream,
}

impl Signature {
    fn new(inputs: &[&Port], outputs: &[&Port], reserved: &[&str], runtime: &Path) -> Self {
        let (names, types) =
            (argument_names(inputs, reserved), inputs.iter().map(|port| input_type(port, runtime)));
        Self {
            arguments: quote!(#(#names: #types),*),
            names,
            output: tuple(outputs.iter().map(|port| output_type(port, runtime))),
            result: tuple(outputs.iter().map(|_| quote!(__outputs.take()?))),
        }
    }
}

pub fn methods(model: &Model, runtime: &Path) -> TokenStream {
    let Signature { names, arguments, output, result } = Signature::new(
        &Vec::from_iter(&model.inputs),
        &Vec::from_iter(&model.outputs),
        &[],
        runtime,
    );
    let state_methods = (!model.state.is_empty()).then(|| state_methods(model, runtime));
    quote! {
        /// The model's inputs, in the order of the arguments of [`forward`](Self::forward).
        pub const INPUTS: &'static [#runtime::Port] = __onnx_model::INPUTS;

        /// The model's outputs, in the order of the results of [`forward`](Self::forward).
        pub const OUTPUTS: &'static [#runtime::Port] = __onnx_model::OUTPUTS;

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
            #runtime::__private::or_panic(self.try_forward(#(#names),*))
        }

        /// Runs the model.
        ///
        /// # Errors
        ///
        /// If an input does not fit its declaration, or a node cannot work on what it gets.
        pub fn try_forward(&self, #arguments) -> ::core::result::Result<#output, #runtime::Error> {
            let mut __outputs = self.weights.forward([#(self.weights.input(#names)),*].into())?;
            ::core::result::Result::Ok(#result)
        }

        #state_methods
    }
}

fn state_methods(model: &Model, runtime: &Path) -> TokenStream {
    let (inputs, outputs): (Vec<_>, Vec<_>) =
        model.state.iter().map(|pair| (pair.input, pair.output)).unzip();
    let Signature { names, arguments, output, result } = Signature::new(
        &without(&model.inputs, &inputs),
        &without(&model.outputs, &outputs),
        &["state"],
        runtime,
    );
    let (inputs, outputs) =
        (inputs.into_iter().map(unsuffixed), outputs.into_iter().map(unsuffixed));
    quote! {
        const __FEEDBACK: &'static [#runtime::__private::Feedback] =
            &[#(#runtime::__private::Feedback { input: #inputs, output: #outputs }),*];

        /// A state of zeros for [`step`](Self::step). Each of `sizes` is for a symbolic name, or
        /// for `"input:axis"`.
        ///
        /// # Errors
        ///
        /// If a size is missing, or a name is unknown.
        pub fn state(&self, sizes: &[(&str, usize)]) -> ::core::result::Result<#runtime::State, #runtime::Error> {
            self.weights.state(Self::__FEEDBACK, sizes)
        }

        /// Runs the model on the state and the other inputs, advances the state, and returns the
        /// other outputs.
        ///
        /// # Errors
        ///
        /// As for [`try_forward`](Self::try_forward). The state then stays as it was.
        pub fn step(&self, state: &mut #runtime::State, #arguments) -> ::core::result::Result<#output, #runtime::Error> {
            self.weights.step(Self::__FEEDBACK, state, [#(self.weights.input(#names)),*].into(), |mut __outputs| {
                ::core::result::Result::Ok(#result)
            })
        }
    }
}

fn without<'a>(ports: &'a [Port], positions: &[usize]) -> Vec<&'a Port> {
    (0..ports.len())
        .filter(|position| !positions.contains(position))
        .map(|position| &ports[position])
        .collect()
}

/// The one item, or a tuple of them.
fn tuple(items: impl ExactSizeIterator<Item = TokenStream>) -> TokenStream {
    if items.len() == 1 { quote!(#(#items)*) } else { quote!((#(#items),*)) }
}

fn input_type(port: &Port, runtime: &Path) -> TokenStream {
    use Element::*;
    let Type::Tensor(element, Some(shape)) = &port.kind else { return output_type(port, runtime) };
    let primitive = match element {
        _ if !shape.is_empty() || *element == String => return output_type(port, runtime),
        F16 => return quote!(#runtime::__private::f16),
        Bf16 => return quote!(#runtime::__private::bf16),
        F8E4M3Fn | F8E4M3Fnuz | F8E5M2 | F8E5M2Fnuz | F8E8M0 | F4E2M1 => F32,
        I4 | I2 => I8,
        U4 | U2 => U8,
        primitive => *primitive,
    };
    let primitive = format_ident!("{primitive}");
    quote!(#primitive)
}

fn output_type(port: &Port, runtime: &Path) -> TokenStream {
    let (kind, rank) = match &port.kind {
        Type::Tensor(Element::String, _) => return quote!(#runtime::Value),
        Type::Tensor(Element::Bool, Some(shape)) => {
            (quote!(, #runtime::__private::Bool), shape.len())
        }
        Type::Tensor(element, Some(shape)) if element.is_float() => (quote!(), shape.len()),
        Type::Tensor(_, Some(shape)) => (quote!(, #runtime::__private::Int), shape.len()),
        _ => return quote!(#runtime::Value),
    };
    let rank = unsuffixed(rank.max(1));
    quote!(#runtime::__private::Tensor<#rank #kind>)
}

/// The ONNX names in snake case, or numbered names where those would not do.
fn argument_names(inputs: &[&Port], reserved: &[&str]) -> Vec<Ident> {
    let mut taken: HashSet<_> = reserved.iter().map(ToString::to_string).collect();
    let name = |(position, port): (usize, &&Port)| {
        let words =
            port.name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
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
    let (names, types) =
        (ports.iter().map(|port| &port.name), ports.iter().map(|port| declared(&port.kind)));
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
        Type::Sequence(item) => {
            (quote!(Sequence), [quote!(&), declared(item)].into_iter().collect())
        }
        Type::Optional(item) => {
            (quote!(Optional), [quote!(&), declared(item)].into_iter().collect())
        }
        Type::Undeclared => return quote!(Type::Undeclared),
    };
    quote!(Type::#variant(#fields))
}
