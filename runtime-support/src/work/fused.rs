//! The checked operands of work that one kernel may do as a whole.

use core::ops::Range;

use onnx_model_ops::{Activation, Epilogue, Quantizer, Slides};

use crate::axes::{Dims, image_shape};
use crate::prelude::*;
use crate::storage::Value;

/// How a window slides over images, and the shape of the result.
pub struct Geometry {
    pub slides: Slides,
    pub shape: Dims,
}

impl Geometry {
    pub fn new(batch: usize, channels: usize, slides: Slides) -> Result<Self> {
        let shape = image_shape(batch, channels, slides.iter().map(|slide| slide.output))?;
        Ok(Self { slides, shape })
    }
}

/// `softmax(q · kt * scale + mask) · v`. The operands have the axes
/// `[batch, heads, rows, columns]`, or lack the first.
#[derive(Default)]
pub struct Attending<'a> {
    pub scale: f64,
    /// Whether a head of the keys may serve a group of neighbouring heads, rather than one or all.
    pub groups_heads: bool,
    pub mask: Option<&'a Value>,
    /// Whether the mask takes the place of the scores where it is not zero.
    pub mask_replaces: bool,
    /// The keys that each query of each item sees.
    pub visible: Option<&'a [Range<usize>]>,
    /// The queries' own tokens, where they are not yet in the cache. `kt` and `v` then hold only the earlier
    /// ones, and its lengths take the place of `visible`.
    pub latest: Option<Latest<'a>>,
    /// If positive, the scores are squashed to this magnitude.
    pub softcap: f64,
    /// One more score for each head, which takes its share of the softmax and has no value.
    pub sinks: Option<&'a Value>,
    /// Whether any row of NaN gives zeros, or one that the mask hides altogether.
    pub zeroes_nan: bool,
    pub zeroes_masked_rows: bool,
}

/// The keys and the values of the queries' own tokens. Their axes are those of `q`.
#[cfg_attr(not(feature = "gpu-kernels"), allow(dead_code, reason = "only a kernel reads them"))]
pub struct Latest<'a> {
    pub k: Value,
    pub v: Value,
    pub lengths: &'a Lengths,
}

/// Of sequences that each end in the tokens of a step, unless they are shorter than it. Only their
/// device knows them, so they are yet to be checked.
#[derive(Clone)]
pub struct Lengths {
    /// An `i32` for each item.
    pub last_positions: Value,
    /// The most tokens that an item may have.
    pub total: usize,
    /// How many keys a query sees up to its own, which is at most the `total`.
    pub window: usize,
    /// Whether it sees no later ones.
    pub causal: bool,
}

/// An operand that stands for `codes - zero_point`.
#[derive(Clone, Copy)]
pub struct Centred<'a> {
    pub codes: &'a Value,
    pub zero_point: Option<&'a Value>,
}

impl<'a> Centred<'a> {
    pub fn new(codes: &'a Value, zero_point: &'a Option<Value>) -> Self {
        Self { codes, zero_point: zero_point.as_ref() }
    }
}

/// `to(epilogue(sums * scale))`, for the sums of a product of integers. A kernel always scales, and
/// takes out of the other two what it has done.
pub struct Rescaling {
    pub scale: Value,
    pub epilogue: Epilogue<Value>,
    pub to: Option<Quantizer<Value>>,
}

/// The type of the codes.
pub fn element_by(to: &Quantizer<Value>) -> Element {
    to.element.or(to.zero_point.as_ref().map(Value::element)).unwrap_or(Element::U8)
}

/// The type to divide in.
pub fn precision_of(to: &Quantizer<Value>) -> Element {
    to.precision
        .or(Some(to.scale.element()).filter(|&scale| can_divide(scale)))
        .unwrap_or(Element::F32)
}

/// Nothing can be computed in a scale's integers or powers of two.
pub fn can_divide(element: Element) -> bool {
    element.is_float() && element.bits() >= 16
}

#[derive(Clone, Copy)]
pub enum CellKind {
    Rnn,
    Lstm,
    Gru { linear_before_reset: bool },
}

/// What one direction of a layer has that is not just sigmoid and tanh.
pub struct CellOptions {
    /// For the gates, for the candidate, and for an LSTM's cell state.
    pub activations: [Activation; 3],
    pub clip: Option<f64>,
    pub peepholes: Option<Value>,
    pub input_forget: bool,
}

/// What one direction of a layer starts from.
pub struct Walk {
    /// What the input adds to the gates, with a row for each step of each sequence.
    pub projected: Value,
    /// The direction's part of R, and of the bias that goes with it.
    pub weights: Value,
    pub bias: Option<Value>,
    pub states: Vec<Value>,
    pub reverse: bool,
    pub options: Option<CellOptions>,
}

/// The inverse of a circular or hyperbolic function, or of eˣ - 1.
#[derive(Clone, Copy)]
pub enum Inverse {
    Asin,
    Acos,
    Atan,
    Asinh,
    Acosh,
    Atanh,
    Log1p,
}

/// Linear attention on operands of `[batch, heads, tokens, columns]`. The gates broadcast to the
/// keys, and the rates to the values.
pub struct DeltaRule<'a> {
    pub qkv: [&'a Value; 3],
    pub gates: Option<&'a Value>,
    pub rates: Option<&'a Value>,
    pub state: &'a Value,
}

/// A row or a column of pixels and its weight, or nothing for a sample outside the image.
pub type BinTap = Option<(usize, f64)>;
/// The taps of each bin along one axis of a region. All bins have equally many, and some.
pub type Bins = Vec<Vec<BinTap>>;
/// For a region, its image and its bins down and across.
pub type RegionBins<'a> = dyn Fn(usize) -> Result<(usize, [Bins; 2])> + Sync + 'a;
