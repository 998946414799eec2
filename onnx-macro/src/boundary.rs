//! The typed face of a model.

use onnx_model_ir::{
    Element, Extent, Model, Port, RustType, Type, argument_names, misdeclared_ranks, without,
};
use onnx_model_ops::Kind;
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
        let names = Vec::from_iter(
            argument_names(inputs, reserved).iter().map(|name| format_ident!("{name}")),
        );
        let types = inputs.iter().map(|port| rust_type(port.input_type(), runtime));
        Self {
            arguments: quote!(#(#names: #types),*),
            names,
            output: tuple(outputs.iter().map(|port| rust_type(port.output_type(), runtime))),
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
    // `run` works all the same, so only the use of a typed method gets the message.
    let warning = misdeclared_ranks(model).map(|note| quote!(#[deprecated(note = #note)]));
    let state_methods =
        (!model.state.is_empty()).then(|| state_methods(model, warning.as_ref(), runtime));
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
        #warning
        pub fn forward(&self, #arguments) -> #output {
            #runtime::__private::or_panic(self.try_forward(#(#names),*))
        }

        /// Runs the model.
        ///
        /// # Errors
        ///
        /// If an input does not fit its declaration, or a node cannot work on what it gets.
        #warning
        pub fn try_forward(&self, #arguments) -> ::core::result::Result<#output, #runtime::Error> {
            let mut __outputs = self.weights.forward([#(self.weights.input(#names)),*].into())?;
            ::core::result::Result::Ok(#result)
        }

        #state_methods
    }
}

fn state_methods(model: &Model, warning: Option<&TokenStream>, runtime: &Path) -> TokenStream {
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
        #warning
        pub fn step(&self, state: &mut #runtime::State, #arguments) -> ::core::result::Result<#output, #runtime::Error> {
            self.weights.step(Self::__FEEDBACK, state, [#(self.weights.input(#names)),*].into(), |mut __outputs| {
                ::core::result::Result::Ok(#result)
            })
        }
    }
}

/// The one item, or a tuple of them.
fn tuple(items: impl ExactSizeIterator<Item = TokenStream>) -> TokenStream {
    if items.len() == 1 { quote!(#(#items)*) } else { quote!((#(#items),*)) }
}

fn rust_type(of: RustType, runtime: &Path) -> TokenStream {
    match of {
        RustType::Scalar(element) => {
            let name = format_ident!("{element}");
            let is_burns = matches!(element, Element::F16 | Element::Bf16);
            if is_burns { quote!(#runtime::__private::#name) } else { quote!(#name) }
        }
        RustType::Tensor(rank, kind) => {
            let kind = match kind {
                Kind::Float => quote!(),
                Kind::Int => quote!(, #runtime::__private::Int),
                _ => quote!(, #runtime::__private::Bool),
            };
            let rank = unsuffixed(rank);
            quote!(#runtime::__private::Tensor<#rank #kind>)
        }
        RustType::Value => quote!(#runtime::Value),
    }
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
        Type::Map(keys, values) => {
            let (keys, values) = (element(*keys), element(*values));
            (quote!(Map), quote!(#keys, #values))
        }
        Type::Optional(item) => {
            (quote!(Optional), [quote!(&), declared(item)].into_iter().collect())
        }
        Type::Undeclared => return quote!(Type::Undeclared),
    };
    quote!(Type::#variant(#fields))
}
