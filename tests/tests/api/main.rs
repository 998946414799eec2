//! The struct that the macro generates, as a user meets it.
#![deny(clippy::pedantic)]
#![allow(clippy::float_cmp, reason = "the models compute with small whole numbers")]

mod bad_input;
mod boundary;
mod cancel;
mod checkpoints;
mod data;
mod declaration;
mod decoders;
mod dynamic;
mod errors;
#[allow(clippy::pedantic, reason = "the lints are here for the expansion")]
mod gradients;
#[allow(clippy::pedantic, reason = "the lints are here for the expansion")]
mod indexing;
#[allow(clippy::pedantic, reason = "the lints are here for the expansion")]
mod loading;
mod module;
mod options;
#[cfg(target_arch = "x86_64")]
mod precision;
mod promises;
#[allow(clippy::many_single_char_names)]
mod random;
mod recording;
mod skipping;
mod spellings;
mod state;
mod structs;
mod tables;
mod threads;
#[allow(clippy::pedantic, reason = "the lints are here for the expansion")]
mod training;

use std::sync::Mutex;

use burn::tensor::Tensor;
use onnx_model::onnx_model;

/// Flex has one generator for the whole process. Burn's layers draw their first weights from it
/// too.
static GENERATOR: Mutex<()> = Mutex::new(());

/// `2 * relu(features · [[1, 2, 3], [4, 5, 6]] + [0.5, -20, 0])`
#[onnx_model("models/linear.onnx")]
pub struct Linear;

fn floats<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().iter().collect()
}
