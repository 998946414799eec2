//! Reductions, along whichever way the axes lie in memory. `shape` is always that of the result.

use bytemuck::{cast_slice, cast_slice_mut};
use onnx_model_kernels::Reduction;
use onnx_model_ops::Quantized;

use super::prelude::*;
use super::quantize::meaning_of;

/// A tensor as the `[outer, reduced, inner]` array that the kernel takes.
struct Slabs<'a> {
    elements: Dense<'a>,
    sizes: [usize; 3],
    order: Dims,
}

impl<'a> Slabs<'a> {
    fn new(x: &'a Value, axes: &[usize], shape: &[usize], run: &Run) -> Offer<Self> {
        require_off_host(x)?;
        Self::of(View::floats(x, run)?, axes, shape, run)
    }

    fn of(view: View<'a>, axes: &[usize], shape: &[usize], run: &Run) -> Offer<Self> {
        // The reduced axes must be neighbours in memory. If they are not, a copy makes them so.
        let own = view.order();
        let first = own.iter().position(|axis| axes.contains(axis) && view.shape[*axis] > 1);
        let (outer_axes, rest) = own.split_at(first.or_decline("there is nothing to fold")?);
        let (reduced, inner_axes): (Dims, Dims) =
            rest.iter().copied().partition(|axis| axes.contains(axis));
        let order = joined(&[outer_axes, &reduced, &inner_axes]);
        let outer: usize = outer_axes.iter().map(|&axis| view.shape[axis]).product();
        let results: usize = shape.iter().product();
        Ok(Self {
            elements: view.dense_in(&order, run)?,
            sizes: [outer, view.count() / results, results / outer],
            order,
        })
    }

    fn reduce(&self, reduction: Reduction, run: &Run) -> Result<Buffer> {
        let mut out = Buffer::for_floats(&[self.sizes[0], self.sizes[2]], run)?;
        kernels::reduce(reduction, self.elements.data(), self.sizes, out.as_mut(), run.kernels());
        Ok(out)
    }
}

pub fn fold(x: &Value, fold: Fold, axes: &[usize], shape: &[usize], run: &Run) -> Offer<Value> {
    let reduction = match fold {
        Fold::Sum => Reduction::Sum,
        Fold::Max => Reduction::Max,
        Fold::Min => Reduction::Min,
        Fold::Prod => return Err(Declined("it takes no products")),
    };
    let slabs = Slabs::new(x, axes, shape, run)?;
    Ok(slabs.reduce(reduction, run)?.into_ordered(x, Element::F32, shape, &slabs.order))
}

/// `centres` has the shape of the result.
pub fn squared_distances(x: &Value, centres: &Value, axes: &[usize], run: &Run) -> Offer<Value> {
    let slabs = Slabs::new(x, axes, centres.shape(), run)?;
    let numbers = View::floats(centres, run)?.dense_in(&slabs.order, run)?;
    let out = slabs.reduce(Reduction::SquaredDistances(numbers.data()), run)?;
    Ok(out.into_ordered(x, Element::F32, centres.shape(), &slabs.order))
}

/// The mean of each channel of each image, from the exact sum of its bytes.
pub fn dequantized_mean(x: &Quantized<Value>, run: &Run) -> Offer<Value> {
    let meaning = meaning_of(x, run)?;
    require((meaning.scale * 255.0).is_finite(), "the scale is not finite")?;
    let view = View::of(&x.codes, run)?;
    let axes = Dims::from_iter(2..x.codes.rank());
    let shape = joined(&[view.shape.get(..2).or_decline(MISFIT)?, &ones(axes.len())]);
    let slabs = Slabs::of(view, &axes, &shape, run)?;
    let [_, rows, length] = slabs.sizes;
    require(rows <= 1 << 24, "the sums would overflow")?;
    let mut out = Buffer::for_floats(&shape, run)?;
    let flip = if meaning.byte_type == kernels::ByteType::I8 { 0x80 } else { 0 };
    let unsigned = |byte: &u8| u32::from(byte ^ flip);
    let zero = f64::from(unsigned(&meaning.zero_point));
    fill_rows(out.as_mut::<u32>(), length, rows * length / 4, run, &|slab_numbers, out| {
        let bytes =
            slabs.elements.bytes()[slab_numbers.start * rows * length..].chunks(rows * length);
        for (sums, bytes) in out.chunks_exact_mut(length).zip(bytes) {
            if let [sum] = sums {
                // Sums of 16 bits take half the lanes.
                let of_run = |run: &[u8]| run.iter().map(|byte| unsigned(byte) as u16).sum::<u16>();
                *sum = bytes.chunks(256).map(|run| u32::from(of_run(run))).sum();
            } else {
                sums.fill(0);
                for row in bytes.chunks_exact(length) {
                    sums.iter_mut().zip(row).for_each(|(sum, byte)| *sum += unsigned(byte));
                }
            }
        }
        let mean = |sum: u32| (f64::from(sum) / rows as f64 - zero) * f64::from(meaning.scale);
        out.iter_mut().for_each(|sum| *sum = (mean(*sum) as f32).to_bits());
    });
    Ok(out.into_ordered(&x.codes, Element::F32, &shape, &slabs.order))
}

