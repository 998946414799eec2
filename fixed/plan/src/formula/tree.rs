//! Formulas and indices as trees, and the walks over them.

use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use onnx_model_math::Binary;
use onnx_model_ops::Element;

use super::scalar::{Function, Scalar};

/// A position in the plan's list of buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BufferId(pub usize);

/// The variable of a loop, which runs from zero to just below `size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    id: usize,
    /// The number of turns.
    pub size: usize,
}

impl Axis {
    /// One that differs from all others.
    pub(crate) fn new(size: usize) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        Self { id: MADE.fetch_add(1, Ordering::Relaxed), size }
    }
}

/// A constant plus multiples of terms.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// The constant.
    pub offset: i64,
    /// Each with its factor, which is not zero. No axis comes twice.
    pub terms: Vec<(Term, i64)>,
}

/// What varies in an index.
#[derive(Clone, Debug)]
pub enum Term {
    /// The position of a loop.
    Axis(Axis),
    /// An integer from the data, or `last` if it is negative or greater.
    Lookup {
        /// The integer.
        value: Formula,
        /// The greatest that the term can be.
        last: usize,
    },
}

/// It holds if the index is from zero to just below `size`.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "see above")]
pub struct Guard {
    pub index: Index,
    pub size: usize,
}

/// One number.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "its type, and how it comes about")]
pub struct Formula {
    pub element: Element,
    pub form: Rc<Form>,
}

/// How a number comes about.
#[derive(Debug)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Form {
    /// A constant.
    Number(Scalar),
    /// An element of a buffer. The index is in range wherever the guards around it hold.
    Load(BufferId, Index),
    /// An index as a number.
    Position(Index),
    /// A function of operands.
    Apply(Function, Vec<Formula>),
    /// `inside` where all guards hold, and `outside` elsewhere.
    Guarded { guards: Vec<Guard>, inside: Formula, outside: Formula },
    /// Joins `start` with the term at each position of the axes, in order, at which all guards hold.
    Fold { join: Binary, start: Scalar, axes: Vec<Axis>, guards: Vec<Guard>, term: Formula },
}

impl Index {
    /// The factor of an axis, which may be zero.
    pub fn stride(&self, axis: Axis) -> i64 {
        let is_it = |(term, _): &&(Term, i64)| matches!(term, Term::Axis(own) if *own == axis);
        self.terms.iter().find(is_it).map_or(0, |(_, factor)| *factor)
    }

    /// Whether it changes with an axis, be that through a lookup.
    pub fn depends_on(&self, axis: Axis) -> bool {
        self.stride(axis) != 0 || self.lookups().any(|value| value.depends_on(axis))
    }

    /// Whether each step along an axis adds one.
    pub fn is_contiguous_along(&self, axis: Axis) -> bool {
        self.stride(axis) == 1 && !self.lookups().any(|value| value.depends_on(axis))
    }

    pub(crate) fn lookups(&self) -> impl Iterator<Item = &Formula> {
        self.terms.iter().filter_map(|(term, _)| match term {
            Term::Lookup { value, .. } => Some(value),
            Term::Axis(_) => None,
        })
    }

    /// Whether it is from zero to just below `size` at every position.
    pub(crate) fn is_within(&self, size: usize) -> bool {
        let mut bounds = [self.offset; 2];
        for (term, factor) in &self.terms {
            let last = match term {
                Term::Axis(axis) => axis.size.saturating_sub(1),
                Term::Lookup { last, .. } => *last,
            };
            bounds[usize::from(*factor > 0)] += factor * last as i64;
        }
        bounds[0] >= 0 && bounds[1] < size as i64
    }

    /// Whether the two are the same at every position, as far as that shows without lookups.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let difference = self.clone() + other.clone() * -1;
        difference.offset == 0 && difference.terms.is_empty()
    }
}

impl Formula {
    /// Meets this formula and each within it, those in lookups too.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(&'a Formula)) {
        visit(self);
        self.own_indices().flat_map(Index::lookups).for_each(|value| value.visit(visit));
        match &*self.form {
            Form::Number(_) | Form::Load(..) | Form::Position(_) => {}
            Form::Apply(_, operands) => operands.iter().for_each(|operand| operand.visit(visit)),
            Form::Guarded { inside, outside, .. } => {
                [inside, outside].into_iter().for_each(|it| it.visit(visit))
            }
            Form::Fold { term, .. } => term.visit(visit),
        }
    }

    fn own_indices(&self) -> impl Iterator<Item = &Index> {
        let (index, guards) = match &*self.form {
            Form::Load(_, index) | Form::Position(index) => (Some(index), &[][..]),
            Form::Guarded { guards, .. } | Form::Fold { guards, .. } => (None, &guards[..]),
            Form::Number(_) | Form::Apply(..) => (None, &[][..]),
        };
        index.into_iter().chain(guards.iter().map(|guard| &guard.index))
    }

    pub(crate) fn parts(&self) -> Vec<&Formula> {
        let mut parts = Vec::new();
        self.visit(&mut |part| parts.push(part));
        parts
    }

    pub(crate) fn indices(&self) -> impl Iterator<Item = &Index> {
        self.parts().into_iter().flat_map(Self::own_indices)
    }

    /// Each place at which it reads a buffer.
    pub fn loads(&self) -> impl Iterator<Item = (BufferId, &Index)> {
        self.parts().into_iter().filter_map(|part| match &*part.form {
            Form::Load(buffer, index) => Some((*buffer, index)),
            _ => None,
        })
    }

    /// Whether it changes with an axis.
    pub fn depends_on(&self, axis: Axis) -> bool {
        self.indices().any(|index| index.stride(axis) != 0)
    }

    /// The outermost fold within it.
    pub fn fold(&self) -> Option<&Formula> {
        self.parts().into_iter().find(|part| matches!(*part.form, Form::Fold { .. }))
    }

    /// For a sum of products, be it in several parts: the two factors, and the guards.
    pub fn factors(&self) -> Option<([&Formula; 2], &[Guard])> {
        let Form::Fold { join: Binary::Add, guards, term, .. } = &*self.form else { return None };
        match &*term.form {
            Form::Apply(Function::Binary(Binary::Mul), operands) if term.fold().is_none() => {
                Some(([&operands[0], &operands[1]], guards))
            }
            _ => term.factors(),
        }
    }
}
