//! A file on disk, whose parts are either mapped or copied.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;
use std::vec::Vec;

use crate::stream::Stream;
use crate::{Bytes, Keep};

/// Enough for every signature.
const HEAD: u64 = 512;

/// An ordinary file that is open for reading.
pub struct DiskFile {
    file: File,
    len: usize,
    modified: Option<SystemTime>,
}

impl DiskFile {
    /// Opens the file at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        let kind = path.metadata()?.file_type();
        if !kind.is_file() {
            // Opening a named pipe would wait for its writer.
            return Err(io::Error::other(if kind.is_dir() {
                "it is a folder"
            } else {
                "it is no ordinary file"
            }));
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let len = metadata.len().try_into().map_err(|_| io::ErrorKind::FileTooLarge)?;
        Ok(Self { file, len, modified: metadata.modified().ok() })
    }

    /// The first bytes, which tell the format.
    pub fn head(&self) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.at(0)?.take(HEAD).read_to_end(&mut head).map(|_| head)
    }

    /// Fails if the file at `path` is no longer this one as it was opened, since what was read may
    /// then be of two.
    pub fn expect_still_at(&self, path: &Path) -> io::Result<()> {
        let now = path.metadata()?;
        let is_unchanged = now.len() == self.len as u64 && now.modified().ok() == self.modified;
        is_unchanged
            .then_some(())
            .ok_or_else(|| io::Error::other("it changed while it was read; load it again"))
    }

    /// Its size in bytes.
    #[expect(clippy::len_without_is_empty, reason = "nothing asks")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The mapping ends when the last slice of it is dropped.
    ///
    /// # Safety
    ///
    /// The file must not be written or cut short until then.
    pub(crate) unsafe fn map(&self) -> io::Result<Bytes> {
        // SAFETY: the contract is the same.
        Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&self.file) }?))
    }

    pub(crate) fn copy(&self, range: Range<usize>, keep: &Keep) -> io::Result<Bytes> {
        keep(&mut self.at(range.start)?, range.len())
    }

    pub(crate) fn stream<'a>(&'a self, keep: &'a Keep) -> io::Result<Stream<'a>> {
        Ok(Stream::new(self.at(0)?, self.len, keep))
    }

    /// The file, to be read from `offset` on.
    pub fn at(&self, offset: usize) -> io::Result<&File> {
        (&self.file).seek(SeekFrom::Start(offset as u64)).map(|_| &self.file)
    }
}
