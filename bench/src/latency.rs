//! How long a caller waits for work that is not its own: that of a cancelled run, or of another model.

use std::time::{Duration, Instant};

use burn::tensor::Device;
use onnx_model::{Cancel, Error, ErrorKind};
use onnx_model_harness::{Case, Model};

fn runner(
    case: &Case,
    device: &Device,
) -> Result<impl Fn() -> Result<Duration, Error> + use<>, Error> {
    let model = Model::interpreted(case.folder, true, device)?;
    let inputs = model.named(case.input_values(0, device));
    Ok(move || {
        let start = Instant::now();
        (model.run)(inputs.clone()).map(|_| start.elapsed())
    })
}

/// The seconds of a whole run, and the most by which one outlasts a deadline that falls inside it.
pub fn after_deadline(case: &Case, device: &Device) -> Result<[f64; 2], Error> {
    let run = runner(case, device)?;
    run()?;
    let whole = run()?;
    let mut worst = Duration::ZERO;
    for share in [0.02, 0.25, 0.5, 0.75] {
        let deadline = whole.mul_f64(share);
        let start = Instant::now();
        match Cancel::after(deadline).scope(&run) {
            Err(error) if error.kind() != ErrorKind::Cancelled => return Err(error),
            _ => worst = worst.max(start.elapsed().saturating_sub(deadline)),
        }
    }
    Ok([whole, worst].map(|time| time.as_secs_f64()))
}

/// The seconds of a usual call of `tiny`, and of the slowest of the twenty that follow a run of `large`.
/// Each is a median.
pub fn after_another(tiny: &Case, large: &Case, device: &Device) -> Result<[f64; 2], Error> {
    let tiny = runner(tiny, device)?;
    let large = runner(large, device)?;
    let mut usual = Vec::new();
    let mut slowest = Vec::new();
    for _ in 0..21 {
        large()?;
        let times = (0..20).map(|_| tiny()).collect::<Result<Vec<_>, _>>()?;
        slowest.extend(times.iter().max());
        usual.extend(times);
    }
    Ok([usual, slowest].map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64()
    }))
}
