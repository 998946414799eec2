//! What goes into `forward` and `run`, and what comes out.

use burn::tensor::{Bool, DType, Device, Int, Tensor};
use onnx_model::{Error, Value, onnx_model};

use crate::{Linear, floats};

#[onnx_model("models/boundary.onnx")]
struct Boundary;

type Outputs = (Tensor<1>, Tensor<1, Bool>, Tensor<1, Int>, Value);

fn look_up(ids: [i32; 2]) -> Result<Outputs, Error> {
    let device = Device::default();
    let (ids, flags) = (Tensor::from_data(ids, &device), Tensor::from_data([true, false], &device));
    Boundary::new(&device).try_forward(
        ids,
        flags,
        0.5f32,
        100i64,
        Tensor::<3>::ones([1, 2, 3], &device).into(),
    )
}

#[test]
fn each_kind_crosses_the_boundary() {
    let (scaled, flipped, total, same) = look_up([1, -1]).unwrap();
    assert_eq!(floats(scaled), [10.0, 20.0]);
    assert_eq!(flipped.into_data().iter().collect::<Vec<bool>>(), [false, true]);
    assert_eq!((total.dtype(), total.dims()), (DType::I64, [1]));
    assert_eq!(total.into_data().iter().collect::<Vec<i64>>(), [100]);
    assert_eq!(
        Tensor::<2>::try_from(same.clone()).unwrap_err().to_string(),
        "expected Float of rank 2, found f32[1, 2, 3]"
    );
    assert_eq!(floats(Tensor::<3>::try_from(same).unwrap()), [1.0; 6]);
}

#[test]
fn another_width_is_cast_and_a_symbolic_size_may_be_zero() {
    let (net, device) = (Linear::default(), Device::default());
    let scores = net.forward(Tensor::<2>::ones([1, 2], &device).cast(DType::F64));
    assert_eq!((scores.dtype(), floats(scores)), (DType::F32, vec![11.0, 0.0, 18.0]));
    assert_eq!(net.forward(Tensor::ones([0, 2], &device)).dims(), [0, 3]);
}

#[test]
fn an_integer_that_does_not_fit_its_input_is_an_error() {
    #[onnx_model("models/narrow_ids.onnx")]
    struct Net;

    for device in [Device::flex(), Device::flex().autodiff()] {
        let look_up = |id: i64| {
            Net::new(&device).try_forward(Tensor::from_data([2, id], (&device, DType::I64)))
        };
        assert_eq!(floats(look_up(-1).unwrap()), [2.0, 5.0]);
        for id in [(1 << 32) + 5, -(1 << 31) - 1] {
            assert_eq!(
                look_up(id).unwrap_err().to_string(),
                format!("input \"ids\": expected i32, found the number {id}")
            );
        }
    }
}

#[test]
fn a_result_does_not_depend_on_what_ran_before() {
    #[onnx_model("models/one_conv.onnx")]
    struct Net;

    // Each size has another method.
    let (device, sizes) = (Device::flex(), [[2, 2], [8, 8], [24, 24], [1, 100]]);
    let result = |net: &Net, [height, width]: [usize; 2]| {
        let count = i64::try_from(64 * height * width).unwrap();
        floats(
            net.forward(
                Tensor::<1, Int>::arange(0..count, &device)
                    .float()
                    .sin()
                    .reshape([1, 64, height, width]),
            ),
        )
    };
    let alone = sizes.map(|size| result(&Net::new(&device), size));
    for first in sizes {
        let net = Net::new(&device);
        result(&net, first);
        assert!(sizes.map(|size| result(&net, size)) == alone, "after {first:?}");
    }
}

#[test]
fn an_image_has_the_same_result_in_a_batch_that_goes_in_parts() {
    #[onnx_model("models/residual_conv.onnx")]
    struct Net;

    let (net, device) = (Net::default(), Device::flex());
    let images = Tensor::<1, Int>::arange(0..65 * 64 * 32 * 64, &device)
        .float()
        .sin()
        .reshape([65, 64, 32, 64]);
    let alone = images.clone().iter_dim(0).flat_map(|image| floats(net.forward(image)));
    assert!(alone.eq(floats(net.forward(images))));
}

#[test]
fn a_flipped_view_is_an_input_like_any_other() {
    let (net, device) = (Linear::default(), Device::default());
    let flipped = Tensor::<2>::from_data([[4.0, 3.0], [2.0, 1.0]], &device).flip([0, 1]);
    let straight = Tensor::<2>::from_data([[1.0, 2.0], [3.0, 4.0]], &device);
    assert_eq!(floats(net.forward(flipped)), floats(net.forward(straight)));
}

#[test]
fn errors_name_the_input_or_the_node() {
    let wrong_size = Linear::default().try_forward(Tensor::ones([1, 5], &Device::default()));
    assert_eq!(
        wrong_size.unwrap_err().to_string(),
        "input \"features\": expected shape [batch, 2], found [1, 5]"
    );
    let wrong_index = look_up([0, 4]).unwrap_err();
    assert_eq!(
        wrong_index.to_string(),
        "node lookup (Gather): index 4 is out of range for an axis of size 4"
    );
}

#[test]
#[should_panic(expected = "input \"features\": expected shape [batch, 2], found [1, 5]")]
fn forward_panics_with_the_error() {
    let _ = Linear::default().forward(Tensor::ones([1, 5], &Device::default()));
}

#[test]
fn run_takes_exactly_the_graphs_inputs() {
    let (net, device) = (Linear::default(), Device::default());
    let ones = Value::from(Tensor::<2>::ones([1, 2], &device));
    let [(name, scores)] =
        <[_; 1]>::try_from(net.run([("features", ones.clone())]).unwrap()).unwrap();
    assert_eq!((name, floats::<2>(scores.try_into().unwrap())), ("scores", vec![11.0, 0.0, 18.0]));

    let ints = Value::from(Tensor::<2, Int>::ones([1, 2], &device));
    for (inputs, message) in [
        (vec![], "input \"features\" is missing"),
        (vec![("features", ones.clone()); 2], "input \"features\" is given twice"),
        (vec![("fc.bias", ones)], "the model has no input \"fc.bias\"; it takes [\"features\"]"),
        (vec![("features", ints)], "input \"features\": expected f32, found i32"),
        (
            vec![("features", Value::absent(&device))],
            "input \"features\": expected a tensor, found absent",
        ),
    ] {
        assert_eq!(net.run(inputs).unwrap_err().to_string(), message);
    }
}
