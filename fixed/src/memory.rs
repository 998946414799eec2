//! The buffers of a plan, and the access to them.
//!
//! The planner makes sure of each index, so only a debug build checks them again.

const _: () =
    assert!(cfg!(target_endian = "little"), "the weights are printed as little-endian bytes");

/// Bytes that start on a cache line, or on a word where there is no operating system and memory is scarce.
#[derive(Clone)]
#[cfg_attr(target_os = "none", repr(C, align(8)))]
#[cfg_attr(not(target_os = "none"), repr(C, align(64)))]
pub struct Bytes<const N: usize>(pub [u8; N]);

/// The numbers at an offset from `start`.
///
/// # Safety
/// They exist and are aligned, and nothing writes them while the result lives.
#[inline(always)]
pub unsafe fn view<'a, T, const N: usize>(start: *const u8, offset: usize) -> &'a [T; N] {
    // SAFETY: the caller vouches for them.
    unsafe { &*start.add(offset).cast() }
}

/// The same for writing.
///
/// # Safety
/// They exist and are aligned, and nothing else touches them while the result lives.
#[inline(always)]
pub unsafe fn view_mut<'a, T, const N: usize>(start: *mut u8, offset: usize) -> &'a mut [T; N] {
    // SAFETY: the caller vouches for them.
    unsafe { &mut *start.add(offset).cast() }
}

/// # Safety
/// The index is in range.
#[inline(always)]
pub unsafe fn load<T: Copy, const N: usize>(buffer: &[T; N], index: isize) -> T {
    debug_assert!(is_within(index, N));
    // SAFETY: the caller vouches for the index.
    unsafe { *buffer.as_ptr().offset(index) }
}

/// # Safety
/// The index is in range.
#[inline(always)]
pub unsafe fn store<T: Copy, const N: usize>(buffer: &mut [T; N], index: isize, value: T) {
    debug_assert!(is_within(index, N));
    // SAFETY: the caller vouches for the index.
    unsafe { *buffer.as_mut_ptr().offset(index) = value }
}

#[inline(always)]
pub fn is_within(index: isize, size: usize) -> bool {
    (index as usize) < size
}

/// An index from the data, or `last` if it is negative or greater.
#[inline(always)]
pub fn lookup(value: i64, last: usize) -> isize {
    (value as u64).min(last as u64) as isize
}
