//! The steps of `docs/remote.md`.

use burn::module::Module;
use burn::server::RemoteServer;
use burn::tensor::{Device, Distribution, Tensor, Tolerance};
use onnx_model::onnx_model;

use crate::server;

#[onnx_model("../../examples/digits/digits.onnx")]
struct Classifier;

#[test]
fn a_model_gives_the_same_result_on_a_server() {
    let (local, remote) = (Device::flex(), server::connect(RemoteServer::new([Device::flex()])));
    let images = Tensor::<4>::random([5, 1, 8, 8], Distribution::Default, &local);
    let expected = Classifier::new(&local).forward(images.clone()).into_data();

    for classifier in [Classifier::new(&remote), Classifier::new(&local).to_device(&remote)] {
        let scores = classifier.forward(images.clone().to_device(&remote));
        assert_eq!(scores.device(), remote);
        scores.into_data().assert_approx_eq::<f32>(&expected, Tolerance::rel_abs(1e-3, 1e-4));
    }
}

#[test]
fn a_tensor_on_another_device_is_an_error() {
    let (local, remote) = (Device::flex(), server::connect(RemoteServer::new([Device::flex()])));
    for (own, other) in [(&local, &remote), (&remote, &local)] {
        let classifier = Classifier::new(own);
        let error = classifier.try_forward(Tensor::ones([1, 1, 8, 8], other)).unwrap_err();
        let name = Classifier::INPUTS[0].name();
        assert_eq!(
            error.to_string(),
            format!("input {name:?}: expected a tensor on {own:?}, found one on {other:?}")
        );
        assert_eq!(classifier.forward(Tensor::ones([1, 1, 8, 8], own)).dims(), [1, 10]);
    }
}
