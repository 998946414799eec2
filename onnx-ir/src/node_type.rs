//! The operators that ONNX defines, up to [`LAST_OPSET`], and those of ONNX Runtime that published
//! models use.

use strum::{EnumString, IntoStaticStr};

/// The newest opset of the default domain whose operators we implement.
pub const LAST_OPSET: i64 = 29;

pub const ML_DOMAIN: &str = "ai.onnx.ml";
pub const LAST_ML_OPSET: i64 = 5;

/// An operator. Those outside the default domain are spelled with their domain in front.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
#[strum(const_into_str)]
#[allow(clippy::upper_case_acronyms, reason = "the names are the spec's")]
#[rustfmt::skip]
pub enum NodeType {
    Abs, Acos, Acosh, Add, AffineGrid, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh, Attention,
    AveragePool, BatchNormalization, Bernoulli, BitCast, BitShift, BitwiseAnd, BitwiseNot,
    BitwiseOr, BitwiseXor, BlackmanWindow, Cast, CastLike, CausalConvWithState, Ceil, Celu,
    CenterCropPad, Clip, Col2Im, Compress, Concat, ConcatFromSequence, Constant, ConstantOfShape,
    Conv, ConvInteger, ConvTranspose, Cos, Cosh, CumProd, CumSum, DFT, DeformConv, DepthToSpace,
    DequantizeLinear, DequantizePacked, Det, Div, Dropout, DynamicQuantizeLinear, Einsum, Elu,
    Equal, Erf, Exp, Expand, Expm1, EyeLike, Flatten, Floor, GRU, Gather, GatherElements, GatherND,
    GeGLU, Gelu, Gemm, GlobalAveragePool, GlobalLpPool, GlobalMaxPool, Greater, GreaterOrEqual,
    GridSample, GroupNormalization, GroupedMatMul, HammingWindow, HannWindow, HardSigmoid,
    HardSwish, Hardmax, Identity, If, ImageDecoder, InstanceNormalization, IsInf, IsNaN, LRN, LSTM,
    LayerNormalization, LeakyRelu, Less, LessOrEqual, LinearAttention, Log, Log1p, LogCumSumExp,
    LogSoftmax, Loop, LpNormalization, LpPool, MatMul, MatMulInteger, Max, MaxPool, MaxRoiPool,
    MaxUnpool, Mean, MeanVarianceNormalization, MelWeightMatrix, Min, Mish, Mod, Mul, Multinomial,
    Neg, NegativeLogLikelihoodLoss, NonMaxSuppression, NonZero, Not, OneHot, Optional,
    OptionalGetElement, OptionalHasElement, Or, PRelu, Pack, Pad, Pow, QLinearConv, QLinearMatMul,
    QuantizeLinear, RMSNormalization, RNN, RandomNormal, RandomNormalLike, RandomUniform,
    RandomUniformLike, Range, Reciprocal, ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp,
    ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, ReduceSumSquare, RegexFullMatch, Relu,
    Reshape, Resize, ReverseSequence, RoiAlign, RotaryEmbedding, Round, STFT, Scan, Scatter,
    ScatterElements, ScatterND, Selu, SequenceAt, SequenceConstruct, SequenceEmpty, SequenceErase,
    SequenceInsert, SequenceLength, SequenceMap, Shape, Shrink, Sigmoid, Sign, Sin, Sinh, Size,
    Slice, Softmax, SoftmaxCrossEntropyLoss, Softplus, Softsign, SpaceToDepth, Split,
    SplitToSequence, Sqrt, Squeeze, StringConcat, StringNormalizer, StringSplit, Sub, Sum, SwiGLU,
    Swish, Tan, Tanh, TensorScatter, TfIdfVectorizer, ThresholdedRelu, Tile, TopK, Transpose, Trilu,
    Unique, Unpack, Unsqueeze, Upsample, Where, Xor,

    // Experiments that ONNX dropped after opset 9, and that ONNX Runtime still runs.
    Affine, Crop, DynamicSlice, ImageScaler, ParametricSoftplus, Scale, ScaledTanh,

    #[strum(serialize = "ai.onnx.preview.FlexAttention")] FlexAttention,

