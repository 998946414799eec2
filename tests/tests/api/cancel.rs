//! Stopping a run.

use std::thread;
use std::time::Duration;

use burn::tensor::{Device, Tensor};
use onnx_model::{Cancel, DynamicModel, ErrorKind, Value, onnx_model};

use crate::floats;

#[onnx_model("models/counting.onnx")]
struct Counter;

const ENDLESS: i64 = i64::MAX;
const SOON: Duration = Duration::from_millis(20);

fn count(net: &Counter, turns: i64) -> Result<f32, ErrorKind> {
    let total = net.try_forward(turns, Tensor::zeros([1], &Device::default()));
    total.map(|total| floats(total)[0]).map_err(|error| error.kind())
}

#[test]
fn a_deadline_ends_an_endless_loop() {
    let net = Counter::default();
    assert_eq!(Cancel::after(SOON).scope(|| count(&net, ENDLESS)), Err(ErrorKind::Cancelled));
    assert_eq!(count(&net, 3), Ok(3.0));
    assert_eq!(Cancel::after(Duration::MAX).scope(|| count(&net, 3)), Ok(3.0));
}

#[test]
fn another_thread_ends_it_and_goes_on_itself() {
    let (net, cancel) = (Counter::default(), Cancel::new());
    thread::scope(|scope| {
        let endless = scope.spawn(|| cancel.clone().scope(|| count(&net, ENDLESS)));
        thread::sleep(SOON);
        cancel.cancel();
        assert_eq!(count(&net, 3), Ok(3.0));
        assert_eq!(endless.join().unwrap(), Err(ErrorKind::Cancelled));
    });
}

#[test]
fn scopes_nest_and_end_with_a_panic() {
    let (net, cancelled) = (Counter::default(), Cancel::after(Duration::ZERO));
    let inner = cancelled.scope(|| Cancel::new().scope(|| count(&net, 3)));
    assert_eq!(inner, Err(ErrorKind::Cancelled));
    std::panic::catch_unwind(|| cancelled.scope(|| panic!("the caller's own"))).unwrap_err();
    assert_eq!(count(&net, 3), Ok(3.0));
}

#[test]
fn a_cancelled_step_leaves_the_state() {
    #[onnx_model("models/counting.onnx", state("x" = "y"))]
    struct Stateful;

    let net = Stateful::default();
    let mut state = net.state(&[]).unwrap();
    net.step(&mut state, 2).unwrap();
    Cancel::after(SOON).scope(|| net.step(&mut state, ENDLESS)).unwrap_err();
    net.step(&mut state, 3).unwrap();
    assert_eq!(state.get("x").unwrap().to_vec(), Ok(vec![5.0_f32]));
}

#[test]
fn a_model_from_run_time_stops_too() {
    let device = Device::default();
    let net = DynamicModel::from_file("models/counting.onnx", &device).unwrap();
    let turns = Value::from_vec(vec![ENDLESS], &[], &device).unwrap();
    let inputs = [("turns", turns), ("x", Tensor::<1>::zeros([1], &device).into())];
    let error = Cancel::after(SOON).scope(|| net.run(inputs)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
}

/// The whole pool would take 10¹³ additions.
#[test]
fn a_deadline_ends_a_long_node() {
    #[onnx_model("models/long_pool.onnx")]
    struct Net;

    let device = Device::default();
    let net = Net::new(&device);
    let pool = |side: i32| {
        net.try_forward(
            Tensor::ones([1; 4], &device),
            Tensor::from_data([1, 1, side, side], &device),
        )
    };
    assert_eq!(
        Cancel::after(10 * SOON).scope(|| pool(5000)).unwrap_err().kind(),
        ErrorKind::Cancelled
    );
    assert_eq!(floats(pool(700).unwrap()), [1.0]);
}
