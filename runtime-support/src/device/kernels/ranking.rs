//! TopK by a bitonic sort of each row's indices. Burn's own does not give a tie to the lower index.

use burn::tensor::DType;

use super::prelude::*;

/// The indices of the best `k` along the last axis, as `i32`.
pub fn top_k(x: &Value, k: usize, largest: bool, run: &Run) -> Offer<Value> {
    require(are_floats([x]) && x.host().is_none() && k > 0, MISFIT)?;
    let (shape, length) =
        (resized(x.shape(), x.rank() - 1, k), *x.shape().last().or_decline(MISFIT)?);
    let (rows, padded) = (x.count() / length, length.next_power_of_two());
    queued("top_k", [x], (Element::I32, &shape.clone()), run, move |[x], _| {
        let (indices, x) = (blank(&x, &[rows, padded], DType::I32), into_contiguous(x));
        let spans = (0..=padded.ilog2()).map(|round| 1usize << round);
        // Each round starts by mirroring its runs, so that all exchanges go one way. The first
        // step, with no partners, numbers the places.
        let steps = spans.flat_map(|span| {
            [span - 1]
                .into_iter()
                .chain((0..span.ilog2().saturating_sub(1)).rev().map(|it| 1 << it))
        });
        for partner in steps {
            exchange::launch(
                &x.client,
                cubes_for(rows * padded),
                cube_dim(),
                x.clone().into_tensor_arg(),
                indices.clone().into_tensor_arg(),
                length,
                partner,
                largest,
                type_of(&x),
            );
        }
        let strides = strides_of(&resized(&shape, shape.len() - 1, padded));
        into_contiguous(viewed(indices, &shape, &strides))
    })
}

/// Puts the better of two places first. They differ in the bits of `partner`.
#[cube(launch)]
fn exchange<F: Float>(
    x: &Tensor<F>,
    indices: &mut Tensor<i32>,
    length: usize,
    partner: usize,
    #[comptime] largest: bool,
    #[define(F)] _type: ElemType,
) {
    let row = ABSOLUTE_POS / indices.shape(1);
    let place = ABSOLUTE_POS % indices.shape(1);
    if row >= indices.shape(0) {
        terminate!();
    }
    if partner == 0 {
        indices[ABSOLUTE_POS] = place as i32;
    }
    let other = place ^ partner;
    if place < other && other < length {
        let later = ABSOLUTE_POS + other - place;
        let i = indices[ABSOLUTE_POS];
        let j = indices[later];
        let a = key(f32::cast_from(x[row * length + i as usize]));
        let b = key(f32::cast_from(x[row * length + j as usize]));
        let is_better = if largest { b > a } else { b < a };
        if is_better || a == b && j < i {
            indices[ABSOLUTE_POS] = j;
            indices[later] = i;
        }
    }
}

/// An integer in the order of the floats. The two zeros are equal, and NaN comes after infinity.
#[cube]
fn key(float: f32) -> i32 {
    let bits = i32::reinterpret(float);
    let magnitude = bits & 0x7fff_ffffi32;
    select(magnitude > 0x7f80_0000i32, 0x7fff_ffffi32, select(bits < 0, -magnitude, magnitude))
}
