//! MaxPool over two axes. Burn's drops NaN, and pads both ends alike.

use super::prelude::*;
use crate::work::Geometry;

pub fn max_pool(x: &Value, geometry: &Geometry, run: &Run) -> Offer<Value> {
    let (&[down, across], &[batch, channels, height, width]) =
        (&*geometry.slides, &*geometry.shape)
    else {
        return Err(Declined("it has not two spatial axes"));
    };
    let is_small = |it: &onnx_model_ops::Slide| {
        [it.pad_begin, it.reach(), it.output.saturating_mul(it.stride)]
            .iter()
            .all(|&size| size < 1 << 30)
    };
    let count = geometry.shape.iter().product();
    require(are_floats([x]) && count > 0 && is_small(&down) && is_small(&across), MISFIT)?;
    queued("max_pool", [x], (x.element(), &geometry.shape), run, move |[x], dtype| {
        // Burn's convolutions have their channels last.
        let strides = [height * width * channels, 1, width * channels, channels];
        let out = viewed(blank(&x, &[count], dtype), &[batch, channels, height, width], &strides);
        let [down, across] = [down, across]
            .map(|it| SlideLaunch::new(it.kernel, it.stride, it.dilation, it.pad_begin));
        greatest_of_windows::launch(
            &out.client,
            cubes_for(count),
            cube_dim(),
            x.into_tensor_arg(),
            out.clone().into_tensor_arg(),
            count,
            down,
            across,
            f32::NEG_INFINITY,
            type_of(&out),
        );
        out
    })
}

#[derive(CubeType, CubeLaunch)]
struct Slide {
    kernel: usize,
    stride: usize,
    dilation: usize,
    pad: usize,
}

#[cube(launch)]
fn greatest_of_windows<F: Float>(
    x: &Tensor<F>,
    out: &mut Tensor<F>,
    count: usize,
    down: &Slide,
    across: &Slide,
    lowest: f32,
    #[define(F)] _type: ElemType,
) {
    if ABSOLUTE_POS >= count {
        terminate!();
    }
    let item = ABSOLUTE_POS / out.stride(0);
    let top = ABSOLUTE_POS / out.stride(2) % out.shape(2) * down.stride;
    let left = ABSOLUTE_POS / out.stride(3) % out.shape(3) * across.stride;
    let mut greatest = lowest;
    for i in 0..down.kernel {
        for j in 0..across.kernel {
            let row = top + i * down.dilation;
            let column = left + j * across.dilation;
            if row >= down.pad
                && row < x.shape(2) + down.pad
                && column >= across.pad
                && column < x.shape(3) + across.pad
            {
                let next =
                    at(x, item, ABSOLUTE_POS % out.shape(1), row - down.pad, column - across.pad);
                greatest = select(next > greatest || next.is_nan(), next, greatest);
            }
        }
    }
    out[ABSOLUTE_POS] = F::cast_from(greatest);
}
