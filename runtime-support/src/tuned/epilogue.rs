//! Runs a kernel with as much of an epilogue as it can take.

use onnx_model_kernels as kernels;

use super::buffer::Buffer;
use super::elementwise::kernel_activation;
use super::view::{Dense, View, strides_in_order};
use crate::ops::{Activation, Epilogue};
use crate::prelude::*;

/// The result of a product or a convolution, before it is computed.
pub struct Target<'a> {
    pub beside: &'a Value,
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

    /// `bias` is the operator's own, with one number for each channel.
    pub fn compute(
        self,
        bias: Option<&Value>,
        epilogue: &Epilogue,
        kernel: impl FnOnce(&kernels::Epilogue, &mut [f32]),
    ) -> Option<Value> {
        let mut bias =
            bias.map_or(Some(None), |bias| Some(Some(View::floats(bias)?.row_major())))?;
        let (mut residual, mut rest) = (None, Epilogue::NONE);
        for addend in &epilogue.addends {
            match View::floats(addend) {
                Some(view) if bias.is_none() && self.is_bias(addend) => {
                    bias = Some(view.row_major())
                }
                Some(view) if residual.is_none() && view.shape == self.shape => {
                    residual = Some(view.dense_in(self.order))
                }
                _ => rest.addends.push(addend.clone()),
            }
        }
        let activation = kernel_activation(epilogue.activation).filter(|_| rest.addends.is_empty());
        rest.activation = if activation.is_some() { Activation::None } else { epilogue.activation };

        let (bias, residual) = (bias.as_ref().map(Dense::data), residual.as_ref().map(Dense::data));
        let mut out = Buffer::for_floats(self.shape);
        kernel(
            &kernels::Epilogue { bias, residual, activation: activation.unwrap_or_default() },
            out.as_mut(),
        );
        let strides = strides_in_order(self.shape, self.order);
        rest.apply(out.into_value(self.beside, Element::F32, self.shape, &strides)?).ok()
    }
}
