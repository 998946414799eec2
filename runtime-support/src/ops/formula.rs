//! A group of elementwise operators as one call, so that a kernel can take them in one pass over
//! memory.

use super::Activation;
use crate::axes::broadcast;
use crate::prelude::*;

/// One operator of a formula.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub operation: Operation,
    /// Positions among the formula's inputs followed by its earlier steps.
    pub operands: &'a [usize],
}

/// Each is named after the function that it stands for.
#[derive(Clone, Copy)]
pub enum Operation {
    Abs,
    Activate { activation: Activation },
    Add,
    Ceil,
    Cos,
    Div,
    Equal,
    Erf,
    Exp,
    Floor,
    Less,
    LessOrEqual,
    Log,
    Max,
    Min,
    Mul,
    Neg,
    Pow { exponent: f64 },
    Prelu,
    Reciprocal,
    Round,
    Sin,
    Sqrt,
    Sub,
    Where,
}

impl Operation {
    fn apply(self, operands: Vec<Value>) -> Result<Value> {
        let mut operands = operands.into_iter();
        let mut next = || operands.next().ok_or_else(|| error!("a step has too few operands"));
        let x = next()?;
        match self {
            Self::Abs => super::abs(x),
            Self::Activate { activation } => super::activate(x, activation),
            Self::Add => x.add(next()?),
            Self::Ceil => super::ceil(x),
            Self::Cos => super::cos(x),
            Self::Div => x.div(next()?),
            Self::Equal => x.equal(next()?),
            Self::Erf => super::erf(x),
            Self::Exp => super::exp(x),
            Self::Floor => super::floor(x),
            Self::Less => x.less(next()?),
            Self::LessOrEqual => x.less_or_equal(next()?),
            Self::Log => super::log(x),
            Self::Max => x.max(next()?),
            Self::Min => x.min(next()?),
            Self::Mul => x.mul(next()?),
            Self::Neg => super::neg(x),
            Self::Pow { exponent } => {
                let exponent = x.beside(Element::F64, &[], vec![exponent])?;
                super::pow(x, exponent)
            }
            Self::Prelu => super::prelu(x, next()?),
            Self::Reciprocal => super::reciprocal(x),
            Self::Round => super::round(x),
            Self::Sin => super::sin(x),
            Self::Sqrt => super::sqrt(x),
            Self::Sub => x.sub(next()?),
            Self::Where => x.choose(next()?, next()?),
        }
    }
}

/// The result of the last step, which depends on every input and every other step, and has the type
/// `element`.
pub fn formula(inputs: Vec<Value>, steps: &[Step], element: Element) -> Result<Value> {
    if inputs.iter().any(Value::is_held_widened) {
        let inputs = inputs.into_iter().map(Value::widened).collect::<Result<_>>()?;
        return formula(inputs, steps, element.widened())?.cast(element);
    }
    let shape =
        inputs.iter().try_fold(Vec::new(), |shape, input| broadcast(&shape, input.shape()))?;
    let count: usize = shape.iter().product();
    let mut progress = Progress::new(inputs, steps);
    // A step on operands that are yet to be broadcast, such as a number for each channel, is
    // cheaper on its own.
    progress.advance(|own_count| own_count < count)?;
    try_tuned!(formula(&mut progress.values, &progress.pending, &shape));
    progress.advance(|_| true)?;
    progress.values.pop().flatten().ok_or_else(|| error!("the formula has no result"))
}

struct Progress<'a> {
    /// The inputs and the steps' results, each from when it is known until its last use.
    values: Vec<Option<Value>>,
    /// How often the pending steps read each value.
    reads: Vec<usize>,
    /// The steps that have not run, each after the position of its result.
    pending: Vec<(usize, Step<'a>)>,
}

impl<'a> Progress<'a> {
    fn new(inputs: Vec<Value>, steps: &[Step<'a>]) -> Self {
        let pending = (inputs.len()..).zip(steps.iter().copied()).collect();
        let values: Vec<_> =
            inputs.into_iter().map(Some).chain(steps.iter().map(|_| None)).collect();
        let mut reads = vec![0; values.len()];
        steps.iter().flat_map(|step| step.operands).for_each(|&operand| reads[operand] += 1);
        Self { values, reads, pending }
    }

    /// Runs the steps whose operands are known and whose result has a number of elements that is
    /// `wanted`.
    fn advance(&mut self, wanted: impl Fn(usize) -> bool) -> Result<()> {
        for (position, step) in core::mem::take(&mut self.pending) {
            if self.count_of(step).is_some_and(&wanted) {
                let operands =
                    step.operands.iter().filter_map(|&operand| self.read(operand)).collect();
                self.values[position] = Some(step.operation.apply(operands)?);
            } else {
                self.pending.push((position, step));
            }
        }
        Ok(())
    }

    fn count_of(&self, step: Step) -> Option<usize> {
        let stretched = |shape: Vec<usize>, &at: &usize| {
            broadcast(&shape, self.values[at].as_ref()?.shape()).ok()
        };
        Some(step.operands.iter().try_fold(Vec::new(), stretched)?.iter().product())
    }

    /// The last read gives the value up, so that its buffer can be reused.
    fn read(&mut self, position: usize) -> Option<Value> {
        self.reads[position] -= 1;
        if self.reads[position] == 0 {
            self.values[position].take()
        } else {
            self.values[position].clone()
        }
    }
}
