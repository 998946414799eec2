//! Buffers, which share the regions of an arena.

use super::*;
use crate::Buffer;

#[test]
fn buffers_are_aligned_and_apart() {
    for_seeds(4, |random| {
        let lease = lease();
        let mut held: Vec<(Buffer, f32)> = Vec::new();
        for mark in (1..=60_u8).map(f32::from) {
            let most = random.pick(&[100, 40_000, 40_000, 1 << 20, 1 << 20, 10 << 20]);
            let length = random.size(0..=most);
            let context = if random.flag() { lease.context() } else { lease.weights_context() };
            let mut buffer = context.buffer(length);
            assert!(buffer.len() == length && buffer.as_ptr().addr().is_multiple_of(64));
            buffer.fill(mark);
            held.push((buffer, mark));
            while !held.is_empty() && random.size(0..=4) < 2 {
                let (buffer, mark) = held.swap_remove(random.size(0..=held.len() - 1));
                assert!(buffer.iter().all(|&float| float == mark));
            }
        }
    });
}

#[test]
fn a_buffer_outlives_its_model() {
    let memory = ModelMemory::default();
    let mut buffers = [10, 1 << 20].map(|length| memory.lease().context().buffer(length));
    buffers.iter_mut().for_each(|buffer| buffer.fill(1.0));
    drop(memory);
    assert!(buffers.iter().all(|buffer| buffer.iter().all(|&float| float == 1.0)));
}

/// Linux would grant each of these, since none is touched.
#[test]
#[cfg(all(feature = "std", target_os = "linux"))]
fn a_buffer_beyond_the_available_memory_is_refused() {
    let memory = ModelMemory::default();
    let lease = memory.lease();
    let length = (crate::memory::memory_limit() / 4) as usize - (1 << 20);
    assert!(lease.context().try_buffer(length).is_none());
    assert!(lease.context().try_buffer(1 << 24).is_some());
}

#[test]
#[cfg(all(feature = "std", target_os = "linux"))]
fn releasing_pages_changes_no_byte() {
    static EMBEDDED: [u8; 1 << 20] = [7; 1 << 20];
    for bytes in [&EMBEDDED[3..], &vec![7; 1 << 20], &EMBEDDED[1..2], &[]] {
        for _ in 0..2 {
            assert!(core::hint::black_box(bytes).iter().all(|&byte| byte == 7));
            crate::release_file_pages(bytes);
        }
    }
}
