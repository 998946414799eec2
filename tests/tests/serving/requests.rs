//! The memory that requests take, and what they leave behind.

use std::process::Command;
use std::sync::Barrier;
use std::{env, thread};

use burn::tensor::{Device, Int, Tensor};
use onnx_model::onnx_model;

use crate::{ALONE, Growth, status};

#[onnx_model("models/long_conv.onnx")]
struct LongConv;

impl LongConv {
    /// Takes this many megabytes, half of them as scratch space.
    fn call(&self, megabytes: i32) {
        let device = Device::flex();
        let shape = Tensor::from_data([1, 1, megabytes * 125_000], &device);
        assert_eq!(self.forward(Tensor::ones([1, 1, 1], &device), shape).into_scalar::<f32>(), 6.0);
    }
}

#[test]
fn changing_shapes_leave_memory_flat() {
    #[onnx_model("models/any_size.onnx")]
    struct Net;

    let (_alone, net) = (ALONE.lock(), Net::default());
    // No shape comes twice in a row, and most come once.
    let run = |calls: std::ops::Range<usize>| {
        for call in calls {
            let [batch, height, width] = [1 + call % 5, 1 + call % 37, 1 + call % 47];
            let scores = net.forward(Tensor::ones([batch, 16, height, width], &Device::flex()));
            assert_eq!(scores.dims(), [batch, height, 16]);
        }
        status("VmRSS")
    };
    let (warm, end) = (run(0..2_000), run(2_000..12_000));
    println!("{warm:.1} MB after 2,000 calls, {end:.1} MB after 10,000 more");
    // Memory comes in huge pages of 2 MiB.
    assert!(end <= warm + 4096.0 * 1024.0 / 1e6);
}

#[test]
fn kept_rows_do_not_keep_the_tensors_that_they_were_cut_from() {
    #[onnx_model("models/first_row.onnx", state("past" = "present"))]
    struct Net;

    let (_alone, net, device, growth) =
        (ALONE.lock(), Net::default(), Device::flex(), Growth::start());
    let step = |turns: i64| {
        let (mut state, shape) = (net.state(&[]).unwrap(), Tensor::from_data([500, 768], &device));
        (net.step(&mut state, Tensor::ones([768], &device), shape, turns).unwrap(), state)
    };
    let kept = (Vec::from_iter((0..500).map(|_| step(1))), step(500));
    println!(
        "{} kept outputs and states, and a Loop of 500 turns: {:.1} MB at the peak",
        kept.0.len(),
        growth.peak()
    );
    assert!(growth.peak() < 50.0);
}

#[test]
fn a_gather_copies_only_what_it_picks() {
    #[onnx_model("models/gather_from_view.onnx")]
    struct Net;

    let (_alone, device, growth) = (ALONE.lock(), Device::flex(), Growth::start());
    let (shape, rows) =
        (Tensor::from_data([10_000, 4, 768], &device), Tensor::from_data([9_999, 3], &device));
    let (pair, place) =
        (Tensor::<2, Int>::ones([1, 2], &device), Tensor::<3, Int>::ones([1, 1, 1], &device));
    let (rows, ..) =
        Net::new(&device).forward(Tensor::ones([768], &device), shape, rows, pair, place);
    assert!(
        rows.dims() == [2, 4, 768] && growth.peak() < 20.0,
        "{} MB for a view of 123",
        growth.peak()
    );
}

#[test]
fn memory_follows_recent_requests_and_goes_with_the_last_model() {
    let (_alone, net, growth) = (ALONE.lock(), LongConv::default(), Growth::start());
    (10..=200).step_by(10).for_each(|megabytes| net.call(megabytes));
    let peak = growth.peak();
    (0..10).for_each(|_| net.call(2));
    let after_small = growth.now();
    net.call(200);
    drop(net);
    println!(
        "requests of up to 200 MB: {peak:.0} MB; after small ones {after_small:.0}; dropped {:.1}",
        growth.now()
    );
    assert!(peak < 230.0 && after_small < 50.0 && growth.now() < 10.0);
}

