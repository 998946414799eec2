//! What a file says of itself, whether or not it imports. No weight is read.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Error, Result};
use onnx_model_file::proto::NodeProto;
use onnx_model_file::{Contents, ModelFile, Tensor};
use onnx_model_ir::{Model, Options, Port, PortDecoder};

pub struct Survey {
    /// Less those that are initializers.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub opsets: BTreeMap<String, i64>,
    /// The nodes of each operator, in all graphs and functions.
    pub operators: BTreeMap<String, usize>,
    pub metadata: BTreeMap<String, String>,
    /// The bytes of the tensors of each element type.
    pub weights: BTreeMap<String, u64>,
    /// The bytes of tensors in each external-data file.
    pub external_data: BTreeMap<String, u64>,
}

pub fn open(path: &Path) -> Result<ModelFile> {
    // SAFETY: mapping spares reading the weights. Like a compiler, the command takes it that its input
    // is not rewritten while it runs.
    unsafe { ModelFile::map(path) }
        .map_err(|cause| onnx_model_ir::unreadable(path, &cause))
        .with_context(|| format!("cannot open {path:?}"))
}

pub fn import(path: &Path, options: &Options) -> onnx_model_ir::Result<Model> {
    // SAFETY: as above.
    unsafe { onnx_model_ir::import(path, options) }
}

impl Survey {
    pub fn of(path: &Path) -> Result<Self> {
        Self::decode(&open(path)?).with_context(|| format!("cannot load {path:?}"))
    }

    pub fn decode(file: &ModelFile) -> Result<Self> {
        let (model, outline) = file.decode().map_err(Error::msg)?;
        let graph = model.graph.unwrap_or_default();
        let sparse = graph.sparse_initializer.iter().flat_map(|sparse| &sparse.values);
        let constants =
            HashSet::<_>::from_iter(graph.initializer.iter().chain(sparse).map(|it| &it.name));
        let mut decoder = PortDecoder::default();
        // The import reports a type that it cannot take.
        let mut port = |proto| decoder.port(proto).or_else(|_| decoder.undeclared(&proto.name));
        let inputs = graph.input.iter().filter(|it| !constants.contains(&it.name));
        let mut survey = Self {
            inputs: inputs.map(&mut port).collect::<Result<_, _>>()?,
            outputs: graph.output.iter().map(port).collect::<Result<_, _>>()?,
            opsets: BTreeMap::new(),
            operators: BTreeMap::new(),
            metadata: model.metadata_props.into_iter().map(|it| (it.key, it.value)).collect(),
            weights: BTreeMap::new(),
            external_data: BTreeMap::new(),
        };
        for opset in model.opset_import {
            let domain = if opset.domain.is_empty() { "ai.onnx".to_owned() } else { opset.domain };
            let version = survey.opsets.entry(domain).or_insert(opset.version);
            *version = opset.version.max(*version);
        }
        survey.count(&graph.node);
        model.functions.iter().for_each(|function| survey.count(&function.node));
        outline.tensors.values().flat_map(Tensor::new).for_each(|tensor| survey.weigh(tensor));
        Ok(survey)
    }

    fn count(&mut self, nodes: &[NodeProto]) {
        for NodeProto { domain, op_type, attribute, .. } in nodes {
            let name = match domain.as_str() {
                "" | "ai.onnx" => op_type.clone(),
                _ => format!("{domain}::{op_type}"),
            };
            *self.operators.entry(name).or_default() += 1;
            attribute.iter().flat_map(|it| &it.g).for_each(|graph| self.count(&graph.node));
        }
    }

    fn weigh(&mut self, Tensor { element, shape, contents }: Tensor) {
        let bytes = match &contents {
            Contents::Strings(all) => all.iter().map(|string| string.len() as u64).sum(),
            _ => (shape.iter().product::<usize>() as u64 * element.bits() as u64).div_ceil(8),
        };
        let add = |total: &mut u64| *total = total.saturating_add(bytes);
        add(self.weights.entry(element.to_string()).or_default());
        if let Contents::External(external) = contents {
            add(self.external_data.entry(external.location).or_default());
        }
    }

    pub fn nodes(&self) -> usize {
        self.operators.values().sum()
    }

    pub fn weight_bytes(&self) -> u64 {
        self.weights.values().fold(0, |sum, &bytes| sum.saturating_add(bytes))
    }

    /// Whether it rounds activations to integers, so that one rounding may fall either way.
    pub fn is_quantized(&self) -> bool {
        let marks = ["Quantize", "Dequantize", "QLinear", "QGemm", "NBits"];
        self.operators.keys().any(|name| marks.iter().any(|mark| name.contains(mark)))
    }
}
