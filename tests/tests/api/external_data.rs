//! External data ends up in the user's binary, so only the model's own files may serve.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

const MODEL: &[u8] = include_bytes!("../../models/external.onnx");
const DATA: &[u8] = include_bytes!("../../models/external.data");
const LOCATION: &[u8; 13] = b"external.data";

/// A fresh folder with the folders `model` and `other` in it.
fn scratch(name: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&root);
    for folder in ["model", "other"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    root
}

/// The model with another location of the same length, which keeps the protobuf valid.
fn with_location(location: &[u8; 13]) -> Vec<u8> {
    let at = MODEL.windows(LOCATION.len()).position(|bytes| bytes == LOCATION).unwrap();
    [&MODEL[..at], location, &MODEL[at + LOCATION.len()..]].concat()
}

fn import(root: &Path) -> Result<usize, String> {
    let imported = onnx_model_ir::import(&root.join("model/net.onnx"), &onnx_model_ir::Options::default());
    imported.map(|model| model.files.len()).map_err(|error| error.to_string())
}

#[test]
fn a_cache_may_link_the_model_and_its_data_into_one_folder() {
    let root = scratch("linked");
    for (link, blob, bytes) in [("net.onnx", "a", MODEL), ("external.data", "b", DATA)] {
        fs::write(root.join("other").join(blob), bytes).unwrap();
        symlink(format!("../other/{blob}"), root.join("model").join(link)).unwrap();
    }
    assert_eq!(import(&root), Ok(2));
}

#[test]
fn data_that_is_elsewhere_missing_or_short_is_refused() {
    let root = scratch("refused");
    fs::write(root.join("other/data"), DATA).unwrap();
    fs::write(root.join("model/truncated.bin"), &DATA[..100]).unwrap();
    symlink("../other/data", root.join("model/linked-to.bin")).unwrap();
    for (location, message) in [
        (b"../other/data", "its external data \"../other/data\" is outside the model's folder"),
        (b"/absolute.bin", "its external data \"/absolute.bin\" is outside the model's folder"),
        (b"linked-to.bin", "its external data \"linked-to.bin\" is outside the model's folder"),
        (b"truncated.bin", "it ends at byte 480 of \"truncated.bin\", which has only 100"),
        (LOCATION, "cannot read its external data \"external.data\", beside the model"),
    ] {
        fs::write(root.join("model/net.onnx"), with_location(location)).unwrap();
        let error = import(&root).unwrap_err();
        assert!(error.starts_with(&format!("initializer \"weight\": {message}")), "{error}");
    }
}
