//! Prints the counts of a steady run of the model that burn-onnx has imported.

#[path = "../../peers/burn-onnx/src/imported.rs"]
mod imported;
#[allow(dead_code, reason = "nothing is timed here")]
#[path = "../../peers/serve.rs"]
mod serve;

use burn::tensor::Device;
use onnx_model_gpu_bench::Counts;

fn main() {
    let (device, model) = (Device::default(), imported::Model::default());
    let inputs = imported::inputs();
    let run = || {
        let outputs = imported::forward(&model, &inputs);
        device.sync().unwrap();
        drop(outputs);
    };
    run();
    run();
    Counts::of(&device, run).print(&device);
}
