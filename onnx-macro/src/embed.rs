//! The bytes that go into the binary.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use onnx_model_ir::Span;
use proc_macro2::{Literal, TokenStream};
use quote::quote;

/// Linkers start to fail above this.
const MAX_EMBEDDED_BYTES: u64 = 1_500_000_000;

/// The list of the files' contents.
pub fn whole(files: &[PathBuf]) -> Result<TokenStream, String> {
    let size: u64 = files.iter().flat_map(|file| file.metadata()).map(|metadata| metadata.len()).sum();
    if size > MAX_EMBEDDED_BYTES {
        return Err(format!(
            "the model has {size} bytes, and at most {MAX_EMBEDDED_BYTES} can be embedded; \
             add `weights = \"external\"`, and load it with `from_file`"
        ));
    }
    let files = files.iter().map(|file| included(file)).collect::<Result<Vec<_>, _>>()?;
    Ok(quote!(&[#(#files),*]))
}

/// The list of some parts of the files.
pub fn excerpts(files: &[PathBuf], spans: &[Span]) -> Result<TokenStream, String> {
    let excerpt = |span: &Span| {
        let file = &files[span.file];
        read(file, span)
            .map(|bytes| Literal::byte_string(&bytes))
            .map_err(|cause| format!("cannot read {file:?}: {cause}"))
    };
    let (model, excerpts) = (included(&files[0])?, spans.iter().map(excerpt).collect::<Result<Vec<_>, _>>()?);
    Ok(quote!({
        // Rebuilds the crate when the model changes, and leaves nothing in the binary.
        const _: () = {
            let _ = #model;
        };
        &[#(#excerpts),*]
    }))
}

fn included(file: &Path) -> Result<TokenStream, String> {
    let path = file.to_str().ok_or_else(|| format!("{file:?} is not UTF-8"))?;
    Ok(quote!(::core::include_bytes!(#path)))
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
    let copies = MAX_EMBEDDED_BYTES / file.metadata().unwrap().len() + 1;
    let error = whole(&vec![file; copies as usize]).unwrap_err();
    assert!(error.ends_with(r#"can be embedded; add `weights = "external"`, and load it with `from_file`"#), "{error}");
}
