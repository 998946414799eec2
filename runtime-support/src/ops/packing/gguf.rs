//! DequantizePacked: GGUF's blocks, each of which has its scales beside its codes.

use burn::tensor::f16;

use crate::ops::prelude::*;

pub fn dequantize_packed(call: DequantizePacked<Value>, run: &Run) -> Result<Value> {
    let DequantizePacked { x, format, shape, to } = call;
    x.expect_element(Element::U8)?;
    let ([len], (weights, bytes, weight)) = (x.dims()?, layout(format));
    let is_whole = shape.last().is_some_and(|last| last.is_multiple_of(weights));
    ensure!(is_whole, "the rows of the shape {shape:?} are no whole blocks of {weights}");
    let blocks = checked_count(&shape)? / weights;
    ensure!(
        len == blocks * bytes,
        "the shape {shape:?} needs {} bytes, but there are {len}",
        blocks * bytes
    );
    let flat = x.in_pieces(0, [blocks, weights], run, &|range| {
        let ints = x.part(0, range.start * bytes..range.end * bytes, run)?.ints(run)?;
        let data = Vec::from_iter(ints.into_iter().map(|byte| byte as u8));
        let decoded = |block| (0..weights).map(move |at| to.round(weight(Block(block), at).into()));
        x.new_tensor(
            to,
            &[range.len() * weights],
            Vec::from_iter(data.chunks(bytes).flat_map(decoded)),
            run,
        )
    })?;
    flat.reshape(&shape, run)
}

#[derive(Clone, Copy)]
struct Block<'a>(&'a [u8]);

impl Block<'_> {
    fn half(self, at: usize) -> f32 {
        f16::from_le_bytes([self.0[at], self.0[at + 1]]).into()
    }

    fn signed(self, at: usize) -> f32 {
        self.0[at].cast_signed().into()
    }

    /// `len` bits from bit `first` on, counted from the byte `start`.
    fn bits(self, start: usize, first: usize, len: usize) -> usize {
        let bytes = &self.0[start + first / 8..start + (first + len).div_ceil(8)];
        let word = bytes.iter().rev().fold(0u64, |word, &byte| word << 8 | u64::from(byte));
        (word >> (first % 8) & ((1 << len) - 1)) as usize
    }

    /// Of codes that follow each other.
    fn dense(self, start: usize, len: usize, index: usize) -> usize {
        self.bits(start, index * len, len)
    }

    /// Of codes that fill the lowest bits of `lanes` bytes, then their next bits, and so on.
    fn planar(self, start: usize, len: usize, lanes: usize, index: usize) -> usize {
        let (run, index) = (index / (lanes * 8 / len), index % (lanes * 8 / len));
        self.bits(start + run * lanes + index % lanes, index / lanes * len, len)
    }
}

