//! Primitives that compute element by element, with broadcasting.

use onnx_model_ops::Operation;

use super::faults;
use super::prelude::*;
use crate::device::{Form, limits};

/// The second operand: a value, or a number that takes the first one's type.
pub trait Operand {
    fn like(self, first: &Value) -> Result<Value>;
}

impl Operand for Value {
    fn like(self, _: &Value) -> Result<Value> {
        Ok(self)
    }
}

impl Operand for &Value {
    fn like(self, _: &Value) -> Result<Value> {
        Ok(self.clone())
    }
}

impl Operand for f64 {
    fn like(self, first: &Value) -> Result<Value> {
        first.scalar(self)
    }
}

macro_rules! binary_methods {
    ($($name:ident => $op:ident),*) => {$(
        pub(crate) fn $name(self, other: impl Operand) -> Result<Self> {
            let other = other.like(&self)?;
            self.binary(Binary::$op, other)
        }
    )*};
}

impl Value {
    binary_methods! {
        add => Add, sub => Sub, mul => Mul, div => Div, or => Or, equal => Equal, not_equal => NotEqual, less => Less,
        less_or_equal => LessOrEqual
    }

    pub(crate) fn greater(self, other: impl Operand) -> Result<Self> {
        other.like(&self)?.less(self)
    }

    /// Whether each integer is below `first` or above `last`.
    pub(crate) fn is_outside(&self, first: f64, last: f64) -> Result<Self> {
        self.clone().less(first)?.or(self.clone().greater(last)?)
    }

    pub(crate) fn not(self) -> Result<Self> {
        self.expect_element(Element::Bool)?;
        if are_on_cpu([&self]) || self.host().is_some() {
            return self.equal(0.0);
        }
        self.apply_in_shape(device::not)
    }

    pub(crate) fn is_nan(&self) -> Result<Self> {
        let is_held_as_tensor =
            self.element().is_float() && self.host().is_none() && self.fits_device();
        if are_on_cpu([self]) || !is_held_as_tensor {
            return self.clone().not_equal(self);
        }
        // A shader compiler may take `x != x` for false. Burn's own test reads the bits.
        let flags =
            device::is_nan(self.clone().into_tensor()?, self.device().settings().bool_dtype);
        Ok(Self::from_tensor(Element::Bool, self.shape(), self.device(), flags))
    }

    fn or_nan_in(self, x: &Self) -> Result<Self> {
        if x.element().is_float() { self.or(x.is_nan()?) } else { Ok(self) }
    }

    /// The greater, or NaN if either is.
    pub(crate) fn max(mut self, other: impl Operand) -> Result<Self> {
        let mut other = other.like(&self)?;
        if let Some(y) = cpu::pairwise(Operation::Max, &mut self, &mut other)
            .or_else(|| cpu::int_extreme(&self, &other, true))
        {
            return Ok(y);
        }
        self.clone().less(&other)?.or_nan_in(&other)?.choose(other, self)
    }

    /// The lesser, or NaN if either is.
    pub(crate) fn min(mut self, other: impl Operand) -> Result<Self> {
        let mut other = other.like(&self)?;
        if let Some(y) = cpu::pairwise(Operation::Min, &mut self, &mut other)
            .or_else(|| cpu::int_extreme(&self, &other, false))
        {
            return Ok(y);
        }
        self.clone().greater(&other)?.or_nan_in(&other)?.choose(other, self)
    }

