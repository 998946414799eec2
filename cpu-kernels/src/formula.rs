//! Several elementwise steps over strided, broadcast operands, in one pass over memory.
//!
//! The steps run one after another on a block that fits the first-level cache. An operand that is
//! not contiguous over the block is gathered first. One that repeats, such as a number for each
//! channel, is gathered only once.

use crate::axes::{Axes, Axis, Block};
use crate::context::Context;
use crate::copy::copy_float_block;
use crate::parallel::{MEMORY_COST, Shared};
use crate::shape::{assert_disjoint, assert_in_bounds, volume};
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};
use crate::{Binary, Strided, Unary, binary, unary};

/// The floats of a block, or twice as many in a short formula. With a power of two, all blocks would
/// compete for the same sets of the cache.
const BLOCK: usize = 640;
/// The most operands and steps of a short formula.
const SHORT: usize = 5;
/// The output, and then the operands.
const VIEWS: usize = 1 + Formula::MAX_OPERANDS;

/// What a formula reads.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// Floats.
    Floats(Strided<'a>),
    /// Bytes that stand for 0 if they are zero, and else for 1, with a stride for each axis.
    Flags(&'a [u8], &'a [usize]),
    /// What the output holds beforehand.
    Output,
}

/// One operation. It names values by their position among the operands followed by the earlier
/// steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// A function of one value.
    Unary(Unary, usize),
    /// A function of two values.
    Binary(Binary, [usize; 2]),
    /// The second value where the first is not zero, and elsewhere the third.
    Select([usize; 3]),
}

impl Step {
    fn reads(&self) -> &[usize] {
        match self {
            Self::Unary(_, value) => core::slice::from_ref(value),
            Self::Binary(_, values) => values,
            Self::Select(values) => values,
        }
    }
}

/// Steps over operands that are all views of one shape. The last step gives the result.
#[derive(Clone, Copy, Debug)]
pub struct Formula<'a> {
    /// The shape of the result.
    pub shape: &'a [usize],
    /// At most [`Self::MAX_OPERANDS`].
    pub operands: &'a [Operand<'a>],
    /// From one to [`Self::MAX_STEPS`].
    pub steps: &'a [Step],
}

