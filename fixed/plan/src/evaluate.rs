//! Works formulas out. That folds constants, and lets a test run a plan without compiling it.

use crate::formula::{Axis, BufferId, Form, Formula, Function, Guard, Index, Scalar, Term};
use crate::step::Store;

pub struct Evaluator<'a> {
    load: &'a dyn Fn(BufferId, usize) -> Scalar,
    /// Of the loops that are under way, outermost first.
    positions: Vec<(Axis, usize)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(load: &'a dyn Fn(BufferId, usize) -> Scalar) -> Self {
        Self { load, positions: Vec::new() }
    }

    /// Runs `body` at each position of the axes.
    pub fn for_each(&mut self, axes: &[Axis], body: &mut dyn FnMut(&mut Self)) {
        let Some((&axis, inner)) = axes.split_first() else { return body(self) };
        for position in 0..axis.size {
            self.positions.push((axis, position));
            self.for_each(inner, body);
            self.positions.pop();
        }
    }

    /// Hands each number of a store to `write`, with its position.
    pub fn store(&mut self, store: &Store, write: &mut dyn FnMut(usize, Scalar)) {
        self.for_each(&store.loops(), &mut |it| {
            write(it.index(&store.index) as usize, it.value(&store.value))
        });
    }

    pub fn value(&mut self, formula: &Formula) -> Scalar {
        match &*formula.form {
            Form::Number(number) => *number,
            Form::Load(buffer, index) => (self.load)(*buffer, self.index(index) as usize),
            Form::Position(index) => Scalar::Int(self.index(index)),
            Form::Apply(function, operands) => {
                let operands = [0, 1, 2]
                    .map(|at| operands.get(at).map_or(Scalar::Int(0), |it| self.value(it)));
                function.of(formula.element, operands)
            }
            Form::Guarded { guards, inside, outside } => {
                let chosen = if self.hold(guards) { inside } else { outside };
                self.value(chosen)
            }
            Form::Fold { join, start, axes, guards, term } => {
                let mut total = *start;
                self.for_each(axes, &mut |it| {
                    if it.hold(guards) {
                        total = Function::Binary(*join)
                            .of(formula.element, [total, it.value(term), total]);
                    }
                });
                total
            }
        }
    }

    fn hold(&mut self, guards: &[Guard]) -> bool {
        guards.iter().all(|guard| (0..guard.size as i64).contains(&self.index(&guard.index)))
    }

    fn index(&mut self, index: &Index) -> i64 {
        let term = |(term, factor): &(Term, i64)| {
            let position = match term {
                Term::Axis(axis) => {
                    self.positions
                        .iter()
                        .rfind(|(own, _)| own == axis)
                        .expect("a loop binds each axis")
                        .1
                }
                Term::Lookup { value, last } => {
                    (self.value(value).int() as u64).min(*last as u64) as usize
                }
            };
            factor * position as i64
        };
        index.offset + index.terms.iter().map(term).sum::<i64>()
    }
}
