//! The GPU's kernels without the feature `wgpu` or `cuda`. They decline all.

use onnx_model_ops::{BitBlocks, NBits};

use crate::run::Run;
use crate::storage::Value;
use crate::work::*;

#[inline(always)]
pub fn are_floats<'a>(_: impl IntoIterator<Item = &'a Value>) -> bool {
    false
}

#[inline(always)]
pub fn may_round_to_tf32(_: &Value) -> bool {
    false
}

#[inline(always)]
pub fn behind_barrier(x: &Value, _: &Run) -> Value {
    x.clone()
}

#[inline(always)]
pub fn append(_: &[Value], _: usize, _: &[usize], _: &Run) -> Option<Value> {
    None
}

macro_rules! stand_ins {
    ($($name:ident($($parameter:ty),*);)*) => {$(
        #[inline(always)]
        pub fn $name($(_: $parameter,)* _: &Run) -> Offer<Value> {
 Err(Declined("a GPU's kernels need the feature `wgpu` or `cuda`"))
 }
    )*};
}

stand_ins! {

    attention([&Value; 3], &Attending);
    gather_blocks([&Value; 2], Option<&Value>, &Value, BitBlocks, &[usize]);
    layer_norm(&Value, &Value, Option<&Value>, usize, f64);
    mat_mul_n_bits(&Value, &Value, NBits);
    max_pool(&Value, &Geometry);
    place_rows(&Value, &Value, &Lengths);
    recur(CellKind, &Walk, usize);
    rms_norm(&Value, &Value, usize, f64);
    rotate(&Value, &Value, &Value, usize, bool);
    rotate_latest(&Value, &Value, &Value, bool, &Lengths);
    softmax(&Value, usize);
    top_k(&Value, usize, bool);
    unrounded_product(&Value, &Value, &[usize]);
}