impl Formula<'_> {
    /// The most operands of a formula.
    pub const MAX_OPERANDS: usize = 11;
    /// The most steps of a formula.
    pub const MAX_STEPS: usize = 12;

    /// Writes the result to `out`, which it fills without gaps, with the axes in any order.
    pub fn evaluate(&self, out: &mut [f32], out_strides: &[usize], context: &Context) {
        let strides = self.checked_strides(out.len(), out_strides);
        if out.is_empty() {
            return;
        }
        let (mut axes, level, length) =
            (Axes::new(self.shape, strides), Level::current(), out.len());
        let (run, rows, out) = (axes.pop(), axes.pop(), Shared::new(out));
        let work = length.saturating_mul(MEMORY_COST + 2 * self.steps.len());
        let addends = core::array::from_fn(|step| self.addend_of(step));
        let values = self.operands.len() + self.steps.len();
        let room = if values <= SHORT { 2 * BLOCK } else { BLOCK };
        context.for_ranges(length, work, &|elements, context| {
            let mut scratch = context.scratch(values * room);
            let (scratch, gathered) = (&mut *scratch, [None; _]);
            let mut task = Task { formula: self, addends, level, scratch, room, gathered, out };
            axes.for_blocks([rows, run], elements, room, |offsets, count, length| {
                let (rows, run) = (Axis { size: count, ..rows }, Axis { size: length, ..run });
                // SAFETY: the block lies in the checked views, and no other block has its outputs.
                unsafe { vectorized!(level, |S| task.compute::<S>(&offsets, &rows, &run)) }
            });
        });
    }

    /// What the next step adds to this one, if this is a product that no other reads.
    fn addend_of(&self, step: usize) -> Option<usize> {
        let [Step::Binary(Binary::Mul, _), Step::Binary(Binary::Add, terms), later @ ..] =
            self.steps.get(step..)?
        else {
            return None;
        };
        let product = self.operands.len() + step;
        let addend = terms[usize::from(terms[0] == product)];
        let is_read_once = terms.contains(&product)
            && addend != product
            && !later.iter().any(|step| step.reads().contains(&product));
        is_read_once.then_some(addend)
    }

    /// The strides of every view. Those that no operand takes repeat the output's.
    fn checked_strides<'a>(
        &'a self,
        out_length: usize,
        out_strides: &'a [usize],
    ) -> [&'a [usize]; VIEWS] {
        let Self { shape, operands, steps } = *self;
        assert!(operands.len() <= Self::MAX_OPERANDS, "the formula has too many operands");
        assert!(
            (1..=Self::MAX_STEPS).contains(&steps.len()),
            "the formula has no steps or too many"
        );
        for (step, known) in steps.iter().zip(operands.len()..) {
            assert!(
                step.reads().iter().all(|&value| value < known),
                "{step:?} reads a value that comes later"
            );
        }
        assert_eq!(out_length, volume(shape), "the output has the wrong length");
        assert_in_bounds("the output", out_length, shape, out_strides);
        assert_disjoint("the output", shape, out_strides);
        let mut all = [out_strides; VIEWS];
        for (operand, own) in operands.iter().zip(&mut all[1..]) {
            let (length, strides) = match *operand {
                Operand::Floats(view) => (view.data.len(), view.strides),
                Operand::Flags(flags, strides) => (flags.len(), strides),
                Operand::Output => continue,
            };
            assert_in_bounds("an operand", length, shape, strides);
            *own = strides;
        }
        all
    }
}

/// One thread's way through some of the blocks.
struct Task<'a> {
    formula: &'a Formula<'a>,
    /// [`Formula::addend_of`] each step.
    addends: [Option<usize>; Formula::MAX_STEPS],
    level: Level,
    /// A block for each operand and each step.
    scratch: &'a mut [f32],
    /// The floats that each has there.
    room: usize,
    /// For each operand, what its scratch holds.
    gathered: [Option<Block>; Formula::MAX_OPERANDS],
    out: Shared<f32>,
}

