//! Checks one model of the zoo, and then times it for `run.py`.
//!
//! For each line with a number N on standard input, it runs the first data set N times and prints the seconds of each.

use std::error::Error;
use std::io::stdin;
use std::time::Instant;

use burn::tensor::Device;

fn main() -> Result<(), Box<dyn Error>> {
    let wanted = std::env::args().nth(1).ok_or("usage: onnx-model-bench MODEL_FOLDER")?;
    let (_, case, load) =
        onnx_model_bench::models().find(|(_, case, _)| case.folder == wanted).ok_or("no such model")?;
    let device = Device::default();
    case.check(load, &device)?;

    let model = load(&device);
    let feed = case.feed(0, &model, &device);
    let time = |_| -> Result<String, onnx_model::Error> {
        let start = Instant::now();
        // Like ONNX Runtime, deliver each output in row-major order on the host.
        (model.run)(feed.clone())?.into_iter().try_for_each(|(_, output)| output.to_data().map(drop))?;
        Ok(start.elapsed().as_secs_f64().to_string())
    };
    for line in stdin().lines() {
        println!("{}", (0..line?.trim().parse::<usize>()?).map(time).collect::<Result<Vec<_>, _>>()?.join(" "));
    }
    Ok(())
}
