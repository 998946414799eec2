//! The external-data files beside a model.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::string::String;
use std::{format, io};

use crate::wrong_format::{GIT_LFS_CURE, GIT_LFS_POINTER};
use crate::{Bytes, DiskFile, External, Keep, Result};

/// A small model could otherwise have a file copied any number of times.
const MAX_OVERLAP: usize = 4;

pub struct Folder {
    model: PathBuf,
    /// Without it, files are mapped.
    keep: Option<Keep>,
    /// By location.
    mapped: HashMap<String, Bytes>,
    /// The last file that was copied from, with its location. A model may have more files than a
    /// process may open.
    last: Option<(String, DiskFile)>,
    /// By the file that a location resolves to.
    copies: HashMap<PathBuf, Copies>,
}

/// What has been copied out of one file. Tensors may share a range, and then share its copy.
#[derive(Default)]
struct Copies {
    by_range: HashMap<Range<usize>, Bytes>,
    total: usize,
}

impl Folder {
    /// # Safety
    ///
    /// No external-data file may be written or cut short while a slice of it lives.
    pub unsafe fn mapping(model: &Path) -> Self {
        Self::of(model, None)
    }

    pub fn copying(model: &Path, keep: Keep) -> Self {
        Self::of(model, Some(keep))
    }

    fn of(model: &Path, keep: Option<Keep>) -> Self {
        Self {
            model: model.into(),
            keep,
            mapped: HashMap::new(),
            last: None,
            copies: HashMap::new(),
        }
    }

    pub fn read(&mut self, external: &External) -> Result<Bytes> {
        let (location, unreadable) = (&external.location, |cause| external.unreadable(cause));
        let Some(keep) = self.keep.clone() else {
            if !self.mapped.contains_key(location) {
                // SAFETY: only `mapping` makes a folder that does not copy.
                let bytes = unsafe { self.open(external)?.map() };
                self.mapped.insert(location.clone(), bytes.map_err(unreadable)?);
            }
            let file = &self.mapped[location];
            return Ok(file.slice(external.range_in(file.len())?));
        };
        let last = self.last.take().filter(|(last, _)| last == location);
        let file = last.map_or_else(|| self.open(external), |(_, file)| Ok(file))?;
        let (range, path) = (external.range_in(file.len())?, external.path(&self.model)?);
        let copies = self.copies.entry(path.canonicalize().map_err(unreadable)?).or_default();
        if !copies.by_range.contains_key(&range) {
            copies.total += range.len();
            ensure!(
                copies.total / MAX_OVERLAP <= file.len(),
                "the tensors in {location:?} overlap, and come to over {MAX_OVERLAP} times its size"
            );
            copies
                .by_range
                .insert(range.clone(), file.copy(range.clone(), &keep).map_err(unreadable)?);
        }
        let bytes = copies.by_range[&range].clone();
        file.expect_still_at(&path).map_err(unreadable)?;
        self.last = Some((location.clone(), file));
        Ok(bytes)
    }

    /// A model must not be able to put just any file into a binary or a result, so links are
    /// followed and checked.
    fn open(&self, external: &External) -> Result<DiskFile> {
        let (model, location, unreadable) =
            (&self.model, &external.location, |cause| external.unreadable(cause));
        let target = external.path(model)?.canonicalize().map_err(unreadable)?;
        // A cache may link both the model and its data into another folder.
        let folders = [
            model.with_file_name(".").canonicalize(),
            model.canonicalize().map(|m| m.with_file_name("")),
        ];
        let holds_target = |folder: &PathBuf| {
            target.starts_with(folder) || hub_blobs(folder).any(|blobs| target.starts_with(blobs))
        };
        if !folders.iter().flatten().any(holds_target) {
            return Err(external.outside());
        }
        let file = DiskFile::open(&target).map_err(unreadable)?;
        ensure!(
            !file.head().map_err(unreadable)?.starts_with(GIT_LFS_POINTER),
            "its external data {location:?} is a Git LFS pointer; {GIT_LFS_CURE}"
        );
        Ok(file)
    }
}

/// Where the Hugging Face cache keeps files, if `folder` is in one: with their repository, or in
/// the store that all repositories share.
fn hub_blobs(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.ancestors().filter_map(|above| {
        let blobs = above.join("blobs");
        let is_repository = folder.starts_with(above.join("snapshots"));
        (is_repository || blobs.join(".huggingface-shared-blobs").is_file()).then_some(blobs)
    })
}

impl External {
    /// Where the file is for the model at `model`. It need not exist.
    pub fn path(&self, model: &Path) -> Result<PathBuf> {
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        let is_inside = Path::new(&self.location).components().all(descends);
        if is_inside { Ok(model.with_file_name(&self.location)) } else { Err(self.outside()) }
    }

    fn range_in(&self, file_len: usize) -> Result<Range<usize>> {
        let (location, end) = (&self.location, self.offset.saturating_add(self.len));
        ensure!(
            end <= file_len,
            "it ends at byte {end} of {location:?}, which has only {file_len}; download or export \
             that file again"
        );
        Ok(self.offset..end)
    }

    fn unreadable(&self, cause: io::Error) -> String {
        let cure = "put that file beside the model, by that name";
        format!("cannot read its external data {:?}: {cause}; {cure}", self.location)
    }

    fn outside(&self) -> String {
        format!(
            "its external data {:?} is outside the model's folder; save the model with its data \
             beside it",
            self.location
        )
    }
}