pub fn first_extreme(
    x: &Value,
    axis: usize,
    largest: bool,
    shape: &[usize],
    run: &Run,
) -> Offer<Value> {
    require(x.shape()[axis] <= 1 << f32::MANTISSA_DIGITS, "an f32 cannot hold the positions")?;
    let slabs = Slabs::new(x, &[axis], shape, run)?;
    let mut extremes = slabs.reduce(if largest { Reduction::Max } else { Reduction::Min }, run)?;
    let mut positions = slabs.reduce(Reduction::FirstPosition(extremes.as_mut()), run)?;
    let mut out = Buffer::for_elements(size_of::<i64>(), shape, run)?;
    for (index, position) in out.as_mut::<i64>().iter_mut().zip(positions.as_mut::<f32>()) {
        *index = *position as i64;
    }
    Ok(out.into_ordered(x, Element::I64, shape, &slabs.order))
}

/// Evaluates an expression with the Rust type of bytes, or of numbers with at least 32 bits.
macro_rules! with_foldable {
    ($x:expr, |$name:ident| $body:expr) => {
        with_foldable!(@ $x, $name, $body, F64 f64, I64 i64, I32 i32, U64 u64, U32 u32, I8 i8, U8 u8, F32 f32)
    };
    (@ $x:expr, $name:ident, $body:expr, $($element:ident $type:ty),*) => {
        match $x.element().widened() {
            $(Element::$element => {
                type $name = $type;
                $body
            })*
            other => bail!("cannot fold {other}"),
        }
    };
}

/// Along axes of which some have several elements.
pub fn any_fold(
    x: &Value,
    fold: Fold,
    axes: &[usize],
    shape: &[usize],
    run: &Run,
) -> Result<Value> {
    let slabs = Slabs::of(View::of_numbers(x, run)?, axes, shape, run)?;
    let bytes = slabs.elements.bytes();
    let [outer, rows, length] = slabs.sizes;
    let block = bytes.len() / outer;
    let mut out = Buffer::new(bytes.len() / rows, run)?;
    let fold_blocks: fn(Fold, &[u8], [usize; 2], &mut [u8]) = with_foldable!(x, |T| {
        |fold, bytes, sizes, out| {
            fold_rows::<T>(fold, cast_slice(bytes), sizes, cast_slice_mut(out))
        }
    });
    fill_rows(out.as_mut::<u8>(), block / rows, rows * length, run, &|blocks, out| {
        fold_blocks(fold, &bytes[blocks.start * block..], [rows, length], out);
    });
    Ok(out.into_ordered(x, x.element(), shape, &slabs.order))
}

/// The running sums or products along an axis.
pub fn accumulate(x: &Value, axis: usize, fold: Fold, run: &Run) -> Result<Value> {
    let view = View::of_numbers(x, run)?;
    let strides = strides_in_order(view.shape, &view.order());
    let mut out = view.copy_in(&view.order(), run)?;
    let sizes @ [rows, length] = [view.shape[axis], strides[axis]];
    let accumulate: fn(Fold, &mut [u8], [usize; 2]) = with_foldable!(x, |T| {
        |fold, bytes, sizes| accumulate_rows::<T>(fold, cast_slice_mut(bytes), sizes)
    });
    fill_rows(
        out.as_mut::<u8>(),
        rows * length * view.element_size,
        2 * rows * length,
        run,
        &|_, out| {
            accumulate(fold, out, sizes);
        },
    );
    run.note("accumulate", None);
    Ok(out.into_strided(x, x.element(), view.shape, strides))
}

/// Replaces each row of each block by the sum or the product of those up to it.
fn accumulate_rows<T: Foldable>(fold: Fold, elements: &mut [T], [rows, length]: [usize; 2]) {
    let combine = |a: T, b| if fold == Fold::Prod { a.times(b) } else { a.plus(b) };
    for block in elements.chunks_exact_mut(rows * length) {
        let (mut previous, others) = block.split_at_mut(length);
        if let [mut so_far] = *previous {
            for next in others {
                so_far = combine(so_far, *next);
                *next = so_far;
            }
            continue;
        }
        for row in others.chunks_exact_mut(length) {
            row.iter_mut()
                .zip(&*previous)
                .for_each(|(next, &so_far)| *next = combine(so_far, *next));
            previous = row;
        }
    }
}
