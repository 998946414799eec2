//! Makes and rewrites formulas and indices. What is constant is worked out on the way.

use std::ops::{Add, Div, Mul, Sub};
use std::rc::Rc;

use onnx_model_math::{Binary, Unary};
use onnx_model_ops::Element;

use super::scalar::{Comparison, Function, Scalar};
use super::tree::{Axis, BufferId, Form, Formula, Guard, Index, Term};

impl From<usize> for Index {
    fn from(offset: usize) -> Self {
        Self { offset: offset as i64, terms: vec![] }
    }
}

impl From<Axis> for Index {
    fn from(axis: Axis) -> Self {
        Self { offset: 0, terms: if axis.size == 1 { vec![] } else { vec![(Term::Axis(axis), 1)] } }
    }
}

impl<T: Into<Index>> Add<T> for Index {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        let other = other.into();
        self.offset += other.offset;
        for (term, factor) in other.terms {
            let is_same = |own: &&mut (Term, i64)| matches!((&own.0, &term), (Term::Axis(a), Term::Axis(b)) if a == b);
            match self.terms.iter_mut().find(is_same) {
                Some((_, own)) => *own += factor,
                None => self.terms.push((term, factor)),
            }
        }
        self.terms.retain(|(_, factor)| *factor != 0);
        self
    }
}

impl Sub<usize> for Index {
    type Output = Self;

    fn sub(self, amount: usize) -> Self {
        Self { offset: self.offset - amount as i64, ..self }
    }
}

impl Mul<i64> for Index {
    type Output = Self;

    fn mul(self, by: i64) -> Self {
        let terms =
            self.terms.into_iter().filter(|_| by != 0).map(|(term, factor)| (term, factor * by));
        Self { offset: self.offset * by, terms: terms.collect() }
    }
}

impl Index {
    /// `value` where that is from zero to `last`, and else `last`.
    pub(crate) fn lookup(value: Formula, last: usize) -> Self {
        match *value.form {
            Form::Number(number) => {
                usize::try_from(number.int()).map_or(last, |it| it.min(last)).into()
            }
            _ => Self { offset: 0, terms: vec![(Term::Lookup { value, last }, 1)] },
        }
    }

    /// The row-major position of these indices, each with the size of its axis.
    pub(crate) fn flat(indices: impl IntoIterator<Item = (Index, usize)>) -> Self {
        indices
            .into_iter()
            .fold(Self::default(), |outer, (index, size)| outer * size as i64 + index)
    }

    pub(crate) fn of_axes(axes: &[Axis]) -> Self {
        Self::flat(axes.iter().map(|&axis| (axis.into(), axis.size)))
    }

    pub(crate) fn substituted(&self, replacements: &[(Axis, Index)]) -> Self {
        self.rewritten(&mut Rewrite { replacements, load: &mut |buffer, index| (buffer, index) })
    }

    fn rewritten(&self, rewrite: &mut Rewrite) -> Self {
        self.terms.iter().fold(
            Self { offset: self.offset, terms: vec![] },
            |sum, (term, factor)| {
                let index = match term {
                    Term::Axis(axis) => {
                        let found = rewrite.replacements.iter().find(|(old, _)| old == axis);
                        found.map_or_else(|| (*axis).into(), |(_, new)| new.clone())
                    }
                    Term::Lookup { value, last } => Self::lookup(value.rewritten(rewrite), *last),
                };
                sum + index * *factor
            },
        )
    }
}

struct Rewrite<'a> {
    replacements: &'a [(Axis, Index)],
    load: &'a mut dyn FnMut(BufferId, Index) -> (BufferId, Index),
}

impl Formula {
    pub(crate) fn new(element: Element, form: Form) -> Self {
        Self { element, form: Rc::new(form) }
    }

    pub(crate) fn number(element: Element, number: Scalar) -> Self {
        Self::new(element, Form::Number(number.cast(element)))
    }

    /// A constant of this formula's type.
    pub(crate) fn like(&self, number: f32) -> Self {
        Self::number(self.element, Scalar::Float(number))
    }

    pub(crate) fn position(index: Index) -> Self {
        Self::new(Element::I32, Form::Position(index))
    }

    pub(crate) fn apply(element: Element, function: Function, operands: Vec<Self>) -> Self {
        let number = |at: usize| match operands.get(at).map(|operand| &*operand.form) {
            Some(Form::Number(number)) => Some(*number),
            Some(_) => None,
            None => Some(Scalar::Int(0)),
        };
        match (function, [0, 1, 2].map(number)) {
            (_, [Some(a), Some(b), Some(c)]) => {
                Self::number(element, function.of(element, [a, b, c]))
            }
            (Function::Binary(Binary::Add | Binary::Sub), [_, Some(Scalar::Int(0)), _])
            | (Function::Binary(Binary::Mul | Binary::Div), [_, Some(Scalar::Float(1.0)), _]) => {
                operands[0].clone()
            }
            _ => Self::new(element, Form::Apply(function, operands)),
        }
    }

    pub(crate) fn cast(self, to: Element) -> Self {
        if self.element == to { self } else { Self::apply(to, Function::Cast, vec![self]) }
    }

    pub(crate) fn unary(self, function: impl Into<Unary>) -> Self {
        Self::apply(Element::F32, Function::Unary(function.into()), vec![self.cast(Element::F32)])
    }

    /// In this formula's type.
    pub(crate) fn binary(self, function: Binary, other: impl Into<Self>) -> Self {
        let element = self.element;
        Self::apply(element, Function::Binary(function), vec![self, other.into().cast(element)])
    }

