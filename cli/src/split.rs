//! `split`: moves a model's large parameters into an external-data file.
//!
//! The file is rewritten field by field, so all that the import does not read stays as it was.

use crate::survey;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use onnx_model_file::proto::{Entry, TensorProto};
use onnx_model_file::{Bytes, Contents, ModelFile, Tensor};
use onnx_model_ir::{Data, Model, Options};
use prost::Message;
use prost::encoding::{self, DecodeContext, WireType};
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::arguments::Split;
use crate::paste::name;
use crate::terminal::{Page, Report};

/// Other runtimes map the data, and read it where it lies.
const ALIGNMENT: usize = 64;
/// Of a tensor, those that hold its numbers or say where they are.
const DATA_FIELDS: [u32; 8] = [4, 5, 7, 9, 10, 11, 13, 14];

#[derive(Serialize)]
pub struct Written {
    graph: PathBuf,
    graph_bytes: usize,
    weights: PathBuf,
    weight_bytes: usize,
}

/// The messages on the way to a tensor.
#[derive(Clone, Copy)]
enum Kind {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Sparse,
    Tensor,
}

impl Kind {
    fn of_field(self, tag: u32) -> Option<Self> {
        Some(match (self, tag) {
            (Self::Model, 7) | (Self::Attribute, 6) => Self::Graph,
            (Self::Model, 25) => Self::Function,
            (Self::Function, 7) | (Self::Graph, 1) => Self::Node,
            (Self::Function, 11) | (Self::Node, 5) => Self::Attribute,
            (Self::Graph, 15) | (Self::Attribute, 22) => Self::Sparse,
            (Self::Graph | Self::Attribute, 5) | (Self::Sparse, 1 | 2) => Self::Tensor,
            _ => return None,
        })
    }
}

struct Rewriter<'a> {
    file: ModelFile,
    /// Where in the model file the numbers of the large parameters start, as addresses.
    parameters: BTreeSet<usize>,
    location: &'a str,
    weights: BufWriter<&'a File>,
    written: usize,
}

pub fn run(Split { model, graph }: &Split) -> Result<Written> {
    let weights = graph.with_added_extension("data");
    for path in [graph, &weights] {
        ensure!(path.symlink_metadata().is_err(), "{path:?} is there already");
    }
    let location =
        weights.file_name().and_then(|it| it.to_str()).context("the name is not UTF-8")?;
    let offsets =
        large_parameters(&import(model).with_context(|| format!("cannot import {model:?}"))?);
    let file = survey::open(model)?;
    let bytes = file.bytes().cloned().context("the model is not mapped")?;
    let parameters = offsets.into_iter().map(|offset| bytes.as_ptr().addr() + offset).collect();

    let folder = graph.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).with_context(|| format!("cannot make {folder:?}"))?;
    // Unlike a plain temporary file, these get the usual permissions.
    let staged = || tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
    let (new_weights, mut new_graph): (NamedTempFile, _) = (staged()?, staged()?);
    let writer = BufWriter::new(new_weights.as_file());
    let mut rewriter = Rewriter { file, parameters, location, weights: writer, written: 0 };
    let rewritten = rewriter.message(Kind::Model, bytes)?;
    rewriter.weights.flush()?;
    let weight_bytes = rewriter.written;
    drop(rewriter);
    new_graph.write_all(&rewritten)?;
    new_weights
        .persist_noclobber(&weights)
        .map_err(|it| it.error)
        .with_context(|| format!("cannot write {weights:?}"))?;
    if let Err(failure) = new_graph.persist_noclobber(graph) {
        // The data is of no use without its graph, and would stand in the way of the next try.
        fs::remove_file(&weights)?;
        return Err(failure.error).with_context(|| format!("cannot write {graph:?}"));
    }
    Ok(Written { graph: graph.clone(), graph_bytes: rewritten.len(), weights, weight_bytes })
}

/// Operators that the user would supply do not matter here.
fn import(path: &Path) -> onnx_model_ir::Result<Model> {
    let options = Options { skips_passes: true, ..Options::default() };
    survey::import(path, &options).or_else(|error| {
        let operators = error.missing_operators.iter().map(|it| name(it)).collect();
        survey::import(path, &Options { operators, ..options })
    })
}

