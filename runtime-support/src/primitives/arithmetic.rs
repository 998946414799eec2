//! Primitives that compute element by element, with broadcasting.

use onnx_model_ops::Operation;

use super::faults;
use super::prelude::*;
use crate::device::{Form, limits};

/// The second operand: a value, or a number that takes the first one's type.
pub trait Operand {
    fn like(self, first: &Value, run: &Run) -> Result<Value>;
}

impl Operand for Value {
    fn like(self, _: &Value, _: &Run) -> Result<Value> {
        Ok(self)
    }
}

impl Operand for &Value {
    fn like(self, _: &Value, _: &Run) -> Result<Value> {
        Ok(self.clone())
    }
}

impl Operand for f64 {
    fn like(self, first: &Value, run: &Run) -> Result<Value> {
        first.scalar(self, run)
    }
}

macro_rules! binary_methods {
    ($($name:ident => $op:ident),*) => {$(
        pub(crate) fn $name(self, other: impl Operand, run: &Run) -> Result<Self> {
            let other = other.like(&self, run)?;
            self.binary(Binary::$op, other, run)
        }
    )*};
}

impl Value {
    binary_methods! {
        add => Add, sub => Sub, mul => Mul, div => Div, or => Or, equal => Equal, not_equal => NotEqual, less => Less,
        less_or_equal => LessOrEqual
    }

    pub(crate) fn greater(self, other: impl Operand, run: &Run) -> Result<Self> {
        other.like(&self, run)?.less(self, run)
    }

    /// Whether each integer is below `first` or above `last`.
    pub(crate) fn is_outside(&self, first: f64, last: f64, run: &Run) -> Result<Self> {
        self.clone().less(first, run)?.or(self.clone().greater(last, run)?, run)
    }

    pub(crate) fn not(self, run: &Run) -> Result<Self> {
        self.expect_element(Element::Bool)?;
        if are_on_cpu([&self]) || self.host().is_some() {
            return self.equal(0.0, run);
        }
        self.apply_in_shape(run, device::not)
    }

    pub(crate) fn is_nan(&self, run: &Run) -> Result<Self> {
        let is_held_as_tensor =
            self.element().is_float() && self.host().is_none() && self.fits_device();
        if are_on_cpu([self]) || !is_held_as_tensor {
            return self.clone().not_equal(self, run);
        }
        // A shader compiler may take `x != x` for false. Burn's own test reads the bits.
        let flags =
            device::is_nan(self.clone().into_tensor(run)?, self.device().settings().bool_dtype);
        Ok(Self::from_tensor(Element::Bool, self.shape(), self.device(), flags))
    }

    fn or_nan_in(self, x: &Self, run: &Run) -> Result<Self> {
        if x.element().is_float() { self.or(x.is_nan(run)?, run) } else { Ok(self) }
    }

    /// The greater, or NaN if either is.
    pub(crate) fn max(mut self, other: impl Operand, run: &Run) -> Result<Self> {
        let mut other = other.like(&self, run)?;
        if let Some(y) = offer!(fused::pairwise(Operation::Max, &mut self, &mut other), run)
            .or_else(|| offer!(fused::int_extreme(&self, &other, true), run))
        {
            return Ok(y);
        }
        self.clone().less(&other, run)?.or_nan_in(&other, run)?.choose(other, self, run)
    }

    /// The lesser, or NaN if either is.
    pub(crate) fn min(mut self, other: impl Operand, run: &Run) -> Result<Self> {
        let mut other = other.like(&self, run)?;
        if let Some(y) = offer!(fused::pairwise(Operation::Min, &mut self, &mut other), run)
            .or_else(|| offer!(fused::int_extreme(&self, &other, false), run))
        {
            return Ok(y);
        }
        self.clone().greater(&other, run)?.or_nan_in(&other, run)?.choose(other, self, run)
    }

    pub(crate) fn binary(self, op: Binary, mut other: Self, run: &Run) -> Result<Self> {
        other.expect_element(self.element())?;
        let shape = broadcast(self.shape(), other.shape())?;
        let element = if op.compares() { Element::Bool } else { self.element() };
        if shape.contains(&0) {
            return self.new_tensor(element, &shape, Host::empty(element), run);
        }
        let on_host = |a: &Self, b: &Self| {
            a.new_tensor(element, &shape, a.binary_on_host(op, b, &shape, run)?, run)
        };
        if self.host_for(&shape).is_some() && other.host().is_some() {
            return on_host(&self, &other);
        }
        if self.is_held_widened() || other.is_held_widened() {
            return self.widened(run)?.binary(op, other.widened(run)?, run)?.cast(element, run);
        }
        if are_on_cpu([&self, &other]) {
            return self.binary_on_cpu(op, other, element, &shape, run);
        }
        if op == Binary::NotEqual && self.element().is_float() {
            // On Vulkan, `!=` is false for NaN.
            return self.equal(other, run)?.not(run);
        }
        if op == Binary::Pow && limits::lacks_functions(&self) {
            [&self, &other]
                .into_iter()
                .try_for_each(|operand| operand.expect_no_gradient("powers of f64"))?;
        }
        let form =
            device::binary(op, self.kind()).filter(|_| !limits::gets_wrong(op, &self, &other));
        let Some(form) = form else { return on_host(&self, &other) };
        if op.may_overflow() && element.has_spare_bits_on(self.device()) {
            return self
                .cast(Element::I32, run)?
                .binary(op, other.cast(Element::I32, run)?, run)?
                .cast(element, run);
        }
        if op.divides() && self.kind() == Kind::Int {
            other = other.into_divisor(run)?;
        }
        let device = self.device().clone();
        let number = |x, is_swapped| device::with_scalar(op, is_swapped).zip(device::scalar_of(x));
        let (first, second) = (number(&self, true), number(&other, false));
        if let Some((compute, number)) = second.or(first) {
            let x = if second.is_some() { self } else { other }.with_rank(shape.len(), run)?;
            let tensor = compute(x.into_tensor(run)?, number, device.settings().bool_dtype);
            return Ok(Self::from_tensor(element, &shape, &device, tensor));
        }
        let (a, b) = (
            self.with_rank(shape.len(), run)?.into_tensor(run)?,
            other.with_rank(shape.len(), run)?.into_tensor(run)?,
        );
        let tensor = match form {
            Form::Compute(compute) => compute(a, b),
            Form::Compare(compare) => compare(a, b, device.settings().bool_dtype),
        };
        Ok(Self::from_tensor(element, &shape, &device, tensor))
    }

