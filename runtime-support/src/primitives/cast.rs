//! Changes a tensor's element type.

use burn::tensor::{DType, TensorData};
use onnx_model_ops::Narrowing;

use super::prelude::*;
use super::spelling::{parse_float, parse_int, spell};
use super::transfer::convert_floats;
use super::{faults, functions};
use crate::device::limits::has_faulty_int_cast;
use crate::storage::Minifloat;

/// The variant of a weight of halves as `f32`.
#[derive(Clone, PartialEq)]
struct Widened;

impl Value {
    /// A change of type inside an operator. It is free between `f32` and halves that are held as
    /// `f32`.
    pub(crate) fn cast(self, to: Element, run: &Run) -> Result<Self> {
        if self.element() == to { Ok(self) } else { self.convert(to, Narrowing::DEFAULT, run) }
    }

    /// A change of type that the graph asks for. It rounds halves on both sides, however they are
    /// held.
    pub(crate) fn cast_with(self, to: Element, narrowing: Narrowing, run: &Run) -> Result<Self> {
        self.rounded(run)?.convert(to, narrowing, run)?.rounded(run)
    }

    /// Checks that a cast of integers to the type `to` would keep each number. Floats always pass.
    pub(crate) fn expect_in_range_of(&self, to: Element, run: &Run) -> Result<()> {
        if self.element().is_float() || to.is_float() || self.element() == to || self.count() == 0 {
            return Ok(());
        }
        let (own, range) = (self.element().int_range(), to.int_range());
        for (fold, own, bound) in
            [(Fold::Min, own.start(), range.start()), (Fold::Max, own.end(), range.end())]
        {
            if range.contains(own) {
                continue;
            }
            let extreme = self.clone().fold(fold, &all_axes(self.rank()), run)?;
            if extreme.is_cheap_to_read() {
                let int = self.element().exact(extreme.int(run)?);
                ensure!(range.contains(&int), "expected {to}, found the number {int}");
            } else {
                let bound = self.new_tensor(self.element(), &[], vec![*bound as i64], run)?;
                let is_beyond = if fold == Fold::Min {
                    extreme.less(bound, run)
                } else {
                    extreme.greater(bound, run)
                };
                faults::fail_if(
                    is_beyond?,
                    error!("expected {to}, found a number that it does not hold"),
                    run,
                )?;
            }
        }
        Ok(())
    }

    /// Checks that a cast of floats to the type `to` would only round them. Integers always pass.
    #[cfg(feature = "std")]
    pub(crate) fn expect_no_overflow_as(&self, to: Element, run: &Run) -> Result<()> {
        let is_widening =
            to == Element::F64 || to == Element::F32 && self.element() != Element::F64;
        if !self.element().is_float() || is_widening {
            return Ok(());
        }
        let finite = self.floats(run)?.into_iter().filter(|float| float.is_finite());
        let greatest = finite.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        let cast =
            self.scalar(greatest, run)?.cast_with(to, Narrowing::DEFAULT, run)?.float(run)?;
        // The narrowest floats stop at their largest number, where twice as much would stop too.
        let saturates = Minifloat::of(to).is_some()
            && cast.abs() < greatest.abs()
            && self.scalar(2.0 * greatest, run)?.cast(to, run)?.float(run)? == cast
            && cast != 0.0;
        ensure!(cast.is_finite() && !saturates, "expected {to}, found the number {greatest}");
        Ok(())
    }

    /// With no more precision than the element type has.
    pub(crate) fn rounded(self, run: &Run) -> Result<Self> {
        if !self.element().is_half() {
            return Ok(self);
        }
        if let Some(host) = self.host() {
            return self.new_tensor(
                self.element(),
                self.shape(),
                host.clone().fitted(self.element())?,
                run,
            );
        }
        if let Some(items) = self.as_sequence() {
            let items = items.iter().cloned().map(|x| x.rounded(run)).collect::<Result<_>>()?;
            return Ok(Self::from_sequence(items, self.device()));
        }
        if !self.is_held_widened() || !self.is_computed() {
            return Ok(self);
        }
        if !self.element().is_on(self.device()) {
            self.expect_no_gradient(self.element())?;
            return self.rounded_by_arithmetic(run);
        }
        if let Some(y) = offer!(fused::round_to_halves(&self), run) {
            return Ok(y);
        }
        let half = self.element().dtype()?;
        self.apply_in_shape(run, |x| convert_floats(convert_floats(x, half, run), DType::F32, run))
    }

    /// For a device that lacks these halves. Burn fuses all the steps.
    fn rounded_by_arithmetic(self, run: &Run) -> Result<Self> {
        let (element, x) = (self.element(), self.widened(run)?);
        let (least, greatest, digits, leaps): (_, _, _, &[_]) = match element {
            Element::F16 => (-14.0, 15.0, 10.0, &[16, 8, 4, 2, 1]),
            _ => (-126.0, 127.0, 7.0, &[64, 64, 64, 32, 16, 8, 4, 2, 1]),
        };
        let magnitude = functions::abs(x.clone(), run)?;
        // The greatest power of two that is not above it, or that of the subnormal numbers.
        let mut power = x.scalar(libm::exp2(least), run)?;
        for &leap in leaps {
            let higher = power.clone().mul(libm::exp2(leap.into()), run)?;
            power = higher.clone().less_or_equal(&magnitude, run)?.choose(higher, power, run)?;
        }
        let steps =
            functions::round(x.clone().div(&power, run)?.mul(libm::exp2(digits), run)?, run)?;
        let finite = steps.mul(libm::exp2(-digits), run)?.mul(power, run)?;
        let overflow = libm::exp2(greatest) * (2.0 - libm::exp2(-digits - 1.0));
        magnitude
            .less(overflow, run)?
            .choose(finite, x.mul(f64::INFINITY, run)?, run)?
            .cast(element, run)
    }

