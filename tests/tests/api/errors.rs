//! What code can read from an error.

use std::error::Error as _;
use std::io;

use burn::tensor::{Device, Int, Tensor};
use onnx_model::{DynamicModel, Error, ErrorKind, Value, onnx_model};

use crate::Linear;

fn blame(error: &Error) -> (ErrorKind, Option<&str>) {
    (error.kind(), error.name())
}

#[test]
fn a_bad_input_is_named() {
    let (net, device) = (Linear::default(), Device::default());
    let error = net.try_forward(Tensor::ones([1, 3], &device)).unwrap_err();
    assert_eq!(blame(&error), (ErrorKind::Input, Some("features")));
    assert!(error.to_string().ends_with(": expected shape [batch, 2], found [1, 3]"));
    assert!(error.source().is_none(), "a report would print the cause twice");

    let x = Value::from(Tensor::<2>::ones([1, 2], &device));
    let unknown = net.run([("features", x.clone()), ("other", x)]).unwrap_err();
    assert_eq!(blame(&unknown), (ErrorKind::Input, Some("other")));
    let missing = net.run(Vec::<(&str, Value)>::new()).unwrap_err();
    assert_eq!(blame(&missing), (ErrorKind::Input, Some("features")));
}

#[test]
fn a_failed_node_is_named() {
    #[onnx_model("models/cache.onnx", outputs("step": 1))]
    struct Net;

    let device = Device::default();
    let (key, total) = (Tensor::ones([1, 2, 1, 40], &device), Tensor::ones([1], &device));
    let beyond = Tensor::<1, Int>::from_ints([7], &device);
    let error = Net::default().try_forward(key.clone(), key, beyond, total).unwrap_err();
    assert_eq!(blame(&error), (ErrorKind::Node, Some("pick")));
    assert!(error.to_string().starts_with("node pick (Gather): index 7 is out of range"));
    assert!(error.source().is_none(), "a report would print the cause twice");
}

#[test]
fn a_failed_load_has_the_systems_error() {
    let device = Device::default();
    let missing = [
        Linear::from_file("models/none.onnx", &device).unwrap_err(),
        Linear::from_file("models/none.bpk", &device).unwrap_err(),
        DynamicModel::from_file("models/none.onnx", &device).unwrap_err(),
    ];
    for error in missing {
        let cause = error.source().and_then(|it| it.downcast_ref::<io::Error>());
        assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::NotFound), "{error}");
        assert!(error.to_string().ends_with(": the file was not found"), "{error}");
        assert_eq!(blame(&error), (ErrorKind::Load, None));
    }
    assert_eq!(Linear::from_bytes(vec![1, 2], &device).unwrap_err().kind(), ErrorKind::Load);
    assert_eq!(DynamicModel::from_bytes(vec![1, 2], &device).unwrap_err().kind(), ErrorKind::Load);
}
