//! The bytes that go into the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use onnx_model_ir::{Bytes, MAX_EMBEDDED, Span};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::layout::Kept;

/// The optimiser copies what `include_bytes!` gives several times over, and the binary has it once
/// for each model. Below this size neither matters.
const MIN_ASSEMBLED_BYTES: u64 = 64 << 10;

/// Bytes that the binary needs without the file around them.
pub enum Excerpt {
    Span(Span),
    Bytes(Bytes),
}

/// For each file of which something is `kept`, the runtime's `File`.
pub fn files(files: &[PathBuf], kept: &[Kept]) -> Result<Vec<TokenStream>, String> {
    let files = || files.iter().zip(kept);
    let size_of = |file: &PathBuf| file.metadata().map_or(0, |metadata| metadata.len());
    let size: u64 = files().map(|(file, kept)| kept.len(size_of(file))).sum();
    if size > MAX_EMBEDDED {
        return Err(format!(
            "the model has {size} bytes, and at most {MAX_EMBEDDED} can be embedded; \
             add `weights = \"external\"`, and load it with `from_file`"
        ));
    }
    files().map(|(file, kept)| embedded(file, kept)).collect()
}

fn embedded(file: &Path, kept: &Kept) -> Result<TokenStream, String> {
    let path = text(file)?;
    let metadata = file.metadata().map_err(|cause| unreadable(file, &cause))?;
    let ranges = match kept {
        Kept::All => None,
        Kept::Ranges(ranges) => Some(Vec::from_iter(ranges.iter().map(|(range, _)| range.clone()))),
    };
    let included = match &ranges {
        None => quote!(::core::include_bytes!(#path)),
        Some(ranges) => {
            let len = kept.len(0) as usize;
            let ranges = ranges.iter().map(|Range { start, end }| quote!([#start, #end]));
            quote!(&const { excerpt::<#len>(::core::include_bytes!(#path), &[#(#ranges),*]) })
        }
    };
    let is_large = kept.len(metadata.len()) >= MIN_ASSEMBLED_BYTES;
    let Some(modified) = metadata.modified().ok().filter(|_| is_large) else {
        return Ok(quote!(File::Included(#included)));
    };
    let directives = incbin(path, ranges.as_deref(), metadata.len(), modified);
    let mut hasher = DefaultHasher::new();
    let canonical = file.canonicalize().map_err(|cause| unreadable(file, &cause))?;
    (canonical, ranges, metadata.len(), modified).hash(&mut hasher);
    let symbol = format!("onnx_model_{:016x}", hasher.finish());
    Ok(quote!(File::Assembled(assembled!(#path, #symbol, #directives, #included))))
}

/// Includes some ranges of a file, or else all of it.
///
/// An incremental build keeps the old bytes unless this text changes, hence the comment. A model
/// names its own external data, so no character that means anything to the assembler gets through.
fn incbin(path: &str, ranges: Option<&[Range<usize>]>, len: u64, modified: SystemTime) -> String {
    let escaped = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let all = format!(".incbin \"{}\"", String::from_iter(path.bytes().map(escaped)));
    let part = |range: &Range<usize>| format!("{all}, {}, {}\n", range.start, range.len());
    let directives = ranges.map_or(all.clone(), |ranges| ranges.iter().map(part).collect());
    let nanoseconds =
        modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
    format!("{directives} /* {len} bytes at {nanoseconds} */")
}

/// The same for each excerpt.
pub fn excerpts(files: &[PathBuf], excerpts: &[Excerpt]) -> Result<Vec<TokenStream>, String> {
    let embedded = |excerpt: &Excerpt| {
        let literal = match excerpt {
            Excerpt::Bytes(bytes) => Literal::byte_string(bytes),
            Excerpt::Span(span) => {
                let file = &files[span.file];
                Literal::byte_string(&span.read(files).map_err(|cause| unreadable(file, &cause))?)
            }
        };
        Ok(quote!(File::Included(#literal)))
    };
    excerpts.iter().map(embedded).collect()
}

/// An item that rebuilds the crate when the file changes, and leaves nothing in the binary.
pub fn tracked(file: &Path) -> Result<TokenStream, String> {
    let path = text(file)?;
    Ok(quote!(tracked!(#path);))
}

pub fn text(file: &Path) -> Result<&str, String> {
    file.to_str().ok_or_else(|| format!("{file:?} is not UTF-8"))
}

fn unreadable(file: &Path, cause: &io::Error) -> String {
    format!("cannot read {file:?}: {cause}")
}

#[test]
fn a_model_too_large_to_embed_is_told_the_cure() {
    // Only sizes are looked at, so one file can stand for many.
    let file = std::env::current_exe().unwrap();
    let copies = MAX_EMBEDDED / file.metadata().unwrap().len() + 1;
    let kept = Vec::from_iter((0..copies).map(|_| Kept::All));
    let error = files(&vec![file; copies as usize], &kept).unwrap_err();
    assert!(
        error.ends_with(
            r#"can be embedded; add `weights = "external"`, and load it with `from_file`"#
        ),
        "{error}"
    );
}

#[test]
fn the_directive_quotes_its_path_and_changes_with_the_file() {
    let at = |seconds| SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
    assert_eq!(
        incbin("a\"\n{é", None, 5, at(1)),
        r#".incbin "a\042\012\173\303\251" /* 5 bytes at 1000000000 */"#
    );
    assert_ne!(incbin("a", None, 5, at(1)), incbin("a", None, 5, at(2)));
}
