//! Gives each buffer of the scratch space its offset, so that those which are never alive together share bytes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use crate::formula::BufferId;
use crate::step::{Buffer, Place, Step, Store};

/// A buffer that fills whole cache lines starts on one.
const LINE: usize = 64;

fn is_scratch(buffer: &Buffer) -> bool {
    matches!(buffer.place, Place::Scratch(_))
}

/// The first offset from `least` on that suits a buffer.
pub fn aligned(least: usize, buffer: &Buffer) -> usize {
    least.next_multiple_of(if buffer.bytes().is_multiple_of(LINE) {
        LINE
    } else {
        buffer.element.bits() / 8
    })
}

/// Drops the stores whose results reach neither an output nor the state.
pub fn remove_unread(steps: &mut Vec<Step>, buffers: &[Buffer]) {
    let mut read = BTreeSet::new();
    let counts = |store: &Store, read: &BTreeSet<_>| {
        !is_scratch(&buffers[store.buffer.0]) || read.contains(&store.buffer)
    };
    for step in steps.iter().rev() {
        // Among stores that repeat, an early one may read what a late one wrote the turn before.
        for store in step.stores().iter().cycle().take(step.stores().len().pow(2)) {
            if counts(store, &read) {
                read.extend(store.buffers());
            }
        }
    }
    steps.retain_mut(|step| match step {
        Step::Store(store) => counts(store, &read),
        Step::Repeat(_, stores) => {
            stores.retain(|store| counts(store, &read));
            !stores.is_empty()
        }
    });
}

/// The first and the last step that touch each buffer of the scratch space.
fn lifetimes(steps: &[Step], buffers: &[Buffer]) -> BTreeMap<BufferId, RangeInclusive<usize>> {
    let mut lives = BTreeMap::<_, RangeInclusive<usize>>::new();
    for (now, step) in steps.iter().enumerate() {
        for id in
            step.stores().iter().flat_map(Store::buffers).filter(|id| is_scratch(&buffers[id.0]))
        {
            lives.entry(id).and_modify(|life| *life = *life.start()..=now).or_insert(now..=now);
        }
    }
    lives
}

/// Lets a store overwrite an operand that it is the last to read, and reads just where it writes.
pub fn overwrite_operands(steps: &mut [Step], buffers: &[Buffer]) {
    let mut lives = lifetimes(steps, buffers);
    let mut successors = BTreeMap::new();
    for (now, step) in steps.iter_mut().enumerate() {
        for store in step.stores_mut() {
            let renamed = |id| successors.get(&id).copied().unwrap_or(id);
            store.value = store.value.with_loads(&mut |buffer, index| (renamed(buffer), index));
            store.buffer = renamed(store.buffer);
        }
        let Step::Store(store @ Store { tile: None, .. }) = step else { continue };
        let Some(own) = lives.get(&store.buffer).filter(|life| *life.start() == now).cloned()
        else {
            continue;
        };
        let kind = |id: BufferId| (buffers[id.0].element, buffers[id.0].len);
        let may_go = |&operand: &BufferId| {
            lives.get(&operand).is_some_and(|life| *life.end() == now)
                && kind(operand) == kind(store.buffer)
                && store
                    .value
                    .loads()
                    .all(|(buffer, index)| buffer != operand || index.is_same(&store.index))
        };
        let operand = store.value.loads().map(|(buffer, _)| buffer).find(may_go);
        if let Some(operand) = operand {
            lives.entry(operand).and_modify(|life| *life = *life.start()..=*own.end());
            successors.insert(store.buffer, operand);
            store.buffer = operand;
        }
    }
}

/// The largest buffer goes first, and each into the lowest gap that holds it. Gives the bytes that all take.
pub fn place(steps: &[Step], buffers: &mut [Buffer]) -> usize {
    let mut lives = Vec::from_iter(lifetimes(steps, buffers));
    lives.sort_by_key(|(id, _)| Reverse(buffers[id.0].bytes()));
    // The bytes that are taken during each step.
    let mut taken = vec![Vec::<Range<usize>>::new(); steps.len()];
    for (id, life) in lives {
        let buffer = &mut buffers[id.0];
        let mut others = taken[life.clone()].concat();
        others.sort_by_key(|range| range.start);
        let past =
            |offset: usize, other: &Range<usize>| match offset + buffer.bytes() <= other.start {
                true => offset,
                false => aligned(offset.max(other.end), buffer),
            };
        let offset = others.iter().fold(0, past);
        buffer.place = Place::Scratch(offset);
        taken[life].iter_mut().for_each(|ranges| ranges.push(offset..offset + buffer.bytes()));
    }
    taken.iter().flatten().map(|range| range.end).max().unwrap_or(0)
}
