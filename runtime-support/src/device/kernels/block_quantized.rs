//! Weights of a few bits, which stay as narrow on the device as they are in their file.

use burn::tensor::TensorData;
use onnx_model_ops::{BitBlocks, NBits};

use super::prelude::*;
use crate::device::transfer::upload;
use crate::device::{layout, reduce, transfer};
use crate::storage::Storage;

/// More rows repay expanding the weights for a moment, for Burn's matrix product.
const MAX_ROWS: usize = 8;
/// The threads that share one sum.
const LANES: usize = 32;

/// A matrix of codes, whose blocks run along its rows.
struct Blocks {
    /// Codes, scales and zero points.
    parts: [Value; 3],
    format: Format,
    rows: usize,
    blocks: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Format {
    bits: usize,
    block_size: usize,
    has_zero_points: bool,
}

impl Blocks {
    fn new(
        [codes, scales]: [&Value; 2],
        zero_points: Option<&Value>,
        format: BitBlocks,
        [rows, width]: [usize; 2],
        run: &Run,
    ) -> Offer<Self> {
        let (BitBlocks { bits, block_size }, blocks) = (format, width.div_ceil(format.block_size));
        let count = count_of(&[rows, blocks, block_size])?;
        require(count < 1 << 31, "the matrix has more codes than 32 bits count")?;
        let fits = are_floats([scales])
            && scales.count() == rows * blocks
            && (block_size * bits).is_multiple_of(32)
            && codes.count() == count / (8 / bits)
            && zero_points.is_none_or(|it| it.count() == rows * blocks.div_ceil(8 / bits));
        require(fits, MISFIT)?;
        let codes = words(codes, run)?;
        let zeros = zero_points.map_or(Ok(codes.clone()), |x| words(x, run))?;
        let format = Format { bits, block_size, has_zero_points: zero_points.is_some() };
        Ok(Self { parts: [codes, scales.clone(), zeros], format, rows, blocks })
    }

