//! Reads a file from start to end for prost, so that each tensor lands in memory of its own and
//! nothing is mapped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use prost::bytes::Buf;

use crate::Bytes;

/// Reads so many bytes into memory that is freed with them.
pub type Keep = std::sync::Arc<dyn Fn(&mut dyn Read, usize) -> io::Result<Bytes> + Send + Sync>;

pub struct Stream<'a> {
    /// Its buffer is never empty while bytes remain and nothing has failed.
    reader: BufReader<&'a File>,
    remaining: usize,
    keep: &'a Keep,
    failure: Option<io::Error>,
}

impl<'a> Stream<'a> {
    /// The next `len` bytes of `file`.
    pub fn new(file: &'a File, len: usize, keep: &'a Keep) -> Self {
        let mut stream = Self { reader: BufReader::new(file), remaining: len, keep, failure: None };
        stream.refill();
        stream
    }

    /// Whether all that prost has seen came from the file.
    pub fn finish(self) -> io::Result<()> {
        self.failure.map_or(Ok(()), Err)
    }

    fn attempt<T: Default>(
        &mut self,
        read: impl FnOnce(&mut BufReader<&File>) -> io::Result<T>,
    ) -> T {
        if self.failure.is_some() {
            return T::default();
        }
        read(&mut self.reader).map_err(|cause| self.failure = Some(cause)).unwrap_or_default()
    }

    fn refill(&mut self) {
        if self.remaining > 0 {
            self.attempt(|reader| {
                reader.fill_buf()?.first().map(drop).ok_or(io::ErrorKind::UnexpectedEof.into())
            });
        }
    }
}

impl Buf for Stream<'_> {
    fn remaining(&self) -> usize {
        self.remaining
    }

    /// A `Buf` cannot fail, so after a failure it has zeros, at which decoding soon ends.
    fn chunk(&self) -> &[u8] {
        let bytes = if self.failure.is_some() { &[0; 64] } else { self.reader.buffer() };
        &bytes[..bytes.len().min(self.remaining)]
    }

    fn advance(&mut self, count: usize) {
        self.remaining -= count;
        self.attempt(|reader| reader.seek_relative(count as i64));
        self.refill();
    }

    fn copy_to_bytes(&mut self, len: usize) -> Bytes {
        self.remaining -= len;
        let keep = self.keep;
        let bytes = self.attempt(|reader| keep(reader, len));
        self.refill();
        bytes
    }
}
