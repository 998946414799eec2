//! How a type that the device lacks leaves a model as a `Tensor`.

use burn::tensor::{Int, Tensor};
use onnx_model::onnx_model;

use crate::minimal_gpu;

#[onnx_model("../cases/widths/int64_squares/model.onnx")]
struct Squares;

#[test]
fn an_output_is_narrowed_only_where_that_is_exact() {
    let device = minimal_gpu::open();
    let squares = |ints: [i32; 2]| {
        Squares::new(&device).try_forward(Tensor::<1, Int>::from_data(ints, &device))
    };

    assert_eq!(
        Vec::from_iter(squares([-3, 46_340]).unwrap().into_data().iter::<i64>()),
        [9, 2_147_395_600]
    );
    assert_eq!(
        squares([-3, 46_341]).unwrap_err().to_string(),
        "output \"y\": the device has no i64, and i32 does not hold these numbers; a `Value` from \
         `run` does"
    );
}
