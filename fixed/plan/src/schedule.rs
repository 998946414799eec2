//! Orders the loops of each store, and lays its constants out in the order in which it reads them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::rc::Rc;

use onnx_model_ops::Element;

use crate::formula::{Axis, BufferId, Form, Formula, Index};
use crate::step::{Buffer, Place, Step, Store, Tile};
use crate::tensor::are_contiguous;

/// The most lanes whose weights lie side by side. Wider layers take one such panel after another, and so read their
/// weights from start to end.
const PANEL: usize = 64;

/// For a value with a sum of products, the one of `axes` that vectors should run along.
pub fn lanes_of(value: &Formula, axes: &[Axis], buffers: &[Buffer]) -> Option<Axis> {
    let sum = value.fold().filter(|sum| matches!(sum.element, Element::F32 | Element::I32))?;
    let (factors, guards) = sum.factors()?;
    // Under a guard, a sum may not be computed ahead of it.
    let mut parts = value.parts().into_iter();
    if parts.any(|part| matches!(*part.form, Form::Guarded { .. }) && part.fold().is_some()) {
        return None;
    }
    let merit = |axis: Axis| {
        let loads = factors
            .iter()
            .flat_map(|factor| factor.loads())
            .filter(|(_, index)| index.depends_on(axis));
        let (weights, others): (Vec<_>, Vec<_>) =
            loads.partition(|(buffer, _)| buffers[buffer.0].constant().is_some());
        let is_contiguous = others.iter().all(|(_, index)| index.is_contiguous_along(axis));
        (is_contiguous, !weights.is_empty(), axis.size.min(PANEL))
    };
    let suits =
        |axis: &Axis| axis.size > 1 && !guards.iter().any(|guard| guard.index.depends_on(*axis));
    axes.iter().copied().filter(suits).max_by_key(|&axis| merit(axis))
}

pub fn schedule(steps: Vec<Step>, buffers: &mut Vec<Buffer>) -> Vec<Step> {
    let mut packer = Packer { buffers, known: HashMap::new() };
    let mut scheduled = |store: Store, around: &[Axis]| {
        let stores = tiled(with_loops_joined(store), packer.buffers);
        Vec::from_iter(stores.into_iter().map(|store| packer.packed(store, around)))
    };
    let step = |step| match step {
        Step::Store(store) => scheduled(store, &[]).into_iter().map(Step::Store).collect(),
        Step::Repeat(axis, stores) => {
            vec![Step::Repeat(
                axis,
                stores.into_iter().flat_map(|store| scheduled(store, &[axis])).collect(),
            )]
        }
    };
    steps.into_iter().flat_map(step).collect()
}

fn substituted(store: &Store, replacements: &[(Axis, Index)]) -> Store {
    Store {
        index: store.index.substituted(replacements),
        value: store.value.substituted(replacements),
        ..store.clone()
    }
}

/// Its loops go through the result in order, and are as few as can be.
fn with_loops_joined(mut store: Store) -> Store {
    store.axes.retain(|axis| axis.size > 1);
    store.axes.sort_by_key(|&axis| Reverse(store.index.stride(axis).abs()));
    for at in (1..store.axes.len()).rev() {
        let [outer, inner] = [at - 1, at].map(|at| store.axes[at]);
        if are_contiguous(store.value.indices().chain([&store.index]), outer, inner) {
            let both = Axis::new(outer.size * inner.size);
            store = substituted(&store, &[(outer, 0.into()), (inner, both.into())]);
            store.axes.splice(at - 1..=at, [both]);
        }
    }
    store
}

/// One store for the whole panels, and one for the rest.
fn tiled(mut store: Store, buffers: &[Buffer]) -> Vec<Store> {
    // Tiles may overlap, and would then apply a change in place twice.
    let is_in_place = store.value.loads().any(|(buffer, _)| buffer == store.buffer);
    let lanes = lanes_of(&store.value, &store.axes, buffers).filter(|_| !is_in_place);
    let (Some(all), Some((factors, _))) = (lanes, store.value.fold().and_then(Formula::factors))
    else {
        return vec![store];
    };
    store.axes.retain(|&axis| axis != all);
    let second = usize::from(factors[1].depends_on(all));
    let shared = store.axes.iter().copied().filter(|&axis| !factors[second].depends_on(axis));
    let rows = shared.max_by_key(|axis| axis.size.min(8)).unwrap_or(Axis::new(1));
    store.axes.retain(|&axis| axis != rows);

    let part = |first: usize, panels: usize, width: usize| {
        let [panels, lanes] = [panels, width].map(Axis::new);
        let mut part = substituted(&store, &[(all, Index::of_axes(&[panels, lanes]) + first)]);
        part.axes.splice(..0, (panels.size > 1).then_some(panels));
        (panels.size * width > 0)
            .then_some(Store { tile: Some(Tile { rows, lanes, second }), ..part })
    };
    let whole = all.size / PANEL;
    [part(0, whole, PANEL), part(whole * PANEL, 1, all.size % PANEL)]
        .into_iter()
        .flatten()
        .collect()
}

struct Packer<'a> {
    buffers: &'a mut Vec<Buffer>,
    /// Stores that read the same numbers in the same order share them.
    known: HashMap<(Element, Rc<[u8]>), BufferId>,
}

impl Packer<'_> {
    /// `around` is the axis that repeats the store, if one does.
    fn packed(&mut self, store: Store, around: &[Axis]) -> Store {
        let mut order = [around, &store.axes].concat();
        order.extend(store.tile.map(|tile| tile.rows));
        store.value.visit(&mut |part| {
            if let Form::Fold { axes, .. } = &*part.form {
                order.extend(Vec::from_iter(axes.iter().filter(|axis| !order.contains(axis))));
            }
        });
        order.extend(store.tile.map(|tile| tile.lanes));
        let value = store.value.with_loads(&mut |buffer, index| {
            self.copy(buffer, &index, &order).unwrap_or((buffer, index))
        });
        Store { value, ..store }
    }

    /// The numbers that a load of a constant reads, as a new constant and the index into that.
    fn copy(&mut self, id: BufferId, index: &Index, order: &[Axis]) -> Option<(BufferId, Index)> {
        let source = &self.buffers[id.0];
        let bytes = source.constant().filter(|_| index.lookups().next().is_none())?;
        let axes = Vec::from_iter(order.iter().copied().filter(|&axis| index.stride(axis) != 0));
        let len = axes.iter().map(|axis| axis.size).fold(1, usize::saturating_mul);
        // Overlapping windows would be copied many times over. The last part of a long sum may add a little.
        if len > source.len + source.len / 4 {
            return None;
        }
        let positions = axes.iter().fold(vec![index.offset], |outer, &axis| {
            let stride = index.stride(axis);
            outer
                .iter()
                .flat_map(|first| (0..axis.size as i64).map(move |at| first + at * stride))
                .collect()
        });
        let element = source.element;
        let width = element.bits() / 8;
        let mut packed = Vec::with_capacity(len * width);
        for position in positions {
            // What lies out of range is behind a guard, and never read.
            let position = position.clamp(0, source.len as i64 - 1) as usize;
            packed.extend_from_slice(&bytes[position * width..][..width]);
        }
        let id = self.known.entry((element, packed.into())).or_insert_with_key(|(_, bytes)| {
            self.buffers.push(Buffer { element, len, place: Place::Constant(bytes.clone()) });
            BufferId(self.buffers.len() - 1)
        });
        Some((*id, Index::of_axes(&axes)))
    }
}
