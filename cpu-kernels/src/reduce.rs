//! Reductions over the middle axis of an `[outer, axis, inner]` array.

use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::shape::volume;
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};

/// Each sum gathers this many terms before it joins the total, which keeps long sums accurate.
const BLOCK: usize = 64;
/// Independent sums that hide the latency of an addition.
const CHAINS: usize = 4;

/// What to make of the elements along an axis. A slice has one number for each result.
#[derive(Clone, Copy, Debug)]
pub enum Reduction<'a> {
    /// Their sum.
    Sum,
    /// The greatest, or NaN if there is one.
    Max,
    /// The least, or NaN if there is one.
    Min,
    /// The sum of their squared distances from these centres.
    SquaredDistances(&'a [f32]),
    /// The position of the first that is NaN or equals this number, or else infinity. It is exact
    /// up to 2²⁴.
    FirstPosition(&'a [f32]),
}

/// Reduces a contiguous array of `shape` over its middle axis.
pub fn reduce(
    reduction: Reduction,
    input: &[f32],
    shape @ [outer, _, inner]: [usize; 3],
    out: &mut [f32],
    context: &Context,
) {
    assert_eq!(input.len(), volume(&shape), "the input has the wrong length");
    assert_eq!(out.len(), volume(&[outer, inner]), "the output has the wrong length");
    assert!(
        reduction.references().is_none_or(|all| all.len() == out.len()),
        "each result needs one number"
    );
    if input.is_empty() {
        return out.fill(reduction.identity());
    }
    reduction.run(Level::current(), input, shape, out, context);
}

/// Evaluates the body with a constant variant, so that each gets loops of its own.
macro_rules! specialized {
    ($reduction:expr, |$known:ident| $body:expr) => {
        match $reduction {
            $known @ Reduction::Sum => $body,
            $known @ Reduction::Max => $body,
            $known @ Reduction::Min => $body,
            $known @ Reduction::SquaredDistances(_) => $body,
            $known @ Reduction::FirstPosition(_) => $body,
        }
    };
}

impl<'a> Reduction<'a> {
    fn run(
        self,
        level: Level,
        input: &[f32],
        shape @ [outer, axis, inner]: [usize; 3],
        out: &mut [f32],
        context: &Context,
    ) {
        let work = input.len().saturating_mul(MEMORY_COST / 2);
        if inner == 1 {
            return context.for_rows(out, 1, work, &|rows, out, _| {
                vectorized!(level, |S| specialized!(
                    self,
                    |known| for (row, out) in rows.zip(out) {
                        *out = known.along_row::<S>(&input[row * axis..][..axis], row);
                    }
                ))
            });
        }
        let reduce_blocks = |out: &mut [f32]| {
            context.for_rows(out, BLOCK, work, &|parts, out, _| {
                let first = parts.start * BLOCK;
                vectorized!(level, |S| specialized!(self, |known| known
                    .down_blocks::<S>(input, shape, first, out)))
            });
        };
        if axis <= BLOCK {
            return reduce_blocks(out);
        }
        let shape = [outer, axis.div_ceil(BLOCK), inner];
        let mut partial = context.scratch(volume(&shape));
        reduce_blocks(&mut partial);
        self.of_partial_results().run(level, &partial, shape, out, context);
    }

    #[inline(always)]
    fn along_row<S: Isa>(self, row: &[f32], result: usize) -> f32 {
        let reference = self.references().map_or(0.0, |all| all[result]);
        match self {
            Self::Sum => return sum_of::<S, false>(row, 0.0),
            Self::SquaredDistances(_) => return sum_of::<S, true>(row, reference),
            _ => {}
        }
        let mut extreme = Vector::<S>::splat(self.identity());
        for_vectors!(S, row.len(), |lanes| {
            let positions = Vector::<S>::lane_numbers() + lanes.start as f32;
            let term =
                self.term(Vector::read(&row[lanes.clone()]), Vector::splat(reference), positions);
            extreme = self.combine(extreme, term.keep_first(lanes.len(), self.identity()));
        });
        let sign = if matches!(self, Self::Max) { 1.0 } else { -1.0 };
        let has_nan = extreme.eq(extreme).select(0.0, 1.0).greatest() > 0.0;
        if has_nan { f32::NAN } else { (extreme * sign).greatest() * sign }
    }

    /// Writes the results for each block of the axis, which form an `[outer, blocks, inner]` array,
    /// from `first` on.
    #[inline(always)]
    fn down_blocks<S: Isa>(
        self,
        input: &[f32],
        [_, axis, inner]: [usize; 3],
        mut first: usize,
        mut rest: &mut [f32],
    ) {
        let blocks = axis.div_ceil(BLOCK);
        while !rest.is_empty() {
            let (slab, top, column) =
                (first / inner / blocks, first / inner % blocks * BLOCK, first % inner);
            let (out, others) = rest.split_at_mut(rest.len().min(inner - column));
            let (rows, positions) =
                (&input[slab * axis * inner..][..axis * inner], top..axis.min(top + BLOCK));
            let references = self.references().map_or(&[][..], |all| &all[slab * inner + column..]);
            for_vectors!(S, out.len(), |lanes| {
                let reference =
                    Vector::<S>::read(references.get(lanes.clone()).unwrap_or_default());
                let mut result = Vector::<S>::splat(self.identity());
                for position in positions.clone() {
                    let at = position * inner + column + lanes.start;
                    // SAFETY: the row is one of the slab's, and the lanes lie within it.
                    let value = unsafe { Vector::load_up_to(rows.as_ptr().add(at), lanes.len()) };
                    result = self.combine(
                        result,
                        self.term(value, reference, Vector::splat(position as f32)),
                    );
                }
                result.write(&mut out[lanes]);
            });
            (first, rest) = (first + out.len(), others);
        }
    }

    #[inline(always)]
    fn references(self) -> Option<&'a [f32]> {
        if let Self::SquaredDistances(all) | Self::FirstPosition(all) = self {
            Some(all)
        } else {
            None
        }
    }

    #[inline(always)]
    fn of_partial_results(self) -> Self {
        match self {
            Self::SquaredDistances(_) => Self::Sum,
            Self::FirstPosition(_) => Self::Min,
            _ => self,
        }
    }

    #[inline(always)]
    fn identity(self) -> f32 {
        match self.of_partial_results() {
            Self::Max => f32::NEG_INFINITY,
            Self::Min => f32::INFINITY,
            _ => 0.0,
        }
    }

    #[inline(always)]
    fn term<S: Isa>(
        self,
        value: Vector<S>,
        reference: Vector<S>,
        position: Vector<S>,
    ) -> Vector<S> {
        match self {
            Self::SquaredDistances(_) => (value - reference) * (value - reference),
            Self::FirstPosition(_) => value
                .eq(value)
                .select(value.eq(reference).select(position, f32::INFINITY), position),
            _ => value,
        }
    }

    #[inline(always)]
    fn combine<S: Isa>(self, so_far: Vector<S>, term: Vector<S>) -> Vector<S> {
        match self {
            Self::Sum | Self::SquaredDistances(_) => so_far + term,
            Self::Max => so_far.max(term),
            Self::Min => so_far.min(term),
            Self::FirstPosition(_) => so_far.at_most(term),
        }
    }
}

/// The sum of the values' distances from `centre`, or of the squares of those.
#[inline(always)]
pub(crate) fn sum_of<S: Isa, const SQUARES: bool>(values: &[f32], centre: f32) -> f32 {
    let mut total = 0.0;
    for block in values.chunks(BLOCK * CHAINS * S::LANES) {
        let mut sums = [Vector::<S>::splat(0.0); CHAINS];
        let mut groups = block.chunks_exact(CHAINS * S::LANES);
        for group in &mut groups {
            for (chain, sum) in sums.iter_mut().enumerate() {
                let distance = Vector::<S>::read(&group[chain * S::LANES..]) - centre;
                *sum = if SQUARES { distance.mul_add(distance, *sum) } else { distance + *sum };
            }
        }
        for rest in groups.remainder().chunks(S::LANES) {
            let distance = (Vector::<S>::read(rest) - centre).keep_first(rest.len(), 0.0);
            sums[0] = sums[0] + if SQUARES { distance * distance } else { distance };
        }
        total += f64::from(((sums[0] + sums[1]) + (sums[2] + sums[3])).sum());
    }
    total as f32
}