    /// The same bits as another type of the same width, which is more than a byte.
    pub(crate) fn reinterpreted(self, to: Element, run: &Run) -> Result<Self> {
        let device = self.device();
        if to.bits() == 16 && device.is_autodiff() {
            // There Burn converts the halves that are held as `f32`, and quietens a signalling NaN.
            let without_gradient = self.copied_to(&device.clone().without_autodiff(), run)?;
            return without_gradient.reinterpreted(to, run)?.copied_to(device, run);
        }
        // By way of `f64`, a NaN might lose its payload.
        let (bytes, shape, _) = self.to_data()?.into_parts();
        Self::from_data(TensorData::from_bytes(bytes, shape, to.dtype()?), device)
    }

    pub(crate) fn is_narrow_float(&self) -> bool {
        self.element().widened() != self.element()
    }

    /// In the type to compute in: `f32` for the narrower floats.
    pub(crate) fn widened(self, run: &Run) -> Result<Self> {
        let to = self.element().widened();
        self.cast(to, run)
    }

    fn convert(self, to: Element, narrowing: Narrowing, run: &Run) -> Result<Self> {
        if let Some(format) = Minifloat::of(to) {
            let floats = if self.kind() == Kind::String {
                self.clone().cast(Element::F64, run)?.floats(run)?
            } else {
                self.floats(run)?
            };
            let narrowed: Vec<_> =
                floats.into_iter().map(|float| format.narrow(float, narrowing)).collect();
            return self.new_tensor(to, self.shape(), narrowed, run);
        }
        if self.element() == to {
            return Ok(self);
        }
        if to == Element::F32 && self.is_unloaded() && self.is_held_widened() {
            return self.variant(Widened, run, |_| Ok(self.rearranged(to, &all_axes(self.rank()))));
        }
        if to == Element::F64 && !to.is_on(self.device()) {
            self.expect_no_gradient(to)?;
        }
        if self.converts_on_host(to) {
            return self.cast_on_host(to, run);
        }
        if to == Element::Bool {
            return self.not_equal(0.0, run);
        }
        if to.is_float() && self.element().dtype_on(self.device()) == to.dtype_on(self.device()) {
            return Ok(Self::from_storage(
                to,
                self.shape(),
                self.device(),
                self.resident(run)?.clone(),
            ));
        }
        if are_on_cpu([&self]) {
            return cpu::cast(&self, to, run);
        }
        let x = if to.has_spare_bits_on(self.device()) {
            self.cast(Element::I32, run)?.wrapped(to, run)?
        } else {
            self
        };
        x.cast_on_device(to, run)
    }

    fn converts_on_host(&self, to: Element) -> bool {
        let (from, device) = (self.element(), self.device());
        let stays_in_i32 =
            to == Element::I64 && !from.is_float() && *from.int_range().end() <= i32::MAX.into();
        self.host().is_some()
            || to == Element::String
            || to.is_too_wide_for(device) && !stays_in_i32
    }

    /// Keeps as many low bits of these `i32` as the narrower type `to` has, with its sign.
    fn wrapped(self, to: Element, run: &Run) -> Result<Self> {
        let with = |x: Self, op, bits: i32| {
            x.scalar(bits.into(), run).and_then(|bits| x.binary(op, bits, run))
        };
        let (low_bits, sign) =
            (with(self, Binary::And, (1 << to.bits()) - 1)?, 1 << (to.bits() - 1));
        if to.is_signed_int() {
            with(with(low_bits, Binary::Xor, sign)?, Binary::Sub, sign)
        } else {
            Ok(low_bits)
        }
    }

    fn cast_on_device(self, to: Element, run: &Run) -> Result<Self> {
        if has_faulty_int_cast(&self, to) {
            // Quantised weights take this way, and so stay on the device.
            let is_exact_in_f32 =
                self.element().bits() <= 16 && matches!(to, Element::I32 | Element::I64);
            return if is_exact_in_f32 {
                self.cast(Element::F32, run)?.cast(to, run)
            } else {
                self.cast_on_host(to, run)
            };
        }
        let (from, dtype, like) = (self.kind(), to.dtype_on(self.device())?, self.clone());
        let tensor = device::cast(self.into_tensor(run)?, from, dtype);
        Ok(Self::from_tensor(to, like.shape(), like.device(), tensor))
    }

    fn cast_on_host(&self, to: Element, run: &Run) -> Result<Self> {
        let from = self.element();
        if to == Element::String {
            /// Of a number as text.
            const LENGTH: usize = 16;
            crate::axes::expect_room_for_strings(core::iter::repeat_n(LENGTH, self.count()))?;
        }
        let host = match (self.read(run)?.into_owned(), to.kind()) {
            (Host::Strings(strings), Kind::Int) => {
                Host::Ints(strings.iter().map(|text| parse_int(text)).collect::<Result<_>>()?)
            }
            (Host::Strings(strings), _) => {
                Host::Floats(strings.iter().map(|text| parse_float(text)).collect::<Result<_>>()?)
            }
            (Host::Ints(ints), Kind::String) => {
                Host::Strings(ints.iter().map(|&int| from.exact(int).to_string()).collect())
            }
            (Host::Floats(floats), Kind::String) => {
                Host::Strings(floats.into_iter().map(spell).collect())
            }
            (Host::Ints(_), Kind::Float) => Host::Floats(self.floats(run)?),
            (numbers, _) => numbers,
        };
        self.new_tensor(to, self.shape(), host, run)
    }
}
