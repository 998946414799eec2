//! The external-data files beside a model.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Component, Path, PathBuf};
use std::string::String;
use std::{format, io};

use crate::mistaken::{GIT_LFS_CURE, GIT_LFS_POINTER};
use crate::{Bytes, External, Result};

pub struct Folder {
    model: PathBuf,
    /// By location.
    mapped: HashMap<String, Bytes>,
}

/// The mapping ends when the last slice of it is dropped.
pub fn map(path: &Path) -> io::Result<Bytes> {
    let kind = path.metadata()?.file_type();
    if !kind.is_file() {
        // Opening a named pipe would wait for its writer.
        return Err(io::Error::other(if kind.is_dir() { "it is a folder" } else { "it is no ordinary file" }));
    }
    // SAFETY: the mapping is read-only, and the file must not be written while it lasts. A build asks that of all its
    // inputs, and `from_file` states it as its condition.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&File::open(path)?) }?))
}

impl Folder {
    pub fn of(model: &Path) -> Self {
        Self { model: model.into(), mapped: HashMap::new() }
    }

    pub fn read(&mut self, external: &External) -> Result<Bytes> {
        let External { location, offset, len } = external;
        if !self.mapped.contains_key(location) {
            self.mapped.insert(location.clone(), self.open(external)?);
        }
        let (file, end) = (&self.mapped[location], offset.saturating_add(*len));
        ensure!(
            end <= file.len(),
            "it ends at byte {end} of {location:?}, which has only {}; download or export that file again",
            file.len()
        );
        Ok(file.slice(*offset..end))
    }

    /// A model must not be able to put just any file into a binary or a result, so links are followed and checked.
    fn open(&self, external: &External) -> Result<Bytes> {
        let (model, location) = (&self.model, &external.location);
        let unreadable = |cause| {
            format!("cannot read its external data {location:?}: {cause}; put that file beside the model, by that name")
        };
        let target = external.path(model)?.canonicalize().map_err(unreadable)?;
        // The Hugging Face cache links both the model and its data into another folder.
        let folders = [model.with_file_name(".").canonicalize(), model.canonicalize().map(|m| m.with_file_name(""))];
        if !folders.iter().flatten().any(|folder| target.starts_with(folder)) {
            return Err(external.outside());
        }
        let file = map(&target).map_err(unreadable)?;
        ensure!(
            !file.starts_with(GIT_LFS_POINTER),
            "its external data {location:?} is a Git LFS pointer; {GIT_LFS_CURE}"
        );
        Ok(file)
    }
}

impl External {
    /// Where the file is for the model at `model`. It need not exist.
    pub fn path(&self, model: &Path) -> Result<PathBuf> {
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        let is_inside = Path::new(&self.location).components().all(descends);
        if is_inside { Ok(model.with_file_name(&self.location)) } else { Err(self.outside()) }
    }

    fn outside(&self) -> String {
        format!(
            "its external data {:?} is outside the model's folder; save the model with its data beside it",
            self.location
        )
    }
}