    fn binary_on_cpu(
        mut self,
        op: Binary,
        mut other: Self,
        element: Element,
        shape: &[usize],
        run: &Run,
    ) -> Result<Self> {
        if let Some(y) =
            op.operation().and_then(|op| offer!(fused::pairwise(op, &mut self, &mut other), run))
        {
            return Ok(y);
        }
        if element.is_float() {
            op.on_floats(1.0, 1.0)?;
        } else if op.divides() {
            other.expect_divisor(run)?;
        }
        cpu::any_binary(op, &self, &other, element, shape, run)
    }

    fn expect_divisor(&self, run: &Run) -> Result<()> {
        ensure!(!self.ints(run)?.contains(&0), "{DIVISION_BY_ZERO}");
        Ok(())
    }

    /// Integers without a zero, at which the server of a remote device would panic.
    fn into_divisor(self, run: &Run) -> Result<Self> {
        if self.is_cheap_to_read() {
            return self.expect_divisor(run).map(|()| self);
        }
        let is_zero = self.clone().equal(0.0, run)?;
        faults::fail_if(is_zero.clone(), error!("{DIVISION_BY_ZERO}"), run)?;
        is_zero.choose(1.0, self, run)
    }

    fn binary_on_host(&self, op: Binary, other: &Self, shape: &[usize], run: &Run) -> Result<Host> {
        let pairs = self.broadcast_offsets(shape).into_iter().zip(other.broadcast_offsets(shape));
        let exact = |int| self.element().exact(int);
        Ok(match (&*self.read(run)?, &*other.read(run)?) {
            (Host::Ints(a), Host::Ints(b)) => Host::Ints(
                pairs
                    .map(|(i, j)| Ok(op.on_ints(exact(a[i]), exact(b[j]))? as i64))
                    .collect::<Result<_>>()?,
            ),
            (Host::Floats(a), Host::Floats(b)) if op.compares() => {
                Host::Ints(pairs.map(|(i, j)| op.holds(a[i], b[j])).collect())
            }
            (Host::Floats(a), Host::Floats(b)) => {
                Host::Floats(pairs.map(|(i, j)| op.on_floats(a[i], b[j])).collect::<Result<_>>()?)
            }
            (Host::Strings(a), Host::Strings(b))
                if matches!(op, Binary::Equal | Binary::NotEqual) =>
            {
                Host::Ints(pairs.map(|(i, j)| op.holds(&a[i], &b[j])).collect())
            }
            _ => bail!("{op:?} does not take {}", self.element()),
        })
    }

    /// `yes` where this condition holds, else `no`.
    pub(crate) fn choose(mut self, yes: impl Operand, mut no: Self, run: &Run) -> Result<Self> {
        let (mut yes, element) = (yes.like(&no, run)?, no.element());
        self.expect_element(Element::Bool)?;
        yes.expect_element(element)?;
        let shape = broadcast(self.shape(), &broadcast(yes.shape(), no.shape())?)?;
        let all_on_host =
            self.host().is_some() && yes.host().is_some() && no.host_for(&shape).is_some();
        if all_on_host || !yes.fits_device() || !no.fits_device() || shape.contains(&0) {
            let (condition, mut both) = (self.ints(run)?, no.read(run)?.into_owned());
            both.append(&*yes.read(run)?)?;
            let [at, yes_at, no_at] =
                [&self, &yes, &no].map(|operand| operand.broadcast_offsets(&shape));
            let offset = |index: usize| {
                if condition[at[index]] == 0 { no_at[index] } else { no.count() + yes_at[index] }
            };
            return no.new_tensor(
                element,
                &shape,
                both.pick(&Vec::from_iter((0..at.len()).map(offset)))?,
                run,
            );
        }
        if are_on_cpu([&self, &yes, &no]) {
            let floats = offer!(fused::choose(&mut self, &mut yes, &mut no, &shape), run);
            return floats.map_or_else(|| cpu::any_choice(&self, &yes, &no, &shape, run), Ok);
        }
        let (mask, x, number) = match (device::scalar_of(&yes), device::scalar_of(&no)) {
            (Some(number), _) => (self, no, number),
            (_, Some(number)) => (self.not(run)?, yes, number),
            _ => return self.choose_on_device(yes, no, &shape, run),
        };
        let mask = mask.expand(&shape, run)?.into_tensor(run)?;
        x.expand(&shape, run)?.apply(&shape, run, |x| device::fill(x, mask, number))
    }

    fn choose_on_device(self, yes: Self, no: Self, shape: &[usize], run: &Run) -> Result<Self> {
        let element = no.element();
        let (mask, yes) =
            (self.expand(shape, run)?.into_tensor(run)?, yes.expand(shape, run)?.into_tensor(run)?);
        no.expand(shape, run)?
            .apply(shape, run, |no| device::choose(element.kind(), [mask, yes, no]))
    }
}