/// The weights and the bytes of a block, and the weight at an index.
fn layout(format: BlockFormat) -> (usize, usize, fn(Block, usize) -> f32) {
    use BlockFormat::*;
    match format {
        Q1_0 => (128, 18, |b, i| b.half(0) * centred(2 * b.dense(2, 1, i), 1)),
        Q2_0 => (64, 18, |b, i| b.half(0) * centred(b.dense(2, 2, i), 1)),
        Q4_0 => (32, 18, |b, i| b.half(0) * centred(b.planar(2, 4, 16, i), 8)),
        Q4_1 => (32, 20, |b, i| b.half(0) * b.planar(4, 4, 16, i) as f32 + b.half(2)),
        Q5_0 => (32, 22, |b, i| b.half(0) * centred(five_bits(b, 2, i), 16)),
        Q5_1 => (32, 24, |b, i| b.half(0) * five_bits(b, 4, i) as f32 + b.half(2)),
        Q8_0 => (32, 34, |b, i| b.half(0) * b.signed(2 + i)),
        Q8_1 => (32, 36, |b, i| b.half(0) * b.signed(4 + i)),
        Q2K => (256, 84, |b, i| {
            let [scale, least] = [0, 1].map(|half| b.dense(i / 16, 4, half) as f32);
            b.half(80) * scale * b.planar(16, 2, 32, i) as f32 - b.half(82) * least
        }),
        Q3K => (256, 110, |b, i| {
            let scale = b.planar(96, 4, 8, i / 16) | b.planar(104, 2, 4, i / 16) << 4;
            let code = b.planar(32, 2, 32, i) | b.planar(0, 1, 32, i) << 2;
            b.half(108) * centred(scale, 32) * centred(code, 4)
        }),
        Q4K => (256, 144, |b, i| with_six_bit_scales(b, i / 32, b.planar(16, 4, 32, i))),
        Q5K => (256, 176, |b, i| {
            with_six_bit_scales(b, i / 32, b.planar(48, 4, 32, i) | b.planar(16, 1, 32, i) << 4)
        }),
        Q6K => (256, 210, |b, i| {
            let code = b.planar(0, 4, 64, i) | b.planar(128, 2, 32, i) << 4;
            b.half(208) * b.signed(192 + i / 16) * centred(code, 32)
        }),
        Q8K => (256, 292, |b, i| f32::from_bits(b.bits(0, 0, 32) as u32) * b.signed(4 + i)),
        Tq1_0 => (256, 54, |b, i| b.half(52) * centred(trit(b, i), 1)),
        Tq2_0 => (256, 66, |b, i| b.half(64) * centred(b.planar(0, 2, 32, i), 1)),
        Mxfp4 => (32, 17, |b, i| {
            libm::ldexpf(1.0, i32::from(b.0[0]) - 128) * doubled_fp4(b.planar(1, 4, 16, i))
        }),
        Nvfp4 => (64, 36, |b, i| halved_fp8(b.0[i / 16]) * doubled_fp4(b.planar(4, 4, 8, i))),
        Iq4Nl => (32, 18, |b, i| b.half(0) * UNEVEN_STEPS[b.planar(2, 4, 16, i)]),
        Iq4Xs => (256, 136, |b, i| {
            let scale = b.dense(4, 4, i / 32) | b.dense(2, 2, i / 32) << 4;
            b.half(0) * centred(scale, 32) * UNEVEN_STEPS[b.planar(8, 4, 16, i)]
        }),
        Iq1S => (256, 50, |b, i| {
            let extra = 34 + i / 32 * 2;
            let row = b.dense(2, 8, i / 8) | b.dense(extra, 3, i / 8 % 4) << 8;
            b.half(0) * odd(b.bits(extra, 12, 3)) * shifted(IQ1.at(row, i), b.bits(extra, 15, 1))
        }),
        Iq1M => (256, 56, |b, i| {
            // The block's own scale is spread over the top bits of the others.
            let scale = (0..4).map(|at| b.bits(48 + 2 * at, 12, 4) << (4 * at)).sum::<usize>();
            let (extra, step) = (b.dense(32, 4, i / 8), b.dense(48 + i / 64 * 2, 3, i / 16 % 4));
            let entry = IQ1.at(b.dense(0, 8, i / 8) | (extra & 7) << 8, i);
            f32::from(f16::from_bits(scale as u16)) * odd(step) * shifted(entry, extra >> 3)
        }),
        Iq2Xxs => (256, 66, |b, i| {
            let (group, lane) = (2 + i / 32 * 8, i / 8 % 4);
            let entry = IQ2_XXS.at(b.dense(group, 8, lane), i);
            b.half(0)
                * (odd(b.bits(group + 4, 28, 4)) / 8.0)
                * entry
                * even_sign(b.dense(group + 4, 7, lane), i)
        }),
        Iq2Xs => (256, 74, |b, i| {
            let word = b.dense(2, 16, i / 8);
            b.half(0)
                * (odd(b.dense(66, 4, i / 16)) / 8.0)
                * IQ2_XS.at(word % 512, i)
                * even_sign(word / 512, i)
        }),
        Iq2S => (256, 82, |b, i| {
            let entry = IQ2_S.at(b.dense(2, 8, i / 8) | b.dense(66, 2, i / 8) << 8, i);
            b.half(0) * (odd(b.dense(74, 4, i / 16)) / 8.0) * entry * sign(b.dense(34, 1, i))
        }),
        Iq3Xxs => (256, 98, |b, i| {
            let (extra, entry) = (66 + i / 32 * 4, IQ3_XXS.at(b.dense(2, 8, i / 4), i));
            b.half(0)
                * (odd(b.bits(extra, 28, 4)) / 4.0)
                * entry
                * even_sign(b.dense(extra, 7, i / 8 % 4), i)
        }),
        Iq3S => (256, 110, |b, i| {
            let entry = IQ3_S.at(b.dense(2, 8, i / 4) | b.dense(66, 1, i / 4) << 8, i);
            b.half(0) * odd(b.dense(106, 4, i / 32)) * entry * sign(b.dense(74, 1, i))
        }),
    }
}

