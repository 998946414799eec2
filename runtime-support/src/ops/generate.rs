//! Operators that make a tensor out of a few numbers.

use crate::ops::prelude::*;

pub fn constant_of_shape(call: ConstantOfShape<Value>, run: &Run) -> Result<Value> {
    let ConstantOfShape { shape, value } = call;
    value.expand(&shape.sizes(run)?, run)
}

/// The 16-bit floats count in the type `stash`.
pub fn range(Range { start, limit, delta, stash }: Range<Value>, run: &Run) -> Result<Value> {
    let element = start.element();
    ensure!(delta.float(run)? != 0.0, "delta is zero");
    if !element.is_float() {
        let [mut next, limit, delta] = [start.int(run)?, limit.int(run)?, delta.int(run)?];
        let len = checked_host_count(&[int_range_len([next, limit, delta])])?;
        let ints = (0..len).map(move |_| {
            let int = next;
            next = next.wrapping_add(delta);
            int
        });
        return start.new_tensor(element, &[len], Vec::from_iter(ints), run);
    }
    let working = if element.bits() == 16 { stash } else { element };
    let (first, delta) = (start.float(run)?, delta.float(run)?);
    let len = checked_host_count(&[float_range_len(working, [first, limit.float(run)?, delta])])?;
    start.new_tensor(
        element,
        &[len],
        Vec::from_iter((0..len).map(|step| working.round(first + step as f64 * delta))),
        run,
    )
}
