//! What a product or a convolution does to its result while that is still in the cache.

use crate::Activation;
use crate::simd::{Isa, Level, Vector};
use onnx_model_math::Unary;

use crate::unary;

/// Turns a product into `activation(product + bias + residual)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// One value for each column or output channel.
    pub bias: Option<&'a [f32]>,
    /// Values laid out as the output.
    pub residual: Option<&'a [f32]>,
    /// Applied last.
    pub activation: Activation,
}

impl Epilogue<'_> {
    #[track_caller]
    pub(crate) fn assert_fits(&self, columns: usize, out_length: usize) {
        assert!(
            self.bias.is_none_or(|bias| bias.len() == columns),
            "the bias needs {columns} elements"
        );
        assert!(
            self.residual.is_none_or(|all| all.len() == out_length),
            "the residual needs {out_length} elements"
        );
    }

    /// The epilogue of the output from element `offset` on, which lies in `column`.
    pub(crate) fn skip(&self, offset: usize, column: usize) -> Self {
        let (bias, residual) =
            (self.bias.map(|bias| &bias[column..]), self.residual.map(|all| &all[offset..]));
        Self { bias, residual, activation: self.activation }
    }
}

/// Applies an activation without [`Activation::bounds`] to `rows` of `columns` floats that are
/// `stride` apart.
///
/// # Safety
/// The caller may read and write those floats.
pub(crate) unsafe fn finish_activation(
    activation: Activation,
    level: Level,
    out: *mut f32,
    [rows, columns]: [usize; 2],
    stride: usize,
) {
    if activation == Activation::None || activation.bounds().is_some() {
        return;
    }
    let (rows, columns) = if stride == columns { (1, rows * columns) } else { (rows, columns) };
    for row in 0..rows {
        // SAFETY: the caller vouches for each row.
        unsafe {
            unary::apply(
                level,
                Unary::Activation(activation),
                out.add(row * stride),
                out.add(row * stride),
                columns,
            )
        }
    }
}

/// The part of an [`Epilogue`] that follows the bias and runs in registers.
#[derive(Clone, Copy)]
pub(crate) struct Finisher<S: Isa> {
    residual: Option<*const f32>,
    bounds: Option<[Vector<S>; 2]>,
}

impl<S: Isa> Finisher<S> {
    #[inline(always)]
    #[expect(
        clippy::manual_map,
        reason = "a closure would be compiled without the instruction set"
    )]
    pub(crate) fn new(epilogue: &Epilogue) -> Self {
        let bounds = match epilogue.activation.bounds() {
            Some([min, max]) => Some([Vector::splat(min), Vector::splat(max)]),
            None => None,
        };
        Self { residual: epilogue.residual.map(<[f32]>::as_ptr), bounds }
    }

    /// Finishes up to `count` lanes of `sum` and stores them at `offset` in `out`.
    ///
    /// # Safety
    /// Those floats exist in the residual, and the caller may write them in `out`.
    #[inline(always)]
    pub(crate) unsafe fn store(
        &self,
        mut sum: Vector<S>,
        out: *mut f32,
        offset: usize,
        count: usize,
    ) {
        if let Some(residual) = self.residual {
            // SAFETY: the caller vouches for the residual.
            sum = sum + unsafe { Vector::<S>::load_up_to(residual.add(offset), count) };
        }
        if let Some([min, max]) = self.bounds {
            sum = sum.at_least(min).at_most(max);
        }
        // SAFETY: the caller vouches for the output.
        unsafe { sum.store_up_to(out.add(offset), count) }
    }
}
