//! External data ends up in the user's binary, so only the model's own files may serve.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

const MODEL: &[u8] = include_bytes!("../../../tests/models/external.onnx");
const DATA: &[u8] = include_bytes!("../../../tests/models/external.data");
const LOCATION: &[u8; 13] = b"external.data";

/// A fresh folder with the folders `model` and `other` in it.
fn scratch(name: &str) -> PathBuf {
    let root = crate::scratch(name);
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
    crate::import_file(&root.join("model/net.onnx")).map(|model| model.files.len())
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
fn the_hub_may_keep_either_file_with_its_repository_or_in_the_shared_store() {
    let [own, shared, elsewhere] = ["model/blobs/a", "blobs/12/34", "other/b"];
    for (places, is_marked, is_allowed) in [
        ([shared, "blobs/56/78"], true, true),
        ([own, shared], true, true),
        ([shared, own], true, true),
        ([own, shared], false, false),
        ([shared, elsewhere], true, false),
    ] {
        let root = scratch("hub");
        let snapshot = root.join("model/snapshots/main/onnx");
        for folder in [&snapshot, &root.join("model/blobs"), &root.join("blobs")] {
            fs::create_dir_all(folder).unwrap();
        }
        if is_marked {
            fs::write(root.join("blobs/.huggingface-shared-blobs"), "1").unwrap();
        }
        for ((name, bytes), place) in
            [("net.onnx", MODEL), ("external.data", DATA)].iter().zip(places)
        {
            fs::create_dir_all(root.join(place).parent().unwrap()).unwrap();
            fs::write(root.join(place), bytes).unwrap();
            symlink(root.join(place), snapshot.join(name)).unwrap();
        }
        assert_eq!(
            crate::import_file(&snapshot.join("net.onnx")).is_ok(),
            is_allowed,
            "{places:?}"
        );
    }
}

#[test]
fn data_that_is_elsewhere_missing_or_short_is_refused() {
    let root = scratch("refused");
    fs::write(root.join("other/data"), DATA).unwrap();
    fs::write(root.join("model/truncated.bin"), &DATA[..100]).unwrap();
    symlink("../other/data", root.join("model/linked-to.bin")).unwrap();
    fs::write(root.join("model/a-pointer.bin"), "version https://git-lfs.github.com/spec/v1\n")
        .unwrap();
    fs::create_dir(root.join("model/is-folder.bin")).unwrap();
    let outside = |name| {
        format!(
            "its external data {name:?} is outside the model's folder; save the model with its \
             data beside it"
        )
    };
    let unreadable = |name, cause| {
        format!(
            "cannot read its external data {name:?}: {cause}; put that file beside the model, by \
             that name"
        )
    };
    let short = "it ends at byte 480 of \"truncated.bin\", which has only 100; download or export that file again";
    let pointer = "its external data \"a-pointer.bin\" is a Git LFS pointer; \
                   run `git lfs install` and `git lfs pull` in its repository";
    for (location, message) in [
        (b"../other/data", outside("../other/data")),
        (b"/absolute.bin", outside("/absolute.bin")),
        (b"linked-to.bin", outside("linked-to.bin")),
        (b"truncated.bin", short.to_owned()),
        (b"a-pointer.bin", pointer.to_owned()),
        (b"is-folder.bin", unreadable("is-folder.bin", "it is a folder")),
        (LOCATION, unreadable("external.data", "No such file or directory (os error 2)")),
    ] {
        fs::write(root.join("model/net.onnx"), with_location(location)).unwrap();
        assert_eq!(import(&root), Err(format!("initializer \"weight\": {message}")));
    }
}