impl Task<'_> {
    /// Whether an operand's scratch starts with this block. If not, the caller puts it there.
    #[inline(always)]
    fn has_gathered(&mut self, operand: usize, block @ (offset, rows, length): Block) -> bool {
        let is_there = self.gathered[operand].is_some_and(|held| {
            held.0 == offset && (held == block || rows == 1 && held.2 >= length)
        });
        if !is_there {
            self.gathered[operand] = Some(block);
        }
        is_there
    }

    /// # Safety
    /// The block fits its room, lies in every view, and is this task's alone in
    /// the output.
    #[inline(always)]
    unsafe fn compute<S: Isa>(
        &mut self,
        offsets: &[usize; VIEWS],
        rows: &Axis<VIEWS>,
        run: &Axis<VIEWS>,
    ) {
        let Formula { operands, steps, .. } = *self.formula;
        let (out, scratch, length) =
            (self.out.at(offsets[0]), self.scratch.as_mut_ptr(), rows.size * run.size);
        let mut values = [out.cast_const(); Formula::MAX_OPERANDS + Formula::MAX_STEPS];
        for (index, operand) in operands.iter().enumerate() {
            let (offset, copy) = (offsets[index + 1], scratch.wrapping_add(index * self.room));
            let rows = Axis { size: rows.size, strides: [run.size, rows.strides[index + 1]] };
            let run = Axis { size: run.size, strides: [1, run.strides[index + 1]] };
            let is_contiguous =
                run.strides[1] == 1 && (rows.size == 1 || rows.strides[1] == run.size);
            values[index] = match *operand {
                Operand::Output => out,
                Operand::Floats(view) if is_contiguous => view.data[offset..].as_ptr(),
                _ if self.has_gathered(index, (offset, rows.size, run.size)) => copy,
                Operand::Floats(view) => {
                    // SAFETY: the block lies in the view, and fits the operand's own part of the
                    // scratch.
                    unsafe { copy_float_block::<S>(view.data[offset..].as_ptr(), copy, rows, run) };
                    copy
                }
                Operand::Flags(flags, _) => {
                    // SAFETY: the block fits the operand's own part of the scratch.
                    gather_flags(
                        &flags[offset..],
                        unsafe { core::slice::from_raw_parts_mut(copy, length) },
                        rows,
                        run,
                    );
                    copy
                }
            };
        }
        let last = operands.len() + steps.len() - 1;
        let mut numbered = steps.iter().zip(self.addends).zip(operands.len()..);
        while let Some(((step, addend), mut index)) = numbered.next() {
            if addend.is_some() {
                index += 1;
                numbered.next();
            }
            let to = if index == last { out } else { scratch.wrapping_add(index * self.room) };
            // SAFETY: every value so far is a whole block, and so is the output, which has no gaps.
            unsafe {
                match *step {
                    Step::Unary(function, x) => {
                        unary::apply(self.level, function, values[x], to, length)
                    }
                    Step::Binary(_, [a, b]) if let Some(c) = addend => {
                        multiply_add::<S>([values[a], values[b], values[c]], to, length)
                    }
                    Step::Binary(function, [a, b]) => {
                        binary::apply::<S>(function, [values[a], values[b]], to, length)
                    }
                    Step::Select([condition, yes, no]) => {
                        select::<S>([values[condition], values[yes], values[no]], to, length)
                    }
                }
            }
            values[index] = to;
        }
    }
}

/// The axes' second strides are those of `flags`.
#[inline(always)]
fn gather_flags(flags: &[u8], to: &mut [f32], rows: Axis<2>, run: Axis<2>) {
    for (row, to) in to.chunks_exact_mut(run.size).enumerate() {
        let flags = &flags[row * rows.strides[1]..];
        match run.strides[1] {
            0 => to.fill((flags[0] != 0).into()),
            1 => to.iter_mut().zip(flags).for_each(|(to, &flag)| *to = (flag != 0).into()),
            step => to
                .iter_mut()
                .zip(flags.iter().step_by(step))
                .for_each(|(to, &flag)| *to = (flag != 0).into()),
        }
    }
}

/// # Safety
/// The operands are readable and `to` is writable for `length` floats. It may be the same as an
/// operand.
#[inline(always)]
unsafe fn select<S: Isa>([condition, yes, no]: [*const f32; 3], to: *mut f32, length: usize) {
    for_vectors!(S, length, |lanes| {
        let (at, count) = (lanes.start, lanes.len());
        // SAFETY: the lanes lie within `length` in all four.
        unsafe {
            let fails = Vector::<S>::load_up_to(condition.add(at), count).eq(0.0);
            let (yes, no) = (
                Vector::<S>::load_up_to(yes.add(at), count),
                Vector::<S>::load_up_to(no.add(at), count),
            );
            fails.select(no, yes).store_up_to(to.add(at), count);
        }
    });
}

/// Rounds twice, as the two steps would.
///
/// # Safety
/// As for [`select`].
#[inline(always)]
unsafe fn multiply_add<S: Isa>([a, b, c]: [*const f32; 3], to: *mut f32, length: usize) {
    for_vectors!(S, length, |lanes| {
        let (at, count) = (lanes.start, lanes.len());
        // SAFETY: the lanes lie within `length` in all four.
        unsafe {
            let product = Vector::<S>::load_up_to(a.add(at), count)
                * Vector::<S>::load_up_to(b.add(at), count);
            (product + Vector::<S>::load_up_to(c.add(at), count)).store_up_to(to.add(at), count);
        }
    });
}
