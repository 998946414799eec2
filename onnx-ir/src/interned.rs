//! The names and shapes of ports are `'static`, as those that the macro prints are. Each distinct one is
//! stored once and for good, so importing a model again costs nothing.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::{Extent, Result, Type};

/// The bytes that those of all models may take.
const MOST_IN_ALL: usize = 256 << 20;

#[derive(Default)]
struct Store {
    names: HashSet<&'static str>,
    shapes: HashSet<&'static [Extent]>,
    types: HashSet<&'static Type>,
    bytes: usize,
}

fn store() -> MutexGuard<'static, Store> {
    static STORE: LazyLock<Mutex<Store>> = LazyLock::new(Mutex::default);
    STORE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn name(name: &str) -> Result<&'static str> {
    let Store { names, bytes, .. } = &mut *store();
    stored(names, bytes, name.into())
}

pub fn shape(shape: Vec<Extent>) -> Result<&'static [Extent]> {
    let Store { shapes, bytes, .. } = &mut *store();
    stored(shapes, bytes, shape.into())
}

pub fn item_type(item: Type) -> Result<&'static Type> {
    let Store { types, bytes, .. } = &mut *store();
    stored(types, bytes, item.into())
}

fn stored<T: ?Sized + Eq + Hash>(
    known: &mut HashSet<&'static T>,
    bytes: &mut usize,
    item: Box<T>,
) -> Result<&'static T> {
    /// About what the allocator and the set add.
    const OVERHEAD: usize = 48;
    if let Some(known) = known.get(&*item) {
        return Ok(known);
    }
    let total = *bytes + size_of_val(&*item) + OVERHEAD;
    let most = MOST_IN_ALL >> 20;
    ensure!(
        total <= MOST_IN_ALL,
        "the distinct names and shapes of all models' inputs and outputs have reached {most} MiB, which is the limit"
    );
    *bytes = total;
    let item = &*Box::leak(item);
    known.insert(item);
    Ok(item)
}
