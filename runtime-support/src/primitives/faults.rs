//! Faults in data that is on a device, such as a bad index. Looking at once would mean waiting for
//! the device, so a run gathers them in one flag there, and reads that at its end.

use core::ops::Range;

use super::prelude::*;
use crate::error::{Error, Place};
use crate::storage::{Identity, ONLY_PLAIN_FLEX};

/// A browser lets no thread wait for its GPU.
const CAN_WAIT: bool = !cfg!(target_family = "wasm");
const NO_FAULT: f64 = i32::MAX as f64;

/// What may have gone wrong in a run so far.
#[derive(Default)]
struct Suspicions {
    errors: Vec<Error>,
    /// How many of the errors have their place in them.
    located: usize,
    /// The position of the first error that is true, as an `i32`.
    flag: Option<Value>,
    /// The latest integers that were held against a range.
    bounded: Option<(Identity, Range<i64>)>,
}

#[cfg(feature = "std")]
std::thread_local! {
    static CURRENT: core::cell::RefCell<Option<Suspicions>> = const { core::cell::RefCell::new(None) };
}

/// Changes the suspicions of this thread's run.
#[cfg(feature = "std")]
fn with_current<T>(change: impl FnOnce(&mut Option<Suspicions>) -> T) -> T {
    if ONLY_PLAIN_FLEX { change(&mut None) } else { CURRENT.with_borrow_mut(change) }
}

/// Without `std` there is nowhere to keep any.
#[cfg(not(feature = "std"))]
fn with_current<T>(change: impl FnOnce(&mut Option<Suspicions>) -> T) -> T {
    change(&mut None)
}

/// Runs a graph, and fails if any of its suspicions was true.
pub fn watched(run: impl FnOnce() -> Result<Vec<Value>>) -> Result<Vec<Value>> {
    /// Puts those of an outer run back, even after a panic.
    struct Outer(Option<Suspicions>);
    impl Drop for Outer {
        fn drop(&mut self) {
            with_current(|current| *current = self.0.take());
        }
    }
    if ONLY_PLAIN_FLEX {
        return run();
    }
    let _outer = Outer(with_current(|current| current.replace(Suspicions::default())));
    let results = run();
    with_current(Option::take).unwrap_or_default().judge(results, CAN_WAIT)
}

/// Fails with `error` if `is_bad` holds anywhere: at the end of the run, or at once outside any.
pub fn suspect(is_bad: Value, error: Error) -> Result<()> {
    let Some(mut suspicions) = with_current(Option::take) else {
        let mut alone = Suspicions::default();
        return alone.add(is_bad, error).and_then(|()| alone.judge(Ok(vec![]), true)).map(drop);
    };
    let added = suspicions.add(is_bad, error);
    with_current(|current| *current = Some(suspicions));
    added
}

/// The same if any of `ints` is not in `range`. Each layer of a language model asks that of the same
/// lengths, and only the first is answered.
pub fn suspect_outside(ints: &Value, range: Range<i64>, error: Error) -> Result<()> {
    let question = (ints.identity(), range.clone());
    let earlier = with_current(|current| current.as_mut()?.bounded.replace(question.clone()));
    if earlier == Some(question) {
        return Ok(());
    }
    suspect(ints.is_outside(range.start as f64, (range.end - 1) as f64)?, error)
}

/// Says where an error arose, and so for those that are only suspected.
#[inline]
pub fn locate<T>(result: Result<T>, place: Place) -> Result<T> {
    with_current(|current| {
        if let Some(Suspicions { errors, located, .. }) = current {
            errors[*located..].iter_mut().for_each(|error| *error = error.clone().at(place));
            *located = errors.len();
        }
    });
    result.map_err(|error| error.at(place))
}

impl Suspicions {
    fn add(&mut self, is_bad: Value, error: Error) -> Result<()> {
        let (count, none) = (is_bad.count(), is_bad.new_tensor(Element::I32, &[], vec![NO_FAULT])?);
        let own = is_bad
            .reshape(&[count])?
            .choose(self.errors.len() as f64, none)?
            .fold(Fold::Min, &[0])?;
        self.errors.push(error);
        let flag = match self.flag.clone() {
            Some(earlier) => earlier.clone().less(&own)?.choose(earlier, own)?,
            None => own,
        };
        // Burn's fusion would wait for more work on the flag, and leave the rest of the run unfused.
        self.flag = Some(device::kernels::behind_barrier(&flag));
        Ok(())
    }

    /// A fault comes before any error that the run met after it.
    fn judge(self, results: Result<Vec<Value>>, can_wait: bool) -> Result<Vec<Value>> {
        let Some(flag) = self.flag else { return results };
        if can_wait {
            return self.errors.into_iter().nth(flag.int()? as usize).map_or(results, Err);
        }
        let is_faulty = flag.less(NO_FAULT)?.reshape(&[])?;
        results?.into_iter().map(|result| spoiled_if(&is_faulty, result)).collect()
    }
}

/// NaN in place of floats, and the greatest number in place of integers. What is on the host has
/// read no such data.
fn spoiled_if(is_faulty: &Value, result: Value) -> Result<Value> {
    if let Some(items) = result.as_sequence() {
        let items =
            items.iter().map(|item| spoiled_if(is_faulty, item.clone())).collect::<Result<_>>()?;
        return Ok(Value::from_sequence(items, result.device()));
    }
    let greatest = *result.element().narrowed_on(result.device()).int_range().end();
    let mark = match result.kind() {
        _ if !result.is_tensor() || result.host().is_some() => return Ok(result),
        Kind::Float => result.scalar(f64::NAN),
        _ => result.new_tensor(result.element(), &[], vec![greatest as i64]),
    };
    is_faulty.clone().choose(mark?, result)
}

#[cfg(all(test, feature = "std", feature = "flex"))]
mod tests {
    use super::*;

    fn vector(element: Element, numbers: impl IntoIterator<Item = f64>) -> Value {
        let numbers = Vec::from_iter(numbers);
        Value::from_host(element, &[numbers.len()], &Default::default(), numbers).unwrap()
    }

    fn flags(is_bad: bool) -> Value {
        vector(Element::Bool, (0..100).map(|at| f64::from(is_bad && at == 70)))
    }

    #[test]
    fn a_run_fails_with_its_first_true_suspicion() {
        let run = |truths: [bool; 3]| {
            let check = |(node, is_bad)| {
                locate(suspect(flags(is_bad), error!("bad")), Place::Node(&format!("{node}")))
            };
            watched(|| truths.into_iter().enumerate().try_for_each(check).map(|()| vec![]))
        };
        assert!(run([false; 3]).is_ok());
        assert_eq!(run([false, true, true]).unwrap_err().to_string(), "node 1: bad");
        assert!(
            suspect(flags(false), error!("bad")).is_ok()
                && suspect(flags(true), error!("bad")).is_err()
        );
    }

    #[test]
    fn results_are_spoiled_where_nothing_can_wait() {
        let first_numbers = |is_bad| {
            let mut suspicions = Suspicions::default();
            suspicions.add(flags(is_bad), error!("bad")).unwrap();
            let results = [Element::F32, Element::I32].map(|element| vector(element, [1.0; 100]));
            let results = suspicions.judge(Ok(results.into()), false).unwrap();
            format!(
                "{:?}",
                Vec::from_iter(results.iter().map(|result| result.floats().unwrap()[0]))
            )
        };
        assert_eq!(
            [first_numbers(false), first_numbers(true)],
            ["[1.0, 1.0]", "[NaN, 2147483647.0]"]
        );
    }
}