    /// The first `width` numbers of the rows at `picks`, or of all rows.
    fn expanded(
        &self,
        picks: Option<&Value>,
        element: Element,
        shape: &[usize],
        run: &Run,
    ) -> Offer<Value> {
        let Self { parts: [codes, scales, zeros], format, rows, blocks } = self;
        let (format, rows, blocks, sizes) = (*format, *rows, *blocks, shape.to_vec());
        let (operands, has_picks) =
            ([scales, codes, zeros, picks.unwrap_or(codes)], picks.is_some());
        queued("expand_blocks", operands, (element, shape), run, move |operands, dtype| {
            let (out, count) = (blank(&operands[0], &sizes, dtype), sizes.iter().product());
            let types = [type_of(&out), type_of(&operands[0]), type_of(&operands[3])];
            let [scales, codes, zeros, picks] =
                operands.map(|it| into_contiguous(it).into_tensor_arg());
            expand_rows::launch(
                &out.client,
                cubes_for(count),
                cube_dim(),
                codes,
                scales,
                zeros,
                picks,
                out.clone().into_tensor_arg(),
                count,
                sizes[sizes.len() - 1],
                rows,
                blocks,
                format,
                has_picks,
                types,
            );
            out
        })
    }
}

/// Bytes that are not on the device yet, four to an `i32` there.
fn words(bytes: &Value, run: &Run) -> Offer<Value> {
    let is_stored = matches!(bytes.storage(), Storage::File(_) | Storage::Host(_));
    require(
        is_stored && bytes.element() == Element::U8,
        "the codes are not bytes of the model file",
    )?;
    let make = |_: &Run| {
        let mut words = alloc::vec![0i32; bytes.count().div_ceil(4)];
        bytemuck::cast_slice_mut(&mut words)[..bytes.count()]
            .copy_from_slice(bytes.stored_data()?.as_bytes());
        let shape = [words.len()];
        let tensor = upload(TensorData::new(words, shape), Element::I32, &shape, bytes.device())?;
        Ok(Value::from_tensor(Element::I32, &shape, bytes.device(), tensor))
    };
    crate::storage::Words::of(bytes).get_or_make(run, make).cloned().map_err(Declined::from)
}

/// `weights` is a sequence of the codes, the scales, the zero points and the groups.
pub fn mat_mul_n_bits(
    a: &Value,
    weights: &Value,
    NBits { format, k, n, .. }: NBits,
    run: &Run,
) -> Offer<Value> {
    let [codes, scales, zero_points, groups] = weights.as_sequence().or_decline(MISFIT)? else {
        return Err(Declined(MISFIT));
    };
    require(are_floats([a]) && a.shape().last() == Some(&k) && groups.is_absent(), MISFIT)?;
    let zero_points = Some(zero_points).filter(|it| !it.is_absent());
    let matrix = Blocks::new([codes, scales], zero_points, format, [n, k], run)?;
    let (shape, rows) = (resized(a.shape(), a.rank() - 1, n), a.count() / k);
    checked_count(&shape)?;
    if rows > MAX_ROWS {
        let right = transfer::tensor(&matrix.expanded(None, a.element(), &[n, k], run)?, run)?;
        let left = layout::reshape(Kind::Float, transfer::tensor(a, run)?, &[rows, k]);
        let product = reduce::matmul(left, layout::permute(Kind::Float, right, &[1, 0]));
        return Ok(Value::from_tensor(
            a.element(),
            &shape,
            a.device(),
            layout::reshape(Kind::Float, product, &shape),
        ));
    }
    let Blocks { parts: [codes, scales, zeros], format, blocks, .. } = matrix;
    queued(
        "mat_mul_n_bits",
        [a, &codes, &scales, &zeros],
        (a.element(), &shape.clone()),
        run,
        move |operands, dtype| {
            let out = blank(&operands[0], &shape, dtype);
            let types = [type_of(&out), type_of(&operands[2])];
            let [a, codes, scales, zeros] =
                operands.map(|it| into_contiguous(it).into_tensor_arg());
            multiply::launch(
                &out.client,
                cubes_for(rows * n * LANES),
                cube_dim(),
                a,
                codes,
                scales,
                zeros,
                out.clone().into_tensor_arg(),
                rows,
                k,
                n,
                blocks,
                format,
                types,
            );
            out
        },
    )
}

/// The rows at `indices` of a table of bytes. An index that is out of range gives zeros.
pub fn gather_blocks(
    [table, scales]: [&Value; 2],
    zero_points: Option<&Value>,
    indices: &Value,
    format: BitBlocks,
    shape: &[usize],
    run: &Run,
) -> Offer<Value> {
    let (&[rows, _], &width) = (table.shape(), shape.last().or_decline(MISFIT)?) else {
        return Err(Declined(MISFIT));
    };
    let fits = is_operand(indices)
        && matches!(indices.element(), Element::I32 | Element::I64)
        && scales.shape() == [rows, width.div_ceil(format.block_size)];
    require(fits, MISFIT)?;
    let table = Blocks::new([table, scales], zero_points, format, [rows, width], run)?;
    table.expanded(Some(indices), scales.element(), shape, run)
}

/// The code at `index` of words that hold the lowest first.
#[cube]
fn code(word: i32, index: usize, #[comptime] bits: usize) -> f32 {
    let shift = (index % comptime![32 / bits] * bits) as i32;
    f32::cast_from((word >> shift) & comptime![(1i32 << bits) - 1])
}

#[cube]
fn zero_point(
    zeros: &Tensor<i32>,
    row: usize,
    block: usize,
    blocks: usize,
    #[comptime] format: Format,
) -> f32 {
    if format.has_zero_points {
        // Each row starts with a byte of its own.
        let per_byte = comptime![8 / format.bits];
        let index = row * (blocks.div_ceil(per_byte) * per_byte) + block;
        code(zeros[index / comptime![32 / format.bits]], index, format.bits)
    } else {
        f32::new(comptime![(1u32 << (format.bits - 1)) as f32])
    }
}

#[cube(launch)]
fn multiply<F: Float, S: Float>(
    a: &Tensor<F>,
    codes: &Tensor<i32>,
    scales: &Tensor<S>,
    zeros: &Tensor<i32>,
    out: &mut Tensor<F>,
    rows: usize,
    k: usize,
    n: usize,
    blocks: usize,
    #[comptime] format: Format,
    #[define(F, S)] _types: [ElemType; 2],
) {
    let per_word = comptime![32 / format.bits];
    let result = min((CUBE_POS * UNITS + UNIT_POS as usize) / LANES, rows * n - 1);
    let row = result / n;
    let column = result % n;
    let words = blocks * format.block_size / per_word;
    let mut sum = 0.0f32;
    for index in range_stepped(UNIT_POS as usize % LANES, words, LANES) {
        let word = codes[column * words + index];
        let block = index * per_word / format.block_size;
        let zero = zero_point(zeros, column, block, blocks, format);
        let mut steps = 0.0f32;
        #[unroll]
        for place in 0..per_word {
            let depth = index * per_word + place;
            if depth < k {
                steps +=
                    f32::cast_from(a[row * k + depth]) * (code(word, place, format.bits) - zero);
            }
        }
        sum += steps * f32::cast_from(scales[column * blocks + block]);
    }
    let total = across_units(sum, LANES, true);
    if (UNIT_POS as usize).is_multiple_of(LANES) {
        out[result] = F::cast_from(total);
    }
}

#[cube(launch)]
fn expand_rows<F: Float, S: Float, I: Int>(
    codes: &Tensor<i32>,
    scales: &Tensor<S>,
    zeros: &Tensor<i32>,
    picks: &Tensor<I>,
    out: &mut Tensor<F>,
    count: usize,
    width: usize,
    rows: usize,
    blocks: usize,
    #[comptime] format: Format,
    #[comptime] has_picks: bool,
    #[define(F, S, I)] _types: [ElemType; 3],
) {
    if ABSOLUTE_POS >= count {
        terminate!();
    }
    let mut row = ABSOLUTE_POS / width;
    if has_picks {
        let height = I::cast_from(rows as i32);
        let pick = select(picks[row] < I::new(0), picks[row] + height, picks[row]);
        row = select(pick >= I::new(0) && pick < height, usize::cast_from(pick), rows);
    }
    let mut number = 0.0f32;
    if row < rows {
        let column = ABSOLUTE_POS % width;
        let block = column / format.block_size;
        let index = row * blocks * format.block_size + column;
        let steps = code(codes[index / comptime![32 / format.bits]], index, format.bits)
            - zero_point(zeros, row, block, blocks, format);
        number = steps * f32::cast_from(scales[row * blocks + block]);
    }
    out[ABSOLUTE_POS] = F::cast_from(number);
}
