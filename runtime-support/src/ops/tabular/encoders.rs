//! Looks keys up, and makes and reads maps.

use alloc::collections::BTreeMap;
use core::iter::zip;

use burn::tensor::TensorData;

use super::features::table_dims;
use crate::ops::keys::positions;
use crate::ops::prelude::*;
use crate::storage::Storage;

pub fn look_up(call: LookUp<Value>, run: &Run) -> Result<Value> {
    let LookUp { x, keys, values, last_counts, finds_nan } = call;
    let mut picks = positions(&x, &keys, last_counts, run)?;
    if !finds_nan && x.element().is_float() {
        for (pick, _) in zip(&mut picks, x.floats(run)?).filter(|(_, float)| float.is_nan()) {
            *pick = keys.count();
        }
    }
    picked(&values, &picks, x.shape(), run)
}

/// Elements of a vector.
pub(super) fn picked(list: &Value, picks: &[usize], shape: &[usize], run: &Run) -> Result<Value> {
    match list.host() {
        Some(host) => list.new_tensor(list.element(), shape, host.pick(picks)?, run),
        None => list.clone().take(0, picks, run)?.reshape(shape, run),
    }
}

pub fn one_hot_encoder(call: OneHotEncoder<Value>, run: &Run) -> Result<Value> {
    let OneHotEncoder { x, categories, allows_unknown } = call;
    let (width, shape) = (categories.count(), [x.shape(), categories.shape()].concat());
    let mut marks = vec![0f32; checked_host_count(&shape)?];
    let x = if x.element().is_float() {
        let whole = |float: f64| if float.is_finite() { float as i64 } else { i64::MIN };
        x.new_tensor(
            Element::I64,
            x.shape(),
            Vec::from_iter(x.floats(run)?.into_iter().map(whole)),
            run,
        )?
    } else {
        x
    };
    for (at, position) in positions(&x, &categories, true, run)?.into_iter().enumerate() {
        let is_known = position < width;
        ensure!(allows_unknown || is_known, "element {at} of the input is no known category");
        if let Some(mark) = marks.get_mut(at * width + position.min(width.saturating_sub(1))) {
            *mark = is_known.into();
        }
    }
    Value::from_data(TensorData::new(marks, shape), x.device())
}

fn map_parts(map: &Value) -> Result<(&Value, &Value)> {
    map.as_map().ok_or_else(|| error!("expected a map, found {map:?}"))
}

/// A row of `len` that has each of `values` at its place, if that is in it, and elsewhere `padding`.
fn spread(
    values: &Value,
    places: Vec<usize>,
    len: usize,
    padding: &str,
    run: &Run,
) -> Result<Value> {
    let (mut all, element) = (values.read(run)?.into_owned(), values.element());
    let mut picks = vec![all.len(); checked_host_count(&[len])?];
    all.append(&match element {
        Element::String => Host::Strings(vec![padding.into()]),
        _ => Host::Ints(vec![0]).fitted(element)?,
    })?;
    for (at, place) in places.into_iter().enumerate().filter(|&(_, place)| place < len) {
        picks[place] = at;
    }
    values.new_tensor(element, &[1, len], all.pick(&picks)?, run)
}

pub fn dict_vectorizer(
    DictVectorizer { map, vocabulary }: DictVectorizer<Value>,
    run: &Run,
) -> Result<Value> {
    let (keys, values) = map_parts(&map)?;
    spread(values, positions(keys, &vocabulary, true, run)?, vocabulary.count(), "", run)
}

/// The values in the order of their keys. With a length, each key is its value's position.
pub fn cast_map(CastMap { map, to, len }: CastMap<Value>, run: &Run) -> Result<Value> {
    let (keys, values) = map_parts(&map)?;
    let (keys, spells_floats) =
        (keys.ints(run)?, to == Element::String && values.element().is_float());
    let values = if spells_floats {
        let spelled =
            values.floats(run)?.into_iter().map(|float| format!("{float:.6}").to_lowercase());
        values.new_tensor(to, values.shape(), Vec::from_iter(spelled), run)?
    } else {
        values.clone().cast(to, run)?
    };
    let Some(len) = len else {
        let order = Vec::from_iter(BTreeMap::from_iter(zip(keys, 0..)).into_values());
        return picked(&values, &order, &[1, order.len()], run);
    };
    if let Some(key) = keys.iter().find(|&&key| key < 0) {
        bail!("the key {key} is negative");
    }
    let places = keys.into_iter().map(|key| wrapped(key, len).unwrap_or(len)).collect();
    spread(&values, places, len, if spells_floats { "0.f" } else { "" }, run)
}

/// A map for each row. `columns` has the position in the row for each of the keys.
pub fn zip_map(ZipMap { x, width, keys, columns }: ZipMap<Value>, run: &Run) -> Result<Value> {
    x.expect_element(Element::F32)?;
    let ([rows, found], device) = (table_dims(&x)?, x.device());
    ensure!(found == width, "it has {width} labels, but the input has {found} columns");
    checked_items(rows.saturating_mul(2))?;
    let keys = if keys.host().is_some() { keys } else { keys.on_host_of(device, run)? };
    let map = |row: &[f64]| {
        let values = Storage::Host(Host::Floats(columns.iter().map(|&at| row[at]).collect()));
        Value::map_of(keys.clone(), Value::new(Element::F32, keys.shape(), device, values))
    };
    Ok(Value::from_sequence(x.floats(run)?.chunks(width).map(map).collect(), device))
}
