//! Files as uncommon writers spell them: typed `*_data` in any form, unknown fields, and nodes out
//! of order.

use burn::tensor::{Device, Tensor};
use onnx_model::onnx_model;

use crate::floats;

#[onnx_model("models/spellings/packed.onnx")]
struct Packed;

#[onnx_model("models/spellings/unpacked.onnx")]
struct Unpacked;

#[onnx_model("models/spellings/pieces.onnx")]
struct Pieces;

#[onnx_model("models/spellings/pieces.onnx", weights = "external")]
struct External;

#[test]
fn every_spelling_means_the_same() {
    let device = Device::default();
    let expected: Vec<_> = (0..100u8).map(|at| 1.0 - 3.0 * f32::from(at)).collect();
    let ones = || Tensor::ones([100], &device);
    assert_eq!(floats(Packed::new(&device).forward(ones())), expected);
    assert_eq!(floats(Unpacked::new(&device).forward(ones())), expected);
    assert_eq!(floats(Pieces::new(&device).forward(ones())), expected);
    for spelling in ["packed", "unpacked", "pieces"] {
        let file = format!("models/spellings/{spelling}.onnx");
        assert_eq!(floats(External::from_file(&file, &device).unwrap().forward(ones())), expected);
        assert_eq!(floats(Packed::from_file(&file, &device).unwrap().forward(ones())), expected);
    }
}
