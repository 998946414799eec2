//! Gradients on the device, against PyTorch's.

use onnx_model::onnx_model;

use crate::DEVICE;
use crate::gradients::assert_gradients;

#[onnx_model("../models/gradients/convolutional.onnx")]
struct Convolutional;

#[onnx_model("../models/gradients/attention.onnx")]
struct Attention;

#[onnx_model("../models/gradients/recurrent.onnx")]
struct Recurrent;

#[test]
fn gradients_match_pytorch() {
    let device = &DEVICE.clone().autodiff();
    // An input needs no autodiff of its own.
    for inputs in [device, &*DEVICE] {
        assert_gradients("convolutional", &Convolutional::new(device), |net, all| {
            net.forward(all.tensor("x", inputs))
        });
        assert_gradients("attention", &Attention::new(device), |net, all| {
            net.forward(all.tensor("x", inputs))
        });
        assert_gradients("recurrent", &Recurrent::new(device), |net, all| {
            net.forward(all.tensor("x", inputs))
        });
    }
}
