//! Picks, fills and scales numeric features.

use core::iter::zip;

use crate::ops::prelude::*;

/// The numbers of rows and of features. A vector is one row.
pub(super) fn table_dims(x: &Value) -> Result<[usize; 2]> {
    match *x.shape() {
        [width] if x.is_tensor() => Ok([1, width]),
        [rows, width] => Ok([rows, width]),
        _ => bail!("expected a tensor of one or two axes, found {x:?}"),
    }
}

fn numbers_as(x: Value, element: Element, run: &Run) -> Result<Value> {
    ensure!(x.kind() != Kind::String, "expected numbers, found strings");
    x.cast(element, run)
}

/// A matrix of `f32`.
pub fn feature_rows(x: Value, run: &Run) -> Result<Value> {
    let shape = table_dims(&x)?;
    numbers_as(x, Element::F32, run)?.reshape(&shape, run)
}

/// One number for all features or one for each, of the type of `x`.
fn per_feature(list: Value, x: &Value, name: &str, run: &Run) -> Result<Value> {
    let (count, width) = (list.count(), x.shape().last().copied().unwrap_or(1));
    ensure!(
        count == 1 || count == width,
        "it has {count} {name}, but the input has {width} features"
    );
    list.cast(x.element(), run)?
        .reshape(if count == 1 { &[] } else { core::slice::from_ref(&count) }, run)
}

pub fn binarizer(Binarizer { x, threshold }: Binarizer<Value>, run: &Run) -> Result<Value> {
    let element = x.element();
    let x = if element.is_float() { x } else { numbers_as(x, Element::F64, run)? };
    x.greater(threshold, run)?.cast(element, run)
}

/// Each input is cut, or filled up with zeros, to its width.
pub fn feature_vectorizer(call: FeatureVectorizer<Value>, run: &Run) -> Result<Value> {
    let part = |(x, &width): (Value, _)| {
        let x = if x.rank() > 2 { flatten(Flatten { x, axis: 1 }, run)? } else { x };
        let x = feature_rows(x, run)?;
        let [rows, own] = x.dims()?;
        if own >= width {
            return x.narrow(1, 0, width, run);
        }
        checked_count(&[rows, width])?;
        let zeros = x.full(&[rows, width - own], 0.0, run)?;
        Value::concat(vec![x, zeros], 1, run)
    };
    let inputs = zip(call.inputs, &*call.widths).map(part).collect::<Result<_>>()?;
    concat(Concat { inputs, axis: 1 }, run)
}

pub fn imputer(Imputer { x, missing, imputed }: Imputer<Value>, run: &Run) -> Result<Value> {
    ensure!(x.kind() == imputed.kind(), "it imputes {}, but the input is {x:?}", imputed.element());
    let is_missing = match missing.float(run)?.is_nan() {
        true => x.is_nan(run)?,
        false => x.clone().equal(missing.cast(x.element(), run)?, run)?,
    };
    is_missing.choose(per_feature(imputed, &x, "imputed values", run)?, x, run)
}

/// A row whose norm is zero stays as it is.
pub fn normalizer(Normalizer { x, norm }: Normalizer<Value>, run: &Run) -> Result<Value> {
    let ([_, width], mut numbers) = (table_dims(&x)?, x.floats(run)?);
    for row in numbers.chunks_mut(width.max(1)) {
        let divisor = match norm {
            RowNorm::Max => row.iter().copied().fold(f64::MIN, f64::max),
            RowNorm::L1 => row.iter().map(|number| number.abs()).sum(),
            RowNorm::L2 => libm::sqrt(row.iter().map(|number| number * number).sum()),
        };
        row.iter_mut().filter(|_| divisor != 0.0).for_each(|number| *number /= divisor);
    }
    x.new_tensor(Element::F32, x.shape(), numbers, run)
}

pub fn scaler(Scaler { x, offset, scale }: Scaler<Value>, run: &Run) -> Result<Value> {
    let x = if x.element() == Element::F64 { x } else { numbers_as(x, Element::F32, run)? };
    let (offset, scale) =
        (per_feature(offset, &x, "offsets", run)?, per_feature(scale, &x, "scales", run)?);
    x.sub(offset, run)?.mul(scale, run)?.cast(Element::F32, run)
}

/// Along the last axis. A vector becomes a row.
pub fn take_features(TakeFeatures { x, indices }: TakeFeatures<Value>, run: &Run) -> Result<Value> {
    let x = if x.rank() == 1 { x.with_rank(2, run)? } else { x };
    let (axis, picks) = (x.axis(-1)?, indices.ints(run)?);
    if let Some(index) = picks.iter().find(|&&index| index < 0) {
        bail!("index {index} is negative");
    }
    let size = x.shape()[axis];
    let picks =
        picks.into_iter().map(|index| Ok(index_of(index, size)?)).collect::<Result<Vec<_>>>()?;
    x.take(axis, &picks, run)
}
