use onnx_model::onnx_model;

#[onnx_model("$MODELS/linear.onnx", dims(bacth = 1))]
struct UnknownDimension;

#[onnx_model("$MODELS/linear.onnx", dims("features:1" = 3))]
struct FixedDimension;

#[onnx_model("$MODELS/linear.onnx", dims("features:2" = 3))]
struct UnknownAxis;

#[onnx_model("$MODELS/linear.onnx", dims(batch = "one"))]
struct NoNumber;

#[onnx_model("$MODELS/linear.onnx", outputs("scores", "relu"))]
struct NodeAsOutput;

#[onnx_model("$MODELS/linear.onnx", outputs("scores": 9))]
struct TooManyAxes;

#[onnx_model("$MODELS/linear.onnx", outputs("scores", "scores"))]
struct OutputTwice;

#[onnx_model("$MODELS/cache.onnx", state("present.*" = "past.*"))]
struct SidesSwapped;

#[onnx_model("$MODELS/cache.onnx", state("past.*" = "next.*"))]
struct NoFeeder;

#[onnx_model("$MODELS/cache.onnx", state("past.key" = "sums"))]
struct UnfitFeeder;

#[onnx_model("$MODELS/linear.onnx", ops("com.example::Twice" = twice))]
struct UnusedOperator;

#[onnx_model("$MODELS/cache.onnx", outputs("presnet.*"))]
struct NoMatch;

#[onnx_model("$MODELS/cache.onnx", state("past*.*" = "present.*"))]
struct UnevenStars;

#[onnx_model("$MODELS/merged_decoder.onnx", state("use_cache" = true))]
struct UnknownFlag;

#[onnx_model("$MODELS/merged_decoder.onnx", state("token" = true))]
struct NoFlag;

#[onnx_model("$MODELS/merged_decoder.onnx", state("use_cache_branch" = false))]
struct FalseFlag;

fn main() {}
