//! A value in a thread-local for the length of a scope.

use core::cell::RefCell;
use std::thread::LocalKey;

pub type Slot<T> = LocalKey<RefCell<T>>;

/// Puts back what a slot held, even after a panic.
pub struct Replaced<T: Default + 'static> {
    slot: &'static Slot<T>,
    pub old: T,
}

impl<T: Default> Replaced<T> {
    pub fn new(slot: &'static Slot<T>, new: T) -> Self {
        Self { slot, old: slot.replace(new) }
    }
}

impl<T: Default> Drop for Replaced<T> {
    fn drop(&mut self) {
        // A model may run from the destructor of another thread-local.
        _ = self.slot.try_with(|slot| slot.replace(core::mem::take(&mut self.old)));
    }
}
