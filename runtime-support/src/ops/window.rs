//! The geometry that convolutions and pools share.

use crate::ops::prelude::*;

/// For a pool over `x`.
pub(crate) fn pool_geometry(x: &Value, window: &Window) -> Result<Geometry> {
    let slides = window.over(x.shape())?;
    Geometry::new(x.shape()[0], x.shape()[1], slides)
}

/// Moves axis 1 to the end, in memory too, so that picking pixels copies whole rows. After a tuned
/// convolution that costs nothing.
pub(crate) fn channels_to_back(x: Value, run: &Run) -> Result<Value> {
    let moved = with_channels_last(x, run)?;
    let (shape, count) = (moved.shape().to_vec(), moved.count());
    moved.reshape(&[count], run)?.reshape(&shape, run)
}

/// From `[batch, channels, spatial…]` to `[batch, spatial…, channels]`.
pub fn with_channels_last(x: Value, run: &Run) -> Result<Value> {
    let order = Vec::from_iter([0].into_iter().chain(2..x.rank()).chain([x.axis(1)?]));
    x.permute(&order, run)
}

/// From `[batch, spatial…, channels]` to `[batch, channels, spatial…]`.
pub fn with_channels_second(x: Value, run: &Run) -> Result<Value> {
    let order = Vec::from_iter([0, x.axis(-1)?].into_iter().chain(1..x.rank() - 1));
    x.permute(&order, run)
}

/// Images with their channels last, from those or from a row of channels for each.
pub fn as_images(x: Value, run: &Run) -> Result<Value> {
    match *x.shape() {
        [batch, channels] => x.reshape(&[batch, 1, 1, channels], run),
        _ => x.dims::<4>().map(|_| x),
    }
}
