//! How the bytes of a file get into the binary.

/// A file in the binary, or a part of one.
pub enum File {
    Included(&'static [u8]),
    /// Made by [`assembled!`](crate::__assembled).
    Assembled(fn() -> &'static [u8]),
}

impl File {
    pub(crate) fn bytes(&self) -> &'static [u8] {
        match self {
            Self::Included(bytes) => bytes,
            Self::Assembled(bytes) => bytes(),
        }
    }
}

/// Joins some ranges of a file, each a start and an end. It runs in the compiler, so the rest of the
/// file stays out of the binary.
pub const fn excerpt<const LEN: usize>(file: &[u8], mut ranges: &[[usize; 2]]) -> [u8; LEN] {
    let mut joined = [0; LEN];
    let mut rest = joined.as_mut_slice();
    while let [[start, end], later @ ..] = ranges {
        let (part, others) = rest.split_at_mut(*end - *start);
        part.copy_from_slice(file.split_at(*end).0.split_at(*start).1);
        (rest, ranges) = (others, later);
    }
    joined
}

/// Rebuilds the crate when the file changes, and leaves nothing in the binary.
#[doc(hidden)]
#[macro_export]
macro_rules! __tracked {
    ($path:literal) => {
        const _: () = {
            // A constant would be evaluated, and an incremental build would store the result.
            #[allow(dead_code)]
            #[inline(never)]
            fn never_called() {
                let _ = ::core::include_bytes!($path);
            }
        };
    };
}

/// A function that gives a large file, or a part of it. The assembler's `.incbin` reads it, after the optimiser has
/// run.
///
/// `$symbol` stands for the file. The assembler and the linker keep one section of that name, so
/// the bytes are there once, however many models are made from them.
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64", not(miri)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __assembled {
    ($path:literal, $symbol:literal, $incbin:literal, $included:expr) => {{
        $crate::__tracked!($path);

        #[inline(never)]
        #[allow(named_asm_labels, reason = "`.ifndef` guards them")]
        fn bytes() -> &'static [u8] {
            let (start, end): (*const u8, *const u8);
            // SAFETY: the code only takes two addresses, between which lie the bytes of a read-only
            // section.
            unsafe {
                ::core::arch::asm!(
                    ::core::concat!(".ifndef ", $symbol),
                    ::core::concat!(".pushsection .rodata.", $symbol, ", \"aG\", @progbits, ", $symbol, ", comdat"),
                    ::core::concat!(".weak ", $symbol, ", ", $symbol, "_end"),
                    ::core::concat!(".hidden ", $symbol, ", ", $symbol, "_end"),
                    ".balign 64",
                    ::core::concat!($symbol, ":"),
                    $incbin,
                    ::core::concat!($symbol, "_end:"),
                    ".popsection",
                    ".endif",
                    ::core::concat!("lea {start}, [rip + ", $symbol, "]"),
                    ::core::concat!("lea {end}, [rip + ", $symbol, "_end]"),
                    start = out(reg) start,
                    end = out(reg) end,
                    options(nomem, nostack, preserves_flags),
                );
                ::core::slice::from_raw_parts(start, end.addr() - start.addr())
            }
        }
        bytes
    }};
}

/// On the targets where the assembly has not been tested.
#[cfg(not(all(
    target_os = "linux",
    target_arch = "x86_64",
    target_pointer_width = "64",
    not(miri)
)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __assembled {
    ($path:literal, $symbol:literal, $incbin:literal, $included:expr) => {{
        static BYTES: &[u8] = $included;
        || BYTES
    }};
}
