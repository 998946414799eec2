//! `split`: moves a model's large parameters into an external-data file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use onnx_model_file::proto::{Entry, TensorProto};
use onnx_model_file::{Bytes, Contents, ModelFile, Tensor};
use onnx_model_ir::{Data, Model, Options};
use prost::Message;
use serde::Serialize;

use crate::arguments::Split;
use crate::paste::name;
use crate::rewrite::{Kind, with_tensors};
use crate::terminal::{Page, Report};
use crate::{staged, survey};

/// Other runtimes map the data, and read it where it lies.
const ALIGNMENT: usize = 64;

#[derive(Serialize)]
pub struct Written {
    graph: PathBuf,
    graph_bytes: usize,
    weights: PathBuf,
    weight_bytes: usize,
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
    [graph, &weights].into_iter().try_for_each(|path| staged::expect_absent(path))?;
    let location =
        weights.file_name().and_then(|it| it.to_str()).context("the name is not UTF-8")?;
    let offsets =
        large_parameters(&import(model).with_context(|| format!("cannot import {model:?}"))?);
    let file = survey::open(model)?;
    let bytes = file.bytes().cloned().context("the model is not mapped")?;
    let parameters = offsets.into_iter().map(|offset| bytes.as_ptr().addr() + offset).collect();

    let new_weights = staged::beside(graph)?;
    let mut new_graph = staged::beside(graph)?;
    let writer = BufWriter::new(new_weights.as_file());
    let mut rewriter = Rewriter { file, parameters, location, weights: writer, written: 0 };
    let rewritten = with_tensors(Kind::Model, bytes, &mut |tensor| rewriter.moved(tensor))?;
    rewriter.weights.flush()?;
    let weight_bytes = rewriter.written;
    drop(rewriter);
    new_graph.write_all(&rewritten)?;
    staged::publish(new_weights, &weights)?;
    if let Err(failure) = staged::publish(new_graph, graph) {
        // The data is of no use without its graph, and would stand in the way of the next try.
        fs::remove_file(&weights)?;
        return Err(failure);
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

impl Rewriter<'_> {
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
