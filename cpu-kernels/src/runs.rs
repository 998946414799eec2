//! A caller's own loops, on the threads and over strided, broadcast operands of any type.
//!
//! An elementwise function sees only contiguous runs, so each pair of a type and an operation costs it one
//! small loop.

use alloc::vec::Vec;
use core::ops::Range;

use crate::axes::{Axes, Axis, Block};
use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::shape::{assert_disjoint, assert_in_bounds, volume};

/// The most elements of a run, so that three gathered ones fit the first-level cache.
const RUN: usize = 1024;
const MAX_OPERANDS: usize = 3;
/// The output, and then the operands.
const VIEWS: usize = 1 + MAX_OPERANDS;

/// A view whose shape is given elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct Elements<'a> {
    /// The bytes of each: 1, 2, 4 or 8.
    pub size: usize,
    /// At any alignment, starting with the view's first element.
    pub bytes: &'a [u8],
    /// For each axis, the distance between elements along it. Zero broadcasts.
    pub strides: &'a [usize],
}

/// Fills a run of the output from as many elements of each operand.
pub type RunFunction<'a> = dyn Fn(&[&[u8]], &mut [u8]) + Sync + 'a;

/// Fills the rows with these numbers.
pub type RowFunction<'a> = dyn Fn(Range<usize>, &mut [u8], &Context) + Sync + 'a;

/// Applies `function` to at most three operands. The result has elements of `size` bytes, and fills
/// `out` without gaps, with the axes in any order.
pub fn map_runs(
    shape: &[usize],
    operands: &[Elements],
    function: &RunFunction,
    size: usize,
    out: &mut [u8],
    out_strides: &[usize],
    context: &Context,
) {
    let (count, mut strides) = (volume(shape), [out_strides; VIEWS]);
    assert!(operands.len() <= MAX_OPERANDS, "the function has too many operands");
    assert_eq!(out.len(), volume(&[count, size]), "the output has the wrong length");
    assert_in_bounds("the output", count, shape, out_strides);
    assert_disjoint("the output", shape, out_strides);
    for (operand, own) in operands.iter().zip(&mut strides[1..]) {
        assert_in_bounds("an operand", operand.bytes.len() / operand.size, shape, operand.strides);
        *own = operand.strides;
    }
    let mut axes = Axes::new(shape, strides);
    let (columns, rows) = (axes.pop(), axes.pop());
    context.for_rows(out, size, count.saturating_mul(2 * MEMORY_COST), &|elements, out, _| {
        let (first, mut copies) = (elements.start, <[Gathered; MAX_OPERANDS]>::default());
        axes.for_blocks([rows, columns], elements, RUN, |offsets, height, width| {
            let mut runs = [&[][..]; MAX_OPERANDS];
            for (view, (operand, copy)) in (1..).zip(operands.iter().zip(&mut copies)) {
                let own = |axis: Axis<VIEWS>, size| Axis { size, strides: [axis.strides[view]] };
                runs[view - 1] =
                    operand.run(offsets[view], own(rows, height), own(columns, width), copy);
            }
            function(
                &runs[..operands.len()],
                &mut out[(offsets[0] - first) * size..][..height * width * size],
            );
        });
    });
}

/// Shares `out` among the threads in whole rows of `row_length` bytes, each of which takes about as
/// long as copying `cost` floats. `task` gets a part's row numbers and contents.
pub fn fill_rows(
    out: &mut [u8],
    row_length: usize,
    cost: usize,
    context: &Context,
    task: &RowFunction,
) {
    let work = out.len().div_ceil(row_length.max(1)).saturating_mul(cost);
    context.for_rows(out, row_length, work.saturating_mul(MEMORY_COST), task);
}

/// A copy of a block, which a broadcast operand may give again.
#[derive(Default)]
struct Gathered {
    bytes: Vec<u8>,
    block: Block,
}

impl<'a> Elements<'a> {
    /// A block of the view as one run.
    fn run(
        &self,
        offset: usize,
        rows: Axis<1>,
        columns: Axis<1>,
        copy: &'a mut Gathered,
    ) -> &'a [u8] {
        let (from, len) = (&self.bytes[offset * self.size..], rows.size * columns.size * self.size);
        if columns.strides == [1] && (rows.size == 1 || rows.strides == [columns.size]) {
            return &from[..len];
        }
        let block = (offset, rows.size, columns.size);
        if core::mem::replace(&mut copy.block, block) != block {
            copy.bytes.resize(len, 0);
            match self.size {
                1 => gather::<1>(from, rows, columns, &mut copy.bytes),
                2 => gather::<2>(from, rows, columns, &mut copy.bytes),
                4 => gather::<4>(from, rows, columns, &mut copy.bytes),
                8 => gather::<8>(from, rows, columns, &mut copy.bytes),
                size => panic!("elements of {size} bytes are not supported"),
            }
        }
        &copy.bytes
    }
}

fn gather<const SIZE: usize>(from: &[u8], rows: Axis<1>, columns: Axis<1>, to: &mut [u8]) {
    for (row, to) in to.as_chunks_mut::<SIZE>().0.chunks_exact_mut(columns.size).enumerate() {
        let from = &from.as_chunks().0[row * rows.strides[0]..];
        match columns.strides {
            [0] => to.fill(from[0]),
            [1] => to.copy_from_slice(&from[..to.len()]),
            [step] => to.iter_mut().enumerate().for_each(|(column, to)| *to = from[column * step]),
        }
    }
}
