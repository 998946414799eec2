//! The parts of the calls that compute attention.

enums! {
    /// What happens to the scaled scores of attention that an exporter has spelled out.
    enum ScoreMask<V> {
        None,
        Add { addend: V },
        /// Those for which `condition` is `when` become `filler`, a number other than zero.
        Fill { condition: V, when: bool, filler: V },
    }

    /// When the scores are an output too.
    #[derive(Copy)]
    enum ScoreStage { Scaled, Capped, Masked, Weights }
}

structs! {
    /// With `zeroes_nan`, a row that the mask hides altogether gives zeros.
    struct DotProduct<V> { mask: ScoreMask<V>, scale: f64, zeroes_nan: bool }

    /// What `com.microsoft`'s Attention and MultiHeadAttention share.
    struct MultiHead<V> {
        heads: usize,
        /// Flags for the keys that count, or their ends, or their ends and then their starts.
        padding: Option<V>,
        /// What is added to the score of a key that is padding.
        padding_score: f64,
        attention_bias: Option<V>,
        causal: bool,
        scale: Option<f64>,
        shown: Option<ScoreStage>,
    }

    struct RotaryTables<V> { cos: V, sin: V, positions: Option<V>, interleaved: bool }
}
