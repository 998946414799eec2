//! Models that a dependency holds.

use burn::tensor::{Device, Tensor};
use onnx_model_ui_tests::{Cut, HostileText, Large};

const ATTACK: &str = "\"]; */ \n\n```\npanic!(\"a doctest\");\n```\n\n    panic!();\n | <script> [link] `{0}` \u{202e} \\";

fn floats<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().iter().collect()
}

#[test]
fn a_models_text_stays_text() {
    assert_eq!(
        (HostileText::INPUTS[0].name(), HostileText::METADATA),
        (ATTACK, &[(ATTACK, ATTACK)][..])
    );
    let (net, x) = (HostileText::default(), |len| Tensor::<1>::ones([len], &Device::default()));
    assert_eq!(floats(net.forward(x(2), x(2), x(2), x(2), x(2), x(2), x(2))), [17.0, 27.0]);
    let error = net.try_forward(x(3), x(2), x(2), x(2), x(2), x(2), x(2)).unwrap_err().to_string();
    assert!(error.starts_with(&format!("node {} (Sum): ", ATTACK.escape_debug())), "{error}");

    let expansion =
        std::fs::read_to_string(concat!(env!("ONNX_MODEL_DUMP"), "/HostileText.hostile_text.rs"))
            .unwrap();
    let rustdoc = String::from_iter(expansion.lines().filter(|line| line.starts_with("/// |")));
    assert!(
        rustdoc.contains("doctest")
            && !["```", "<script>", "[link]"].iter().any(|text| rustdoc.contains(text))
    );
}

#[test]
fn a_large_file_is_embedded_from_any_path() {
    let sums = Large::default().forward(Tensor::ones([100], &Device::default()));
    assert_eq!(floats(sums), Vec::from_iter((0..100u8).map(|at| 1.0 - 3.0 * f32::from(at))));
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn two_models_of_one_file_hold_it_once() {
    use onnx_model_ui_tests::{Inputs, Twin};

    let x = Tensor::ones([100], &Device::default());
    let sums = floats(Large::default().forward(x.clone()));
    assert_eq!(floats(Twin::default().forward(Inputs { x }).y), sums);
    let binary = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let paddings = binary.split(|&byte| byte != 0).filter(|zeros| zeros.len() >= 16 << 20);
    assert_eq!(paddings.map(|zeros| zeros.len() >> 24).sum::<usize>(), 1);
}

#[test]
fn a_cut_model_embeds_only_the_weights_that_it_needs() {
    let sums = Cut::default().forward(Tensor::ones([1], &Device::default()));
    assert_eq!(floats(sums), [4.0; 20_000]);
    let binary = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    assert!(binary.split(|&byte| byte != 0x5a).all(|run| run.len() < 1 << 20));
}
