//! Groups of operands and attributes that several calls share, or that one hands on as a whole.

use crate::{
    Activation, BitBlocks, Direction, Element, Epilogue, GridMode, GridPadding, List,
    LossReduction, ResizeAspect, ResizeCoordinates, ResizeMode, ResizeRounding, Text, Window,
};

structs! {
    /// Two operands that broadcast.
    #[derive(Copy)]
    struct Pair<V> { a: V, b: V }

    /// With `joins_later_axes`, `axis` and all later axes count as one.
    struct AlongAxis<V> { x: V, axis: i64, joins_later_axes: bool }

    /// A convolution, less its input.
    struct ConvLayer<V> {
        weight: V, bias: Option<V>, window: Window, groups: usize, epilogue: Epilogue<V>,
    }

    /// The operands of a BatchNormalization besides the data.
    struct NormWeights<V> { scale: V, bias: V, mean: V, variance: V, epsilon: f64 }

    /// The classes lie along axis 1 of `x`, and `weight` has a number for each.
    struct Loss<V> {
        x: V, target: V, weight: Option<V>, ignore_index: Option<i64>, reduction: LossReduction,
    }

    /// What RNN, GRU and LSTM share. The `activations` of the first direction come first.
    struct Recurrent<V> {
        x: V, w: V, r: V, bias: Option<V>, lengths: Option<V>, initial_h: Option<V>,
        direction: Direction, hidden_size: Option<usize>, activations: List<Activation>,
        clip: Option<f64>, batch_first: bool,
    }

    /// A matrix and a bias for each expert. With `codes`, `weights` are those of `n_bits_weights`.
    struct ExpertLayer<V> { weights: V, bias: Option<V>, codes: Option<ExpertCodes> }

    /// A block size of zero stands for whole rows.
    #[derive(Copy)]
    struct ExpertCodes { format: BitBlocks, may_round: bool }

    /// Even columns are activated, and multiplied by the odd ones plus `beta`. `limit` bounds both.
    #[derive(Copy)]
    struct Gating { beta: f64, limit: Option<f64> }

    struct Resizing {
        mode: ResizeMode, coordinates: ResizeCoordinates, nearest: ResizeRounding,
        aspect: ResizeAspect, axes: Option<List<i64>>, antialias: bool, exclude_outside: bool,
        cubic_a: f64, extrapolation: f64,
    }

    #[derive(Copy)]
    struct GridSampler { mode: GridMode, padding: GridPadding, align_corners: bool }

    /// How the values of one output of a body are stacked, and the type and the shape to assume of
    /// them if the body never runs.
    struct ScanOutput { axis: i64, prepends: bool, element: Option<Element>, shape: List<usize> }

    /// The n-grams of a pool, and how they are counted.
    struct NGrams {
        /// How many 1-grams, 2-grams and so on the pool holds.
        counts: List<usize>,
        /// For each n-gram, its place in a row of the result.
        columns: List<usize>,
        /// For each n-gram, what it adds there. Empty for all ones.
        weights: List<f64>,
        shortest: u64, longest: u64, max_skip: u64, counts_once: bool,
    }

    /// For an operator that the user supplies.
    struct NamedAttribute<V> { name: Text, value: AttributeValue<V> }
}

enums! {
    enum AttributeValue<V> {
        Float { value: f64 },
        Int { value: i64 },
        String { value: Text },
        Tensor { value: V },
        Floats { value: List<f64> },
        Ints { value: List<i64> },
        Strings { value: List<Text> },
    }
}
