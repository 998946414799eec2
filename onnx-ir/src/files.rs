//! The model file and its external-data files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use onnx_model_file::{Encoded, External, ModelFile, Outline, Tensor};

use crate::proto::ModelProto;
use crate::{Constant, Data, Error, Result, Span, Values};

pub struct Files {
    model: ModelFile,
    outline: Outline,
    paths: Vec<PathBuf>,
    /// Where each external-data file is in `paths`.
    positions: HashMap<PathBuf, usize>,
    needs_external_data: bool,
    /// The labels of the tensors that the import has met.
    used: BTreeSet<String>,
}

/// What the runtime must know of the ONNX file to judge another. Tensors go by their
/// [labels](crate::Tensor::label).
#[derive(Debug)]
pub struct Origin {
    /// A hash of the whole graph, before any option has changed it.
    pub graph: u64,
    /// A hash of each tensor that is no parameter. The import may have relied on its values.
    pub fixed: Vec<(String, u64)>,
    /// The tensors of those parts of the file that were left out.
    pub dropped: Vec<String>,
}

impl Files {
    pub fn open(path: &Path, needs_external_data: bool) -> Result<(Self, ModelProto)> {
        let model = ModelFile::map(path).map_err(|cause| unreadable(path, &cause))?;
        let (proto, outline) = model.decode()?;
        let (paths, positions) = (vec![path.to_owned()], HashMap::new());
        Ok((
            Self { model, outline, paths, positions, needs_external_data, used: BTreeSet::new() },
            proto,
        ))
    }

    pub fn into_paths(self) -> Vec<PathBuf> {
        self.paths
    }

    pub fn mark_as_used(&mut self, label: &str) {
        self.used.insert(label.to_owned());
    }

    /// Where decoded numbers lie. prost hands out slices of the buffer that it was given.
    pub fn locate(&self, Encoded { bytes, encoding }: &Encoded) -> Data {
        match self
            .model
            .bytes()
            .map(|file| file.as_ptr_range())
            .filter(|file| file.contains(&bytes.as_ptr()))
        {
            Some(file) => Data::File(
                Span {
                    file: 0,
                    offset: bytes.as_ptr().addr() - file.start.addr(),
                    len: bytes.len(),
                },
                *encoding,
            ),
            None => Data::Joined(bytes.clone(), *encoding),
        }
    }

    pub fn external_span(&mut self, tensor: &Tensor, external: &External) -> Result<Span> {
        let path = external.path(&self.paths[0])?;
        if self.needs_external_data {
            self.model.numbers(tensor)?;
        }
        let file = *self.positions.entry(path).or_insert_with_key(|path| {
            self.paths.push(path.clone());
            self.paths.len() - 1
        });
        Ok(Span { file, offset: external.offset, len: external.len })
    }

    /// For `values` whose parameters are chosen.
    pub fn origin(&mut self, values: &Values) -> Result<Origin> {
        let labels = |of_parameters: bool| -> HashSet<&String> {
            let is_wanted = |constant: &&Constant| constant.parameter.is_some() == of_parameters;
            let constants = values.ids().filter_map(|id| values.constant(id)).filter(is_wanted);
            constants
                .flat_map(|constant| constant.tensor.parts())
                .flat_map(|part| &part.label)
                .collect()
        };
        // A function's constant can be a parameter in one call and not in another.
        let replaceable = &labels(true) - &labels(false);
        let mut fixed = Vec::new();
        for label in self.used.iter().filter(|label| !replaceable.contains(label)) {
            let digest = Tensor::new(&self.outline.tensors[label])
                .and_then(|tensor| self.model.digest(&tensor));
            fixed.push((
                label.clone(),
                digest.map_err(|cause| error!("tensor {label:?}: {cause}"))?,
            ));
        }
        let dropped = self
            .outline
            .tensors
            .keys()
            .filter(|label| !self.used.contains(*label))
            .cloned()
            .collect();
        Ok(Origin { graph: self.outline.graph, fixed, dropped })
    }
}

fn unreadable(path: &Path, cause: &std::io::Error) -> Error {
    let Ok(entries) = path.read_dir() else { return error!("cannot read the model: {cause}") };
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let models = BTreeSet::from_iter(names.filter(|name| name.ends_with(".onnx")));
    let models = crate::options::some_of(models.iter().map(String::as_str));
    error!("not an ONNX model but a folder; name the `.onnx` file, of which it has {models}")
}
