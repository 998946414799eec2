//! The model file and its external-data files, and the tensors in them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use onnx_model_file::{
    self as file, Bytes, Contents, Encoded, External, ModelFile, Outline, checked_shape,
};

use crate::error::some_of;
use crate::proto::{ModelProto, SparseTensorProto, TensorProto};
use crate::tensor::text;
use crate::{Constant, Data, Element, Encoding, Error, Result, Span, Tensor, Values, limits};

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
    pub fn open(
        model: ModelFile,
        path: &Path,
        needs_external_data: bool,
    ) -> Result<(Self, ModelProto)> {
        let (proto, outline) = model.decode()?;
        let (paths, positions, used) = (vec![path.to_owned()], HashMap::new(), BTreeSet::new());
        Ok((Self { model, outline, paths, positions, needs_external_data, used }, proto))
    }

    pub fn into_paths(self) -> Vec<PathBuf> {
        self.paths
    }

    pub fn tensor(&mut self, proto: &TensorProto) -> Result<Tensor> {
        let tensor = file::Tensor::new(proto)?;
        let is_small = !file::is_unread(tensor.element, &tensor.shape);
        let data = match &tensor.contents {
            Contents::Strings(strings) => {
                Data::Strings(strings.iter().map(text).collect::<Result<_>>()?)
            }
            Contents::External(_) if self.model.is_transient() => self.read(&tensor, true)?,
            Contents::External(external) => {
                Data::File(self.external_span(&tensor, external)?, Encoding::Raw)
            }
            Contents::Inline(encoded) => {
                match is_small.then(|| literal(tensor.element, encoded)).flatten() {
                    Some(small) => small,
                    None if self.model.is_transient() => self.read(&tensor, false)?,
                    None => self.locate(encoded),
                }
            }
        };
        self.used.insert(proto.label.clone());
        Ok(Tensor {
            element: tensor.element,
            shape: tensor.shape,
            data,
            label: Some(proto.label.clone()),
        })
    }

    pub fn sparse_tensor(&mut self, proto: &SparseTensorProto) -> Result<Tensor> {
        let (Some(values), Some(indices)) = (&proto.values, &proto.indices) else {
            bail!("a sparse tensor needs values and indices");
        };
        let parts = [self.tensor(values)?, self.tensor(indices)?];
        let shape = checked_shape(&proto.dims)?;
        limits::check_computed_constant(&shape)?;
        let (count, indices) = (parts[0].count(), &parts[1].shape);
        ensure!(
            parts[1].element == Element::I64
                && (*indices == [count] || *indices == [count, shape.len()]),
            "its {count} values need as many indices of i64, but it has {} of shape {indices:?}",
            parts[1].element
        );
        Ok(Tensor {
            element: parts[0].element,
            shape,
            data: Data::Sparse(parts.into()),
            label: None,
        })
    }

    /// Some of the model file's own bytes, as a tensor.
    pub fn bytes(&self, bytes: &Bytes) -> Tensor {
        let data = match self.model.is_transient() {
            true => Data::Read(bytes.clone(), Encoding::Raw, false),
            false => self.locate(&Encoded { bytes: bytes.clone(), encoding: Encoding::Raw }),
        };
        Tensor::vector(Element::U8, bytes.len(), data)
    }

    fn read(&mut self, tensor: &file::Tensor, is_external: bool) -> Result<Data> {
        let Encoded { bytes, encoding } = self.model.numbers(tensor)?;
        Ok(Data::Read(bytes, encoding, is_external))
    }

    /// Where decoded numbers lie. prost hands out slices of the buffer that it was given.
    fn locate(&self, Encoded { bytes, encoding }: &Encoded) -> Data {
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

    fn external_span(&mut self, tensor: &file::Tensor, external: &External) -> Result<Span> {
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
            let digest = file::Tensor::new(&self.outline.tensors[label])
                .and_then(|tensor| self.model.digest(&tensor));
            fixed.push((
                label.clone(),
                digest.map_err(|cause| error!("tensor {label:?}: {cause}"))?,
            ));
        }
        let labels = self.outline.tensors.keys();
        let dropped = labels.filter(|label| !self.used.contains(*label)).cloned().collect();
        Ok(Origin { graph: self.outline.graph, fixed, dropped })
    }
}

/// Why the file at `path` could not be opened.
pub fn unreadable(path: &Path, cause: &std::io::Error) -> Error {
    let Ok(entries) = path.read_dir() else { return error!("cannot read the model: {cause}") };
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let models = BTreeSet::from_iter(names.filter(|name| name.ends_with(".onnx")));
    let models = some_of(models.iter().map(String::as_str));
    error!("not an ONNX model but a folder; name the `.onnx` file, of which it has {models}")
}

/// Decodes the types that inference understands.
fn literal(element: Element, encoded: &Encoded) -> Option<Data> {
    use Element::*;
    let words = encoded.words(element.bits());
    let floats = |decode: fn(u64) -> f64| Data::Floats(words.iter().copied().map(decode).collect());
    Some(match element {
        F64 => floats(f64::from_bits),
        F32 => floats(|word| f32::from_bits(word as u32).into()),
        F16 => floats(|word| f16::from_bits(word as u16).into()),
        Bf16 => floats(|word| bf16::from_bits(word as u16).into()),
        Bool | I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 => {
            Data::Ints(words.iter().map(|&word| element.wrap(word as i64)).collect())
        }
        _ => return None,
    })
}
