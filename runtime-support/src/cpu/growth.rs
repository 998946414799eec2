//! Concatenation in place, for a cache that grows at every step.

use alloc::sync::Arc;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use burn::backend::flex::FlexTensor;
use burn::tensor::Bytes;
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty};
use once_cell::race::OnceBox;

use super::prelude::*;
use super::tensor::{layout, wrap};
use super::view::flex;
use crate::storage::{CACHE_LINE, Capacity, uninit, uninit_mut};

/// Memory with room to grow, of which several values may each show a prefix.
struct Region {
    /// Owns the bytes, which are reached through `start` alone.
    _buffer: Buffer,
    start: NonNull<u8>,
    capacity: Capacity,
}

// SAFETY: a byte is written only by the one call that has claimed it, and before any prefix lets it
// be read.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

/// The region that a value starts.
#[derive(Default)]
struct Start(OnceBox<Arc<Region>>);

fn region_of(x: &Value) -> Option<&Arc<Region>> {
    x.attachments().find::<Start>()?.0.get()
}

pub(super) fn has_grown(x: &Value) -> bool {
    region_of(x).is_some()
}

pub fn append(parts: &[Value], axis: usize, shape: &[usize], run: &Run) -> Option<Value> {
    let past = &parts[0];
    // With fewer axes it is no cache of keys or values, and its readers would not welcome this
    // layout.
    (shape.len() >= 3 && (has_grown(past) || run.carries(past.address()))).then_some(())?;
    let views: Vec<_> = parts.iter().map(|part| View::of(part, run)).collect::<Option<_>>()?;
    let size = views[0].element_size;
    let count: usize = views.iter().map(View::count).sum();
    let claimed = region_of(past).filter(|region| region.capacity.claim(axis, past.count(), count));
    let (region, first, new_parts) = match claimed {
        Some(region) => (region.clone(), past.count(), &views[1..]),
        None => {
            let capacity = Capacity::new(axis, count);
            let mut buffer = Buffer::new(capacity.total() * size, run);
            let start = NonNull::from(buffer.as_mut::<u8>()).cast();
            (Arc::new(Region { _buffer: buffer, start, capacity }), 0, &views[..])
        }
    };
    // SAFETY: these are the elements that this call has claimed, and no prefix covers them yet. The
    // region was made for elements of the past's size.
    let mut place = unsafe {
        let start = region.start.as_ptr().add(first * size);
        core::slice::from_raw_parts_mut(start, (count - first) * size)
    };
    let others = (0..shape.len()).filter(|&other| other != axis);
    let strides = strides_in_order(shape, &Vec::from_iter([axis].into_iter().chain(others)));
    for view in new_parts {
        let own = place.split_off_mut(..view.count() * size)?;
        kernels::copy_strided(
            size,
            view.shape,
            view.bytes,
            &view.strides,
            own,
            &strides,
            run.kernels(),
        );
    }
    let len = count * size;
    // SAFETY: the controller hands out exactly `len` bytes, and all of them are initialised.
    let bytes = unsafe {
        Bytes::from_controller(Box::new(Prefix { region: region.clone(), len, copy: None }), len)
    };
    let tensor = FlexTensor::new(bytes, layout(shape, &strides, 0), flex(past, run)?.dtype());
    let grown = wrap(tensor, past, past.element(), shape);
    grown.attachments().get::<Start>().0.get_or_init(|| Box::new(region));
    run.note(if claimed.is_some() { "append_in_place" } else { "append" }, None);
    Some(grown)
}

/// The first bytes of a region. Other prefixes share them, so a write goes to a copy.
struct Prefix {
    region: Arc<Region>,
    len: usize,
    copy: Option<Buffer>,
}

impl Prefix {
    fn shared(&self) -> &[u8] {
        // SAFETY: these bytes were written before this prefix was made, and never are again.
        unsafe { core::slice::from_raw_parts(self.region.start.as_ptr(), self.len) }
    }
}

impl AllocationController for Prefix {
    fn alloc_align(&self) -> usize {
        CACHE_LINE
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Native
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> core::result::Result<&mut [MaybeUninit<u8>], AccessError> {
        let copy = self.copy.take().unwrap_or_else(|| {
            let mut copy = Run::standalone(|run| Buffer::new(self.len, run));
            copy.as_mut().copy_from_slice(self.shared());
            copy
        });
        // SAFETY: the contract is the same.
        Ok(unsafe { uninit_mut(self.copy.insert(copy).as_mut()) })
    }

    fn memory(&self, _: AccessPolicy) -> core::result::Result<&[MaybeUninit<u8>], AccessError> {
        Ok(uninit(self.copy.as_ref().map_or(self.shared(), Buffer::bytes)))
    }
}
