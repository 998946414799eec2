//! The struct and its methods.

use std::iter::zip;

use onnx_model_ir::{Element, Port, argument_names};
use onnx_model_plan::{Array, Misfit, Plan};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use syn::{Error, Result, parse_quote};

use super::formulas::type_of;
use super::steps;
use crate::expand::inner_imports;
use crate::item::Struct;
use crate::options::Options;
use crate::{docs, dump, embed};

const OPTIONS: [&str; 5] = ["dims", "values", "state", "outputs", "crate"];

fn parse(options: TokenStream) -> Result<Options> {
    let mut options: Options = syn::parse2(options)?;
    if let Some(other) = options.given.iter().find(|&name| !OPTIONS.iter().any(|own| name == own)) {
        return Err(Error::new(
            other.span(),
            format!("`{other}` is an option of the package onnx-model alone"),
        ));
    }
    if !options.given.iter().any(|name| name == "crate") {
        options.runtime = parse_quote!(::onnx_model_fixed);
    }
    options.import.has_fixed_sizes = true;
    Ok(options)
}

pub fn model(
    options: TokenStream,
    Struct { attributes, visibility, name }: &Struct,
) -> Result<TokenStream> {
    let options = parse(options)?;
    let fail = |cause: String| Error::new(options.path.span(), cause);
    let (model, path) = options.import()?;
    let plan = Plan::new(&model).map_err(|Misfit(cause)| {
        fail(format!(
            "{cause}\nThe package onnx-model needs no fixed sizes, and has every operator."
        ))
    })?;

    let runtime = &options.runtime;
    let imports = inner_imports(runtime);
    let docs = port_table(&plan);
    let forward = forward(&plan, runtime);
    let steps = steps::all(&plan);
    let [scratch, state, weights] =
        [plan.scratch_bytes, plan.state_bytes, plan.weight_bytes()].map(Literal::usize_unsuffixed);
    let variables = path.variable.iter().map(String::as_str).chain([dump::VARIABLE]);
    let files = model
        .files
        .iter()
        .map(|file| embed::text(file).map_err(fail))
        .collect::<Result<Vec<_>>>()?;
    let text = name.to_string();
    let expansion = quote! {
        #(#attributes)*
        #docs
        #[derive(::core::clone::Clone)]
        #visibility struct #name {
            scratch: #runtime::__private::Bytes<#scratch>,
            state: #runtime::__private::Bytes<#state>,
        }

        const _: () = {
            // Naming a variable or a file here rebuilds the crate when it changes.
            #(let _ = ::core::option_env!(#variables);)*
            #(let _ = ::core::include_bytes!(#files);)*

            #[allow(dead_code, clippy::all, clippy::pedantic)]
            impl #name {
                /// What the struct holds for the values between the layers.
                pub const SCRATCH_BYTES: usize = #scratch;
                /// What it holds for the state.
                pub const STATE_BYTES: usize = #state;
                /// What the weights take in the program.
                pub const WEIGHT_BYTES: usize = #weights;

                /// The model, with a state of zeros.
                pub const fn new() -> Self {
                    Self {
                        scratch: #runtime::__private::Bytes([0; #scratch]),
                        state: #runtime::__private::Bytes([0; #state]),
                    }
                }

                /// Makes the state zeros again.
                pub fn reset(&mut self) {
                    self.state.0 = [0; #state];
                }

                #forward
            }

            impl ::core::default::Default for #name {
                fn default() -> Self {
                    Self::new()
                }
            }

            impl ::core::fmt::Debug for #name {
                fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    f.debug_struct(#text).finish_non_exhaustive()
                }
            }

            #[allow(unused, unsafe_op_in_unsafe_fn, clippy::all, clippy::pedantic)]
            mod __onnx_model {
                #imports
                #steps
            }
        };
    };
    dump::write(name, &model, &expansion).map_err(fail)?;
    Ok(expansion)
}

fn port_table(plan: &Plan) -> TokenStream {
    let sides = [("Input", &plan.inputs), ("Output", &plan.outputs)];
    docs::table(sides.into_iter().flat_map(|(side, arrays)| {
        arrays.iter().map(move |it| {
            (side, it.port.name, (format!("`{}`", it.element), format!("`{:?}`", it.shape)))
        })
    }))
}

fn forward(plan: &Plan, runtime: &syn::Path) -> TokenStream {
    let arrays = Vec::from_iter(plan.inputs.iter().chain(&plan.outputs));
    let ports: Vec<&Port> = arrays.iter().map(|array| &array.port).collect();
    let names = Vec::from_iter(
        argument_names(&ports, &["registers"]).iter().map(|name| format_ident!("{name}")),
    );
    let parameter = |(position, (name, Array { element, shape, .. })): (usize, (_, &&Array))| {
        let element = if *element == Element::Bool { quote!(bool) } else { type_of(*element) };
        let len = Literal::usize_unsuffixed(shape.iter().product());
        let mutability = (position >= plan.inputs.len()).then(|| quote!(mut));
        quote!(#name: &#mutability [#element; #len])
    };
    let parameters = Vec::from_iter(zip(&names, &arrays).enumerate().map(parameter));
    let (inputs, outputs) = names.split_at(plan.inputs.len());
    quote! {
        /// Runs the model. It takes each input, then each output, as a flat row-major array.
        pub fn forward(&mut self, #(#parameters),*) {
            self.__forward(#runtime::__private::Registers::best(), #(#names),*);
        }

        #[doc(hidden)]
        pub fn __forward(&mut self, registers: #runtime::__private::Registers, #(#parameters),*) {
            // SAFETY: each buffer has the size and the alignment that the plan was made for.
            unsafe {
                __onnx_model::run(
                    registers,
                    self.scratch.0.as_mut_ptr(),
                    self.state.0.as_mut_ptr(),
                    [#(#inputs.as_ptr().cast_mut().cast(),)* #(#outputs.as_mut_ptr().cast(),)*],
                );
            }
        }
    }
}