    #[strum(serialize = "ai.onnx.ml.ArrayFeatureExtractor")] ArrayFeatureExtractor,
    #[strum(serialize = "ai.onnx.ml.Binarizer")] Binarizer,
    #[strum(serialize = "ai.onnx.ml.CastMap")] CastMap,
    #[strum(serialize = "ai.onnx.ml.CategoryMapper")] CategoryMapper,
    #[strum(serialize = "ai.onnx.ml.DictVectorizer")] DictVectorizer,
    #[strum(serialize = "ai.onnx.ml.FeatureVectorizer")] FeatureVectorizer,
    #[strum(serialize = "ai.onnx.ml.Imputer")] Imputer,
    #[strum(serialize = "ai.onnx.ml.LabelEncoder")] LabelEncoder,
    #[strum(serialize = "ai.onnx.ml.LinearClassifier")] LinearClassifier,
    #[strum(serialize = "ai.onnx.ml.LinearRegressor")] LinearRegressor,
    #[strum(serialize = "ai.onnx.ml.Normalizer")] Normalizer,
    #[strum(serialize = "ai.onnx.ml.OneHotEncoder")] OneHotEncoder,
    #[strum(serialize = "ai.onnx.ml.SVMClassifier")] SVMClassifier,
    #[strum(serialize = "ai.onnx.ml.SVMRegressor")] SVMRegressor,
    #[strum(serialize = "ai.onnx.ml.Scaler")] Scaler,
    #[strum(serialize = "ai.onnx.ml.TreeEnsemble")] TreeEnsemble,
    #[strum(serialize = "ai.onnx.ml.TreeEnsembleClassifier")] TreeEnsembleClassifier,
    #[strum(serialize = "ai.onnx.ml.TreeEnsembleRegressor")] TreeEnsembleRegressor,
    #[strum(serialize = "ai.onnx.ml.ZipMap")] ZipMap,

