//! Some of a batch's tokens, and tensors that hold only those.

use core::ops::Range;

use crate::ops::prelude::*;

pub(super) struct Selection {
    pub batch: usize,
    /// Of a padded sequence.
    pub length: usize,
    pub kept: Kept,
}

pub(super) enum Kept {
    /// The same positions of each sequence. A tensor of them still has its batch.
    Range(Range<usize>),
    /// Each as `item * length + position`, in ascending order. A tensor of them is one long sequence.
    Listed(Vec<usize>),
}

/// No caller sees this error, since it starts the run on all tokens.
pub(super) fn wrong_guess() -> crate::Error {
    error!("the tokens cannot be skipped")
}

pub(super) fn expect(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(wrong_guess()) }
}

impl Selection {
    /// It goes from call to call as a vector of integers.
    pub fn into_value(self, like: &Value, run: &Run) -> Result<Value> {
        run.note_skipped_tokens();
        let (is_listed, numbers) = match self.kept {
            Kept::Range(range) => (0, vec![range.start, range.end]),
            Kept::Listed(tokens) => (1, tokens),
        };
        like.vector([self.batch, self.length, is_listed].into_iter().chain(numbers), run)
    }

    /// `None` stands for all tokens.
    pub fn of<'a>(tokens: impl Into<Option<&'a Value>>, run: &Run) -> Result<Option<Self>> {
        let Some(tokens) = tokens.into().filter(|tokens| !tokens.is_absent()) else {
            return Ok(None);
        };
        Ok(Some(match tokens.sizes(run)?[..] {
            [batch, length, 0, start, end] => Self { batch, length, kept: Kept::Range(start..end) },
            [batch, length, _, ref tokens @ ..] => {
                Self { batch, length, kept: Kept::Listed(tokens.into()) }
            }
            _ => return Err(wrong_guess()),
        }))
    }

    /// The batch and the length of a tensor that holds these tokens.
    pub fn packed_sizes(&self) -> [usize; 2] {
        match &self.kept {
            Kept::Range(range) => [self.batch, range.len()],
            Kept::Listed(tokens) => [1, tokens.len()],
        }
    }

    /// The shape that `x` would have with all tokens.
    pub fn padded_shape(&self, x: &Value, axis: usize) -> Result<Dims> {
        expect(has_sizes(x.shape(), axis, self.packed_sizes()))?;
        Ok(with_sizes(x.shape(), axis, [self.batch, self.length]))
    }

    /// The positions of one sequence.
    pub fn positions(&self, item: usize) -> Vec<usize> {
        match &self.kept {
            Kept::Range(range) => range.clone().collect(),
            Kept::Listed(tokens) => {
                tokens[self.span(tokens, item)].iter().map(|token| token % self.length).collect()
            }
        }
    }

    fn span(&self, tokens: &[usize], item: usize) -> Range<usize> {
        let start_of = |item: usize| tokens.partition_point(|&token| token < item * self.length);
        start_of(item)..start_of(item + 1)
    }

    /// One sequence of a tensor that holds these tokens, as a batch of one.
    pub fn sequence(&self, x: &Value, axis: usize, item: usize, run: &Run) -> Result<Value> {
        match &self.kept {
            Kept::Range(_) => x.part(0, item..item + 1, run),
            Kept::Listed(tokens) => x.part(axis, self.span(tokens, item), run),
        }
    }

    /// These tokens of `x`, which has all or is broadcast to them.
    pub fn pack(&self, x: Value, axis: usize, run: &Run) -> Result<Value> {
        let all = [self.batch, self.length];
        if axis == 0 {
            return match x.shape()[0] {
                1 => Ok(x),
                _ => {
                    expect(has_sizes(x.shape(), 0, all))?;
                    merged(self.pack(unmerged(x, all, run)?, 1, run)?, run)
                }
            };
        }
        let [batch, length] = [x.shape()[0], x.shape()[axis]];
        expect([1, self.batch].contains(&batch) && [1, self.length].contains(&length))?;
        match &self.kept {
            Kept::Range(_) if length == 1 => Ok(x),
            Kept::Range(range) => x.narrow(axis, range.start, range.len(), run),
            Kept::Listed(_) if batch * length == 1 => Ok(x),
            Kept::Listed(tokens) => {
                let row = |token: &usize| {
                    token / self.length % batch * length + token % self.length % length
                };
                take_tokens(
                    x,
                    axis,
                    &Vec::from_iter(tokens.iter().map(row)),
                    self.packed_sizes(),
                    run,
                )
            }
        }
    }

    /// The tokens of `other`, out of a tensor that holds these.
    pub fn repack(&self, x: Value, axis: usize, other: &Self, run: &Run) -> Result<Value> {
        expect([self.batch, self.length] == [other.batch, other.length])?;
        let tokens = self.listed()?;
        let mut rows = Vec::new();
        for item in 0..self.batch {
            for position in other.positions(item) {
                rows.push(
                    tokens
                        .binary_search(&(item * self.length + position))
                        .map_err(|_| wrong_guess())?,
                );
            }
        }
        take_tokens(x, axis, &rows, other.packed_sizes(), run)
    }

    /// All tokens, out of a tensor that holds these. The others are the `filler`.
    pub fn unpack(&self, x: Value, axis: usize, filler: f64, run: &Run) -> Result<Value> {
        let tokens = self.listed()?;
        let mut rows = vec![tokens.len(); self.batch * self.length];
        for (row, &token) in tokens.iter().enumerate() {
            rows[token] = row;
        }
        let spare = x.full(&resized(x.shape(), axis, 1), filler, run)?;
        take_tokens(
            Value::concat(vec![x, spare], axis, run)?,
            axis,
            &rows,
            [self.batch, self.length],
            run,
        )
    }

    /// The tokens that are left out.
    pub fn complement(&self) -> Result<Self> {
        let kept = self.listed()?;
        let others =
            (0..self.batch * self.length).filter(|token| kept.binary_search(token).is_err());
        Ok(Self { kept: Kept::Listed(others.collect()), ..*self })
    }

    fn listed(&self) -> Result<&[usize]> {
        match &self.kept {
            Kept::Listed(tokens) => Ok(tokens),
            Kept::Range(_) => Err(wrong_guess()),
        }
    }
}

pub(super) fn has_sizes(shape: &[usize], axis: usize, sizes: [usize; 2]) -> bool {
    axis < shape.len() && *with_sizes(shape, axis, sizes) == *shape
}

pub(super) fn with_sizes(shape: &[usize], axis: usize, [batch, length]: [usize; 2]) -> Dims {
    match axis {
        0 => resized(shape, 0, batch * length),
        _ => resized(&resized(shape, 0, batch), axis, length),
    }
}

fn merged(x: Value, run: &Run) -> Result<Value> {
    let shape = joined(&[&[x.shape()[0] * x.shape()[1]], &x.shape()[2..]]);
    x.reshape(&shape, run)
}

fn unmerged(x: Value, sizes: [usize; 2], run: &Run) -> Result<Value> {
    let shape = joined(&[&sizes, &x.shape()[1..]]);
    x.reshape(&shape, run)
}

/// Takes `rows` of the tokens of all sequences, and makes a batch of these `sizes` of them.
fn take_tokens(
    x: Value,
    axis: usize,
    rows: &[usize],
    sizes: [usize; 2],
    run: &Run,
) -> Result<Value> {
    if axis == 0 {
        return x.take(0, rows, run);
    }
    let taken = merged(x.swap_axes(1, axis as i64, run)?, run)?.take(0, rows, run)?;
    unmerged(taken, sizes, run)?.swap_axes(1, axis as i64, run)
}
