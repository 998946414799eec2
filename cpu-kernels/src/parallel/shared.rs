//! An output that several threads write.

/// An output of which several tasks write interleaved but disjoint parts.
#[derive(Clone, Copy)]
pub(crate) struct Shared<T>(*mut T);

// SAFETY: it only hands out raw pointers, and whoever writes through one answers for the part being
// theirs.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub(crate) fn new(out: &mut [T]) -> Self {
        Self(out.as_mut_ptr())
    }

    #[inline(always)]
    pub(crate) fn at(&self, offset: usize) -> *mut T {
        self.0.wrapping_add(offset)
    }

    pub(crate) fn skip(&self, offset: usize) -> Self {
        Self(self.at(offset))
    }
}
