//! Runs a kernel with as much of an epilogue as it can take.

use onnx_model_ops::{Activation, Epilogue};

use super::functions::kernel_activation;
use super::prelude::*;

/// The result of a product or a convolution, before it is computed.
pub struct Target<'a> {
    pub like: &'a Value,
    pub shape: &'a [usize],
    /// The axes as the kernel writes them. A bias runs along the last.
    pub order: &'a [usize],
}

impl Target<'_> {
    pub fn is_bias(&self, addend: &Value) -> bool {
        let Some(&channels) = self.order.last() else { return false };
        let own_axis = (addend.rank() + channels).checked_sub(self.shape.len());
        let size =
            own_axis.filter(|_| addend.rank() <= self.shape.len()).map(|axis| addend.shape()[axis]);
        size == Some(self.shape[channels]) && size == Some(addend.count())
    }

    /// `bias` is the operator's own, with one number for each channel. What the kernel does of the
    /// epilogue is taken out of it.
    pub fn compute(
        self,
        bias: Option<&Value>,
        epilogue: &mut Epilogue<Value>,
        run: &Run,
        kernel: impl FnOnce(&kernels::Epilogue, &mut [f32]),
    ) -> Offer<Value> {
        let mut bias = optional_floats(bias, run)?;
        let mut residual = None;
        let mut rest = Epilogue::NONE;
        for addend in &epilogue.addends {
            match View::floats(addend, run) {
                Ok(view) if bias.is_none() && self.is_bias(addend) => {
                    bias = Some(view.row_major(run)?)
                }
                Ok(view) if residual.is_none() && view.shape == self.shape => {
                    residual = Some(view.dense_in(self.order, run)?)
                }
                _ => rest.addends.push(addend.clone()),
            }
        }
        let activation =
            kernel_activation(epilogue.activation).ok().filter(|_| rest.addends.is_empty());
        rest.activation = if activation.is_some() { Activation::None } else { epilogue.activation };

        let taken = kernels::Epilogue {
            bias: bias.as_ref().map(Dense::data),
            residual: residual.as_ref().map(Dense::data),
            activation: activation.unwrap_or_default(),
        };
        let mut out = Buffer::for_floats(self.shape, run)?;
        kernel(&taken, out.as_mut());
        *epilogue = rest;
        Ok(out.into_ordered(self.like, Element::F32, self.shape, self.order))
    }
}
