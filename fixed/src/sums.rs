//! A tile of sums of products, which stays in registers while its terms pass by.

use crate::vector::Vector;

/// Runs `body` for each number below a constant of at most eight. A loop would keep the sums in memory in a build that
/// is optimised for size.
macro_rules! unrolled {
    ($count:expr, |$at:ident| $body:expr) => { unrolled!($count, $at, $body; 0 1 2 3 4 5 6 7) };
    ($count:expr, $at:ident, $body:expr; $($number:literal)*) => {{
        const { assert!($count <= 8) };
        $(if const { $number < $count } {
            let $at = const { $number % $count };
            $body;
        })*
    }};
}

/// `ROWS` rows of `SPAN` sums, each row in `VECTORS` vectors. The last of those may overlap the one before it.
pub struct Sums<V, const ROWS: usize, const VECTORS: usize, const SPAN: usize>(
    [[V; VECTORS]; ROWS],
);

impl<V: Vector, const ROWS: usize, const VECTORS: usize, const SPAN: usize>
    Sums<V, ROWS, VECTORS, SPAN>
{
    pub const ZERO: Self = {
        assert!(V::LANES <= SPAN && SPAN <= VECTORS * V::LANES);
        Self([[V::ZERO; VECTORS]; ROWS])
    };

    #[inline(always)]
    fn first_lane(vector: usize) -> isize {
        (vector * V::LANES).min(SPAN - V::LANES) as isize
    }

    /// Adds `first(row, lane) * second(lane)` in the rows that are `inside`. Each gives the vector from that lane on.
    #[inline(always)]
    pub fn add_products(
        &mut self,
        inside: [bool; ROWS],
        first: impl Fn(isize, isize) -> V,
        second: impl Fn(isize) -> V,
    ) {
        let mut shared = [V::ZERO; VECTORS];
        unrolled!(VECTORS, |vector| shared[vector] = second(Self::first_lane(vector)));
        unrolled!(ROWS, |row| if inside[row] {
            Self::add_to_row(&mut self.0[row], row as isize, &first, &shared);
        });
    }

    #[inline(always)]
    fn add_to_row(
        sums: &mut [V; VECTORS],
        row: isize,
        first: &impl Fn(isize, isize) -> V,
        shared: &[V; VECTORS],
    ) {
        unrolled!(VECTORS, |at| sums[at] =
            sums[at].add((*first)(row, Self::first_lane(at)).mul(shared[at])));
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        unrolled!(ROWS, |row| unrolled!(VECTORS, |at| self.0[row][at] =
            self.0[row][at].add(other.0[row][at])));
    }

    #[inline(always)]
    pub fn into_rows(self) -> [[V::Number; SPAN]; ROWS] {
        let mut rows = core::mem::MaybeUninit::<[[V::Number; SPAN]; ROWS]>::uninit();
        let start = rows.as_mut_ptr().cast::<V::Number>();
        // SAFETY: a vector is nothing but its numbers, and `ZERO` has checked that those of a row cover it.
        unsafe {
            unrolled!(ROWS, |row| unrolled!(VECTORS, |at| {
                start
                    .add(row * SPAN)
                    .offset(Self::first_lane(at))
                    .cast::<V>()
                    .write_unaligned(self.0[row][at]);
            }));
            rows.assume_init()
        }
    }
}

/// Of the rows that are `inside`, those for which `holds`, unless that leaves none.
#[inline(always)]
pub fn rows_where<const ROWS: usize>(
    mut inside: [bool; ROWS],
    holds: impl Fn(isize) -> bool,
) -> Option<[bool; ROWS]> {
    let mut any = false;
    unrolled!(ROWS, |row| {
        inside[row] &= holds(row as isize);
        any |= inside[row];
    });
    any.then_some(inside)
}

/// How many tiles of `width` cover `size`.
#[inline(always)]
pub fn tiles(size: usize, width: usize) -> core::ops::Range<isize> {
    0..size.div_ceil(width) as isize
}

/// Where one of them starts. The last moves back to end with the axis, which spares code for a shorter one.
#[inline(always)]
pub fn tile_start(tile: isize, size: usize, width: usize) -> isize {
    let start = tile * width as isize;
    if size.is_multiple_of(width) { start } else { start.min((size - width) as isize) }
}
