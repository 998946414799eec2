//! The procedural macros of `onnx-model` and `onnx-model-fixed`, which document and re-export them.
//!
//! An expansion goes from `item` and `options` through the import to `expand`.

mod boundary;
mod calls;
mod docs;
mod dump;
mod embed;
mod expand;
#[cfg(feature = "fixed")]
mod fixed;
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
    expand::expand(options.into(), item.into(), expand::module).into()
}

#[proc_macro]
#[allow(missing_docs, reason = "documented where it is re-exported")]
pub fn inline_onnx_model(options: TokenStream) -> TokenStream {
    expand::expand(
        options.into(),
        quote::quote!(
            pub struct Model;
        ),
        expand::module,
    )
    .into()
}

#[cfg(feature = "fixed")]
#[proc_macro_attribute]
#[allow(missing_docs, reason = "documented where it is re-exported")]
pub fn fixed_model(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(options.into(), item.into(), fixed::model).into()
}
