//! Checks the item under the attribute.

use proc_macro2::TokenStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Ident, Item, Path, Result, Token, Visibility, parse_quote};

/// The traits that the expansion implements, so that deriving them too would clash.
const IMPLEMENTED: [&str; 5] = ["Clone", "Debug", "Default", "Display", "Module"];

/// The user's `struct Net;`.
pub struct Struct {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
}

impl Struct {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        const EXPECTED: &str =
            "#[onnx_model] goes on a struct without fields or generics, such as `struct Net;`";
        match syn::parse2(tokens)? {
            Item::Struct(item) if !item.generics.params.is_empty() => {
                Err(Error::new_spanned(item.generics, EXPECTED))
            }
            Item::Struct(item) if !item.fields.is_empty() => {
                Err(Error::new_spanned(item.fields, EXPECTED))
            }
            Item::Struct(item) => Ok(Self {
                attributes: item
                    .attrs
                    .into_iter()
                    .map(without_implemented)
                    .collect::<Result<_>>()?,
                visibility: item.vis,
                name: item.ident,
            }),
            other => Err(Error::new_spanned(other, EXPECTED)),
        }
    }
}

fn without_implemented(attribute: Attribute) -> Result<Attribute> {
    if !attribute.path().is_ident("derive") {
        return Ok(attribute);
    }
    let is_ours = |path: &Path| {
        path.segments.last().is_some_and(|last| IMPLEMENTED.iter().any(|name| last.ident == name))
    };
    let derived = attribute.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)?;
    let others = derived.iter().filter(|path| !is_ours(path));
    Ok(parse_quote!(#[derive(#(#others),*)]))
}
