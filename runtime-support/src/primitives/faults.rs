//! Faults in data that is on a device, such as a bad index. Looking at once would mean waiting for
//! the device, so a run gathers them in one flag there, and reads that at its end.

use core::ops::Range;

use burn_std::sync::Mutex;

use super::prelude::*;
use crate::error::{Error, Place};
use crate::run::Attachments;
use crate::storage::{Identity, ONLY_INFERENCE_CPU};

/// A browser lets no thread wait for its GPU.
const CAN_WAIT: bool = !cfg!(target_family = "wasm");
const NO_FAULT: f64 = i32::MAX as f64;

/// What may have gone wrong in a run so far.
#[derive(Default)]
struct DeferredChecks {
    errors: Vec<Error>,
    /// How many of the errors have their place in them.
    located: usize,
    /// The position of the first error that is true, as an `i32`.
    flag: Option<Value>,
    /// The latest integers that were held against a range.
    bounded: Option<(Identity, Range<i64>)>,
}

/// Those of one run. Only its own thread takes the lock.
struct Pending(Mutex<DeferredChecks>);

impl Default for Pending {
    fn default() -> Self {
        Self(Mutex::new(DeferredChecks::default()))
    }
}

/// Runs a graph, and fails if any of its checks has.
pub fn watched(run: &Run, graph: impl FnOnce(&Run) -> Result<Vec<Value>>) -> Result<Vec<Value>> {
    let state = Attachments::default();
    let results = graph(&run.with_state(Some(&state)));
    match state.find::<Pending>().filter(|_| !ONLY_INFERENCE_CPU) {
        Some(Pending(pending)) => {
            core::mem::take(&mut *pending.lock()).conclude(results, CAN_WAIT, run)
        }
        None => results,
    }
}

/// Fails with `error` if `is_bad` holds anywhere: at the end of the graph, or at once outside any.
pub fn fail_if(is_bad: Value, error: Error, run: &Run) -> Result<()> {
    let Some(Pending(pending)) = run.state().map(Attachments::get) else {
        let mut alone = DeferredChecks::default();
        alone.add(is_bad, error, run)?;
        return alone.conclude(Ok(vec![]), true, run).map(drop);
    };
    pending.lock().add(is_bad, error, &run.with_state(None))
}

/// The same if any of `ints` is not in `range`. Each layer of a language model asks that of the same
/// lengths, and only the first is answered.
pub fn fail_if_outside(ints: &Value, range: Range<i64>, error: Error, run: &Run) -> Result<()> {
    let question = (ints.identity(), range.clone());
    let pending = run.state().map(Attachments::get::<Pending>);
    let earlier = pending.and_then(|pending| pending.0.lock().bounded.replace(question.clone()));
    if earlier == Some(question) {
        return Ok(());
    }
    fail_if(ints.is_outside(range.start as f64, (range.end - 1) as f64, run)?, error, run)
}

/// Says where an error arose, and so for those that are yet to be checked.
#[inline]
pub fn locate<T>(result: Result<T>, place: Place, run: &Run) -> Result<T> {
    if !ONLY_INFERENCE_CPU && let Some(Pending(pending)) = run.state().and_then(Attachments::find) {
        let DeferredChecks { errors, located, .. } = &mut *pending.lock();
        errors[*located..].iter_mut().for_each(|error| *error = error.clone().at(place));
        *located = errors.len();
    }
    result.map_err(|error| error.at(place))
}

impl DeferredChecks {
    fn add(&mut self, is_bad: Value, error: Error, run: &Run) -> Result<()> {
        let (count, none) =
            (is_bad.count(), is_bad.new_tensor(Element::I32, &[], vec![NO_FAULT], run)?);
        let own = is_bad
            .reshape(&[count], run)?
            .choose(self.errors.len() as f64, none, run)?
            .fold(Fold::Min, &[0], run)?;
        self.errors.push(error);
        let flag = match self.flag.clone() {
            Some(earlier) => earlier.clone().less(&own, run)?.choose(earlier, own, run)?,
            None => own,
        };
        // Burn's fusion would wait for more work on the flag, and leave the rest of the run unfused.
        self.flag = Some(device::kernels::behind_barrier(&flag, run));
        Ok(())
    }

    /// A fault comes before any error that the run met after it.
    fn conclude(
        self,
        results: Result<Vec<Value>>,
        can_wait: bool,
        run: &Run,
    ) -> Result<Vec<Value>> {
        let Some(flag) = self.flag else { return results };
        if can_wait {
            return self.errors.into_iter().nth(flag.int(run)? as usize).map_or(results, Err);
        }
        let is_faulty = flag.less(NO_FAULT, run)?.reshape(&[], run)?;
        results?.into_iter().map(|result| spoiled_if(&is_faulty, result, run)).collect()
    }
}

/// NaN in place of floats, and the greatest number in place of integers. What is on the host has
/// read no such data.
fn spoiled_if(is_faulty: &Value, result: Value, run: &Run) -> Result<Value> {
    if let Some(items) = result.as_sequence() {
        let items = items
            .iter()
            .map(|item| spoiled_if(is_faulty, item.clone(), run))
            .collect::<Result<_>>()?;
        return Ok(Value::from_sequence(items, result.device()));
    }
    let greatest = *result.element().narrowed_on(result.device()).int_range().end();
    let mark = match result.kind() {
        _ if !result.is_tensor() || result.host().is_some() => return Ok(result),
        Kind::Float => result.scalar(f64::NAN, run),
        _ => result.new_tensor(result.element(), &[], vec![greatest as i64], run),
    };
    is_faulty.clone().choose(mark?, result, run)
}

#[cfg(all(test, feature = "std", feature = "flex"))]
mod tests {
    use super::*;

    fn vector(element: Element, numbers: impl IntoIterator<Item = f64>) -> Value {
        let numbers = Vec::from_iter(numbers);
        let shape = [numbers.len()];
        Value::from_host(element, &shape, &Default::default(), numbers, &Run::endless()).unwrap()
    }

    fn flags(is_bad: bool) -> Value {
        vector(Element::Bool, (0..100).map(|at| f64::from(is_bad && at == 70)))
    }

    #[test]
    fn a_run_fails_with_its_first_failed_check() {
        let run = &Run::endless();
        let graph = |truths: [bool; 3]| {
            watched(run, |run| {
                for (node, is_bad) in truths.into_iter().enumerate() {
                    let checked = fail_if(flags(is_bad), error!("bad"), run);
                    locate(checked, Place::Node(&format!("{node}")), run)?;
                }
                Ok(vec![])
            })
        };
        assert!(graph([false; 3]).is_ok());
        assert_eq!(graph([false, true, true]).unwrap_err().to_string(), "node 1: bad");
        assert!(fail_if(flags(false), error!("bad"), run).is_ok());
        assert!(fail_if(flags(true), error!("bad"), run).is_err());
    }

    #[test]
    fn results_are_spoiled_where_nothing_can_wait() {
        let run = &Run::endless();
        let first_numbers = |is_bad| {
            let mut checks = DeferredChecks::default();
            checks.add(flags(is_bad), error!("bad"), run).unwrap();
            let results = [Element::F32, Element::I32].map(|element| vector(element, [1.0; 100]));
            let results = checks.conclude(Ok(results.into()), false, run).unwrap();
            format!(
                "{:?}",
                Vec::from_iter(results.iter().map(|result| result.floats(run).unwrap()[0]))
            )
        };
        assert_eq!(
            [first_numbers(false), first_numbers(true)],
            ["[1.0, 1.0]", "[NaN, 2147483647.0]"]
        );
    }
}
