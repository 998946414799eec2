//! Puts the expansion together.

use std::collections::BTreeSet;

use onnx_model_ir::{Model, Origin};
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, Path, Result};

use crate::item::Struct;
use crate::layout::Kept;
use crate::options::{Options, likely_struct_names};
use crate::tensors::Table;
use crate::{boundary, calls, docs, dump, embed, literals};

/// `import` makes the struct and all that comes with it.
pub fn expand(
    options: TokenStream,
    tokens: TokenStream,
    import: fn(TokenStream, &Struct) -> Result<TokenStream>,
) -> TokenStream {
    match Struct::parse(tokens.clone()) {
        Ok(item) => {
            import(options.clone(), &item).unwrap_or_else(|error| fallback(&item, options, &error))
        }
        Err(error) => [error.into_compile_error(), tokens].into_iter().collect(),
    }
}

/// A Burn `Module`.
pub fn module(options: TokenStream, item: &Struct) -> Result<TokenStream> {
    let options: Options = syn::parse2(options)?;
    if let Some(taken) = options.structs.iter().flatten().find(|&name| *name == item.name) {
        return Err(Error::new(taken.span(), format!("`{taken}` is the name of the model")));
    }
    let fail = |cause: String| Error::new(options.path.span(), cause);
    let (model, path) = options.import()?;

    let (runtime, imports) = (&options.runtime, inner_imports(&options.runtime));
    let (operators, operators_holder) = supplied_operators(&options).unzip();
    let (Struct { attributes, visibility, name }, docs) = (item, docs::of(&model));
    let is_external = options.import.has_external_weights;
    let (methods, definition) =
        (boundary::methods(&model, &options), definition(&model, &options).map_err(fail)?);
    let embedded = (!is_external).then(
        || quote!(#runtime::__private::implement_embedded!(#name, __onnx_model::DEFINITION);),
    );
    let structs =
        options.structs.as_ref().map(|names| boundary::structs(&model, names, item, runtime));
    let variables = path.variable.iter().map(String::as_str).chain([dump::VARIABLE]);
    let expansion = quote! {
        #(#attributes)*
        #docs
        #visibility struct #name {
            weights: #runtime::__private::Weights,
        }

        #structs

        const _: () = {
            // Naming a variable here rebuilds the crate when it changes.
            #(let _ = ::core::option_env!(#variables);)*

            #runtime::__private::implement!(#name, __onnx_model::DEFINITION);
            #embedded

            #operators

            #[allow(dead_code, deprecated, unused_mut, clippy::all, clippy::pedantic)]
            impl #name {
                #methods
            }

            #[allow(unused_variables, clippy::all, clippy::pedantic)]
            mod __onnx_model {
                #imports
                #operators_holder
                #definition
            }
        };
    };
    dump::write(name, &model, &expansion).map_err(fail)?;
    Ok(expansion)
}

