//! Concatenation in place, for a cache that grows at every step.

use alloc::boxed::Box;
use alloc::sync::Arc;

use once_cell::race::OnceBox;

use super::prelude::*;
use crate::storage::Capacity;

/// The capacity of the allocation that a value starts.
#[derive(Default)]
struct Start(OnceBox<Arc<Capacity>>);

pub fn append(parts: &[Value], axis: usize, shape: &[usize], run: &Run) -> Option<Value> {
    let [past, new] = parts else { return None };
    let count = past.count() + new.count();
    let room = past.attachments().find::<Start>().and_then(|start| start.0.get());
    let grows = room.is_some() || run.carries(past.address());
    let fits = are_floats(parts) && matches!(shape.len(), 3 | 4) && is_in_whole_words(shape, axis);
    (grows && fits).then_some(())?;

    let claimed = room.filter(|room| room.claim(axis, past.count(), count));
    let room = claimed.cloned().unwrap_or_else(|| Arc::new(Capacity::new(axis, count)));
    let order = with_axis_first(axis, shape.len());
    let (sizes, strides) = (shape.to_vec(), strides_in_order(shape, &order));
    let (is_in_place, capacity, old_count) = (claimed.is_some(), room.total(), past.count());
    let name = if is_in_place { "append_in_place" } else { "append" };
    let grown =
        queued(name, [past, new], (past.element(), shape), run, move |[past, new], dtype| {
            let whole = if is_in_place { past.clone() } else { blank(&past, &[capacity], dtype) };
            let out = prefix(whole, &sizes, &strides);
            if !is_in_place {
                copy(past, &out, 0);
            }
            copy(new, &out, old_count);
            out
        })
        .ok()?;
    grown.attachments().get::<Start>().0.get_or_init(|| Box::new(room));
    Some(grown)
}

/// Whether each [`prefix`] along `axis` would end on a word, even in halves.
pub(super) fn is_in_whole_words(shape: &[usize], axis: usize) -> bool {
    (shape.iter().product::<usize>() / shape[axis]).is_multiple_of(2)
}

/// The start of the allocation that `tensor` starts, as a tensor without gaps.
pub(super) fn prefix(mut tensor: CubeTensor, shape: &[usize], strides: &[usize]) -> CubeTensor {
    let bytes = (shape.iter().product::<usize>() * tensor.dtype.size()).next_multiple_of(4);
    tensor.handle.offset_end = Some(tensor.handle.size() - bytes as u64);
    viewed(tensor, shape, strides)
}

fn copy(from: CubeTensor, to: &CubeTensor, offset: usize) {
    let count = from.meta.num_elements();
    let [source, target] = [from, to.clone()].map(|it| with_four_axes(it).into_tensor_arg());
    copy_at::launch(
        &to.client,
        cubes_for(count),
        cube_dim(),
        source,
        target,
        count,
        offset,
        type_of(to),
    );
}

#[cube(launch)]
fn copy_at<F: Float>(
    from: &Tensor<F>,
    to: &mut Tensor<F>,
    count: usize,
    offset: usize,
    #[define(F)] _type: ElemType,
) {
    if ABSOLUTE_POS >= count {
        terminate!();
    }
    let mut rest = ABSOLUTE_POS;
    let mut source = 0usize;
    let mut target = offset;
    #[unroll]
    for back in 0..4usize {
        let axis = 3 - back;
        let index = rest % from.shape(axis);
        rest /= from.shape(axis);
        source += index * from.stride(axis);
        target += index * to.stride(axis);
    }
    to[target] = from[source];
}
