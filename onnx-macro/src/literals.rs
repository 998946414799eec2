//! Numbers and element types as tokens.

use onnx_model_ir::Element;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};

pub fn unsuffixed(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

pub fn float(value: f64) -> TokenStream {
    match value {
        f64::INFINITY => quote!(f64::INFINITY),
        f64::NEG_INFINITY => quote!(f64::NEG_INFINITY),
        _ if value.is_nan() => {
            let bits = value.to_bits();
            quote!(const { f64::from_bits(#bits) })
        }
        _ => Literal::f64_unsuffixed(value).into_token_stream(),
    }
}

pub fn element(element: Element) -> TokenStream {
    let variant = format_ident!("{}", format!("{element:?}"));
    quote!(Element::#variant)
}
