//! The bytes that go into the binary.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use onnx_model_ir::{Bytes, MAX_EMBEDDED, Span};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

/// The optimiser copies what `include_bytes!` gives several times over, and the binary has it once
/// for each model. Below this size neither matters.
const MIN_ASSEMBLED_BYTES: u64 = 64 << 10;

/// Bytes that the binary needs without the file around them.
pub enum Excerpt {
    Span(Span),
    Bytes(Bytes),
}

/// For each file, the runtime's `File`.
pub fn whole(files: &[PathBuf]) -> Result<Vec<TokenStream>, String> {
    let size: u64 =
        files.iter().flat_map(|file| file.metadata()).map(|metadata| metadata.len()).sum();
    if size > MAX_EMBEDDED {
        return Err(format!(
            "the model has {size} bytes, and at most {MAX_EMBEDDED} can be embedded; \
             add `weights = \"external\"`, and load it with `from_file`"
        ));
    }
    let embedded = |file: &PathBuf| {
        let (path, metadata) =
            (text(file)?, file.metadata().map_err(|cause| unreadable(file, &cause))?);
        Ok(match metadata.modified().ok().filter(|_| metadata.len() >= MIN_ASSEMBLED_BYTES) {
            Some(modified) => {
                let directive = incbin(path, metadata.len(), modified);
                let mut hasher = DefaultHasher::new();
                (
                    file.canonicalize().map_err(|cause| unreadable(file, &cause))?,
                    metadata.len(),
                    modified,
                )
                    .hash(&mut hasher);
                let symbol = format!("onnx_model_{:016x}", hasher.finish());
                quote!(File::Assembled(assembled!(#path, #symbol, #directive)))
            }
            None => quote!(File::Included(::core::include_bytes!(#path))),
        })
    };
    files.iter().map(embedded).collect()
}

/// An incremental build keeps the old bytes unless this text changes, hence the comment. A model
/// names its own external data, so no character that means anything to the assembler gets through.
fn incbin(path: &str, len: u64, modified: SystemTime) -> String {
    let escaped = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let nanoseconds =
        modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
    format!(
        ".incbin \"{}\" /* {len} bytes at {nanoseconds} */",
        String::from_iter(path.bytes().map(escaped))
    )
}

/// The same for each excerpt.
pub fn excerpts(files: &[PathBuf], excerpts: &[Excerpt]) -> Result<Vec<TokenStream>, String> {
    let embedded = |excerpt: &Excerpt| {
        let literal = match excerpt {
            Excerpt::Bytes(bytes) => Literal::byte_string(bytes),
            Excerpt::Span(span) => {
                let file = &files[span.file];
                Literal::byte_string(&read(file, span).map_err(|cause| unreadable(file, &cause))?)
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

fn text(file: &Path) -> Result<&str, String> {
    file.to_str().ok_or_else(|| format!("{file:?} is not UTF-8"))
}

fn unreadable(file: &Path, cause: &io::Error) -> String {
    format!("cannot read {file:?}: {cause}")
}

fn read(path: &Path, span: &Span) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, vec![0; span.len]);
    file.seek(SeekFrom::Start(span.offset as u64))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

#[test]
fn a_model_too_large_to_embed_is_told_the_cure() {
    // Only sizes are looked at, so one file can stand for many.
    let file = std::env::current_exe().unwrap();
    let copies = MAX_EMBEDDED / file.metadata().unwrap().len() + 1;
    let error = whole(&vec![file; copies as usize]).unwrap_err();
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
        incbin("a\"\n{é", 5, at(1)),
        r#".incbin "a\042\012\173\303\251" /* 5 bytes at 1000000000 */"#
    );
    assert_ne!(incbin("a", 5, at(1)), incbin("a", 5, at(2)));
}
