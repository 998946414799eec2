use onnx_model::onnx_model;

#[onnx_model("$MODELS/linear.onnx", structs(Alone))]
struct OneName;

#[onnx_model("$MODELS/linear.onnx", structs("Inputs", "Outputs"))]
struct Quoted;

#[onnx_model("$MODELS/linear.onnx", structs(Same, Same))]
struct Twice;

#[onnx_model("$MODELS/linear.onnx", structs(Itself, Other))]
struct Itself;

#[onnx_model("$MODELS/linear.onnx", structs(Features, Scores), dims(bacth = 1))]
struct Failed;

// The uses of a failed import add no error.
fn uses(net: Failed, features: burn::tensor::Tensor<2>) {
    let Scores { scores } = net.forward(Features { features });
}

fn main() {}
