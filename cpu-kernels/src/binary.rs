//! Arithmetic on two strided, broadcast operands.

use crate::Strided;
use crate::axes::{Axes, Axis};
use crate::parallel::{self, MEMORY_COST, Shared};
use crate::shape::{assert_disjoint, assert_in_bounds};
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};

/// An operation on two floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// left + right.
    Add,
    /// left - right.
    Sub,
    /// left · right.
    Mul,
    /// left / right.
    Div,
}

/// One operand of a [`Binary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The first.
    Left,
    /// The second.
    Right,
}

/// Writes `left op right` to `out`. All three are views of `shape`, and the elements of `out` must not coincide.
pub fn binary(op: Binary, shape: &[usize], left: Strided, right: Strided, out: &mut [f32], out_strides: &[usize]) {
    run(op, shape, [Some(left), Some(right)], out, out_strides);
}

/// As [`binary`], with `target` as both the operand on `side` and the output.
pub fn binary_in_place(
    op: Binary,
    shape: &[usize],
    side: Side,
    target: &mut [f32],
    target_strides: &[usize],
    other: Strided,
) {
    let operands = if side == Side::Left { [None, Some(other)] } else { [Some(other), None] };
    run(op, shape, operands, target, target_strides);
}

/// An operand that is `None` is the output itself.
fn run(op: Binary, shape: &[usize], operands: [Option<Strided>; 2], out: &mut [f32], out_strides: &[usize]) {
    for operand in operands.iter().flatten() {
        assert_in_bounds("an operand", operand.data.len(), shape, operand.strides);
    }
    assert_in_bounds("the output", out.len(), shape, out_strides);
    assert_disjoint("the output", shape, out_strides);
    if shape.contains(&0) {
        return;
    }
    let [left_strides, right_strides] = operands.map(|operand| operand.map_or(out_strides, |view| view.strides));
    let mut axes = Axes::new(shape, [out_strides, left_strides, right_strides]);
    let (level, out, volume) = (Level::current(), Shared::new(out), axes.volume());
    let (run, rows) = (axes.pop(), axes.pop());
    parallel::for_ranges(volume, volume.saturating_mul(MEMORY_COST), &|elements| {
        let [left, right] = operands.map(|operand| operand.map_or(out.at(0).cast_const(), |view| view.data.as_ptr()));
        axes.for_blocks([rows, run], elements, |offsets, count, length| {
            let (rows, run) = (Axis { size: count, ..rows }, Axis { size: length, ..run });
            let block = Block { out: out.at(0), left, right, offsets, rows, run };
            // SAFETY: the block lies in the three checked views, and no other block has its outputs.
            unsafe { vectorized!(level, |S| block.apply::<S>(op)) }
        });
    });
}

/// Rows of runs in three views. Offsets and strides are those of the output, the left and the right.
struct Block {
    out: *mut f32,
    left: *const f32,
    right: *const f32,
    offsets: [usize; 3],
    rows: Axis<3>,
    run: Axis<3>,
}

impl Block {
    /// # Safety
    /// The block is readable in the operands and writable in the output.
    #[inline(always)]
    unsafe fn apply<S: Isa>(&self, op: Binary) {
        let Self { out, left, right, offsets, rows, run } = *self;
        macro_rules! each {
            ($op:tt) => {
                for row in 0..rows.size {
                    let offsets = rows.advance(offsets, row);
                    // SAFETY: every access is to an element of this row of the block.
                    unsafe {
                        let (out, left, right) = (out.add(offsets[0]), left.add(offsets[1]), right.add(offsets[2]));
                        match run.strides {
                            [1, left_step @ (0 | 1), right_step @ (0 | 1)] => for_vectors!(S, run.size, |lanes| {
                                let left = load::<S>(left, left_step, lanes.start, lanes.len());
                                let right = load::<S>(right, right_step, lanes.start, lanes.len());
                                (left $op right).store_up_to(out.add(lanes.start), lanes.len());
                            }),
                            [step, left_step, right_step] => for i in 0..run.size {
                                *out.add(i * step) = *left.add(i * left_step) $op *right.add(i * right_step);
                            },
                        }
                    }
                }
            };
        }
        match op {
            Binary::Add => each!(+),
            Binary::Sub => each!(-),
            Binary::Mul => each!(*),
            Binary::Div => each!(/),
        }
    }
}

/// Loads `count` elements from `start` on of a run whose step is zero or one.
///
/// # Safety
/// Those elements are readable.
#[inline(always)]
unsafe fn load<S: Isa>(run: *const f32, step: usize, start: usize, count: usize) -> Vector<S> {
    // SAFETY: the caller vouches for the elements.
    unsafe { if step == 0 { Vector::splat(*run) } else { Vector::load_up_to(run.add(start), count) } }
}
