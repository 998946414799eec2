//! Reads an ONNX file into a graph of calls to the `onnx-model` runtime.
//!
//! This crate is the front end of the `onnx-model` macro, and has no stable interface of its own.
//! [`import`] lists the stages.

#[macro_use]
mod error;
#[macro_use]
mod call;

mod fact;
mod files;
mod graph;
mod limits;
mod listing;
mod lower;
mod node_type;
mod options;
mod parameters;
mod passes;
mod registry;
mod resolve;
mod signature;
mod tensor;

use std::path::{Path, PathBuf};

use onnx_model_file::proto;

pub use call::{Arg, Call};
pub use error::{Error, Result};
pub use files::Origin;
pub use graph::{Constant, Graph, Node, Parameter, ValueId, Values};
pub use onnx_model_file::{Bytes, Element, Encoding};
pub use options::state::Feedback;
pub use options::{Name, Options};
pub use signature::{Extent, Port, Type};
pub use tensor::{Data, Span, Tensor};

/// An imported model.
#[derive(Debug)]
pub struct Model {
    /// The graph's inputs, less those that are initializers.
    pub inputs: Vec<Port>,
    /// The graph's outputs.
    pub outputs: Vec<Port>,
    /// The outputs that come back as inputs.
    pub state: Vec<Feedback>,
    /// The model's `metadata_props`.
    pub metadata: Vec<(String, String)>,
    /// The model file, then its external-data files. A [`Span`] indexes this list.
    pub files: Vec<PathBuf>,
    /// What tells a file of the same graph from any other.
    pub origin: Origin,
    /// The main graph.
    pub graph: Graph,
    /// The values of the main graph and of every subgraph.
    pub values: Values,
    /// How many subgraphs keep their results from one run to the next.
    pub cached_graphs: usize,
}

/// Imports the model at `path`.
pub fn import(path: &Path, options: &Options) -> Result<Model> {
    let (mut files, mut proto) = files::Files::open(path, !options.has_external_weights)?;
    let mut onnx = proto.graph.take().unwrap_or_default();
    options::dims::fix(&mut onnx, &options.dims)?;
    options::outputs::cut(&mut onnx, &options.outputs)?;
    let mut resolved = resolve::resolve(&proto, &onnx, &options.operators, &mut files)?;
    parameters::choose(&resolved.graph, &mut resolved.values);
    let origin = files.origin(&resolved.values)?;
    let graph = lower::main_graph(&resolved.graph, &resolved.inputs, &mut resolved.values)?;
    let mut model = Model {
        inputs: resolved.inputs,
        outputs: resolved.outputs,
        state: vec![],
        metadata: proto.metadata_props.into_iter().map(|entry| (entry.key, entry.value)).collect(),
        origin,
        files: files.into_paths(),
        graph,
        values: resolved.values,
        cached_graphs: 0,
    };
    options::outputs::state_ranks(&mut model, &onnx, &options.outputs)?;
    model.state = options::state::pair(&model.inputs, &model.outputs, &options.state)?;
    passes::correct_phases(&mut model.graph, &model.values);
    if !options.skips_passes {
        passes::optimize(&mut model);
        limits::check_cached_work(&model)?;
    }
    Ok(model)
}
