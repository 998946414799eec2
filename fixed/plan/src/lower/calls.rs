//! Which function lowers which call.

use onnx_model_ir::Call;

use super::prelude::*;
use super::{
    attention, convolution, elementwise, indexing, normalization, product, quantize, rearrange,
    recurrent, reduce, tabular, trees,
};

pub fn lower(plan: &mut Lowering, call: &Call) -> Result<Vec<Tensor>> {
    let one = match call {
        Call::Attention(call) => return attention::attention(plan, call),
        Call::Classify(call) => return tabular::classify(plan, call),
        Call::Gru(call) => return recurrent::gru(plan, call),
        Call::IdleDropout(call) => return rearrange::idle_dropout(plan, call),
        Call::Lstm(call) => return recurrent::lstm(plan, call),
        Call::Rnn(layer) => return recurrent::rnn(plan, layer),
        Call::Split(call) => return rearrange::split(plan, call),
        Call::TreeClassifier(call) => return trees::classifier(plan, call),

        Call::AveragePool(call) => convolution::average_pool(plan, call),
        Call::Conv(call) => convolution::conv(plan, call),
        Call::ConvTranspose(call) => convolution::conv_transpose(plan, call),
        Call::MaxPool(call) => convolution::max_pool(plan, call),

        Call::Concat(call) => indexing::concat(plan, call),
        Call::Gather(call) => indexing::gather(plan, call),
        Call::Pad(call) => indexing::pad(plan, call),
        Call::Range(call) => indexing::range(plan, call),
        Call::Resize(call) => indexing::resize(plan, call),
        Call::Trilu(call) => indexing::trilu(plan, call),

        Call::BatchNorm(call) => normalization::batch_norm(plan, call),
        Call::GroupNorm(call) => normalization::group_norm(plan, call),
        Call::InstanceNorm(call) => normalization::instance_norm(plan, call),
        Call::LayerNorm(call) => normalization::layer_norm(plan, call),
        Call::LogSoftmax(call) => normalization::softmax(plan, call, true),
        Call::LpNormalization(call) => normalization::lp_normalization(plan, call),
        Call::RmsNorm(call) => normalization::rms_norm(plan, call),
        Call::Softmax(call) => normalization::softmax(plan, call, false),

        Call::Einsum(call) => product::einsum(plan, call),
        Call::Gemm(call) => product::gemm(plan, call),
        Call::MatMul(call) => product::mat_mul(plan, call),

        Call::DequantizeLinear(call) => quantize::dequantize_linear(plan, call),
        Call::DequantizedGlobalMean(x) => quantize::dequantized_global_mean(plan, x),
        Call::QGemm(call) => quantize::q_gemm(plan, call),
        Call::QLinearConv(call) => quantize::q_linear_conv(plan, call),
        Call::QLinearMatMul(call) => quantize::q_linear_mat_mul(plan, call),
        Call::QuantizeLinear(call) => quantize::quantize_linear(plan, call),
        Call::QuantizedConv(call) => quantize::quantized_conv(plan, call),
        Call::QuantizedMatMul(call) => quantize::quantized_mat_mul(plan, call),
        Call::Requantize(call) => quantize::requantize(plan, call),

        Call::ArgExtreme(call) => reduce::arg_extreme(plan, call),
        Call::GlobalPool(call) => reduce::global_pool(plan, call),
        Call::Reduce(call) => reduce::reduce(plan, call),

        Call::Binarizer(call) => tabular::binarizer(plan, call),
        Call::FeatureRows(x) => tabular::feature_rows(plan, *x),
        Call::Imputer(call) => tabular::imputer(plan, call),
        Call::Normalizer(call) => tabular::normalizer(plan, call),
        Call::Scaler(call) => tabular::scaler(plan, call),
        Call::TakeFeatures(call) => tabular::take_features(plan, call),
        Call::TransformScores(call) => tabular::transform_scores(plan, call),
        Call::TreeRegressor(call) => trees::regressor(plan, call),
        // An array has no keys, so the scores stay in the order of their classes.
        Call::ZipMap(call) => plan.get(call.x),

        _ => match elementwise::lower(plan, call)? {
            Some(y) => Ok(y),
            None => rearrange::lower(plan, call)?
                .ok_or_else(|| error!("there is no step for this operator")),
        },
    };
    Ok(vec![one?])
}
