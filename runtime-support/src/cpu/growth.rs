//! Concatenation in place, for a cache that grows at every step.
//!
//! The growing axis lies outermost in memory, so each length of the cache is a prefix of one
//! region. A step writes only behind the longest prefix, and so every older value, in a clone of
//! the state too, stays as it was.

use alloc::sync::Arc;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering;

use burn::backend::flex::FlexTensor;
use burn::tensor::Bytes;
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty};

use super::prelude::*;
use super::tensor::{layout, wrap};
use super::view::flex;
use crate::storage::{CACHE_LINE, Region, uninit, uninit_mut};

pub fn append(parts: &[Value], axis: usize, shape: &[usize]) -> Option<Value> {
    // With fewer axes it is no cache of keys or values, and its readers would not welcome this
    // layout.
    let derived = parts[0].derived_if_any().filter(|_| shape.len() >= 3)?;
    let room = derived.packed.room.get();
    (room.is_some() || derived.may_grow.load(Ordering::Relaxed)).then_some(())?;
    let views: Vec<_> = parts.iter().map(View::of).collect::<Option<_>>()?;
    let size = views[0].element_size;
    let (old_len, len) = (views[0].count() * size, shape.iter().product::<usize>() * size);
    let claimed = room.filter(|(own_axis, region)| *own_axis == axis && region.claim(old_len, len));
    let (region, mut written, new_parts) = match claimed {
        Some((_, region)) => (region.clone(), old_len, &views[1..]),
        None => (Arc::new(Region::new(len)), 0, &views[..]),
    };

    let order =
        Vec::from_iter([axis].into_iter().chain((0..shape.len()).filter(|&other| other != axis)));
    let strides = strides_in_order(shape, &order);
    for view in new_parts {
        // SAFETY: these bytes lie in the part of the region that this call has claimed, and no
        // prefix covers them yet.
        let place = unsafe {
            core::slice::from_raw_parts_mut(region.start.as_ptr().add(written), view.count() * size)
        };
        kernels::copy_strided(size, view.shape, view.bytes, &view.strides, place, &strides);
        written += place.len();
    }
    // SAFETY: the controller hands out exactly `len` bytes, and all of them are initialised.
    let bytes = unsafe {
        Bytes::from_controller(Box::new(Prefix { region: region.clone(), len, copy: None }), len)
    };
    let tensor = FlexTensor::new(bytes, layout(shape, &strides, 0), flex(&parts[0])?.dtype());
    let grown = wrap(tensor, &parts[0], parts[0].element(), shape);
    grown.derived().packed.room.get_or_init(|| Box::new((axis, region)));
    ran(if claimed.is_some() { "append_in_place" } else { "append" });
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
            let mut copy = Buffer::new(self.len);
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
