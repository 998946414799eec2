//! How exactly a model computes.

/// How exactly a model multiplies by its weights. The lower ones are faster, and take less memory.
///
/// The manual's page on precision has the errors and the times of real models.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// In `f32`, or in the wider type that the model has.
    #[default]
    Highest,
    /// About as exact as TF32. The CPU multiplies integers of 16 bits.
    High,
    /// Weights and activations are rounded to 8 bits, in blocks.
    Int8,
    /// The same, with matrices of 4 bits.
    Int4,
}
