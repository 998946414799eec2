//! Convolution of channels-last images.

mod atrous;
mod bands;
mod depthwise;
mod direct;
mod job;
mod packed;
mod winograd;

use alloc::sync::Arc;

use bands::Bands;
pub use bands::ConvInput;
pub(crate) use job::Method;
pub use packed::{ConvMethod, PackedConv};

use crate::context::Context;
use crate::shape::volume;
use crate::{Epilogue, Image, Pads};

/// A batch of more floats than this is padded in parts.
const MAX_COPIED: usize = 1 << 21;

/// Writes `epilogue(input ∗ weights)` to `out`, channels last, in the size that
/// [`Window::output_size`](crate::Window::output_size) gives.
///
/// An output's error is bounded by the inputs in its own window. Where Winograd's method cannot
/// promise that, it calls `direct` for the same weights packed for [`ConvMethod::DIRECT`].
/// Winograd's reads only a [`ConvInput::Image`].
pub fn conv(
    input: ConvInput,
    weights: &PackedConv,
    direct: &dyn Fn() -> Arc<PackedConv>,
    pads: Pads,
    epilogue: &Epilogue,
    out: &mut [f32],
    context: &Context,
) {
    let (shape @ [batch, height, width, channels], geometry) =
        (input.checked_shape(), weights.geometry);
    assert_eq!(channels, geometry.in_channels, "the input has the wrong number of channels");
    let out_size = geometry.window.output_size([height, width], pads);
    let length = volume(&[batch, out_size[0], out_size[1], geometry.out_channels]);
    assert_eq!(out.len(), length, "the output has the wrong length");
    epilogue.assert_fits(geometry.out_channels, length);
    if length == 0 {
        return;
    }
    if let ConvInput::Image(image) = input
        && atrous::run(&weights.job(image, pads.begin, out_size, *epilogue), out, context)
    {
        return;
    }
    let copies_input = weights.method == Method::Direct && pads != Pads::default();
    let gains_from_bands =
        copies_input && weights.suits_bands() && ConvInput::is_large([height, width, channels]);
    let job = match input {
        ConvInput::Image(image) if copies_input && batch > 1 && image.data.len() > MAX_COPIED => {
            let (first, second) = image.data.split_at(image.data.len() / batch * (batch / 2));
            let middle = length / batch * (batch / 2);
            for (data, batch, range) in
                [(first, batch / 2, 0..middle), (second, batch.div_ceil(2), middle..length)]
            {
                let epilogue = Epilogue {
                    residual: epilogue.residual.map(|all| &all[range.clone()]),
                    ..*epilogue
                };
                conv(
                    ConvInput::Image(Image { data, batch, ..image }),
                    weights,
                    direct,
                    pads,
                    &epilogue,
                    &mut out[range],
                    context,
                );
            }
            return;
        }
        ConvInput::Image(image) if !gains_from_bands => {
            weights.job(image, pads.begin, out_size, *epilogue)
        }
        _ => {
            return Bands {
                input,
                shape,
                weights,
                pads: pads.begin,
                out_size,
                epilogue: *epilogue,
            }
            .run(out, context);
        }
    };
    let exposed = job.run(out, context);
    if !exposed.is_empty() {
        let direct = direct();
        let packed_for = (direct.level, direct.geometry, direct.method);
        assert_eq!(
            packed_for,
            (job.level, geometry, Method::Direct),
            "these are not the direct method's weights"
        );
        winograd::guard::compute_directly(&job, &direct.weights, &exposed, out, context);
    }
}
