//! The model file and its external-data files.

use std::fs::File;
use std::path::{Component, Path, PathBuf};

use prost::Message;
use prost::bytes::Bytes;

use crate::proto::{Entry, ModelProto};
use crate::{Result, Span};

pub struct Files {
    model: Bytes,
    paths: Vec<PathBuf>,
}

impl Files {
    /// Decodes the model. It is mapped, not read, so weights cost nothing.
    pub fn open(path: &Path) -> Result<(Self, ModelProto)> {
        let unreadable = |cause| error!("cannot read the model: {cause}");
        let file = File::open(path).map_err(unreadable)?;
        // SAFETY: like every other input of a build, the file must not change while the compiler reads it.
        let model = Bytes::from_owner(unsafe { memmap2::Mmap::map(&file) }.map_err(unreadable)?);
        let proto = ModelProto::decode(model.clone()).map_err(|cause| error!("not an ONNX model: {cause}"))?;
        Ok((Self { model, paths: vec![path.to_owned()] }, proto))
    }

    pub fn into_paths(self) -> Vec<PathBuf> {
        self.paths
    }

    /// Where a decoded field lies in the model file. prost hands out slices of the buffer that it was given.
    pub fn span_of(&self, field: &Bytes) -> Span {
        let offset = if field.is_empty() { 0 } else { field.as_ptr().addr() - self.model.as_ptr().addr() };
        Span { file: 0, offset, len: field.len() }
    }

    /// Where the `len` bytes of a tensor lie, by its `external_data`.
    pub fn external_span(&mut self, entries: &[Entry], len: usize) -> Result<Span> {
        let entry = |key| entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
        let number = |key, default| match entry(key) {
            Some(text) => text.parse::<usize>().map_err(|_| error!("its external {key} {text:?} is not a number")),
            None => Ok(default),
        };
        let location = entry("location").ok_or_else(|| error!("its external data has no location"))?;
        let (offset, stated) = (number("offset", 0)?, number("length", len)?);
        ensure!(stated == len, "it needs {len} bytes, but its external data has {stated}");

        let (path, size) = self.locate(location)?;
        let end = offset.saturating_add(len);
        ensure!(end as u64 <= size, "it ends at byte {end} of {location:?}, which has only {size}");
        let file = self.paths.iter().position(|known| *known == path).unwrap_or_else(|| {
            self.paths.push(path);
            self.paths.len() - 1
        });
        Ok(Span { file, offset, len })
    }

    /// Finds an external-data file and its size. It ends up in the user's binary, so it must belong to the model.
    fn locate(&self, location: &str) -> Result<(PathBuf, u64)> {
        let leaves = || error!("its external data {location:?} is outside the model's folder");
        if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(leaves());
        }
        let unreadable = |cause| error!("cannot read its external data {location:?}, beside the model: {cause}");
        let model = &self.paths[0];
        let path = model.with_file_name(location);
        let target = path.canonicalize().map_err(unreadable)?;
        // The Hugging Face cache links both the model and its data into another folder.
        let folders = [model.with_file_name(".").canonicalize(), model.canonicalize().map(|m| m.with_file_name(""))];
        if !folders.iter().flatten().any(|folder| target.starts_with(folder)) {
            return Err(leaves());
        }
        Ok((path, target.metadata().map_err(unreadable)?.len()))
    }
}
