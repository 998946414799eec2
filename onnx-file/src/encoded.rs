//! How a file spells numbers.

use alloc::vec::Vec;

use crate::Bytes;

/// Numbers as a file spells them. Those narrower than a byte follow each other without gaps, from
/// the low bits on.
#[derive(Clone)]
pub struct Encoded {
    /// A part of the file, unless that has the numbers in several pieces.
    pub bytes: Bytes,
    /// The spelling.
    pub encoding: Encoding,
}

/// How a file spells numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Little-endian, as in `raw_data`.
    Raw,
    /// One protobuf varint per element, or per byte of elements that share one.
    Varint,
}

impl Encoded {
    /// The bits of each element, or of each byte if several elements share one. Bits above `bits`
    /// mean nothing.
    pub fn words(&self, bits: usize) -> Vec<u64> {
        let number = |digits: &[u8], bits: u32| {
            digits
                .iter()
                .rev()
                .fold(0, |word, &digit| word << bits | u64::from(digit) & ((1 << bits) - 1))
        };
        match self.encoding {
            Encoding::Raw if bits == 6 => {
                let sixes = |bytes: &[u8]| {
                    let group = number(bytes, 8);
                    (0..bytes.len() * 8 / 6).map(move |at| group >> (6 * at))
                };
                self.bytes.chunks(3).flat_map(sixes).collect()
            }
            Encoding::Raw => {
                self.bytes.chunks(bits.div_ceil(8)).map(|bytes| number(bytes, 8)).collect()
            }
            Encoding::Varint => varints(&self.bytes).map(|varint| number(varint, 7)).collect(),
        }
    }

    /// The same numbers in [`Encoding::Raw`].
    pub fn into_raw(self, bits: usize) -> Bytes {
        let low_bytes = |word: u64| word.to_le_bytes().into_iter().take(bits.div_ceil(8));
        match self.encoding {
            Encoding::Raw => self.bytes,
            Encoding::Varint if bits == 6 => {
                let group = |sixes: &[u64]| {
                    let word = sixes.iter().rev().fold(0, |word, six| word << 6 | six & 63);
                    word.to_le_bytes().into_iter().take((sixes.len() * 6).div_ceil(8))
                };
                self.words(bits).chunks(4).flat_map(group).collect()
            }
            Encoding::Varint => self.words(bits).into_iter().flat_map(low_bytes).collect(),
        }
    }
}

/// What one of the [`Encoded::words`] takes in [`Encoding::Raw`].
pub(crate) fn word_bits(bits: usize) -> usize {
    if bits == 6 { bits } else { bits.next_multiple_of(8) }
}

pub(crate) fn varints(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| byte & 0x80 == 0)
}
