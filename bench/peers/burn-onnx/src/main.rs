//! Times a model that burn-onnx imported, on Burn's Flex device.

mod imported;
#[path = "../../serve.rs"]
mod serve;

fn main() {
    let (model, inputs) = (imported::Model::default(), imported::inputs());
    serve::serve(|| drop(imported::forward(&model, &inputs)));
}
