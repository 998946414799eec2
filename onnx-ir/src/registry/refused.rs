//! The operators of ONNX Runtime's CPU provider that have no rule, and why. The reason is both the
//! error and a row of `docs/operators.md`.

pub struct Refusal {
    pub domain: &'static str,
    /// Separated by spaces.
    pub operators: &'static str,
    pub reason: &'static str,
}

const fn contrib(operators: &'static str, reason: &'static str) -> Refusal {
    Refusal { domain: "com.microsoft", operators, reason }
}

pub const REFUSALS: &[Refusal] = &[
    Refusal {
        domain: "com.microsoft.nchwc",
        operators: "AveragePool Conv GlobalAveragePool GlobalMaxPool MaxPool ReorderInput \
                    ReorderOutput Upsample",
        reason: "laid out for the CPU that saved the file; use the original model, or save it \
                 again with `graph_optimization_level = ORT_ENABLE_EXTENDED`",
    },
    Refusal {
        domain: "",
        operators: "MemcpyFromHost MemcpyToHost",
        reason: "placed for the GPU that saved the file; use the original model, or save it again \
                 with `CPUExecutionProvider` alone",
    },
    contrib(
        "MatMulFpQ4",
        "packed for the CPU that saved the file; quantise the original model to MatMulNBits",
    ),
    contrib(
        "BeamSearch BifurcationDetector DecoderMaskedMultiHeadAttention DynamicTimeWarping \
         GreedySearch NGramRepeatBlock Sampling WhisperBeamSearch",
        "part of a search over tokens inside the graph; export the decoder alone, and step it with \
         the option `state`",
    ),
    contrib(
        "VarlenCausalConvWithState VarlenNGramHashMapping",
        "for a server's paged batches; build the model without paged attention",
    ),
    contrib(
        "AttnLSTM MaxpoolWithMask SampleOp SparseToDenseMatMul WordConvEmbedding",
        "not implemented, since only graphs that are built by hand have it",
    ),
    contrib(
        "GatedDeltaNet",
        "written only for CUDA by onnxruntime-genai's builder; build the model with `-e cpu`",
    ),
    contrib(
        "BranchwiseRMSNorm EngramGate GatherPacked HyperConnectionPostMix HyperConnectionPreMix \
         MoEGroupRouter NGramHashMapping",
        "not implemented, since onnxruntime-genai's builder 0.18 does not write it yet",
    ),
];

/// `name` starts with its domain.
pub fn reason(name: &str) -> Option<&'static str> {
    let (domain, operator) = name.rsplit_once('.').unwrap_or(("", name));
    let has_it =
        |it: &&Refusal| it.domain == domain && it.operators.split(' ').any(|own| own == operator);
    REFUSALS.iter().find(has_it).map(|refusal| refusal.reason)
}
