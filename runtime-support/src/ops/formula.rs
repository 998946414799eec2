//! A group of elementwise operators as one call, so that a kernel can take them in one pass over
//! memory.

use smallvec::SmallVec;

use crate::ops::prelude::*;

fn apply(operation: Operation, operands: SmallVec<[Value; 3]>, run: &Run) -> Result<Value> {
    let mut operands = operands.into_iter();
    let mut next = || operands.next().ok_or_else(|| error!("a step has too few operands"));
    let x = next()?;
    match operation {
        Operation::Abs => abs(x, run),
        Operation::Activate { activation } => activated(x, activation, run),
        Operation::Add => x.add(next()?, run),
        Operation::Ceil => ceil(x, run),
        Operation::Cos => cos(x, run),
        Operation::Div => x.div(next()?, run),
        Operation::Equal => x.equal(next()?, run),
        Operation::Erf => erf(x, run),
        Operation::Exp => exp(x, run),
        Operation::Floor => floor(x, run),
        Operation::Less => x.less(next()?, run),
        Operation::LessOrEqual => x.less_or_equal(next()?, run),
        Operation::Log => log(x, run),
        Operation::Max => x.max(next()?, run),
        Operation::Min => x.min(next()?, run),
        Operation::Mul => x.mul(next()?, run),
        Operation::Neg => neg(x, run),
        Operation::Pow { exponent } => {
            let exponent = x.new_tensor(Element::F64, &[], vec![exponent], run)?;
            pow(Pair { a: x, b: exponent }, run)
        }
        Operation::Prelu => prelu(Pair { a: x, b: next()? }, run),
        Operation::Reciprocal => reciprocal(x, run),
        Operation::Round => round(x, run),
        Operation::Sin => sin(x, run),
        Operation::Sqrt => sqrt(x, run),
        Operation::Sub => x.sub(next()?, run),
        Operation::Where => x.choose(next()?, next()?, run),
    }
}

/// The result of the last step, which depends on every input and every other step, and has the type
/// `element`.
pub fn formula(Formula { inputs, steps, element }: Formula<Value>, run: &Run) -> Result<Value> {
    if inputs.iter().any(Value::is_held_widened) {
        let inputs = inputs.into_iter().map(|x| x.widened(run)).collect::<Result<_>>()?;
        return formula(Formula { inputs, steps, element: element.widened() }, run)?
            .cast(element, run);
    }
    let shape =
        inputs.iter().try_fold(Dims::new(), |shape, input| broadcast(&shape, input.shape()))?;
    let count: usize = shape.iter().product();
    let mut progress = Progress::new(inputs, &steps);
    // A step on operands that are yet to be broadcast, such as a number for each channel, is
    // cheaper on its own.
    progress.advance(run, |own_count| own_count < count)?;
    if let Some(y) = offer!(fused::formula(&mut progress.values, &progress.pending, &shape), run) {
        return Ok(y);
    }
    progress.advance(run, |_| true)?;
    progress.values.pop().flatten().ok_or_else(|| error!("the formula has no result"))
}

/// One item for each input and step of a usual formula.
type Few<T> = SmallVec<[T; 12]>;

struct Progress<'a> {
    /// The inputs and the steps' results, each from when it is known until its last use.
    values: Few<Option<Value>>,
    /// How often the pending steps read each value.
    reads: Few<usize>,
    /// The steps that have not run, each after the position of its result.
    pending: Few<(usize, &'a Step)>,
}

impl<'a> Progress<'a> {
    fn new(inputs: Vec<Value>, steps: &'a [Step]) -> Self {
        let pending = (inputs.len()..).zip(steps).collect();
        let values: Few<_> =
            inputs.into_iter().map(Some).chain(steps.iter().map(|_| None)).collect();
        let mut reads = Few::from_elem(0, values.len());
        steps.iter().flat_map(|step| &*step.operands).for_each(|&operand| reads[operand] += 1);
        Self { values, reads, pending }
    }

    /// Runs the steps whose operands are known and whose result has a number of elements that is
    /// `wanted`.
    fn advance(&mut self, run: &Run, wanted: impl Fn(usize) -> bool) -> Result<()> {
        for (position, step) in core::mem::take(&mut self.pending) {
            if self.count_of(step).is_some_and(&wanted) {
                let operands =
                    step.operands.iter().filter_map(|&operand| self.read(operand)).collect();
                self.values[position] = Some(apply(step.operation, operands, run)?);
            } else {
                self.pending.push((position, step));
            }
        }
        Ok(())
    }

    fn count_of(&self, step: &Step) -> Option<usize> {
        let widest =
            |shape: Dims, &at: &usize| broadcast(&shape, self.values[at].as_ref()?.shape()).ok();
        Some(step.operands.iter().try_fold(Dims::new(), widest)?.iter().product())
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
