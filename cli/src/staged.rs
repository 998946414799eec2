//! Files that appear whole or not at all, and replace nothing.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// To be asked before the work, so that none is wasted.
pub fn expect_absent(path: &Path) -> Result<()> {
    ensure!(path.symlink_metadata().is_err(), "{path:?} is there already");
    Ok(())
}

/// An empty file in the folder of `path`, which is made if need be.
pub fn beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).with_context(|| format!("cannot make {folder:?}"))?;
    // Unlike an ordinary temporary file, it gets the usual permissions.
    let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
    file.with_context(|| format!("cannot write in {folder:?}"))
}

pub fn publish(file: NamedTempFile, path: &Path) -> Result<()> {
    let published = file.persist_noclobber(path).map_err(|failure| failure.error);
    published.map(drop).with_context(|| format!("cannot write {path:?}"))
}