/// Their offsets in the model file. Any other constant would become a parameter by leaving it.
fn large_parameters(model: &Model) -> Vec<usize> {
    let fixed = BTreeSet::from_iter(model.origin.fixed.iter().map(|(label, _)| label));
    let tensors =
        model.values.parameters().filter_map(|id| Some(&model.values.constant(id)?.tensor));
    let movable = tensors
        .filter(|it| it.is_unread() && it.label.as_ref().is_some_and(|it| !fixed.contains(it)));
    let offset = |tensor: &onnx_model_ir::Tensor| match tensor.data {
        Data::File(span, _) if span.file == 0 => Some(span.offset),
        _ => None,
    };
    movable.filter_map(offset).collect()
}

/// Each field's tag, all its bytes, and its contents if it has a length.
fn fields(mut rest: Bytes) -> impl Iterator<Item = Result<(u32, Bytes, Option<Bytes>)>> {
    let next = |rest: &mut Bytes| {
        let start = rest.clone();
        let (tag, wire) = encoding::decode_key(rest)?;
        let mut contents = (wire == WireType::LengthDelimited).then(Bytes::new);
        match &mut contents {
            Some(contents) => {
                encoding::bytes::merge(wire, contents, rest, DecodeContext::default())
            }
            None => encoding::skip_field(wire, tag, rest, DecodeContext::default()),
        }?;
        Ok((tag, start.slice(..start.len() - rest.len()), contents))
    };
    std::iter::from_fn(move || (!rest.is_empty()).then(|| next(&mut rest)))
}

impl Rewriter<'_> {
    /// The import has seen that it nests no deeper than the stack allows.
    fn message(&mut self, kind: Kind, bytes: Bytes) -> Result<Vec<u8>> {
        let place = if matches!(kind, Kind::Tensor) { self.moved(bytes.clone())? } else { None };
        let mut out = Vec::new();
        for field in fields(bytes) {
            let (tag, whole, contents) = field?;
            match kind.of_field(tag).zip(contents) {
                Some((inner, contents)) => {
                    encoding::bytes::encode(tag, &self.message(inner, contents)?, &mut out)
                }
                None if place.is_some() && DATA_FIELDS.contains(&tag) => {}
                None => out.extend_from_slice(&whole),
            }
        }
        out.extend(place.iter().flat_map(Message::encode_to_vec));
        Ok(out)
    }

    /// Writes a tensor's numbers among the weights, if they belong there, and says where.
    fn moved(&mut self, message: Bytes) -> Result<Option<TensorProto>> {
        // The import would have refused a broken tensor that the graph uses.
        let Ok(tensor) = Tensor::new(&TensorProto::decode(message)?) else { return Ok(None) };
        match &tensor.contents {
            Contents::Inline(numbers)
                if self.parameters.contains(&numbers.bytes.as_ptr().addr()) => {}
            Contents::External(_) => {}
            _ => return Ok(None),
        }
        let numbers = self.file.numbers(&tensor).map_err(|cause| anyhow!(cause))?;
        let (raw, offset) =
            (numbers.into_raw(tensor.element.bits()), self.written.next_multiple_of(ALIGNMENT));
        self.weights.write_all(&[0; ALIGNMENT][..offset - self.written])?;
        self.weights.write_all(&raw)?;
        self.written = offset + raw.len();
        let entries = [
            ("location", self.location.to_owned()),
            ("offset", offset.to_string()),
            ("length", raw.len().to_string()),
        ];
        let external_data = entries.map(|(key, value)| Entry { key: key.into(), value }).into();
        Ok(Some(TensorProto { external_data, data_location: 1, ..TensorProto::default() }))
    }
}

impl Report for Written {
    fn is_good(&self) -> bool {
        true
    }

    fn write(&self, page: &mut Page) {
        let Self { graph, graph_bytes, weights, weight_bytes } = self;
        page.line(&format!(
            "Wrote {graph:?}, of {graph_bytes} bytes, and {weights:?}, of {weight_bytes}."
        ));
        page.line(r#"A crate with `weights = "external"` builds from the first alone."#);
    }
}
