//! Each format in the shapes of AVX-512 on arrays, to test it on any machine.

use core::array::from_fn;

use pulp::cast;

use super::{Format, Method};
use crate::simd::{Vector, portable};

type Words = Vector<portable::Emulated>;

/// For the format at this position of the enum.
pub(in crate::rounded) struct Emulated<const POSITION: usize>;

fn lanes(words: Words) -> [i32; 16] {
    let mut floats = [0.0; 16];
    words.write(&mut floats);
    cast(floats)
}

fn words(lanes: [i32; 16]) -> Words {
    Vector::read(&cast::<_, [f32; 16]>(lanes))
}

impl<const POSITION: usize> Method for Emulated<POSITION> {
    type Isa = portable::Emulated;
    const FORMAT: Format =
        [Format::Shorts, Format::PairedShorts, Format::Bytes, Format::SmallBytes][POSITION];
    const VECTORS: usize = if POSITION == 1 { 3 } else { 4 };
    const SPEEDUP: f32 = 2.5;

    fn enter(kernel: impl FnOnce()) {
        kernel();
    }

    fn accumulate(sums: Words, left: Words, right: Words) -> Words {
        let [sums, left, right] = [sums, left, right].map(lanes);
        let product = |a: i32, b: i32, field: usize| match Self::FORMAT {
            Format::Bytes | Format::SmallBytes => {
                i32::from(cast::<_, [u8; 4]>(a)[field]) * i32::from(cast::<_, [i8; 4]>(b)[field])
            }
            _ => {
                i32::from(cast::<_, [i16; 2]>(a)[field]) * i32::from(cast::<_, [i16; 2]>(b)[field])
            }
        };
        let fields = 0..Self::FORMAT.fields();
        words(from_fn(|at| {
            fields
                .clone()
                .fold(sums[at], |sum, field| sum.wrapping_add(product(left[at], right[at], field)))
        }))
    }

    fn accumulate_two(sums: Words, left: [Words; 2], right: [Words; 2]) -> Words {
        [0xffff, 0xffff_0000].into_iter().fold(sums, |sums, fields| {
            let first = Self::accumulate(Vector::splat(0.0), left[0].and_bits(fields), right[0]);
            let both = Self::accumulate(first, left[1].and_bits(fields), right[1]);
            sums.add_integers(words(lanes(both).map(|sum| i32::from(sum as i16))))
        })
    }
}
