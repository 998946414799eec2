//! Finds elements among the keys of a constant.

use core::hash::Hash;
use core::iter::zip;

use hashbrown::HashMap;

use crate::ops::prelude::*;

/// The position among `keys` of each element of `x`. Of repeated keys, the first or the last counts.
pub fn positions(x: &Value, keys: &Value, last_counts: bool) -> Result<Vec<Option<usize>>> {
    fn table<K: Eq + Hash>(keys: Vec<K>, last_counts: bool) -> HashMap<K, usize> {
        let mut pairs = Vec::from_iter(zip(keys, 0..));
        if !last_counts {
            pairs.reverse();
        }
        pairs.into_iter().collect()
    }
    /// All NaN are one key, and so are the two zeros.
    fn codes(numbers: &Value) -> Result<Vec<i64>> {
        let code = |float: f64| if float.is_nan() { -1 } else { (float + 0.0).to_bits() as i64 };
        match numbers.element().is_float() {
            true => Ok(numbers.floats()?.into_iter().map(code).collect()),
            false => numbers.ints(),
        }
    }
    ensure!(x.kind() == keys.kind(), "its keys are {}, but the input is {x:?}", keys.element());
    if let Some(strings) = keys.as_strings() {
        let make = || Ok(table(strings.to_vec(), last_counts));
        let table = keys.derived().string_keys.get_or_make(make)?;
        return Ok(x.strings()?.iter().map(|key| table.get(key).copied()).collect());
    }
    let table = keys.derived().int_keys.get_or_make(|| Ok(table(codes(keys)?, last_counts)))?;
    Ok(codes(x)?.iter().map(|key| table.get(key).copied()).collect())
}