#[test]
fn idle_callers_hold_no_more_than_one() {
    let (_alone, net, growth) = (ALONE.lock(), LongConv::default(), Growth::start());
    let idle_with = |callers: usize| {
        let barrier = Barrier::new(callers + 1);
        thread::scope(|scope| {
            for _ in 0..callers {
                scope.spawn(|| {
                    barrier.wait();
                    net.call(120);
                    barrier.wait();
                    barrier.wait();
                });
            }
            barrier.wait();
            barrier.wait();
            (growth.now(), barrier.wait()).0
        })
    };
    let (one, eight) = (idle_with(1), idle_with(8));
    println!("one idle caller: {one:.0} MB; eight: {eight:.0} MB");
    assert!(eight < one + 50.0);
}

/// Runs the calling test again in a process with a gigabyte of address space, which calls `work`.
fn under_a_cap(work: impl FnOnce()) {
    const CAPPED: &str = "ONNX_MODEL_TEST_IS_CAPPED";
    if env::var_os(CAPPED).is_some() {
        return work();
    }
    let _alone = ALONE.lock();
    let test = thread::current().name().unwrap().to_owned();
    // Each of glibc's heaps reserves address space, and so does each thread.
    let variables = [(CAPPED, "1"), ("MALLOC_ARENA_MAX", "1"), ("RAYON_NUM_THREADS", "2")];
    let mut capped = Command::new("sh");
    capped
        .args(["-c", r#"ulimit -v 1000000 && exec "$0" --exact "$1""#])
        .arg(env::current_exe().unwrap())
        .arg(test);
    let output = capped.envs(variables).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

#[test]
fn idle_memory_gives_way_under_a_cap() {
    under_a_cap(|| {
        let net = LongConv::default();
        [500, 560, 620, 680, 300, 700].into_iter().for_each(|megabytes| net.call(megabytes));
        LongConv::default().call(700);
    });
}

#[test]
fn results_that_fit_one_by_one_are_an_error_together() {
    #[onnx_model("models/many_results.onnx")]
    struct Net;

    under_a_cap(|| {
        let device = Device::flex();
        let net = Net::new(&device);
        let run = |count: i32| {
            net.try_forward(Tensor::ones([1], &device), Tensor::from_data([count], &device))
        };
        let error = run(30_000_000).unwrap_err().to_string();
        assert!(error.contains("too large for the memory"), "{error}");
        assert_eq!(run(1024).unwrap().into_scalar::<f32>(), 1.0 / 1024.0);
    });
}

#[test]
fn models_that_alternate_take_no_page_faults() {
    let faults = || {
        let status = std::fs::read_to_string("/proc/self/stat").unwrap();
        status
            .rsplit_once(')')
            .unwrap()
            .1
            .split_whitespace()
            .nth(7)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let _alone = ALONE.lock();
    let large = LongConv::default();
    let small = LongConv::default();
    let round = || {
        large.call(200);
        (0..20).for_each(|_| small.call(1));
    };
    (0..3).for_each(|_| round());
    // The harness may start another test's thread meanwhile, which faults too.
    let counts = (0..5).map(|_| {
        let before = faults();
        round();
        faults() - before
    });
    assert_eq!(counts.min(), Some(0));
}

#[test]
fn zero_points_from_requests_leave_no_packed_weights_behind() {
    #[onnx_model("models/zero_points.onnx")]
    struct Net;

    let (_alone, net, device) = (ALONE.lock(), Net::default(), Device::flex());
    let run = |calls: std::ops::Range<i32>| {
        for call in calls {
            let zeros = Vec::from_iter((0..512).map(|column| (call >> (column % 8)) & 1));
            let zeros = Tensor::<1, Int>::from_data(zeros.as_slice(), &device);
            let sums = net.forward(Tensor::ones([1, 512], &device), zeros).into_data();
            assert_eq!(sums.iter::<i32>().next(), Some(512 * (200 - call % 2)));
        }
        status("VmRSS")
    };
    let (warm, end) = (run(0..16), run(16..256));
    assert!(end < warm + 8.0, "{warm:.1} MB grew to {end:.1} MB");
}
