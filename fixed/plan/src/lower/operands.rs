//! The tensors behind a graph's values.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use onnx_model_file::Encoded;
use onnx_model_ir::{Bytes, Data, Model, ValueId};
use onnx_model_ops::Element;

use crate::Result;
use crate::builder::Builder;
use crate::formula::{Scalar, is_supported};
use crate::tensor::Tensor;

/// The most bytes of constants that a plan reads. The macro prints them as literals.
const MAX_CONSTANT_BYTES: usize = 64 << 20;

/// A builder, and what it has for the values so far.
pub struct Lowering<'a> {
    pub model: &'a Model,
    pub builder: &'a mut Builder,
    pub tensors: HashMap<ValueId, Tensor>,
    constant_bytes: usize,
}

impl Deref for Lowering<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.builder
    }
}

impl DerefMut for Lowering<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        self.builder
    }
}

impl<'a> Lowering<'a> {
    pub fn new(model: &'a Model, builder: &'a mut Builder) -> Self {
        Self { model, builder, tensors: HashMap::new(), constant_bytes: 0 }
    }

    /// A constant is read at its first use, so a branch that is not taken costs nothing.
    pub fn get(&mut self, id: ValueId) -> Result<Tensor> {
        if let Some(tensor) = self.tensors.get(&id) {
            return Ok(tensor.clone());
        }
        let constant = &self
            .model
            .values
            .constant(id)
            .ok_or_else(|| error!("it reads a result that is not computed"))?
            .tensor;
        let onnx_model_ir::Tensor { element, shape, data, .. } = constant;
        ensure!(is_supported(*element), "it has a constant of the type {element}");
        let tensor = match data {
            Data::Ints(ints) => {
                self.numbers(*element, shape, ints.iter().copied().map(Scalar::Int))?
            }
            Data::Floats(floats) => self.floats(shape, floats.iter().map(|&float| float as f32))?,
            _ => {
                let bytes = self.bytes(constant)?;
                self.constant(*element, shape, &bytes)?
            }
        };
        self.tensors.insert(id, tensor.clone());
        Ok(tensor)
    }

    /// The little-endian numbers of a constant that lies in a file.
    pub fn bytes(&mut self, constant: &onnx_model_ir::Tensor) -> Result<Bytes> {
        let bits = constant.element.bits();
        self.constant_bytes += constant.shape.iter().product::<usize>().saturating_mul(bits) / 8;
        ensure!(
            self.constant_bytes <= MAX_CONSTANT_BYTES,
            "the weights take more than {} MiB, which is the limit",
            MAX_CONSTANT_BYTES >> 20
        );
        let files = &self.model.files;
        let (bytes, encoding) = match &constant.data {
            Data::File(span, encoding) => {
                let bytes = span
                    .read(files)
                    .map_err(|cause| error!("cannot read {:?}: {cause}", files[span.file]))?;
                (bytes.into(), *encoding)
            }
            Data::Joined(bytes, encoding) | Data::Read(bytes, encoding, _) => {
                (bytes.clone(), *encoding)
            }
            _ => bail!("it has a sparse constant"),
        };
        Ok(Encoded { bytes, encoding }.into_raw(bits))
    }

    pub fn all<const N: usize>(&mut self, ids: [ValueId; N]) -> Result<[Tensor; N]> {
        let tensors = ids.iter().map(|&id| self.get(id)).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|at| tensors[at].clone()))
    }

    /// An empty tensor counts as none, since old opsets could not leave an input out.
    pub fn optional(&mut self, id: Option<ValueId>) -> Result<Option<Tensor>> {
        Ok(id.map(|id| self.get(id)).transpose()?.filter(|tensor| tensor.count() > 0))
    }

    pub fn get_floats(&mut self, id: ValueId) -> Result<Tensor> {
        let tensor = self.get(id)?;
        tensor.expect(Element::F32).map(|()| tensor)
    }

    /// The numbers of an operand that decides a size or the course of the work.
    pub fn decisive(&mut self, id: ValueId) -> Result<Vec<Scalar>> {
        let tensor = self.get(id)?;
        self.known(&tensor).ok_or_else(|| {
            error!("its sizes or its branches hang on data; where that is a small input, `values(…)` makes it a constant")
        })
    }

    pub fn ints(&mut self, id: ValueId) -> Result<Vec<i64>> {
        Ok(self.decisive(id)?.into_iter().map(Scalar::int).collect())
    }

    pub fn optional_ints(&mut self, id: Option<ValueId>) -> Result<Option<Vec<i64>>> {
        id.map(|id| self.ints(id)).transpose()
    }

    pub fn sizes(&mut self, id: ValueId) -> Result<Vec<usize>> {
        let size =
            |int: i64| usize::try_from(int).map_err(|_| error!("the size {int} is negative"));
        self.ints(id)?.into_iter().map(size).collect()
    }

    pub fn lone(&mut self, id: ValueId) -> Result<Scalar> {
        let [number] = self.decisive(id)?[..] else { bail!("expected a single number") };
        Ok(number)
    }
}
