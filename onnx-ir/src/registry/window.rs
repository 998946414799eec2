//! The attributes that convolutions and pools share.

use super::prelude::*;

pub fn read(node: &mut Reader) -> Result<Window> {
    read_without(node, &[])
}

/// For an operator that lacks some of the attributes.
pub fn read_without(node: &mut Reader, lacking: &[&str]) -> Result<Window> {
    let mut positive = |name| {
        if lacking.contains(&name) {
            return Ok(List::default());
        }
        let sizes: List<usize> = node.get_or_default(name)?;
        ensure!(
            !sizes.contains(&0),
            "attribute {name:?}: expected positive numbers, found {sizes:?}"
        );
        Ok(sizes)
    };
    let kernel = positive("kernel_shape")?;
    let (strides, dilations) = (positive("strides")?, positive("dilations")?);
    // Old exporters write an empty string for the default.
    let auto_pad = match lacking.contains(&"auto_pad") || node.get("auto_pad")? == Some("") {
        true => AutoPad::Notset,
        false => node.variant("auto_pad")?,
    };
    let pads = node.get_or_default("pads")?;
    Ok(Window { kernel, strides, dilations, pads, auto_pad, rounding: WindowRounding::Down })
}

pub fn read_for_pool(node: &mut Reader) -> Result<Window> {
    let window = read(node)?;
    ensure!(!window.kernel.is_empty(), "the attribute \"kernel_shape\" is missing");
    let rounding = match node.flag("ceil_mode", false)? {
        true => WindowRounding::Up,
        false => WindowRounding::TowardsZero,
    };
    Ok(Window { rounding, ..window })
}

pub fn pooled(window: &Window, x: &Fact) -> Fact {
    slid(window, &window.kernel, x, x.dim(1))
}

pub fn convolved(window: &Window, x: &Fact, weight: &Fact) -> Fact {
    let kernel = weight.sizes().and_then(|sizes| Some(sizes.get(2..)?.to_vec()));
    slid(window, kernel.as_deref().unwrap_or(&window.kernel), x, weight.dim(0))
}

/// The result of sliding over `x` and making `channels` of each position.
fn slid(window: &Window, kernel: &[usize], x: &Fact, channels: Dim) -> Fact {
    let mut output = images_like(x, channels);
    let spatial = output.shape.as_mut().and_then(|shape| shape.get_mut(2..)).unwrap_or_default();
    let slides = window.per_axis(kernel, spatial.len()).unwrap_or_default();
    for ((axis, size), slide) in (2..).zip(spatial).zip(slides) {
        // A size from a file may be any number, and a larger one could overflow.
        let fitted = |input| window.fit(slide, i32::try_from(input).ok()?.try_into().ok()?).ok();
        *size = x.dim(axis).map(|input| fitted(input)?.output.try_into().ok());
    }
    output
}

/// Images like `x`, with `channels` and spatial sizes that are unknown.
pub fn images_like(x: &Fact, channels: Dim) -> Fact {
    let shape = |rank| [vec![x.dim(0), channels], vec![Dim::UNKNOWN; rank - 2]].concat();
    x.with_shape(x.rank().filter(|&rank| rank >= 2).map(shape))
}
