//! From floats to integers. Rust's own cast saturates, and so is not vectorised.

use pulp::bytemuck::{Pod, bytes_of};

use crate::simd::{Level, vectorized};

/// Drops the fraction of each `f32`, and writes the lowest `size` bytes of the integer: 1, 2, 4 or
/// 8. Neither side needs alignment. Returns whether all fit an `i32`; the others become zero.
pub fn truncate(floats: &[u8], size: usize, out: &mut [u8]) -> bool {
    let floats = floats.as_chunks().0;
    assert!(matches!(size, 1 | 2 | 4 | 8), "there are no such integers");
    assert_eq!(out.len(), floats.len() * size, "the output has the wrong length");
    let level = Level::current();
    vectorized!(level, |S| match size {
        8 => truncate_to(floats, out, i64::from),
        4 => truncate_to(floats, out, i32::from),
        2 => truncate_to(floats, out, |int| int as u16),
        _ => truncate_to(floats, out, |int| int as u8),
    })
}

#[inline(always)]
fn truncate_to<T: Pod>(floats: &[[u8; 4]], out: &mut [u8], narrow: impl Fn(i32) -> T) -> bool {
    let mut misfits = 0;
    for (out, &float) in out.chunks_exact_mut(size_of::<T>()).zip(floats) {
        let float = f32::from_ne_bytes(float);
        let fits = float.abs() < i32::MAX as f32;
        misfits |= u32::from(!fits);
        // SAFETY: it is finite and in range.
        let int = unsafe { (if fits { float } else { 0.0 }).to_int_unchecked() };
        out.copy_from_slice(bytes_of(&narrow(int)));
    }
    misfits == 0
}
