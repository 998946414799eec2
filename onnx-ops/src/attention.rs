//! The parts of the calls that compute attention.

use crate::Element;

enums! {
    /// What happens to the scaled scores of attention that an exporter has spelled out.
    enum ScoreMask<V> {
        None,
        Add { addend: V },
        /// As a bias for each distance, and a mask.
        AddBoth { first: V, second: V },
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

    /// The scales of an RMS norm over each head of the queries, and of the keys.
    struct HeadNorms<V> { q: V, k: V, q_epsilon: f64, k_epsilon: f64 }

    /// A cache of `i8`, or of pairs of 4-bit codes around 8.
    struct CacheCodes<V> { k_scale: V, v_scale: V, has_nibbles: bool }
}

impl<V> CacheCodes<V> {
    pub fn element(&self) -> Element {
        if self.has_nibbles { Element::U8 } else { Element::I8 }
    }
}
