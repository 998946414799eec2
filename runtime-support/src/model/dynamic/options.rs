//! The macro's options, and the loading that they steer.

use alloc::borrow::Cow;
use core::cell::RefCell;
use core::fmt;
use core::result::Result;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use burn::tensor::Device;
use onnx_model_file::{Bytes, DiskFile, ModelFile};
use onnx_model_ir::Name;

use super::model::DynamicModel;
use super::numbers::Numbers;
use crate::model::load::memory;
use crate::model::weights::Destination;
use crate::ops::AnyOperator;
use crate::prelude::*;
use crate::{Attributes, Error, Precision, Value};

/// How to load a [`DynamicModel`]. Each method is the [macro](macro@crate::onnx_model)'s option of
/// that name, and may be called more than once.
///
/// ```
/// # use onnx_model::DynamicModel;
/// let device = Default::default();
/// let net = DynamicModel::options().dims([("batch", 1)]).load_file("digits.onnx", &device)?;
/// # Ok::<(), onnx_model::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct DynamicOptions {
    import: onnx_model_ir::Options,
    functions: Vec<Arc<AnyOperator>>,
    precision: Precision,
}

fn name(text: impl Into<String>) -> Name {
    Name { text: text.into(), id: 0 }
}

fn failure(cause: impl fmt::Display) -> Error {
    error!("{cause}")
}

impl DynamicOptions {
    /// Fixes dimensions of the inputs, by symbolic name or as `"input:axis"`.
    pub fn dims(mut self, sizes: impl IntoIterator<Item = (impl Into<String>, usize)>) -> Self {
        self.import.dims.extend(sizes.into_iter().map(|(text, size)| (name(text), size)));
        self
    }

    /// Makes small inputs constants, so that the branches which they decide fold away. Each is a number, a
    /// `bool`, or an array of them in row-major order.
    pub fn values(
        mut self,
        inputs: impl IntoIterator<Item = (impl Into<String>, impl Into<Numbers>)>,
    ) -> Self {
        self.import
            .values
            .extend(inputs.into_iter().map(|(text, numbers)| (name(text), numbers.into().0)));
        self
    }

    /// Returns these values of the main graph, and drops what they do not need. A `*` stands for
    /// any text.
    pub fn outputs(mut self, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.import.outputs.extend(values.into_iter().map(|text| (name(text), None)));
        self
    }

    /// Feeds outputs back as inputs, for [`DynamicModel::step`]. In each pair the input comes
    /// first, and each `*` stands for the same text as the one in its place on the other side.
    pub fn state<S: Into<String>>(mut self, pairs: impl IntoIterator<Item = (S, S)>) -> Self {
        self.import.state.extend(pairs.into_iter().map(|(to, from)| (name(to), name(from))));
        self
    }

    /// Adds boolean inputs to the state that are false at the first step and true from then on, as
    /// the macro's `state("use_cache_branch" = true)` does.
    pub fn state_flags(mut self, inputs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.import.state_flags.extend(inputs.into_iter().map(name));
        self
    }

    /// Supplies the operator `"domain::Op"`. See [`Attributes`].
    pub fn op<E: fmt::Display>(
        mut self,
        operator: impl Into<String>,
        function: impl Fn(Vec<Value>, &Attributes) -> Result<Vec<Value>, E> + Send + Sync + 'static,
    ) -> Self {
        self.import.operators.push(name(operator));
        self.functions.push(Arc::new(move |inputs, attributes| {
            function(inputs, attributes).map_err(failure)
        }));
        self
    }

    /// How exactly it multiplies by its weights.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = precision;
        self
    }

    /// Makes the outputs zeros for each token at which this input is zero, so that those tokens can be skipped.
    pub fn padding(mut self, mask: impl Into<String>) -> Self {
        self.import.padding = Some(name(mask));
        self
    }

    /// Keeps only the last position of this output's second axis, so that the others need not be computed.
    pub fn last(mut self, output: impl Into<String>) -> Self {
        self.import.last.push(name(output));
        self
    }

    /// Gives each node all its tokens, so that its results can be compared. It is for the command.
    #[doc(hidden)]
    pub fn computing_all_tokens(mut self) -> Self {
        self.import.computes_all_tokens = true;
        self
    }

    /// With `false`, makes one call of each ONNX node.
    pub fn optimize(mut self, optimizes: bool) -> Self {
        self.import.skips_passes = !optimizes;
        self
    }

    /// As [`DynamicModel::from_file`], with these options.
    ///
    /// # Errors
    ///
    /// Also if an option does not fit the model.
    pub fn load_file(
        &self,
        path: impl AsRef<Path>,
        device: &Device,
    ) -> Result<DynamicModel, Error> {
        let path = path.as_ref();
        let to = Destination::new(device);
        let load = || {
            let unreadable = |cause| match path.is_dir() {
                true => failure(onnx_model_ir::unreadable(path, &cause)),
                false => Error::unreadable(cause),
            };
            let file = Arc::new(DiskFile::open(path).map_err(unreadable)?);
            let source = ModelFile::copy(file.clone(), path, memory::keeper(&to));
            let imported = onnx_model_ir::import_file(source, path, &self.import);
            file.expect_still_at(path).map_err(failure)?;
            let (imported, functions) = (imported.map_err(failure)?, self.functions.clone());
            DynamicModel::new(imported, &|bytes| Ok(bytes.clone()), functions, self.precision, &to)
        };
        load().map_err(|error| error.while_loading(format_args!("{path:?}")))
    }

    /// As [`DynamicModel::from_bytes`], with these options.
    ///
    /// # Errors
    ///
    /// Also if an option does not fit the model.
    pub fn load_bytes<'a>(
        &self,
        bytes: impl Into<Cow<'a, [u8]>>,
        device: &Device,
    ) -> Result<DynamicModel, Error> {
        let source = ModelFile::from_bytes(bytes.into().into_owned().into());
        let to = Destination::new(device);
        let load = || {
            let imported = onnx_model_ir::import_file(source, Path::new(""), &self.import);
            // A function's constant is there once for each call.
            let copies = RefCell::new(HashMap::new());
            let keep = |bytes: &Bytes| {
                let mut copies = copies.borrow_mut();
                copies
                    .entry(bytes.as_ptr_range())
                    .or_insert_with(|| memory::copy(bytes, &to))
                    .clone()
            };
            DynamicModel::new(
                imported.map_err(failure)?,
                &keep,
                self.functions.clone(),
                self.precision,
                &to,
            )
        };
        load().map_err(|error| error.while_loading(format_args!("the model")))
    }
}

impl fmt::Debug for DynamicOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.import.fmt(f)
    }
}

impl DynamicModel {
    /// The macro's options, for a model that is yet to be loaded.
    pub fn options() -> DynamicOptions {
        DynamicOptions::default()
    }

    /// Imports the ONNX file at `path`, with its external data.
    ///
    /// The weights are copied, so the files may change or go once this returns.
    ///
    /// # Errors
    ///
    /// Where the macro gives a compile error, and with its text.
    pub fn from_file(path: impl AsRef<Path>, device: &Device) -> Result<Self, Error> {
        Self::options().load_file(path, device)
    }

    /// Imports an ONNX file without external data.
    ///
    /// # Errors
    ///
    /// As for [`from_file`](Self::from_file).
    pub fn from_bytes<'a>(bytes: impl Into<Cow<'a, [u8]>>, device: &Device) -> Result<Self, Error> {
        Self::options().load_bytes(bytes, device)
    }
}
