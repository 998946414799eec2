//! Faults in data that is on the device are errors, as they are on the CPU.

use burn::tensor::{DType, Int, Tensor, TensorData};
use onnx_model::onnx_model;

use crate::DEVICE;

#[onnx_model("../models/lookup_and_divide.onnx")]
struct Net;

/// Runs on inputs that are too long for the host, and end in these numbers.
fn last_result(net: &Net, id: i64, divisor: i64) -> Result<i64, String> {
    let ending_in = |last: i64| {
        let ints = TensorData::new(Vec::from_iter([1; 99].into_iter().chain([last])), [100]);
        let dtype = if DEVICE.supports_dtype(DType::I64) { DType::I64 } else { DType::I32 };
        Tensor::<1, Int>::from_data(ints, (&*DEVICE, dtype))
    };
    let result =
        net.try_forward(ending_in(id), ending_in(divisor)).map_err(|error| error.to_string())?;
    Ok(result.into_data().iter::<i64>().last().unwrap())
}

#[test]
fn the_first_fault_is_reported_and_the_model_stays_usable() {
    let net = Net::new(&DEVICE);
    let bad_index = "node pick (Gather): an index is out of range for an axis of size 6";
    for (id, divisor) in [(6, 1), (-7, 1), (6, 0)] {
        assert_eq!(last_result(&net, id, divisor).unwrap_err(), bad_index);
    }
    assert_eq!(last_result(&net, 5, 0).unwrap_err(), "node share (Div): integer division by zero");
    assert_eq!(last_result(&net, -1, 2), Ok(25));
}

#[test]
fn an_integer_that_does_not_fit_its_input_is_an_error() {
    if DEVICE.supports_dtype(DType::I64) {
        let error = last_result(&Net::new(&DEVICE), (1 << 32) + 5, 1).unwrap_err();
        assert_eq!(error, "input \"ids\": expected i32, found a number that it does not hold");
    }
}
