//! Tokens that are skipped, by default and with `padding` and `last`. The recorded cases check the defaults' numbers.

use burn::tensor::Device;
use onnx_model::{DynamicModel, DynamicOptions, Value, onnx_model};

const WIDTH: usize = 8;
const MASK: [[i64; 7]; 2] = [[0, 0, 1, 1, 0, 1, 1], [0, 0, 0, 0, 1, 1, 1]];

#[onnx_model("cases/encoders/all_tokens/model.onnx", padding("mask"))]
struct Padded;
#[onnx_model("cases/encoders/all_tokens/model.onnx", last("y"))]
struct Last;

type Numbers = (Vec<f32>, Vec<usize>);

/// The features of padding are all `filler`.
fn inputs(filler: f32) -> [(&'static str, Value); 2] {
    let device = Device::flex();
    let mut random = fastrand::Rng::with_seed(1);
    let flags = MASK.as_flattened().iter().flat_map(|&flag| [flag; WIDTH]);
    let features = flags.map(|flag| if flag == 0 { filler } else { random.f32() - 0.5 });
    [
        ("x_0", Value::from_vec(features.collect(), &[2, 7, WIDTH], &device).unwrap()),
        ("mask", Value::from_slice(MASK.as_flattened(), &[2, 7], &device).unwrap()),
    ]
}

fn load(case: &str, options: &DynamicOptions) -> Result<DynamicModel, onnx_model::Error> {
    options.load_file(format!("cases/encoders/{case}/model.onnx"), &Device::flex())
}

fn run(case: &str, options: &DynamicOptions, filler: f32) -> Numbers {
    load(case, options).unwrap().run(inputs(filler)).unwrap()[0].1.to_shaped_vec().unwrap()
}

fn plain(case: &str) -> Numbers {
    run(case, &DynamicModel::options().optimize(false), 0.25)
}

fn is_close(found: &Numbers, expected: &Numbers) -> bool {
    found.1 == expected.1 && found.0.iter().zip(&expected.0).all(|(a, b)| (a - b).abs() < 1e-4)
}

/// A NaN would spread from any token that is computed, which shows that the run did not start again.
#[test]
fn padding_is_not_computed() {
    for case in ["masked_mean", "filled_scores", "both_ends", "first_token"] {
        let reads_padding = ["both_ends", "first_token"].contains(&case);
        let found = run(case, &DynamicModel::options(), f32::NAN);
        assert_eq!(is_close(&found, &plain(case)), !reads_padding, "in {case}");
    }
    let (whole, _) = run("masked_mean", &DynamicModel::options().computing_all_tokens(), f32::NAN);
    assert!(whole.iter().all(|it| it.is_nan()));
}

#[test]
fn padding_that_reaches_an_output_is_computed() {
    for case in ["soft_mask", "leaky_mean", "reads_padding", "first_token"] {
        assert!(is_close(&run(case, &DynamicModel::options(), 0.25), &plain(case)), "in {case}");
        assert!(!is_close(&run(case, &DynamicModel::options(), -3.0), &plain(case)), "in {case}");
    }
}

#[test]
fn the_option_padding_gives_zeros_and_skips_them() {
    let mut expected = plain("all_tokens");
    for (row, &flag) in expected.0.chunks_mut(WIDTH).zip(MASK.as_flattened()) {
        if flag == 0 {
            row.fill(0.0);
        }
    }
    let options = DynamicModel::options().padding("mask");
    let found = run("all_tokens", &options, f32::NAN);
    assert!(is_close(&found, &expected));
    assert!(is_close(&run("all_tokens", &options.optimize(false), 0.25), &expected));
    let compiled = Padded::default().run(inputs(f32::NAN)).unwrap();
    assert_eq!(compiled[0].1.to_shaped_vec().unwrap(), found);
}

#[test]
fn the_option_last_keeps_one_position() {
    let (whole, _) = plain("all_tokens");
    let rows = whole.chunks(7 * WIDTH).flat_map(|item| &item[6 * WIDTH..]);
    let found = run("all_tokens", &DynamicModel::options().last("y"), 0.25);
    assert!(is_close(&found, &(rows.copied().collect(), vec![2, 1, WIDTH])));
    assert_eq!(Last::default().run(inputs(0.25)).unwrap()[0].1.to_shaped_vec().unwrap(), found);
}

#[test]
fn a_wrong_name_gets_its_cause() {
    for (options, cause) in [
        (DynamicModel::options().padding("masks"), "has no input"),
        (DynamicModel::options().padding("x_0"), "a mask has the axes [batch, tokens]"),
        (DynamicModel::options().last("logits"), "has no output"),
    ] {
        let message = load("all_tokens", &options).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
