use onnx_model::onnx_model;

#[onnx_model("$MODELS/../cases/tabular/zip_by_names/model.onnx", outputs("y0": 2))]
struct Net;

fn main() {}
