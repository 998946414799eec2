//! Operators that make a tensor out of a few numbers.

use crate::ops::prelude::*;

pub fn constant_of_shape(call: ConstantOfShape<Value>) -> Result<Value> {
    let ConstantOfShape { shape, value } = call;
    value.expand(&shape.sizes()?)
}

/// The 16-bit floats count in the type `stash`.
pub fn range(Range { start, limit, delta, stash }: Range<Value>) -> Result<Value> {
    let element = start.element();
    ensure!(delta.float()? != 0.0, "delta is zero");
    if !element.is_float() {
        let [first, limit, delta] = [start.int()?, limit.int()?, delta.int()?].map(i128::from);
        let len = checked_host_count(&[
            ((limit - first + delta - delta.signum()) / delta).max(0) as usize
        ])?;
        let (mut ints, mut next) = (vec![0; len], first as i64);
        for int in &mut ints {
            (*int, next) = (next, next.wrapping_add(delta as i64));
        }
        return start.new_tensor(element, &[len], ints);
    }
    let working = if element.bits() == 16 { stash } else { element };
    let (first, delta) = (start.float()?, delta.float()?);
    let len =
        checked_host_count(&[libm::ceil(working.round(limit.float()? - first) / delta) as usize])?;
    start.new_tensor(
        element,
        &[len],
        Vec::from_iter((0..len).map(|step| working.round(first + step as f64 * delta))),
    )
}
