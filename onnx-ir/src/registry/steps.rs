//! The steps of which rules compose operators. Passes then fuse them like any other calls.

use super::prelude::*;

impl Reader<'_> {
    /// `x`, plus `addend` if there is one.
    pub fn plus(&mut self, x: ValueId, addend: impl Into<Option<ValueId>>) -> ValueId {
        addend.into().map_or(x, |addend| self.pair(Call::Add, x, addend))
    }

    pub fn times(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.pair(Call::Mul, a, b)
    }

    fn pair(&mut self, call: fn(Pair<ValueId>) -> Call, a: ValueId, b: ValueId) -> ValueId {
        self.first_call(call(Pair { a, b }), self.fact(a).broadcast(&self.fact(b)))
    }

    pub fn activated(&mut self, x: ValueId, activation: Activation) -> ValueId {
        self.first_call(Activate { x, activation }, self.fact(x).like())
    }

    pub fn scaled(&mut self, x: ValueId, alpha: f64) -> ValueId {
        if alpha == 1.0 { x } else { self.activated(x, Activation::Affine { alpha, beta: 0.0 }) }
    }

    pub fn cast(&mut self, x: ValueId, to: Element) -> ValueId {
        self.first_call(
            Cast { x, to, narrowing: Narrowing::DEFAULT },
            self.fact(x).with_element(to),
        )
    }

    pub fn cast_like(&mut self, x: ValueId, like: ValueId) -> ValueId {
        let fact = self.fact(x).with_element(self.fact(like).element);
        self.first_call(CastLike { x, like, narrowing: Narrowing::DEFAULT }, fact)
    }

    /// As `f32`, by one scale and one zero point.
    pub fn dequantized(&mut self, x: Quantized<ValueId>) -> ValueId {
        let fact = self.fact(x.codes).with_element(Element::F32);
        let (granularity, to) = (Granularity::PER_TENSOR, Some(Element::F32));
        self.first_call(DequantizeLinear { x, granularity, to }, fact)
    }

    pub fn reshaped(&mut self, x: ValueId, target: Vec<i64>) -> ValueId {
        let fact = self.fact(x).with_shape(vec![Dim::UNKNOWN; target.len()]);
        let target = self.constant(Tensor::ints(target));
        self.first_call(Reshape { x, target, allow_zero: false }, fact)
    }

    /// From an image with its channels last.
    pub fn with_channels_second(&mut self, x: ValueId) -> ValueId {
        let fact = rotated(self.fact(x), |axes| axes.rotate_right(1));
        self.first_call(Call::WithChannelsSecond(x), fact)
    }

    /// Ends a rule whose result has been made already.
    pub fn gives(&mut self, y: ValueId) -> Result<Lowered> {
        Call::Identity(y).returns(self.fact(y))
    }

    /// The same for an image whose channels are to come last.
    pub fn gives_channels_last(&mut self, y: ValueId) -> Result<Lowered> {
        Call::WithChannelsLast(y).returns(rotated(self.fact(y), |axes| axes.rotate_left(1)))
    }
}

/// `rotate` gets the axes after the batch.
fn rotated(image: Fact, rotate: fn(&mut [Dim])) -> Fact {
    let mut shape = image.shape.clone().filter(|shape| shape.len() >= 2);
    shape.iter_mut().for_each(|shape| rotate(&mut shape[1..]));
    image.with_shape(shape)
}
