//! Any elementwise function over any type of number. Blocks are widened to 64-bit words, so that the code grows with
//! the sum of the types and the functions, not with their product.

use crate::axes::{Axes, Axis};
use crate::parallel::{self, MEMORY_COST};
use crate::shape::{assert_disjoint, assert_in_bounds, volume};

/// The words of a block.
const BLOCK: usize = 256;
const MAX_OPERANDS: usize = 3;
/// The output, and then the operands.
const VIEWS: usize = 1 + MAX_OPERANDS;

/// A type of number. As a word, an integer is extended by its own sign, and a float is the bits of an `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the types")]
#[rustfmt::skip]
pub enum Number { F64, F32, I64, I32, I16, I8, U64, U32, U16, U8 }

impl Number {
    /// In bytes.
    pub fn size(self) -> usize {
        match self {
            Self::F64 | Self::I64 | Self::U64 => 8,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::I16 | Self::U16 => 2,
            Self::I8 | Self::U8 => 1,
        }
    }
}

/// A view of numbers whose shape is given elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct Numbers<'a> {
    /// Their type.
    pub number: Number,
    /// The elements at any alignment, starting with the view's first.
    pub bytes: &'a [u8],
    /// For each axis, the distance between elements along it. Zero broadcasts.
    pub strides: &'a [usize],
}

/// Fills a block of words from an equally long block of each operand.
pub type WordFunction<'a> = dyn Fn(&[&[i64]], &mut [i64]) + Sync + 'a;

/// Applies `function` to at most three operands. The result fills `out` without gaps, with the axes in any order.
/// Where `number` is narrower than a word, integers lose their high bits and floats are rounded.
pub fn map_words(
    shape: &[usize],
    operands: &[Numbers],
    function: &WordFunction,
    number: Number,
    out: &mut [u8],
    out_strides: &[usize],
) {
    let (count, size, mut strides) = (volume(shape), number.size(), [out_strides; VIEWS]);
    assert!(operands.len() <= MAX_OPERANDS, "the function has too many operands");
    assert_eq!(out.len(), volume(&[count, size]), "the output has the wrong length");
    assert_in_bounds("the output", count, shape, out_strides);
    assert_disjoint("the output", shape, out_strides);
    for (operand, own) in operands.iter().zip(&mut strides[1..]) {
        assert_in_bounds("an operand", operand.bytes.len() / operand.number.size(), shape, operand.strides);
        *own = operand.strides;
    }
    let mut axes = Axes::new(shape, strides);
    let (run, rows) = (axes.pop(), axes.pop());
    parallel::for_rows(out, size, count.saturating_mul(VIEWS * MEMORY_COST), &|elements, out| {
        let (first, mut blocks, mut result) = (elements.start, [[0; BLOCK]; MAX_OPERANDS], [0; BLOCK]);
        axes.for_blocks([rows, run], elements, BLOCK, |offsets, count, length| {
            let result = &mut result[..count * length];
            for (view, (operand, block)) in (1..).zip(operands.iter().zip(&mut blocks)) {
                let run = Axis { size: length, strides: [run.strides[view]] };
                operand.widen(offsets[view], rows.strides[view], run, &mut block[..result.len()]);
            }
            function(&blocks.each_ref().map(|block| &block[..result.len()])[..operands.len()], result);
            narrow(result, number, &mut out[(offsets[0] - first) * size..]);
        });
    });
}

impl Numbers<'_> {
    /// Fills `words` with runs, the first at `offset` and the others `row_stride` apart.
    fn widen(&self, offset: usize, row_stride: usize, run: Axis<1>, words: &mut [i64]) {
        macro_rules! from {
            ($type:ty, $widen:expr) => {{
                let word = |bytes: &_| $widen(<$type>::from_ne_bytes(*bytes));
                for (row, words) in words.chunks_exact_mut(run.size).enumerate() {
                    let from = &self.bytes.as_chunks().0[offset + row * row_stride..];
                    match run.strides {
                        [0] => words.fill(word(&from[0])),
                        [1] => words.iter_mut().zip(from).for_each(|(to, from)| *to = word(from)),
                        [step] => words.iter_mut().enumerate().for_each(|(at, to)| *to = word(&from[at * step])),
                    }
                }
            }};
        }
        match self.number {
            Number::F64 | Number::I64 | Number::U64 => from!(i64, i64::from),
            Number::F32 => from!(f32, |float| f64::from(float).to_bits().cast_signed()),
            Number::I32 => from!(i32, i64::from),
            Number::I16 => from!(i16, i64::from),
            Number::I8 => from!(i8, i64::from),
            Number::U32 => from!(u32, i64::from),
            Number::U16 => from!(u16, i64::from),
            Number::U8 => from!(u8, i64::from),
        }
    }
}

fn narrow(words: &[i64], number: Number, out: &mut [u8]) {
    fn each<const SIZE: usize>(words: &[i64], out: &mut [u8], bytes: impl Fn(i64) -> [u8; SIZE]) {
        out.as_chunks_mut().0.iter_mut().zip(words).for_each(|(to, &word)| *to = bytes(word));
    }
    match number {
        Number::F64 | Number::I64 | Number::U64 => each(words, out, i64::to_ne_bytes),
        Number::F32 => each(words, out, |word| (f64::from_bits(word.cast_unsigned()) as f32).to_ne_bytes()),
        Number::I32 | Number::U32 => each(words, out, |word| (word as u32).to_ne_bytes()),
        Number::I16 | Number::U16 => each(words, out, |word| (word as u16).to_ne_bytes()),
        Number::I8 | Number::U8 => each(words, out, |word| [word as u8]),
    }
}