/// Brings the runtime's items into a child of the user's module, from which a relative path would
/// mean another thing.
pub fn inner_imports(runtime: &Path) -> TokenStream {
    let mut segments = runtime.segments.iter();
    match segments.next().map(|first| &first.ident) {
        Some(first) if first == "self" => quote!(use super #(::#segments)*::__private::*;),
        Some(first) if first == "super" => quote!(use super::#runtime::__private::*;),
        // A bare name is a crate or one of the user's items. Those get a module of their own, so
        // that none clashes.
        Some(first) if first != "crate" && runtime.leading_colon.is_none() => quote! {
            mod __user {
                #[allow(unused_imports)]
                use super::super::*;
                pub(super) use #runtime::__private as __runtime;
            }
            use self::__user::__runtime::*;
        },
        _ => quote!(use #runtime::__private::*;),
    }
}

/// The user's functions, and the type that holds them. The graph's module cannot name what is local
/// to the user's function, but an `impl` reaches it from there.
fn supplied_operators(
    Options { functions, runtime, .. }: &Options,
) -> Option<(TokenStream, TokenStream)> {
    let operators = quote! {
        impl __onnx_model::Supplied {
            const OPERATORS: &'static [#runtime::__private::ops::Operator] = &[#(
                |__inputs, __attributes| #runtime::__private::ops::call_supplied(#functions, __inputs, __attributes)
            ),*];
        }
    };
    (!functions.is_empty()).then(|| {
        (
            operators,
            quote!(
                pub(super) struct Supplied;
            ),
        )
    })
}

/// The model as the runtime takes it.
fn definition(model: &Model, options: &Options) -> std::result::Result<TokenStream, String> {
    let is_external = options.import.has_external_weights;
    let operators =
        if options.import.operators.is_empty() { quote!(&[]) } else { quote!(Supplied::OPERATORS) };
    let kept = if is_external { vec![] } else { Kept::of_files(model) };
    let mut table = Table::new(&model.values, &kept);
    let functions = calls::functions(model, &mut table);
    let files =
        [embed::files(&model.files, &kept)?, embed::excerpts(&model.files, table.excerpts())?]
            .concat();
    let tracked = is_external.then(|| embed::tracked(&model.files[0])).transpose()?;
    let (tensors, cached_graphs) =
        (table.into_entries(), literals::unsuffixed(model.cached_graphs));
    let origin = origin(&model.origin);
    let precision = quote::format_ident!("{}", format!("{:?}", options.precision));
    let skips_tokens = model.skipping.is_some();
    let scale_codes = model.scalars.scale_codes;
    let scalars = model.scalars.values.iter().map(|(name, number)| {
        let bits = number.to_bits();
        quote!((#name, #bits))
    });
    let (inputs, outputs) = (boundary::ports(&model.inputs), boundary::ports(&model.outputs));
    let (keys, values): (Vec<_>, Vec<_>) = model.metadata.iter().cloned().unzip();
    Ok(quote! {
        pub(super) const INPUTS: &[Port] = #inputs;
        pub(super) const OUTPUTS: &[Port] = #outputs;
        pub(super) const METADATA: &[(&str, &str)] = &[#((#keys, #values)),*];

        #tracked

        // A `static`, because rustc copies a `const` into the metadata of a library.
        pub(super) static DEFINITION: Definition = Definition {
            inputs: INPUTS,
            outputs: OUTPUTS,
            files: &[#(#files),*],
            tensors: &[#(#tensors),*],
            origin: #origin,
            scalars: &[#(#scalars),*],
            scalars_scale_codes: #scale_codes,
            cached_graphs: #cached_graphs,
            skips_tokens: #skips_tokens,
            rounding: rounding_for(Precision::#precision),
            operators: #operators,
            graph: graph_0,
        };

        #(#functions)*
    })
}

fn origin(Origin { graph, fixed, dropped }: &Origin) -> TokenStream {
    let fixed = fixed.iter().map(|(label, digest)| quote!((#label, #digest)));
    quote!(Origin { graph: #graph, fixed: &[#(#fixed),*], dropped: &[#(#dropped),*] })
}

/// Stands in for the struct when the import fails. The signature of `forward` is then unknown, but
/// rustc lets any use pass of a type that has an error in it, so one mistake gives one message.
fn fallback(
    Struct { visibility, name, .. }: &Struct,
    options: TokenStream,
    error: &Error,
) -> TokenStream {
    let message = error.to_string();
    let error = quote_spanned!(error.span()=> ::core::compile_error!(#message));
    let stand_in = format_ident!("__{name}");
    let mut structs = BTreeSet::from_iter(likely_struct_names(options));
    structs.remove(name);
    let structs = structs.iter();
    quote! {
        // Unlike the stand-in itself, any associated type of it passes for a struct with any fields.
        #(#[allow(warnings)] #visibility type #structs = <#name as ::core::ops::Deref>::Target;)*
        #[allow(warnings)]
        #visibility struct #stand_in<const ERROR: usize>;
        #visibility type #name = #stand_in<{ #error }>;
    }
}
