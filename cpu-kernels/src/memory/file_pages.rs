//! Takes the pages of an embedded weight out of the process's resident set, once the weight has
//! been packed.

use alloc::vec;
use std::fs::File;
use std::os::unix::fs::FileExt;

/// Smaller weights are not worth the system calls.
const MIN_BYTES: usize = 128 << 10;
/// In an entry of Linux's page map: the page is present, and is a file's own rather than a private
/// copy.
const MAPPED_FROM_FILE: u64 = 1 << 63 | 1 << 61;

/// Says that `bytes` will not be read again soon. Where they are a file's pages, the process lets
/// go of them. They stay in the page cache, and reading them maps them again.
pub fn release_file_pages(bytes: &[u8]) {
    // SAFETY: the call has no conditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let bytes = bytes.get(bytes.as_ptr().addr().wrapping_neg() % page..).unwrap_or_default();
    let (start, count) = (bytes.as_ptr(), bytes.len() / page);
    if bytes.len() >= MIN_BYTES && are_mapped_from_file(start.addr() / page, count) {
        // SAFETY: each page is the file's, and cannot be written while it is borrowed, so it comes
        // back the same.
        unsafe { libc::madvise(start.cast_mut().cast(), count * page, libc::MADV_DONTNEED) };
    }
}

/// Other pages would lose their contents. Even a program's constants can be such, if it unpacked
/// itself.
fn are_mapped_from_file(first_page: usize, count: usize) -> bool {
    const ENTRY: usize = size_of::<u64>();
    let mut entries = vec![0; count * ENTRY];
    let read = |map: File| map.read_exact_at(&mut entries, (first_page * ENTRY) as u64);
    File::open("/proc/self/pagemap").and_then(read).is_ok()
        && entries
            .as_chunks()
            .0
            .iter()
            .all(|&entry| u64::from_ne_bytes(entry) & MAPPED_FROM_FILE == MAPPED_FROM_FILE)
}
