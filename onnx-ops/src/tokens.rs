//! The parts of the calls that work on some of a batch's tokens alone.
//!
//! A tensor of tokens has the batch along its first axis, and the tokens along its `axis`. If that is zero, the
//! two are merged into one.

/// A score that is this much below another has no weight beside it. Older models hide a key with -10,000.
pub const HIDING_GAP: f64 = 9000.0;

structs! {
    /// The same positions of each sequence, counted as a Slice counts them.
    #[derive(Copy)]
    struct TokenRange { start: i64, end: i64 }

    /// `x` holds only the `tokens`, or all if those are absent.
    #[derive(Copy)]
    struct Packed<V> { x: V, tokens: V, axis: usize }
}

enums! {
    /// What an operand is to attention.
    #[derive(Copy)]
    enum AttentionRole {
        Query { axis: usize },
        /// Keys or values.
        Key { axis: usize },
        /// Floats that are added to the scores, or booleans that show a key where they equal `shows`.
        Mask { shows: bool },
        /// Integers: for each sequence, a flag for each key or the end of its keys.
        KeyPadding,
    }

    /// How a target is applied to a shape.
    #[derive(Copy)]
    enum Reshaping { Reshape { allow_zero: bool }, Expand }
}
