//! Products of quantised tensors, as ONNX Runtime's dynamic quantiser leaves them.

use super::Fusion;
use super::pattern::{any, is, op, open};
use crate::{Call, Element};

/// `f32(MatMulInteger(…)) * scale`
pub fn scaled_mat_mul_integer() -> Fusion {
    let product = open("product", "mat_mul_integer", []);
    let float = op("cast", [product, is(Element::F32), is(record!(Narrowing::DEFAULT))]);
    Fusion {
        pattern: op("mul", [float, any("scale")]),
        rewrite: |found| {
            let args =
                [found.args("product")?, &[found.value("scale")?.into(), record!(Epilogue::NONE)]]
                    .concat();
            Some(Call { function: "scaled_mat_mul_integer", args, returns_list: false })
        },
    }
}
