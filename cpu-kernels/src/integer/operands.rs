//! Images and filters of bytes, and the units in which their channels are taken.

use super::ByteType;

/// The most output channels that are summed and finished at one go. Every panel's width divides it.
pub(super) const STRIPE: usize = 64;

/// The channels of a group are filled up to a multiple of this, so that no loop needs a short last
/// vector.
pub(super) const CHANNEL_UNIT: usize = 16;

/// A contiguous batch of images of bytes, channels last.
#[derive(Clone, Copy, Debug)]
pub struct ByteImage<'a> {
    /// All the elements.
    pub data: &'a [u8],
    /// The numbers of images, rows, pixels in a row and channels.
    pub shape: [usize; 4],
    /// What the bytes and the zero point mean.
    pub byte_type: ByteType,
    /// The byte that stands for zero, and so for the padding.
    pub zero_point: u8,
}

/// A view of a convolution's weights. The columns of a matrix are filters of one tap.
#[derive(Clone, Copy, Debug)]
pub struct ByteFilters<'a> {
    /// The elements, from the first on.
    pub data: &'a [u8],
    /// The distances between filters, between input channels, and between taps in row-major order.
    pub strides: [usize; 3],
    /// What the bytes and the zero points mean.
    pub byte_type: ByteType,
    /// None, one, or one for each filter.
    pub zero_points: &'a [u8],
}

impl ByteFilters<'_> {
    /// A filter's zero point, as a signed byte.
    pub(super) fn zero_point(&self, filter: usize) -> i8 {
        self.byte_type.to_signed(
            self.zero_points.get(filter).or(self.zero_points.first()).copied().unwrap_or(0),
        )
    }
}
