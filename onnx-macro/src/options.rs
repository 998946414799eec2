//! Parses what stands between the attribute's parentheses.

use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitBool, LitStr, Result, Token};

pub struct Options {
    pub path: LitStr,
    pub optimize: bool,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let no_path = |error: Error| Error::new(error.span(), "expected the model's path, as in `(\"model.onnx\")`");
        let path = input.parse().map_err(no_path)?;
        let mut optimize = None;
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if input.is_empty() {
                break;
            }
            let name = Ident::parse_any(input)?;
            match name.to_string().as_str() {
                "optimize" if optimize.is_some() => return Err(Error::new(name.span(), "`optimize` is given twice")),
                "optimize" => {
                    input.parse::<Token![=]>()?;
                    optimize = Some(input.parse::<LitBool>()?.value);
                }
                _ => return Err(Error::new(name.span(), format!("unknown option `{name}`; expected `optimize`"))),
            }
        }
        Ok(Self { path, optimize: optimize.unwrap_or(true) })
    }
}
