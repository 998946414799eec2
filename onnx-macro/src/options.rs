//! Parses what stands between the attribute's parentheses.

use onnx_model_ir::{Literal, Model, Name};
use onnx_model_ops::Precision;
use proc_macro2::{Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::token::Bracket;
use syn::{
    Error, Ident, Lit, LitBool, LitInt, LitStr, Path, Result, Token, bracketed, parenthesized,
    parse_quote,
};

use crate::path::ModelPath;

const NAMES: &str = "`weights`, `dims`, `values`, `outputs`, `state`, `structs`, `ops`, `precision`, `padding`, `last`, `optimize` or `crate`";

pub struct Options {
    pub path: LitStr,
    pub import: onnx_model_ir::Options,
    /// The function for each of the import's `operators`.
    pub functions: Vec<Path>,
    /// The names of the structs for the inputs and for the outputs.
    pub structs: Option<[Ident; 2]>,
    pub precision: Precision,
    /// The path of the `onnx-model` crate.
    pub runtime: Path,
    /// The options that stand there.
    pub given: Vec<Ident>,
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
            structs: None,
            precision: Precision::default(),
            runtime: parse_quote!(::onnx_model),
            given: vec![],
            spans: vec![],
        };
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if !input.is_empty() {
                let name = Ident::parse_any(input)?;
                if options.given.contains(&name) {
                    return Err(Error::new(name.span(), format!("`{name}` is given twice")));
                }
                options.parse_option(&name, input)?;
                options.given.push(name);
            }
        }
        Ok(options)
    }
}

impl Options {
    /// An error points at the name that caused it, or else at the path.
    pub fn import(&self) -> Result<(Model, ModelPath)> {
        let path = ModelPath::resolve(&self.path.value())
            .map_err(|cause| Error::new(self.path.span(), cause))?;
        // SAFETY: a build takes it that none of its inputs is rewritten while it runs.
        match unsafe { onnx_model_ir::import(&path.file, &self.import) } {
            Ok(model) => Ok((model, path)),
            Err(error) => {
                Err(Error::new(error.culprit.map_or(self.path.span(), |id| self.spans[id]), error))
            }
        }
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
            "precision" => {
                let name: LitStr = assigned(input)?;
                let expected = r#"expected `"highest"`, `"high"`, `"int8"` or `"int4"`"#;
                self.precision =
                    name.value().parse().map_err(|_| Error::new(name.span(), expected))?;
            }
            "padding" => {
                let names = self.names(input, "\"attention_mask\"")?;
                let one = <[Name; 1]>::try_from(names)
                    .map_err(|_| Error::new(option.span(), "expected the name of one input"))?;
                self.import.padding = one.into_iter().next();
            }
            "last" => self.import.last = self.names(input, "\"logits\"")?,
            "optimize" => self.import.skips_passes = !assigned::<LitBool>(input)?.value,
            "crate" => self.runtime = assigned(input)?,
            "dims" => {
                self.import.dims = self.list(input, "batch = 1", |_, input| {
                    assigned::<LitInt>(input)?.base10_parse()
                })?;
            }
            "values" => {
                self.import.values = self.list(input, "sr = 16000", |_, input| {
                    input.parse::<Token![=]>()?;
                    if !input.peek(Bracket) {
                        return Ok(vec![literal(input)?]);
                    }
                    let content;
                    bracketed!(content in input);
                    Ok(content.parse_terminated(literal, Token![,])?.into_iter().collect())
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
                let entries =
                    self.list(input, "\"past.*\" = \"present.*\"", |options, input| {
                        input.parse::<Token![=]>()?;
                        match input.parse::<Option<LitBool>>()? {
                            Some(flag) if flag.value => Ok(None),
                            Some(flag) => {
                                Err(Error::new(flag.span, "expected `true` or an output"))
                            }
                            None => options.name(input).map(Some),
                        }
                    })?;
                for (to, from) in entries {
                    match from {
                        Some(from) => self.import.state.push((to, from)),
                        None => self.import.state_flags.push(to),
                    }
                }
            }
            "structs" => self.structs = Some(struct_names(option, input)?),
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

    fn names(&mut self, input: ParseStream, example: &str) -> Result<Vec<Name>> {
        Ok(self.list(input, example, |_, _| Ok(()))?.into_iter().map(|(name, ())| name).collect())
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

fn literal(input: ParseStream) -> Result<Literal> {
    match input.parse()? {
        Lit::Int(int) => int.base10_parse().map(Literal::Int),
        Lit::Float(float) => float.base10_parse().map(Literal::Float),
        Lit::Bool(flag) => Ok(Literal::Bool(flag.value)),
        other => Err(Error::new(other.span(), "expected a number, `true` or `false`")),
    }
}

/// `(Inputs, Outputs)`
fn struct_names(option: &Ident, input: ParseStream) -> Result<[Ident; 2]> {
    let misfit = |span| {
        Error::new(span, "expected the names of two structs, as in `structs(Inputs, Outputs)`")
    };
    let list = |input: ParseStream| {
        let content;
        parenthesized!(content in input);
        content.parse_terminated(Ident::parse, Token![,])
    };
    let names = Vec::from_iter(list(input).map_err(|error| misfit(error.span()))?);
    match <[Ident; 2]>::try_from(names).map_err(|_| misfit(option.span()))? {
        [first, second] if first == second => {
            Err(Error::new(second.span(), format!("`{second}` is given twice")))
        }
        names => Ok(names),
    }
}

/// The names in `structs(…)`, whatever else is wrong with the options.
pub fn likely_struct_names(options: TokenStream) -> Vec<Ident> {
    let tokens = Vec::from_iter(options);
    let lists = tokens.windows(2).filter_map(|pair| match pair {
        [TokenTree::Ident(option), TokenTree::Group(list)] if option == "structs" => {
            Some(list.stream())
        }
        _ => None,
    });
    lists.flatten().filter_map(|token| syn::parse2(token.into()).ok()).collect()
}

/// `= value`
fn assigned<T: Parse>(input: ParseStream) -> Result<T> {
    input.parse::<Token![=]>()?;
    input.parse()
}
