//! Reads an ONNX file into a graph of calls to the `onnx-model` runtime.
//!
//! This crate is the front end of the `onnx-model` macro and interpreter, and has no stable interface of its own.
//! [`import_file`] lists the stages.

#[macro_use(bail, ensure)]
extern crate onnx_model_ops;

#[macro_use]
mod error;

mod boundary;
mod dim;
mod fact;
mod files;
mod graph;
mod interned;
mod limits;
mod listing;
mod lower;
mod model;
mod node_type;
mod onnx_graph;
mod options;
mod parameters;
mod passes;
mod registry;
mod resolve;
mod signature;
mod tensor;

use std::path::Path;

pub use boundary::{RustType, argument_names, result_names, without};
pub use error::{Error, Result};
pub use files::{Origin, unreadable};
pub use graph::{Call, Constant, Graph, Node, Parameter, ValueId, Values};
pub use model::{Feedback, Model, Skipping, state_positions};
pub use onnx_model_file::limits::MAX_EMBEDDED;
pub use onnx_model_file::{Bytes, Encoding};
use onnx_model_file::{ModelFile, proto};
pub use onnx_model_ops::{Element, Extent, Port, Type};
pub use options::outputs::misdeclared_ranks;
pub use options::state::pair as pair_state;
pub use options::values::Literal;
pub use options::{Name, Options};
pub use parameters::Scalars;
pub use signature::PortDecoder;
pub use tensor::{Data, Span, Tensor};

/// Imports the model at `path` without reading its weights.
///
/// # Safety
///
/// As for [`ModelFile::map`], until the model is dropped.
pub unsafe fn import(path: &Path, options: &Options) -> Result<Model> {
    // SAFETY: the contract is the same.
    let file = unsafe { ModelFile::map(path) };
    import_file(file.map_err(|cause| unreadable(path, &cause))?, path, options)
}

/// Imports a file that is open. If it may change or go, the model takes its tensors along.
pub fn import_file(file: ModelFile, path: &Path, options: &Options) -> Result<Model> {
    options.check()?;
    let (mut files, mut proto) = files::Files::open(file, path, !options.has_external_weights)?;
    let mut onnx = proto.graph.take().unwrap_or_default();
    options::dims::fix(&mut onnx, &options.dims)?;
    let outputs = options::outputs::expanded(&onnx, &options.outputs)?;
    options::outputs::cut(&mut onnx, &outputs)?;
    let mut resolved = resolve::resolve(&proto, &onnx, &options.operators, &mut files)?;
    let scalars = parameters::choose(&resolved.graph, &mut resolved.values);
    let origin = files.origin(&resolved.values)?;
    options::values::fix(
        &options.values,
        &mut resolved.inputs,
        &mut resolved.graph,
        &mut resolved.values,
    )?;
    let graph = lower::main_graph(&resolved.graph, &resolved.inputs, &mut resolved.values)?;
    let mut model = Model {
        inputs: resolved.inputs,
        outputs: resolved.outputs,
        state: vec![],
        metadata: proto.metadata_props.into_iter().map(|entry| (entry.key, entry.value)).collect(),
        origin,
        scalars,
        files: files.into_paths(),
        graph,
        values: resolved.values,
        cached_graphs: 0,
        skipping: None,
    };
    options::outputs::state_ranks(&mut model, &onnx, &outputs)?;
    model.state =
        options::state::pair(&model.inputs, &model.outputs, &options.state, &options.state_flags)?;
    options::tokens::apply(&mut model, options)?;
    passes::correct_phases(&mut model.graph, &model.values);
    if options.has_fixed_sizes {
        passes::simplify(&mut model);
    } else if !options.skips_passes {
        passes::optimize(&mut model, options)?;
    }
    Ok(model)
}
