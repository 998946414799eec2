//! Channels-last images and the windows that slide over them.

use core::ops::Range;

use crate::shape::volume;

/// A contiguous batch of images, channels last (NHWC). A one-dimensional signal has height 1.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    /// All `batch * height * width * channels` elements.
    pub data: &'a [f32],
    /// The number of images.
    pub batch: usize,
    /// The rows of an image.
    pub height: usize,
    /// The pixels of a row.
    pub width: usize,
    /// The elements of a pixel.
    pub channels: usize,
}

impl Image<'_> {
    #[track_caller]
    pub(crate) fn assert_valid(&self) {
        let length = volume(&[self.batch, self.height, self.width, self.channels]);
        assert_eq!(self.data.len(), length, "the image has the wrong length");
    }

    /// Some rows of one image, as an image of their own.
    pub(crate) fn rows(&self, image: usize, rows: Range<usize>) -> Self {
        let length = self.width * self.channels;
        let data = &self.data[(image * self.height + rows.start) * length..][..rows.len() * length];
        Self { data, batch: 1, height: rows.len(), ..*self }
    }

    /// Fills `out` with the pixels from row `y` and column `x` on, of an image that has been padded
    /// with zeros at the top and left, and without end at the bottom and right.
    pub(crate) fn copy_padded_row(
        &self,
        image: usize,
        [y, x]: [usize; 2],
        [top, left]: [usize; 2],
        out: &mut [f32],
    ) {
        let Some(y) = y.checked_sub(top).filter(|&y| y < self.height) else { return out.fill(0.0) };
        let row = self
            .rows(image, y..y + 1)
            .data
            .get(x.saturating_sub(left) * self.channels..)
            .unwrap_or_default();
        let (before, rest) =
            out.split_at_mut(out.len().min(left.saturating_sub(x) * self.channels));
        let (inside, after) = rest.split_at_mut(rest.len().min(row.len()));
        before.fill(0.0);
        inside.copy_from_slice(&row[..inside.len()]);
        after.fill(0.0);
    }
}

/// The window of a convolution or a pooling. Each pair is vertical, then horizontal, and none holds
/// a zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The number of taps.
    pub kernel: [usize; 2],
    /// The distance between windows.
    pub stride: [usize; 2],
    /// The distance between taps.
    pub dilation: [usize; 2],
}

/// The padding around an image. Each pair is vertical, then horizontal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pads {
    /// At the top and the left.
    pub begin: [usize; 2],
    /// At the bottom and the right.
    pub end: [usize; 2],
}

impl Pads {
    pub(crate) fn around(&self, size: [usize; 2], axis: usize) -> usize {
        let padded = size[axis]
            .checked_add(self.begin[axis])
            .and_then(|size| size.checked_add(self.end[axis]));
        padded.expect("the padding is too large")
    }
}

impl Window {
    /// Takes each pixel alone.
    pub const POINT: Self = Self { kernel: [1; 2], stride: [1; 2], dilation: [1; 2] };

    /// How many whole windows fit down and across an image of `size` with its padding.
    pub fn output_size(&self, size: [usize; 2], pads: Pads) -> [usize; 2] {
        self.assert_valid();
        [0, 1].map(|axis| {
            pads.around(size, axis)
                .checked_sub(self.reach(axis, 1))
                .map_or(0, |room| room / self.stride[axis] + 1)
        })
    }

    #[track_caller]
    pub(crate) fn assert_valid(&self) {
        assert!(
            ![self.kernel, self.stride, self.dilation].as_flattened().contains(&0),
            "{self:?} holds a zero"
        );
    }

    pub(crate) fn taps(&self) -> usize {
        volume(&self.kernel)
    }

    /// The pixels that `count` windows in a row, at least one, cover along `axis`.
    pub(crate) fn reach(&self, axis: usize, count: usize) -> usize {
        let (between, within) =
            ([count - 1, self.stride[axis]], [self.kernel[axis] - 1, self.dilation[axis]]);
        let last = volume(&between).checked_add(volume(&within));
        last.and_then(|last| last.checked_add(1)).expect("the window is too large")
    }

    /// The taps of window `index` along `axis` that fall on `pixels`, which are counted from the
    /// padding's start.
    pub(crate) fn taps_on(&self, axis: usize, index: usize, pixels: Range<usize>) -> Range<usize> {
        let first_from = |pixel: usize| {
            let distance = pixel.saturating_sub(index * self.stride[axis]);
            let tap = if self.dilation[axis] > 1 {
                distance.div_ceil(self.dilation[axis])
            } else {
                distance
            };
            tap.min(self.kernel[axis])
        };
        first_from(pixels.start)..first_from(pixels.end)
    }
}

/// Writes where the windows from `first` on start, if each image has this height and width of them.
pub(crate) fn locate(
    [height, width]: [usize; 2],
    strides: [usize; 3],
    first: usize,
    offsets: &mut [usize],
) {
    let (mut image, mut y, mut x) = (first / width / height, first / width % height, first % width);
    for offset in offsets {
        *offset = image * strides[0] + y * strides[1] + x * strides[2];
        x += 1;
        if x == width {
            (image, y, x) = if y + 1 == height { (image + 1, 0, 0) } else { (image, y + 1, 0) };
        }
    }
}

/// The shape of a convolution's weights and how they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvGeometry {
    /// The input's channels, over all groups.
    pub in_channels: usize,
    /// The output's channels, over all groups.
    pub out_channels: usize,
    /// The number of independent groups, which divides both numbers of channels.
    pub groups: usize,
    /// The kernel, stride and dilation.
    pub window: Window,
}

impl ConvGeometry {
    #[track_caller]
    pub(crate) fn assert_valid(&self) {
        let Self { in_channels, out_channels, groups, window } = *self;
        window.assert_valid();
        assert!(
            groups > 0 && in_channels.is_multiple_of(groups) && out_channels.is_multiple_of(groups),
            "the groups must divide the channels in {self:?}"
        );
    }

    pub(crate) fn group_inputs(&self) -> usize {
        self.in_channels / self.groups
    }

    pub(crate) fn group_outputs(&self) -> usize {
        self.out_channels / self.groups
    }

    pub(crate) fn is_depthwise(&self) -> bool {
        self.groups > 1 && [self.in_channels, self.out_channels] == [self.groups; 2]
    }

    /// How many taps are neighbours in memory and make one run, which matters when there are few
    /// channels.
    pub(crate) fn joined_taps(&self) -> usize {
        if self.groups == 1 && self.window.dilation[1] == 1 { self.window.kernel[1] } else { 1 }
    }
}
