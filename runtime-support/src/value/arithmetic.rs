//! Primitives that compute element by element, with broadcasting.

use super::backend::*;
use super::binary::{DIVISION_BY_ZERO, DeviceForm};
use super::{Binary, Host, faults};
use crate::axes::broadcast;
use crate::device::is_flex;
use crate::element::Kind;
use crate::prelude::*;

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
        add => Add, sub => Sub, mul => Mul, div => Div, or => Or, equal => Equal, less => Less,
        less_or_equal => LessOrEqual
    }

    pub(crate) fn greater(self, other: impl Operand) -> Result<Self> {
        other.like(&self)?.less(self)
    }

    pub(crate) fn not(self) -> Result<Self> {
        self.expect_element(Element::Bool)?;
        self.equal(0.0)
    }

    pub(crate) fn is_nan(&self) -> Result<Self> {
        self.clone().equal(self)?.not()
    }

    /// The greater, or NaN if either is.
    #[cfg_attr(not(feature = "flex"), allow(unused_mut))]
    pub(crate) fn max(mut self, other: impl Operand) -> Result<Self> {
        let mut other = other.like(&self)?;
        try_tuned!(pairwise(onnx_model_kernels::Binary::Max, &mut self, &mut other));
        self.clone().less(&other)?.or(other.is_nan()?)?.choose(other, self)
    }

    /// The lesser, or NaN if either is.
    #[cfg_attr(not(feature = "flex"), allow(unused_mut))]
    pub(crate) fn min(mut self, other: impl Operand) -> Result<Self> {
        let mut other = other.like(&self)?;
        try_tuned!(pairwise(onnx_model_kernels::Binary::Min, &mut self, &mut other));
        self.clone().greater(&other)?.or(other.is_nan()?)?.choose(other, self)
    }

    #[cfg_attr(not(feature = "flex"), allow(unused_mut))]
    pub(crate) fn binary(mut self, op: Binary, mut other: Self) -> Result<Self> {
        other.expect_element(self.element())?;
        let shape = broadcast(self.shape(), other.shape())?;
        let element = if op.compares() { Element::Bool } else { self.element() };
        if shape.contains(&0) {
            return self.beside(element, &shape, Host::empty(element));
        }
        let on_host =
            |a: &Self, b: &Self| a.beside(element, &shape, a.binary_on_host(op, b, &shape)?);
        if self.host_for(&shape).is_some() && other.host().is_some() {
            return on_host(&self, &other);
        }
        if self.is_held_widened() || other.is_held_widened() {
            return self.widened()?.binary(op, other.widened()?)?.cast(element);
        }
        try_tuned!(binary(op, &mut self, &mut other));
        always_tuned!([&self, &other] => any_binary(op, &self, &other, element, &shape));
        if op == Binary::Pow && self.lacks_functions() {
            [&self, &other]
                .into_iter()
                .try_for_each(|operand| operand.expect_no_gradient("powers of f64"))?;
        }
        let Some(form) = op.on_device(self.kind()).filter(|_| !self.prefers_host(op, &other))
        else {
            return on_host(&self, &other);
        };
        if op.may_overflow() && element.has_spare_bits_on(self.device()) {
            return self.cast(Element::I32)?.binary(op, other.cast(Element::I32)?)?.cast(element);
        }
        if op.divides() && self.kind() == Kind::Int {
            other = other.into_divisor()?;
        }
        let device = self.device().clone();
        let (a, b) = (
            self.with_rank(shape.len())?.into_tensor()?,
            other.with_rank(shape.len())?.into_tensor()?,
        );
        let tensor = match form {
            DeviceForm::Compute(compute) => compute(a, b),
            DeviceForm::Compare(compare) => compare(a, b, device.settings().bool_dtype),
        };
        Ok(Self::from_tensor(element, &shape, &device, tensor))
    }

    fn prefers_host(&self, op: Binary, other: &Self) -> bool {
        self.is_too_wide() && (op.may_overflow() || !self.fits_device() || !other.fits_device())
            // Flex works on `u64` as `i64`, and in any build panics at the least `i64` divided by
            // -1.
            || self.element() == Element::U64
            || op == Binary::Div && self.element() == Element::I64 && is_flex(self.device())
            || op == Binary::Pow && self.lacks_functions()
            || op.may_overflow() && self.overflow_panics()
    }

    /// Under autodiff, Flex computes integers as `i64` with plain operators, which a debug build
    /// checks. Cargo gives it this crate's profile, unless one of the two is named there.
    pub(crate) fn overflow_panics(&self) -> bool {
        cfg!(debug_assertions)
            && matches!(self.element(), Element::I64 | Element::U32)
            && is_flex(self.device())
    }

    pub(crate) fn expect_divisor(&self) -> Result<()> {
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
        let pairs = self.stretched_offsets(shape).into_iter().zip(other.stretched_offsets(shape));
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
            (Host::Strings(a), Host::Strings(b)) if op == Binary::Equal => {
                Host::Ints(pairs.map(|(i, j)| (a[i] == b[j]).into()).collect())
            }
            _ => bail!("{op:?} does not take {}", self.element()),
        })
    }

    /// `yes` where this condition holds, else `no`.
    #[cfg_attr(not(feature = "flex"), allow(unused_mut))]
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
                [&self, &yes, &no].map(|operand| operand.stretched_offsets(&shape));
            let offset = |index: usize| {
                if condition[at[index]] == 0 { no_at[index] } else { no.count() + yes_at[index] }
            };
            return no.beside(
                element,
                &shape,
                both.pick(&Vec::from_iter((0..at.len()).map(offset))),
            );
        }
        try_tuned!(choose(&mut self, &mut yes, &mut no, &shape));
        always_tuned!([&self, &yes, &no] => any_choice(&self, &yes, &no, &shape));
        let (mask, yes) = (self.expand(&shape)?.into_tensor()?, yes.expand(&shape)?.into_tensor()?);
        let no = no.expand(&shape)?;
        no.apply(&shape, |no| {
            by_kind!(element, float_mask_where | int_mask_where | bool_mask_where(no, mask, yes))
        })
    }

    /// Vulkan's `f64` has arithmetic but no `exp` or `sin`, and a driver may answer with nonsense
    /// rather than refuse. Burn does not tell such a device from others.
    fn lacks_functions(&self) -> bool {
        self.element() == Element::F64 && !is_flex(self.device())
    }

    /// Applies a function of floats, given in its forms for the host and for the device.
    pub(crate) fn map(
        self,
        on_host: impl Fn(f64) -> f64 + Sync,
        on_device: impl FnOnce(DispatchTensor) -> DispatchTensor,
    ) -> Result<Self> {
        self.expect_float()?;
        if self.host().is_some() || self.lacks_functions() {
            self.expect_no_gradient("functions of f64")?;
            return self.beside(
                self.element(),
                self.shape(),
                Vec::from_iter(self.floats()?.into_iter().map(on_host)),
            );
        }
        always_tuned!([&self] => map_floats(&self, on_host));
        let shape = self.0.shape.clone();
        self.apply(&shape, on_device)
    }
}
