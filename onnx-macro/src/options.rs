//! Parses what stands between the attribute's parentheses.

use std::collections::HashSet;

use onnx_model_ir::Name;
use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitBool, LitInt, LitStr, Path, Result, Token, parenthesized, parse_quote};

const NAMES: &str = "`weights`, `dims`, `outputs`, `state`, `ops`, `optimize` or `crate`";

pub struct Options {
    pub path: LitStr,
    pub import: onnx_model_ir::Options,
    /// The function for each of the import's `operators`.
    pub functions: Vec<Path>,
    /// The path of the `onnx-model` crate.
    pub runtime: Path,
    /// Where each [`Name`] stands.
    spans: Vec<Span>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let no_path = |error: Error| {
            Error::new(error.span(), "expected the model's path, as in `(\"model.onnx\")`")
        };
        let mut options = Self {
            path: input.parse().map_err(no_path)?,
            import: onnx_model_ir::Options::default(),
            functions: vec![],
            runtime: parse_quote!(::onnx_model),
            spans: vec![],
        };
        let mut seen = HashSet::new();
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if !input.is_empty() {
                let name = Ident::parse_any(input)?;
                if !seen.insert(name.clone()) {
                    return Err(Error::new(name.span(), format!("`{name}` is given twice")));
                }
                options.parse_option(&name, input)?;
            }
        }
        Ok(options)
    }
}

impl Options {
    /// Points at the name that caused an error, or else at the path.
    pub fn locate(&self, error: &onnx_model_ir::Error) -> Error {
        Error::new(error.culprit.map_or(self.path.span(), |id| self.spans[id]), error)
    }

    fn parse_option(&mut self, option: &Ident, input: ParseStream) -> Result<()> {
        match option.to_string().as_str() {
            "weights" => {
                let place: LitStr = assigned(input)?;
                self.import.has_external_weights = match place.value().as_str() {
                    "embedded" => false,
                    "external" => true,
                    _ => {
                        return Err(Error::new(
                            place.span(),
                            r#"expected `"embedded"` or `"external"`"#,
                        ));
                    }
                };
            }
            "optimize" => self.import.skips_passes = !assigned::<LitBool>(input)?.value,
            "crate" => self.runtime = assigned(input)?,
            "dims" => {
                self.import.dims = self.list(input, "batch = 1", |_, input| {
                    assigned::<LitInt>(input)?.base10_parse()
                })?;
            }
            "outputs" => {
                self.import.outputs = self.list(input, "\"features\": 4", |_, input| {
                    input
                        .parse::<Option<Token![:]>>()?
                        .map(|_| input.parse::<LitInt>()?.base10_parse())
                        .transpose()
                })?;
            }
            "state" => {
                self.import.state =
                    self.list(input, "\"past.*\" = \"present.*\"", |options, input| {
                        input.parse::<Token![=]>()?;
                        options.name(input)
                    })?;
            }
            "ops" => {
                let pairs = self.list(input, "\"my.domain::Op\" = function", |_, input| {
                    assigned::<Path>(input)
                })?;
                (self.import.operators, self.functions) = pairs.into_iter().unzip();
            }
            _ => {
                return Err(Error::new(
                    option.span(),
                    format!("unknown option `{option}`; expected {NAMES}"),
                ));
            }
        }
        Ok(())
    }

    /// `(name rest, name rest, …)`, with at least one entry.
    fn list<T>(
        &mut self,
        input: ParseStream,
        example: &str,
        rest: fn(&mut Self, ParseStream) -> Result<T>,
    ) -> Result<Vec<(Name, T)>> {
        let with_example =
            |error: Error| Error::new(error.span(), format!("{error}, as in `({example})`"));
        let mut entries = |input: ParseStream| {
            let (content, mut entries): (_, Vec<(Name, T)>);
            parenthesized!(content in input);
            entries = vec![];
            while entries.is_empty() || !content.is_empty() {
                entries.push((self.name(&content)?, rest(self, &content)?));
                if !content.is_empty() {
                    content.parse::<Token![,]>()?;
                }
            }
            Ok(entries)
        };
        entries(input).map_err(with_example)
    }

    /// A string, or an identifier where that can spell it.
    fn name(&mut self, input: ParseStream) -> Result<Name> {
        self.spans.push(input.span());
        let is_identifier = input.peek(Ident::peek_any);
        let text = if is_identifier {
            Ident::parse_any(input)?.unraw().to_string()
        } else {
            input.parse::<LitStr>()?.value()
        };
        Ok(Name { text, id: self.spans.len() - 1 })
    }
}

/// `= value`
fn assigned<T: Parse>(input: ParseStream) -> Result<T> {
    input.parse::<Token![=]>()?;
    input.parse()
}
