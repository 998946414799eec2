//! Tells apart the formats that weights come in.

/// A format that `from_file` loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the formats'")]
pub enum Format {
    Onnx,
    Burnpack,
    Safetensors,
}

impl Format {
    /// By the first bytes of a file.
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [b'N', b'R', b'U', b'B', ..] => Self::Burnpack,
            // The length of a header in JSON, and its start.
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Self::Safetensors,
            // Protobuf has no signature.
            _ => Self::Onnx,
        }
    }
}
