//! Products of quantised tensors, as ONNX Runtime's dynamic quantiser leaves them.

use super::Fusion;
use super::pattern::{any, op, op_where};
use crate::{Arg, Call, Element};

/// `f32(MatMulInteger(…)) * scale`
pub fn scaled_mat_mul_integer() -> Fusion {
    let product = op("mat_mul_integer", []).named("product");
    let float = op_where("cast", [product], |node, _| node.call.args[1] == Arg::Element(Element::F32));
    Fusion {
        pattern: op("mul", [float, any("scale")]),
        rewrite: |found| {
            let args = [found.args("product")?, &[found.value("scale")?.into(), record!(Epilogue::NONE)]].concat();
            Some(Call { function: "scaled_mat_mul_integer", args, returns_list: false })
        },
    }
}
