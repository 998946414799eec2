//! Each kernel of our own runs for its operator, and a cache grows in place. Nothing else may run
//! meanwhile.

use std::sync::LazyLock;

use burn::tensor::{Device, Distribution, Tensor};
use onnx_model::{DynamicModel, State, Value};
use onnx_model_gpu_bench::Counts;
use onnx_model_harness::{Case, Model, Recorded, Tolerance};

use crate::DEVICE;

static CASES: LazyLock<String> =
    LazyLock::new(|| format!("{}/../cases", env!("CARGO_MANIFEST_DIR")));

/// Of a case's first data set, once all have passed.
fn counts_of(name: &str) -> Counts {
    let folder = &format!("{}/{name}", *CASES);
    let case = Case { folder, inputs: &[], outputs: &[], tolerance: Tolerance::Operator };
    let model = Model::interpreted(folder, true, &DEVICE).unwrap();
    case.check_model(&model, &DEVICE).unwrap();
    let inputs = model.named(case.input_values(0, &DEVICE));
    // Burn would skip the last steps towards an output that has been dropped.
    let mut outputs = vec![];
    Counts::of(&DEVICE, || outputs = (model.run)(inputs).unwrap())
}

#[test]
fn each_kernel_fires_and_reads_nothing_back() {
    for (name, kernels) in [
        ("gpu/norms_and_softmax", &["NormRows", "SoftmaxRows"][..]),
        ("gpu/max_pool", &["GreatestOfWindows"]),
        ("gpu/top_k", &["Exchange"]),
        ("gpu/blocks", &["Multiply", "ExpandRows"]),
        ("gpu/recurrent", &["AdvanceCell"]),
        ("gpu/decoder", &["RotatePairs", "Attend"]),
        ("gpu/wide_heads", &["Attend"]),
    ] {
        let counts = counts_of(name);
        assert!(kernels.iter().all(|it| counts.launches.contains_key(it)), "{name}: {counts:?}");
        assert_eq!(counts.reads, 0, "{name}");
    }
}

#[test]
fn fusion_goes_on_behind_a_fault_flag_and_a_concatenated_cache() {
    for name in ["gpu/grouped_decoder", "gpu/decoder"] {
        let counts = counts_of(name);
        assert!(!counts.launches.contains_key("UnaryFloat"), "{name}: {counts:?}");
    }
}

#[test]
fn the_bias_of_thin_filters_is_fused_with_what_follows() {
    let counts = counts_of("gpu/separable");
    assert!(
        counts.launches["ElemwiseFuse"] == 3 && !counts.launches.contains_key("KernelBinop"),
        "{counts:?}"
    );
}

#[test]
fn a_cache_grows_in_place_and_its_clones_go_their_own_ways() {
    let cpu = Device::flex();
    let start = |device: &Device| {
        let options = DynamicModel::options().state([("past_*", "present_*")]);
        let net = options.load_file(format!("{}/gpu/decoder/model.onnx", *CASES), device).unwrap();
        (net.state(&[("P", 0)]).unwrap(), net)
    };
    let ((mut state, net), (mut expected, reference)) = (start(&DEVICE), start(&cpu));
    let step = |states: [&mut State; 2]| {
        let x = Tensor::<4>::random([2, 2, 1, 8], Distribution::Default, &cpu);
        let ([own, other], mut found) = (states, vec![]);
        let input = Value::from(x.clone().to_device(&DEVICE));
        let counts = Counts::of(&DEVICE, || found = net.step(own, [("x", input)]).unwrap());
        let wanted = reference.step(other, [("x", x.into())]).unwrap();
        let pairs = own.iter().zip(other.iter()).map(|((_, a), (_, b))| (a, b));
        for (found, wanted) in pairs.chain([(&found[0].1, &wanted[0].1)]) {
            Tolerance::Operator.compare(&Recorded::of(found), &Recorded::of(wanted)).unwrap();
        }
        counts.joined_bytes / (2 * 32 * size_of::<f32>())
    };
    let rows = Vec::from_iter((0..12).map(|_| step([&mut state, &mut expected])));
    assert_eq!(rows, [0, 2, 1, 1, 5, 1, 1, 1, 1, 1, 11, 1]);
    let (mut fork, mut expected_fork) = (state.clone(), expected.clone());
    assert_eq!(step([&mut state, &mut expected]), 1);
    assert_eq!(step([&mut fork, &mut expected_fork]), 13);
    assert_eq!(step([&mut state, &mut expected]), 1);
}

#[test]
fn nan_is_told_by_its_bits() {
    let counts = counts_of("gpu/nan_by_its_bits");
    assert!(counts.launches.contains_key("KernelPredicate"), "{counts:?}");
}
