//! Buffers, which share the regions of an arena.

use super::*;
use crate::{Buffer, making_weights};

#[test]
fn buffers_are_aligned_and_apart() {
    for_seeds(4, |random| {
        let mut held: Vec<(Buffer, f32)> = Vec::new();
        for mark in (1..=60_u8).map(f32::from) {
            let most = random.pick(&[100, 40_000, 40_000, 1 << 20, 1 << 20, 10 << 20]);
            let length = random.size(0..=most);
            let mut buffer = if random.flag() {
                Buffer::new(length)
            } else {
                making_weights(|| Buffer::new(length))
            };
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
