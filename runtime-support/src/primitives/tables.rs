//! What users do with the columns and the maps of models on tables.

use alloc::collections::{BTreeMap, BTreeSet};
use core::fmt::Debug;

use burn::tensor::Device;

use super::prelude::*;
use crate::Error;

impl Value {
    /// Strings of shape `[n]`, as a pipeline for documents takes them.
    pub fn from_texts(texts: impl IntoIterator<Item = impl Into<String>>, device: &Device) -> Self {
        let texts = Vec::from_iter(texts.into_iter().map(Into::into));
        Self::new(Element::String, &[texts.len()], device, Storage::Host(texts.into()))
    }

    /// Strings of shape `[n, 1]`, as a pipeline takes a column of a table.
    pub fn from_column(
        cells: impl IntoIterator<Item = impl Into<String>>,
        device: &Device,
    ) -> Self {
        let cells = Vec::from_iter(cells.into_iter().map(Into::into));
        Self::new(Element::String, &[cells.len(), 1], device, Storage::Host(cells.into()))
    }

    /// A map from integers or strings to numbers or strings.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use onnx_model::Value;
    ///
    /// let device = Device::default();
    /// let keys = Value::from_texts(["age", "height"], &device);
    /// let map = Value::from_map(keys, Tensor::<1>::from_floats([41.0, 1.8], &device).into())?;
    /// assert_eq!(map.as_map().unwrap().0.as_strings().unwrap(), ["age", "height"]);
    /// # Ok::<(), onnx_model::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless the two are tensors of rank 1 and of one length, and the keys differ.
    pub fn from_map(keys: Self, values: Self) -> core::result::Result<Self, Error> {
        Run::standalone(|run| {
            fn expect_distinct<T: Ord + Debug>(keys: &[T]) -> Result<()> {
                let mut seen = BTreeSet::new();
                let repeated = keys.iter().find(|&key| !seen.insert(key));
                repeated.map_or(Ok(()), |key| bail!("the map has the key {key:?} twice"))
            }
            let is_vector = |part: &Self| part.is_tensor() && part.rank() == 1;
            ensure!(
                is_vector(&keys) && is_vector(&values) && keys.shape() == values.shape(),
                "a map needs keys and values of rank 1 and of one length, found {keys:?} and {values:?}"
            );
            let (keys, values) =
                (keys.on_host_of(values.device(), run)?, values.on_host_of(values.device(), run)?);
            match (keys.kind(), keys.as_strings()) {
                (_, Some(strings)) => expect_distinct(strings),
                (Kind::Int, _) => expect_distinct(&keys.ints(run)?),
                _ => bail!("a map needs integers or strings as keys, found {}", keys.element()),
            }?;
            Ok(Self::map_of(keys, values))
        })
    }

    fn scores_by<K: Ord>(
        &self,
        run: &Run,
        read: fn(&Self, &Run) -> Result<Vec<K>>,
    ) -> Result<Vec<BTreeMap<K, f32>>> {
        let misfit = |found: &Self| error!("expected a sequence of maps, found {found:?}");
        let scores = |item: &Self| {
            let (keys, values) = item.as_map().ok_or_else(|| misfit(item))?;
            Ok(read(keys, run)?
                .into_iter()
                .zip(values.floats(run)?.iter().map(|&it| it as f32))
                .collect())
        };
        self.as_sequence().ok_or_else(|| misfit(self))?.iter().map(scores).collect()
    }

    pub(crate) fn strings(&self) -> Result<&[String]> {
        self.as_strings().ok_or_else(|| error!("expected strings, found {self:?}"))
    }
}

/// A classifier's scores for each row, by the names of its classes.
impl TryFrom<Value> for Vec<BTreeMap<String, f32>> {
    type Error = Error;

    fn try_from(value: Value) -> core::result::Result<Self, Error> {
        Run::standalone(|run| value.scores_by(run, |keys, _| keys.strings().map(<[_]>::to_vec)))
    }
}

/// The same by their numbers.
impl TryFrom<Value> for Vec<BTreeMap<i64, f32>> {
    type Error = Error;

    fn try_from(value: Value) -> core::result::Result<Self, Error> {
        Run::standalone(|run| value.scores_by(run, Value::ints))
    }
}
