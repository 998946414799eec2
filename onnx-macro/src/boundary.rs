//! The typed face of a model.

use onnx_model_ir::{
    Element, Extent, Model, Port, RustType, Type, argument_names, misdeclared_ranks, result_names,
    state_positions, without,
};
use onnx_model_ops::Kind;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, Path};

use crate::docs;
use crate::item::Struct;
use crate::literals::{element, unsuffixed};
use crate::options::Options;

/// What a method takes and gives.
struct Signature {
    /// With their types.
    arguments: TokenStream,
    names: Vec<Ident>,
    /// The value of each input.
    inputs: Vec<TokenStream>,
    output: TokenStream,
    /// The output, made from `__outputs`.
    result: TokenStream,
}

fn identifiers(names: Vec<String>) -> Vec<Ident> {
    names.iter().map(|name| format_ident!("{name}")).collect()
}

impl Signature {
    fn positional(inputs: &[&Port], outputs: &[&Port], reserved: &[&str], runtime: &Path) -> Self {
        let names = identifiers(argument_names(inputs, reserved));
        let types = inputs.iter().map(|port| rust_type(RustType::of_input(port), runtime));
        Self {
            arguments: quote!(#(#names: #types),*),
            inputs: names.iter().map(|name| quote!(#name)).collect(),
            names,
            output: tuple(outputs.iter().map(|port| rust_type(RustType::of_output(port), runtime))),
            result: tuple(outputs.iter().map(|_| quote!(__outputs.take()?))),
        }
    }

    fn by_structs(model: &Model, [input, output]: &[Ident; 2]) -> Self {
        let [inputs, outputs] = fields(model);
        let outputs = outputs.iter().map(|(name, _)| name);
        Self {
            arguments: quote!(inputs: #input),
            names: vec![format_ident!("inputs")],
            inputs: inputs.iter().map(|(name, _)| quote!(inputs.#name)).collect(),
            output: quote!(#output),
            result: quote!(#output { #(#outputs: __outputs.take()?),* }),
        }
    }
}

/// The inputs and the outputs that are no part of the state, under the names that they have among
/// all.
fn fields(model: &Model) -> [Vec<(Ident, &Port)>; 2] {
    let (inputs, outputs) = (Vec::from_iter(&model.inputs), Vec::from_iter(&model.outputs));
    let [fed, feeding] = state_positions(&model.state);
    [(argument_names(&inputs, &[]), inputs, fed), (result_names(&outputs), outputs, feeding)].map(
        |(names, ports, left_out)| {
            let all = identifiers(names).into_iter().zip(ports).enumerate();
            all.filter(|(at, _)| !left_out.contains(at)).map(|(_, field)| field).collect()
        },
    )
}

/// The definitions for the option `structs`.
pub fn structs(model: &Model, names: &[Ident; 2], item: &Struct, runtime: &Path) -> TokenStream {
    let Struct { visibility, name: owner, .. } = item;
    let definition = |name, fields: Vec<(Ident, &Port)>, verb, type_of: fn(&Port) -> RustType| {
        let summary = format!(" What [`{owner}`] {verb}.");
        let fields = fields.iter().map(|(name, port)| {
            let (docs, kind) = (docs::of_field(port), rust_type(type_of(port), runtime));
            quote!(#[doc = #docs] pub #name: #kind)
        });
        quote! {
            #[doc = #summary]
            #[derive(::core::clone::Clone, ::core::fmt::Debug)]
            #[allow(dead_code, clippy::all, clippy::pedantic)]
            #visibility struct #name { #(#fields),* }
        }
    };
    let [inputs, outputs] = fields(model);
    let inputs = definition(&names[0], inputs, "takes", RustType::of_input);
    let outputs = definition(&names[1], outputs, "gives", RustType::of_output);
    quote!(#inputs #outputs)
}

pub fn methods(model: &Model, Options { runtime, structs, .. }: &Options) -> TokenStream {
    let Signature { arguments, names, inputs, output, result } = match structs {
        Some(structs) if model.state.is_empty() => Signature::by_structs(model, structs),
        _ => Signature::positional(
            &Vec::from_iter(&model.inputs),
            &Vec::from_iter(&model.outputs),
            &[],
            runtime,
        ),
    };
    // `run` works all the same, so only the use of a typed method gets the message.
    let warning = misdeclared_ranks(model).map(|note| quote!(#[deprecated(note = #note)]));
    let state_methods = (!model.state.is_empty())
        .then(|| state_methods(model, structs.as_ref(), warning.as_ref(), runtime));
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
            self.weights.forward([#(self.weights.input(#inputs)),*].into(), |mut __outputs| {
                ::core::result::Result::Ok(#result)
            })
        }

        #state_methods
    }
}

fn state_methods(
    model: &Model,
    structs: Option<&[Ident; 2]>,
    warning: Option<&TokenStream>,
    runtime: &Path,
) -> TokenStream {
    let [fed, feeding] = state_positions(&model.state);
    let Signature { arguments, inputs, output, result, .. } = match structs {
        Some(structs) => Signature::by_structs(model, structs),
        None => Signature::positional(
            &without(&model.inputs, &fed),
            &without(&model.outputs, &feeding),
            &["state"],
            runtime,
        ),
    };
    let feeders = model.state.iter().map(|pair| match pair.output.map(unsuffixed) {
        Some(output) => quote!(::core::option::Option::Some(#output)),
        None => quote!(::core::option::Option::None),
    });
    let fed = fed.into_iter().map(unsuffixed);
    quote! {
        const __FEEDBACK: &'static [#runtime::__private::Feedback] =
            &[#(#runtime::__private::Feedback { input: #fed, output: #feeders }),*];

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
            self.weights.step(Self::__FEEDBACK, state, [#(self.weights.input(#inputs)),*].into(), |mut __outputs| {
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
    quote!(&[#(Port { name: #names, kind: #types }),*])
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
            let (of, extents) = (element(*of), shape.unwrap_or_default().iter().map(extent));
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
