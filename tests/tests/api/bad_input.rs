//! The messages for inputs that fit their declarations, but not the graph. `recorded/` tries many
//! more for a panic.

use burn::tensor::{Device, Tensor, TensorData};
use onnx_model::{Error, onnx_model};

use crate::floats;

#[onnx_model("models/sizes.onnx")]
struct Net;

struct Inputs {
    addend: usize,
    index: i64,
    shape: [i64; 2],
    fill: [i64; 2],
    limit: i64,
}

const GOOD: Inputs = Inputs { addend: 6, index: -1, shape: [2, -1], fill: [1, 2], limit: 3 };

fn run(
    net: &Net,
    Inputs { addend, index, shape, fill, limit }: &Inputs,
) -> Result<[Vec<f32>; 4], Error> {
    let device = Device::default();
    let ints = |ints: &[i64; 2]| {
        Tensor::from_data(TensorData::from(*ints), (&device, burn::tensor::DType::I64))
    };
    let (a, b) = (Tensor::ones([6], &device), Tensor::ones([*addend], &device));
    let (picked, folded, zeros, steps) =
        net.try_forward(a, b, *index, ints(shape), ints(fill), *limit)?;
    Ok([floats(picked), floats(folded), floats(zeros), floats(steps)])
}

#[test]
fn each_error_names_its_node_and_leaves_the_model_usable() {
    let net = Net::default();
    for (inputs, message) in [
        (Inputs { addend: 5, ..GOOD }, "node add (Add): the shapes [6] and [5] do not broadcast"),
        (
            Inputs { index: 6, ..GOOD },
            "node pick (Gather): index 6 is out of range for an axis of size 6",
        ),
        (Inputs { shape: [4, -1], ..GOOD }, "node fold (Reshape): cannot reshape [6] to [4, -1]"),
        (
            Inputs { fill: [2, -1], ..GOOD },
            "node fill (ConstantOfShape): expected sizes, found [2, -1]",
        ),
        (
            Inputs { fill: [1 << 20; 2], ..GOOD },
            "node fill (ConstantOfShape): a tensor of shape [1048576, 1048576] is too large: the limit is 8589934592 elements",
        ),
        (
            Inputs { limit: i64::MAX, ..GOOD },
            "node count (Range): a tensor of shape [9223372036854775807] is too large: the limit is 8589934592 elements",
        ),
    ] {
        assert_eq!(run(&net, &inputs).unwrap_err().to_string(), message);
        assert_eq!(
            run(&net, &GOOD).unwrap(),
            [vec![2.0], vec![2.0; 6], vec![0.0; 2], vec![0.0, 1.0, 2.0]]
        );
    }
}

#[test]
fn a_padded_chunk_after_a_past_is_refused_rather_than_written_over_the_cache() {
    #[onnx_model("models/grouped_queries.onnx")]
    struct Net;

    let device = Device::default();
    let turn = |last: [i32; 2]| {
        let (x, past) = (Tensor::ones([2, 12, 8], &device), Tensor::ones([2, 1, 20, 8], &device));
        Net::default().try_forward(x, past, Tensor::from_data(last, &device), 32)
    };
    assert_eq!(turn([31, 31]).unwrap().dims(), [2, 12, 8]);
    let error = turn([31, 21]).unwrap_err().to_string();
    assert!(error.contains("only if no sequence has padding"), "{error}");
}
