//! A convolution's weights, packed for each method that its inputs have lately called for.
//!
//! The method follows from the size of each input and from nothing that came before, and so do the
//! bits of the result.

use alloc::sync::Arc;

use burn_std::sync::Mutex;
use bytemuck::cast_slice_mut;
use onnx_model_kernels::{ConvGeometry, ConvMethod, PackedConv};

use super::packing::{free_file_bytes, pack_from};
use crate::prelude::*;
use crate::run::{Once, OnceMap, Run};
use crate::storage::Value;

/// A form goes when this many calls in a row have asked for others, since each takes up to four
/// times the weights.
const MAX_IDLE_CALLS: usize = 32;

/// The weights for one method, and how many calls in a row have asked for others.
struct ConvForm {
    method: ConvMethod,
    packed: Arc<Once<Arc<PackedConv>>>,
    idle_calls: usize,
}

pub fn packed_conv(
    weight: &Value,
    geometry: ConvGeometry,
    method: ConvMethod,
    run: &Run,
) -> Result<Arc<PackedConv>> {
    let forms = weight
        .attachments()
        .get::<OnceMap<_, _>>()
        .entry(&geometry, run, |_| Ok(Mutex::new(Vec::new())))?;
    let cell = cell_for(&mut forms.lock(), method);
    let pack = |run: &Run| {
        let packed = Arc::new(pack_from(weight, run, |view, run| {
            Ok(PackedConv::new(view.row_major(run)?.bytes(), geometry, method, run.kernels()))
        })?);
        if method == ConvMethod::DIRECT {
            let packed = packed.clone();
            free_file_bytes(weight, 0, move |filter, out| {
                packed.unpack_filter(filter, cast_slice_mut(out))
            });
        }
        Ok(packed)
    };
    cell.get_or_make(run, pack).cloned()
}

fn cell_for(forms: &mut Vec<ConvForm>, method: ConvMethod) -> Arc<Once<Arc<PackedConv>>> {
    let known = forms
        .iter()
        .position(|form| form.method == method)
        .map(|position| forms.remove(position).packed);
    forms.retain_mut(|form| {
        form.idle_calls += 1;
        form.idle_calls < MAX_IDLE_CALLS
    });
    let packed = known.unwrap_or_else(|| Arc::new(Once::new()));
    forms.push(ConvForm { method, packed: packed.clone(), idle_calls: 0 });
    packed
}
