//! Finds elements among the keys of a constant.

use core::hash::Hash;
use core::iter::zip;

use hashbrown::HashMap;

use crate::ops::prelude::*;

/// The position of each key.
struct IntKeys {
    /// For each number from zero on, its position or else the number of keys. It spares the hashing.
    small: Vec<usize>,
    all: HashMap<i64, usize>,
}

/// The position among `keys` of each element of `x`, or else their number. Of repeated keys, the
/// first or the last counts.
pub fn positions(x: &Value, keys: &Value, last_counts: bool, run: &Run) -> Result<Vec<usize>> {
    fn table<K: Eq + Hash>(keys: Vec<K>, last_counts: bool) -> HashMap<K, usize> {
        let mut pairs = Vec::from_iter(zip(keys, 0..));
        if !last_counts {
            pairs.reverse();
        }
        pairs.into_iter().collect()
    }
    fn position_of_each<K: Sync>(
        all: &[K],
        run: &Run,
        position: impl Fn(&K) -> usize + Sync,
    ) -> Vec<usize> {
        let mut found = vec![0; all.len()];
        fused::fill_rows(&mut found, 1, 4, run, &|range, out| {
            zip(out, &all[range]).for_each(|(out, key)| *out = position(key));
        });
        found
    }
    /// All NaN are one key, and so are the two zeros.
    fn codes(numbers: &Value, run: &Run) -> Result<Vec<i64>> {
        let code = |float: f64| if float.is_nan() { -1 } else { (float + 0.0).to_bits() as i64 };
        match numbers.element().is_float() {
            true => Ok(numbers.floats(run)?.into_iter().map(code).collect()),
            false => numbers.ints(run),
        }
    }
    ensure!(x.kind() == keys.kind(), "its keys are {}, but the input is {x:?}", keys.element());
    let none = keys.count();
    if let Some(strings) = keys.as_strings() {
        let make = |_: &Run| Ok(table(strings.to_vec(), last_counts));
        let table = keys.prepared(run, make)?;
        return Ok(position_of_each(x.strings()?, run, |key| *table.get(key).unwrap_or(&none)));
    }
    let IntKeys { small, all } = keys.prepared(run, |run| {
        let all = table(codes(keys, run)?, last_counts);
        let small = (0..2 * none as i64 + 256).map(|key| *all.get(&key).unwrap_or(&none)).collect();
        Ok(IntKeys { small, all })
    })?;
    Ok(position_of_each(&codes(x, run)?, run, |key| {
        let listed = usize::try_from(*key).ok().and_then(|index| small.get(index));
        *listed.or_else(|| all.get(key)).unwrap_or(&none)
    }))
}
