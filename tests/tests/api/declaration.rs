//! The spellings, paths and options of the macro.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use onnx_model::{Element, Extent, onnx_model};

use crate::{Linear, floats};

const EXPECTED: [f32; 3] = [11.0, 0.0, 18.0];

fn ones() -> Tensor<2> {
    Tensor::ones([1, 2], &Device::default())
}

#[test]
fn the_function_like_spelling_defines_model() {
    onnx_model::inline::onnx_model!("models/linear.onnx");
    assert_eq!(floats(Model::default().forward(ones())), EXPECTED);
}

#[test]
fn structs_may_share_a_scope_and_take_any_name() {
    #[onnx_model("$CARGO_MANIFEST_DIR/models/linear.onnx")]
    #[derive(Clone, Debug, Default, Module)]
    struct Result;

    #[onnx_model("models/linear.onnx", optimize = false)]
    struct Weights;

    assert_eq!(floats(Result::default().clone().forward(ones())), EXPECTED);
    assert_eq!(floats(Weights::default().forward(ones())), EXPECTED);
}

#[test]
fn external_data_is_embedded() {
    #[onnx_model("models/external.onnx")]
    struct Net;

    let sums = Net::default().forward(Tensor::ones([1, 40], &Device::default()));
    assert_eq!(floats(sums), [2340.0, 2380.0, 2420.0]);
}

#[test]
fn constants_describe_the_model() {
    let ([input], [output]) = (Linear::INPUTS, Linear::OUTPUTS) else {
        panic!("expected one of each")
    };
    assert_eq!((input.name(), output.name()), ("features", "scores"));
    assert_eq!(input.element(), Some(Element::F32));
    assert_eq!(input.shape(), Some(&[Extent::Symbolic("batch"), Extent::Fixed(2)][..]));
    assert_eq!(Linear::METADATA, [("labels", "cat, \"dog\"")]);
}

#[test]
fn threads_share_a_model_from_its_first_call() {
    let net = Linear::default();
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| assert_eq!(floats(net.forward(ones())), EXPECTED));
        }
    });
}

#[test]
fn external_weights_come_from_a_file() {
    #[onnx_model("models/linear.onnx", weights = "external")]
    #[derive(Clone, Debug, Default)]
    struct Net;

    assert_eq!(
        floats(Net::from_file("models/linear.onnx", &Device::default()).unwrap().forward(ones())),
        EXPECTED
    );
}
