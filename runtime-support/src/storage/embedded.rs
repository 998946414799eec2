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

/// A function that gives a large file. The assembler's `.incbin` reads it, after the optimiser has
/// run.
///
/// The labels are local, so no symbol has to be unique, and the function is never inlined, so the
/// bytes are there once.
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64", not(miri)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __assembled {
    ($path:literal, $incbin:literal) => {{
        $crate::__tracked!($path);

        #[inline(never)]
        fn bytes() -> &'static [u8] {
            let (start, end): (*const u8, *const u8);
            // SAFETY: the code only takes two addresses, between which lie the bytes of a read-only
            // section.
            unsafe {
                ::core::arch::asm!(
                    ".pushsection .rodata.onnx_model, \"a\"",
                    ".balign 64",
                    "2:",
                    $incbin,
                    "3:",
                    ".popsection",
                    "lea {start}, [rip + 2b]",
                    "lea {end}, [rip + 3b]",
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
    ($path:literal, $incbin:literal) => {{
        static BYTES: &[u8] = ::core::include_bytes!($path);
        || BYTES
    }};
}