    /// ONNX Runtime's own, though its tools put it in the default domain.
    SimplifiedLayerNormalization,
    #[strum(serialize = "com.microsoft.Attention")] MsAttention,
    #[strum(serialize = "com.microsoft.BiasAdd")] MsBiasAdd,
    #[strum(serialize = "com.microsoft.BiasGelu")] MsBiasGelu,
    #[strum(serialize = "com.microsoft.BiasSplitGelu")] MsBiasSplitGelu,
    #[strum(serialize = "com.microsoft.CDist")] MsCDist,
    #[strum(serialize = "com.microsoft.CausalConvWithState")] MsCausalConvWithState,
    #[strum(serialize = "com.microsoft.ConvTransposeWithDynamicPads")] MsConvTransposeWithDynamicPads,
    #[strum(serialize = "com.microsoft.CropAndResize")] MsCropAndResize,
    #[strum(serialize = "com.microsoft.DequantizeLinear")] MsDequantizeLinear,
    #[strum(serialize = "com.microsoft.DynamicQuantizeLSTM")] MsDynamicQuantizeLSTM,
    #[strum(serialize = "com.microsoft.DynamicQuantizeMatMul")] MsDynamicQuantizeMatMul,
    #[strum(serialize = "com.microsoft.EmbedLayerNormalization")] MsEmbedLayerNormalization,
    #[strum(serialize = "com.microsoft.ExpandDims")] MsExpandDims,
    #[strum(serialize = "com.microsoft.FastGelu")] MsFastGelu,
    #[strum(serialize = "com.microsoft.FusedConv")] MsFusedConv,
    #[strum(serialize = "com.microsoft.FusedGemm")] MsFusedGemm,
    #[strum(serialize = "com.microsoft.FusedMatMul")] MsFusedMatMul,
    #[strum(serialize = "com.microsoft.GatedAdd")] MsGatedAdd,
    #[strum(serialize = "com.microsoft.GatedRMSNorm")] MsGatedRMSNorm,
    #[strum(serialize = "com.microsoft.GatherBlockQuantized")] MsGatherBlockQuantized,
    #[strum(serialize = "com.microsoft.GatherND")] MsGatherND,
    #[strum(serialize = "com.microsoft.Gelu")] MsGelu,
    #[strum(serialize = "com.microsoft.GridSample")] MsGridSample,
    #[strum(serialize = "com.microsoft.GroupNorm")] MsGroupNorm,
    #[strum(serialize = "com.microsoft.GroupQueryAttention")] MsGroupQueryAttention,
    #[strum(serialize = "com.microsoft.Inverse")] MsInverse,
    #[strum(serialize = "com.microsoft.LinearAttention")] MsLinearAttention,
    #[strum(serialize = "com.microsoft.LinearAttentionGate")] MsLinearAttentionGate,
    #[strum(serialize = "com.microsoft.MRotaryEmbedding")] MsMRotaryEmbedding,
    #[strum(serialize = "com.microsoft.MatMulBnb4")] MsMatMulBnb4,
    #[strum(serialize = "com.microsoft.MatMulInteger16")] MsMatMulInteger16,
    #[strum(serialize = "com.microsoft.MatMulIntegerToFloat")] MsMatMulIntegerToFloat,
    #[strum(serialize = "com.microsoft.MatMulNBits")] MsMatMulNBits,
    #[strum(serialize = "com.microsoft.MoE")] MsMoE,
    #[strum(serialize = "com.microsoft.MultiHeadAttention")] MsMultiHeadAttention,
    #[strum(serialize = "com.microsoft.MurmurHash3")] MsMurmurHash3,
    #[strum(serialize = "com.microsoft.NhwcConv")] MsNhwcConv,
    #[strum(serialize = "com.microsoft.NhwcMaxPool")] MsNhwcMaxPool,
    #[strum(serialize = "com.microsoft.Pad")] MsPad,
    #[strum(serialize = "com.microsoft.QAttention")] MsQAttention,
    #[strum(serialize = "com.microsoft.QEmbedLayerNormalization")] MsQEmbedLayerNormalization,
    #[strum(serialize = "com.microsoft.QGemm")] MsQGemm,
    #[strum(serialize = "com.microsoft.QLinearAdd")] MsQLinearAdd,
    #[strum(serialize = "com.microsoft.QLinearAveragePool")] MsQLinearAveragePool,
    #[strum(serialize = "com.microsoft.QLinearConcat")] MsQLinearConcat,
    #[strum(serialize = "com.microsoft.QLinearConv")] MsQLinearConv,
    #[strum(serialize = "com.microsoft.QLinearGlobalAveragePool")] MsQLinearGlobalAveragePool,
    #[strum(serialize = "com.microsoft.QLinearLeakyRelu")] MsQLinearLeakyRelu,
    #[strum(serialize = "com.microsoft.QLinearMul")] MsQLinearMul,
    #[strum(serialize = "com.microsoft.QLinearSigmoid")] MsQLinearSigmoid,
    #[strum(serialize = "com.microsoft.QLinearSoftmax")] MsQLinearSoftmax,
    #[strum(serialize = "com.microsoft.QLinearWhere")] MsQLinearWhere,
    #[strum(serialize = "com.microsoft.QMoE")] MsQMoE,
    #[strum(serialize = "com.microsoft.QuantizeLinear")] MsQuantizeLinear,
    #[strum(serialize = "com.microsoft.QuickGelu")] MsQuickGelu,
    #[strum(serialize = "com.microsoft.Range")] MsRange,
    #[strum(serialize = "com.microsoft.RotaryEmbedding")] MsRotaryEmbedding,
    #[strum(serialize = "com.microsoft.ScaledSiLU")] MsScaledSiLU,
    #[strum(serialize = "com.microsoft.SkipGroupNorm")] MsSkipGroupNorm,
    #[strum(serialize = "com.microsoft.SkipLayerNormalization")] MsSkipLayerNormalization,
    #[strum(serialize = "com.microsoft.SkipSimplifiedLayerNormalization")] MsSkipSimplifiedLayerNormalization,
    #[strum(serialize = "com.microsoft.SparseAttention")] MsSparseAttention,
    #[strum(serialize = "com.microsoft.Tokenizer")] MsTokenizer,
    #[strum(serialize = "com.microsoft.TransposeMatMul")] MsTransposeMatMul,
    #[strum(serialize = "com.microsoft.Trilu")] MsTrilu,
    #[strum(serialize = "com.microsoft.UnfoldTensor")] MsUnfoldTensor,
    #[strum(serialize = "com.microsoft.Unique")] MsUnique,
}

/// The default domain has two spellings.
pub fn canonical(domain: &str) -> &str {
    if domain == "ai.onnx" { "" } else { domain }
}