    pub(crate) fn binary(self, op: Binary, mut other: Self) -> Result<Self> {
        other.expect_element(self.element())?;
        let shape = broadcast(self.shape(), other.shape())?;
        let element = if op.compares() { Element::Bool } else { self.element() };
        if shape.contains(&0) {
            return self.new_tensor(element, &shape, Host::empty(element));
        }
        let on_host =
            |a: &Self, b: &Self| a.new_tensor(element, &shape, a.binary_on_host(op, b, &shape)?);
        if self.host_for(&shape).is_some() && other.host().is_some() {
            return on_host(&self, &other);
        }
        if self.is_held_widened() || other.is_held_widened() {
            return self.widened()?.binary(op, other.widened()?)?.cast(element);
        }
        if are_on_cpu([&self, &other]) {
            return self.binary_on_cpu(op, other, element, &shape);
        }
        if op == Binary::NotEqual && self.element().is_float() {
            // On Vulkan, `!=` is false for NaN.
            return self.equal(other)?.not();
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
            return self.cast(Element::I32)?.binary(op, other.cast(Element::I32)?)?.cast(element);
        }
        if op.divides() && self.kind() == Kind::Int {
            other = other.into_divisor()?;
        }
        let device = self.device().clone();
        let number = |x, is_swapped| device::with_scalar(op, is_swapped).zip(device::scalar_of(x));
        let (first, second) = (number(&self, true), number(&other, false));
        if let Some((compute, number)) = second.or(first) {
            let x = if second.is_some() { self } else { other }.with_rank(shape.len())?;
            let tensor = compute(x.into_tensor()?, number, device.settings().bool_dtype);
            return Ok(Self::from_tensor(element, &shape, &device, tensor));
        }
        let (a, b) = (
            self.with_rank(shape.len())?.into_tensor()?,
            other.with_rank(shape.len())?.into_tensor()?,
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
    ) -> Result<Self> {
        if let Some(y) = op.operation().and_then(|op| cpu::pairwise(op, &mut self, &mut other)) {
            return Ok(y);
        }
        if element.is_float() {
            op.on_floats(1.0, 1.0)?;
        } else if op.divides() {
            other.expect_divisor()?;
        }
        cpu::any_binary(op, &self, &other, element, shape)
    }

    fn expect_divisor(&self) -> Result<()> {
        ensure!(!self.ints()?.contains(&0), "{DIVISION_BY_ZERO}");
        Ok(())
    }

    /// Integers without a zero, at which the server of a remote device would panic.
    fn into_divisor(self) -> Result<Self> {
        if self.is_cheap_to_read() {
            return self.expect_divisor().map(|()| self);
        }
        let is_zero = self.clone().equal(0.0)?;
        faults::suspect(is_zero.clone(), error!("{DIVISION_BY_ZERO}"))?;
        is_zero.choose(1.0, self)
    }

    fn binary_on_host(&self, op: Binary, other: &Self, shape: &[usize]) -> Result<Host> {
        let pairs = self.broadcast_offsets(shape).into_iter().zip(other.broadcast_offsets(shape));
        let exact = |int| self.element().exact(int);
        Ok(match (&*self.read()?, &*other.read()?) {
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
    pub(crate) fn choose(mut self, yes: impl Operand, mut no: Self) -> Result<Self> {
        let (mut yes, element) = (yes.like(&no)?, no.element());
        self.expect_element(Element::Bool)?;
        yes.expect_element(element)?;
        let shape = broadcast(self.shape(), &broadcast(yes.shape(), no.shape())?)?;
        let all_on_host =
            self.host().is_some() && yes.host().is_some() && no.host_for(&shape).is_some();
        if all_on_host || !yes.fits_device() || !no.fits_device() || shape.contains(&0) {
            let (condition, mut both) = (self.ints()?, no.read()?.into_owned());
            both.append(&*yes.read()?)?;
            let [at, yes_at, no_at] =
                [&self, &yes, &no].map(|operand| operand.broadcast_offsets(&shape));
            let offset = |index: usize| {
                if condition[at[index]] == 0 { no_at[index] } else { no.count() + yes_at[index] }
            };
            return no.new_tensor(
                element,
                &shape,
                both.pick(&Vec::from_iter((0..at.len()).map(offset)))?,
            );
        }
        if are_on_cpu([&self, &yes, &no]) {
            let floats = cpu::choose(&mut self, &mut yes, &mut no, &shape);
            return floats.map_or_else(|| cpu::any_choice(&self, &yes, &no, &shape), Ok);
        }
        let (mask, x, number) = match (device::scalar_of(&yes), device::scalar_of(&no)) {
            (Some(number), _) => (self, no, number),
            (_, Some(number)) => (self.not()?, yes, number),
            _ => return self.choose_on_device(yes, no, &shape),
        };
        let mask = mask.expand(&shape)?.into_tensor()?;
        x.expand(&shape)?.apply(&shape, |x| device::fill(x, mask, number))
    }

    fn choose_on_device(self, yes: Self, no: Self, shape: &[usize]) -> Result<Self> {
        let element = no.element();
        let (mask, yes) = (self.expand(shape)?.into_tensor()?, yes.expand(shape)?.into_tensor()?);
        no.expand(shape)?.apply(shape, |no| device::choose(element.kind(), [mask, yes, no]))
    }
}
