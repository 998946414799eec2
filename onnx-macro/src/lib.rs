//! The procedural macros of the `onnx-model` crate, which documents and re-exports them.
//!
//! An expansion goes from `item` and `options` through the import to `expand`.

mod boundary;
mod calls;
mod docs;
mod dump;
mod embed;
mod expand;
mod item;
mod layout;
mod literals;
mod options;
mod path;
mod tensors;

use proc_macro::TokenStream;

#[proc_macro_attribute]
#[allow(missing_docs, reason = "documented where it is re-exported")]
pub fn onnx_model(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(options.into(), item.into()).into()
}

#[proc_macro]
#[allow(missing_docs, reason = "documented where it is re-exported")]
pub fn inline_onnx_model(options: TokenStream) -> TokenStream {
    expand::expand(
        options.into(),
        quote::quote!(
            pub struct Model;
        ),
    )
    .into()
}
