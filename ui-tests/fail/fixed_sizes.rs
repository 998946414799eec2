use onnx_model_fixed::onnx_model;

#[onnx_model("$MODELS/linear.onnx")]
struct OpenAxis;

#[onnx_model("$MODELS/branches.onnx")]
struct BranchOnData;

#[onnx_model("$MODELS/counting.onnx")]
struct OtherOperator;

#[onnx_model("$MODELS/cache.onnx", dims(batch = 1, new = 1, past = 4, "past.total:0" = 1), state("past.*" = "present.*"))]
struct GrowingState;

#[onnx_model("$MODELS/linear.onnx", dims(batch = 1), precision = "high")]
struct OtherOption;

fn main() {}