const UNEVEN_STEPS: [f32; 16] =
    [-127., -104., -83., -65., -49., -35., -22., -10., 1., 13., 25., 38., 53., 69., 89., 113.];

/// Rows of signed bytes, which `codebooks/README.md` explains.
struct Codebook {
    width: usize,
    rows: &'static [u8],
}

const IQ1: Codebook = Codebook { width: 8, rows: include_bytes!("codebooks/iq1s.bin") };
const IQ2_XXS: Codebook = Codebook { width: 8, rows: include_bytes!("codebooks/iq2xxs.bin") };
const IQ2_XS: Codebook = Codebook { width: 8, rows: include_bytes!("codebooks/iq2xs.bin") };
const IQ2_S: Codebook = Codebook { width: 8, rows: include_bytes!("codebooks/iq2s.bin") };
const IQ3_XXS: Codebook = Codebook { width: 4, rows: include_bytes!("codebooks/iq3xxs.bin") };
const IQ3_S: Codebook = Codebook { width: 4, rows: include_bytes!("codebooks/iq3s.bin") };

impl Codebook {
    fn at(&self, row: usize, index: usize) -> f32 {
        self.rows[row * self.width + index % self.width].cast_signed().into()
    }
}

fn centred(code: usize, zero: usize) -> f32 {
    code as f32 - zero as f32
}

fn odd(step: usize) -> f32 {
    (2 * step + 1) as f32
}

fn sign(bit: usize) -> f32 {
    if bit == 0 { 1.0 } else { -1.0 }
}

/// Of eight signs, the last makes the number of minuses even.
fn even_sign(seven: usize, index: usize) -> f32 {
    sign((seven | (seven.count_ones() as usize % 2) << 7) >> (index % 8) & 1)
}

fn shifted(entry: f32, bit: usize) -> f32 {
    entry + sign(bit) / 8.0
}

/// Four bytes of top bits lie ahead of the nibbles.
fn five_bits(block: Block, start: usize, index: usize) -> usize {
    block.planar(start + 4, 4, 16, index) | block.dense(start, 1, index) << 4
}

/// Twelve bytes hold a scale and an offset for each of eight groups. The later four have their top
/// bits above those of the earlier.
fn with_six_bit_scales(block: Block, group: usize, code: usize) -> f32 {
    let [scale, least] = [0, 1].map(|which| {
        let shared = 4 + 4 * which + group % 4;
        match group {
            ..4 => block.bits(shared, 0, 6),
            _ => block.dense(8 + group, 4, which) | block.bits(shared, 6, 2) << 4,
        }
    });
    block.half(0) * scale as f32 * code as f32 - block.half(2) * least as f32
}

/// A byte is a fraction with up to five digits in base three.
fn trit(block: Block, index: usize) -> usize {
    let (start, lanes, index) = match index {
        ..160 => (0, 32, index),
        160..240 => (32, 16, index - 160),
        _ => (48, 4, index - 240),
    };
    usize::from(block.0[start + index % lanes].wrapping_mul(3u8.pow((index / lanes) as u32))) * 3
        / 256
}

fn doubled_fp4(code: usize) -> f32 {
    let magnitude = [0, 1, 2, 3, 4, 6, 8, 12][code % 8];
    f32::from(if code < 8 { magnitude } else { -magnitude } as i8)
}

/// Without a sign, and with zero in place of NaN.
fn halved_fp8(code: u8) -> f32 {
    match (i32::from(code >> 3 & 15), f32::from(code & 7)) {
        _ if code == 127 => 0.0,
        (0, mantissa) => libm::ldexpf(mantissa, -10),
        (exponent, mantissa) => libm::ldexpf(8.0 + mantissa, exponent - 11),
    }
}
