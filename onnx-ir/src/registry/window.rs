//! The attributes that convolutions and pools share.

use super::prelude::*;

/// A window that slides over the spatial axes. An empty list means the default on every axis.
#[derive(Clone)]
pub struct Window {
    pub kernel: Vec<usize>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    pads: Vec<usize>,
    auto_pad: Arg,
    pub ceil_mode: bool,
}

impl Window {
    pub fn read(node: &mut Reader) -> Result<Self> {
        Self::read_without(node, &[])
    }

    /// For an operator that lacks some of the attributes.
    pub fn read_without(node: &mut Reader, lacking: &[&str]) -> Result<Self> {
        let mut positive = |name| {
            if lacking.contains(&name) {
                return Ok(vec![]);
            }
            let sizes: Vec<usize> = node.get_or(name, vec![])?;
            ensure!(
                !sizes.contains(&0),
                "attribute {name:?}: expected positive numbers, found {sizes:?}"
            );
            Ok(sizes)
        };
        let (kernel, strides, dilations) =
            (positive("kernel_shape")?, positive("strides")?, positive("dilations")?);
        // Old exporters write an empty string for the default.
        let auto_pad = match lacking.contains(&"auto_pad") || node.get("auto_pad")? == Some("") {
            true => record!(AutoPad::Notset),
            false => node.variant(
                "auto_pad",
                "AutoPad",
                &["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"],
            )?,
        };
        Ok(Self {
            kernel,
            strides,
            dilations,
            pads: node.get_or("pads", vec![])?,
            auto_pad,
            ceil_mode: false,
        })
    }

    /// The result of sliding over `x` and making `channels` of each position.
    pub fn output(&self, x: &Fact, channels: Dim) -> Fact {
        let shape = x.shape.as_deref().and_then(|shape| {
            let [batch, _, spatial @ ..] = shape else { return None };
            let slide = |(axis, size): (usize, &Dim)| {
                size.map(|size| self.output_size(axis, spatial.len(), size))
            };
            Some(
                [*batch, channels]
                    .into_iter()
                    .chain(spatial.iter().enumerate().map(slide))
                    .collect(),
            )
        });
        x.with_shape(shape)
    }

    /// Follows only the common case; the runtime has the whole rule.
    fn output_size(&self, axis: usize, axes: usize, size: i64) -> Option<i64> {
        if self.ceil_mode || self.auto_pad != record!(AutoPad::Notset) {
            return None;
        }
        let at = |sizes: &[usize], index: usize, default| {
            sizes.get(index).map_or(default, |&size| size as i128)
        };
        let padded = i128::from(size) + at(&self.pads, axis, 0) + at(&self.pads, axes + axis, 0);
        let reach = (*self.kernel.get(axis)? as i128 - 1) * at(&self.dilations, axis, 1) + 1;
        (padded >= reach)
            .then(|| (padded - reach) / at(&self.strides, axis, 1) + 1)?
            .try_into()
            .ok()
    }
}

/// Images like `x`, with `channels` and spatial sizes that are unknown.
pub fn images_like(x: &Fact, channels: Dim) -> Fact {
    let spatial = |rank| (2..rank).map(|_| Dim::UNKNOWN);
    x.with_shape(
        x.rank().map(|rank| [x.dim(0), channels].into_iter().chain(spatial(rank)).collect()),
    )
}

impl From<Window> for Arg {
    fn from(Window { kernel, strides, dilations, pads, auto_pad, ceil_mode }: Window) -> Self {
        record!(Window { kernel, strides, dilations, pads, auto_pad, ceil_mode })
    }
}
