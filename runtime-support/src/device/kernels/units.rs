//! How the threads of a kernel are laid out, and what they do together.

use cubecl::prelude::*;

/// The threads of a cube: as many as WebGPU promises.
pub const UNITS: usize = 256;

pub fn cube_dim() -> CubeDim {
    CubeDim::new_1d(UNITS as u32)
}

/// At least `count` cubes, in rows as long as every GPU takes.
pub fn cubes(count: usize) -> CubeCount {
    let rows = count.div_ceil(u16::MAX.into());
    CubeCount::Static(count.div_ceil(rows) as u32, rows as u32, 1)
}

/// At least a thread for each of `count` elements.
pub fn cubes_for(count: usize) -> CubeCount {
    cubes(count.div_ceil(UNITS))
}

/// The sum, or else the greatest, of the numbers of each run of `width` threads. All threads of the
/// cube must call it.
#[cube]
pub fn across_units(own: f32, #[comptime] width: usize, #[comptime] adds: bool) -> f32 {
    let mut numbers = Shared::<[f32]>::new_slice(UNITS);
    let unit = UNIT_POS as usize;
    sync_cube();
    numbers[unit] = own;
    sync_cube();
    #[unroll]
    for round in 0..comptime![width.ilog2() as usize] {
        let reach = comptime![width >> (round + 1)];
        if unit % width < reach {
            if adds {
                let other = numbers[unit + reach];
                numbers[unit] += other;
            } else {
                numbers[unit] = max(numbers[unit], numbers[unit + reach]);
            }
        }
        sync_cube();
    }
    numbers[unit - unit % width]
}

/// The element at an index of four axes.
#[cube]
pub fn at<F: Float>(x: &Tensor<F>, a: usize, b: usize, c: usize, d: usize) -> f32 {
    f32::cast_from(x[a * x.stride(0) + b * x.stride(1) + c * x.stride(2) + d * x.stride(3)])
}
