//! The option `structs`.

use burn::tensor::{Bool, Device, Int, Tensor};
use onnx_model::{ErrorKind, Value, onnx_model};

use crate::floats;

#[onnx_model("models/boundary.onnx", structs(Inputs, Outputs))]
struct Net;

fn inputs(ids: [i64; 2]) -> Inputs {
    let device = Device::default();
    Inputs {
        anything: Value::from(Tensor::<2>::ones([1, 3], &device)),
        offset: 100,
        scale: 0.5,
        input_1: Tensor::<1, Bool>::from_data([true, false], &device),
        token_ids: Tensor::<1, Int>::from_ints(ids, &device),
    }
}

#[test]
fn each_port_is_a_field() {
    let Outputs { same, total, flipped, scaled } = Net::default().forward(inputs([3, 1]));
    assert_eq!(
        (floats(scaled), total.into_scalar::<i64>(), same.shape()),
        (vec![20.0, 10.0], 104, &[1, 3][..])
    );
    assert_eq!(Value::from(flipped).to_vec(), Ok(vec![false, true]));
    assert_eq!(Net::default().try_forward(inputs([3, 9])).unwrap_err().kind(), ErrorKind::Node);
}

#[test]
fn with_a_state_the_step_takes_them_and_forward_keeps_every_port() {
    #[onnx_model("models/cache.onnx", state("past.*" = "present.*"), structs(New, Sums))]
    struct Stateful;

    let (net, device) = (Stateful::default(), Device::default());
    let mut state = net.state(&[("batch", 1), ("past", 0), ("past.total:0", 1)]).unwrap();
    let new = New { key: Tensor::ones([1, 2, 1, 40], &device), state: Tensor::ones([1], &device) };
    net.step(&mut state, new.clone()).unwrap();
    let Sums { sums } = net.step(&mut state, new.clone()).unwrap();
    assert_eq!(floats(sums), [2.0; 80]);
    let (_, sums, _) = net.forward(new.key.clone(), new.key, new.state, Tensor::ones([1], &device));
    assert_eq!(floats(sums), [2.0; 80]);
}