    pub(crate) fn compare(self, comparison: Comparison, other: impl Into<Self>) -> Self {
        let other = other.into().cast(self.element);
        Self::apply(Element::Bool, Function::Compare(comparison), vec![self, other])
    }

    pub(crate) fn is_number(&self) -> Self {
        self.clone().compare(Comparison::Equal, self.clone())
    }

    pub(crate) fn select(self, if_true: impl Into<Self>, if_false: impl Into<Self>) -> Self {
        let if_true = if_true.into();
        let element = if_true.element;
        Self::apply(
            element,
            Function::Select,
            vec![self.cast(Element::Bool), if_true, if_false.into().cast(element)],
        )
    }

    pub(crate) fn guarded(self, guards: Vec<Guard>, outside: impl Into<Self>) -> Self {
        let element = self.element;
        let outside = outside.into().cast(element);
        if guards.is_empty() {
            self
        } else {
            Self::new(element, Form::Guarded { guards, inside: self, outside })
        }
    }

    /// Joins this term over the axes, from the number that changes nothing.
    pub(crate) fn folded(self, join: Binary, axes: &[Axis], guards: Vec<Guard>) -> Self {
        let is_float = self.element.is_float();
        let start = match join {
            Binary::Mul => Scalar::Int(1),
            Binary::Max if is_float => Scalar::Float(f32::NEG_INFINITY),
            Binary::Min if is_float => Scalar::Float(f32::INFINITY),
            Binary::Max => Scalar::Int(*self.element.int_range().start() as i64),
            Binary::Min => Scalar::Int(*self.element.int_range().end() as i64),
            _ => Scalar::Int(0),
        };
        self.folded_from(start, join, axes, guards)
    }

    pub(crate) fn folded_from(
        self,
        start: Scalar,
        join: Binary,
        axes: &[Axis],
        guards: Vec<Guard>,
    ) -> Self {
        let axes = Vec::from_iter(axes.iter().copied().filter(|axis| axis.size != 1));
        match &axes[..] {
            _ if axes.iter().any(|axis| axis.size == 0) => Self::number(self.element, start),
            [] if guards.is_empty() => self,
            _ => Self::new(
                self.element,
                Form::Fold { join, start: start.cast(self.element), axes, guards, term: self },
            ),
        }
    }

    /// The error of one chain of additions grows with its length, so a long sum is a sum of shorter ones.
    pub(crate) fn summed(self, axes: &[Axis], mut guards: Vec<Guard>) -> Self {
        const LONGEST: usize = 1024;
        let terms =
            |axes: &[Axis]| axes.iter().map(|axis| axis.size).fold(1, usize::saturating_mul);
        let inner =
            (0..axes.len()).find(|&first| terms(&axes[first..]) <= LONGEST).unwrap_or(axes.len());
        if inner == 0 || !self.element.is_float() {
            return self.folded(Binary::Add, axes, guards);
        }
        let cut = axes[inner - 1];
        let part = Axis::new(LONGEST / terms(&axes[inner..]).max(1));
        let parts = Axis::new(cut.size.div_ceil(part.size));
        let whole = [(cut, Index::of_axes(&[parts, part]))];
        guards.iter_mut().for_each(|guard| guard.index = guard.index.substituted(&whole));
        guards.extend(Guard::unless_within(&whole[0].1, cut.size));
        let partial = self.substituted(&whole).folded(
            Binary::Add,
            &[&[part], &axes[inner..]].concat(),
            guards,
        );
        partial.folded(Binary::Add, &[&axes[..inner - 1], &[parts]].concat(), vec![])
    }

    pub(crate) fn substituted(&self, replacements: &[(Axis, Index)]) -> Self {
        self.rewritten(&mut Rewrite { replacements, load: &mut |buffer, index| (buffer, index) })
    }

    pub(crate) fn with_loads(
        &self,
        load: &mut dyn FnMut(BufferId, Index) -> (BufferId, Index),
    ) -> Self {
        self.rewritten(&mut Rewrite { replacements: &[], load })
    }

    fn rewritten(&self, rewrite: &mut Rewrite) -> Self {
        let mut all = |guards: &[Guard]| {
            Vec::from_iter(
                guards
                    .iter()
                    .map(|guard| Guard { index: guard.index.rewritten(rewrite), size: guard.size }),
            )
        };
        let form = match &*self.form {
            Form::Number(_) => return self.clone(),
            Form::Load(buffer, index) => {
                let index = index.rewritten(rewrite);
                let (buffer, index) = (rewrite.load)(*buffer, index);
                Form::Load(buffer, index)
            }
            Form::Position(index) => Form::Position(index.rewritten(rewrite)),
            Form::Apply(function, operands) => {
                Form::Apply(*function, operands.iter().map(|it| it.rewritten(rewrite)).collect())
            }
            Form::Guarded { guards, inside, outside } => Form::Guarded {
                guards: all(guards),
                inside: inside.rewritten(rewrite),
                outside: outside.rewritten(rewrite),
            },
            Form::Fold { join, start, axes, guards, term } => Form::Fold {
                join: *join,
                start: *start,
                axes: axes.clone(),
                guards: all(guards),
                term: term.rewritten(rewrite),
            },
        };
        Self::new(self.element, form)
    }
}

impl Guard {
    pub(crate) fn unless_within(index: &Index, size: usize) -> Option<Self> {
        (!index.is_within(size)).then(|| Self { index: index.clone(), size })
    }
}

impl From<f32> for Formula {
    fn from(number: f32) -> Self {
        Self::number(Element::F32, Scalar::Float(number))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<T: Into<Formula>> $trait<T> for Formula {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$trait, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
