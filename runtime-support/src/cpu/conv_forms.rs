//! A convolution's weights, packed for each method that its inputs have lately called for.
//!
//! The method follows from the size of each input and from nothing that came before, and so do the
//! bits of the result.

use alloc::sync::Arc;

use burn_std::sync::Mutex;
use bytemuck::cast_slice_mut;
use onnx_model_kernels::{ConvGeometry, ConvMethod, PackedConv};

use super::packing::{free_file_bytes, pack_from};
use crate::once::Once;
use crate::prelude::*;
use crate::storage::{ConvForm, Value};

/// A form goes when this many calls in a row have asked for others, since each takes up to four
/// times the weights.
const MAX_IDLE_CALLS: usize = 32;

pub fn packed_conv(
    weight: &Value,
    geometry: ConvGeometry,
    method: ConvMethod,
) -> Result<Arc<PackedConv>> {
    let forms = weight.derived().packed.conv.entry(&geometry, || Ok(Mutex::new(Vec::new())))?;
    let cell = cell_for(&mut forms.lock(), method);
    let pack = || {
        let packed = Arc::new(pack_from(weight, |view| {
            PackedConv::new(view.row_major().bytes(), geometry, method)
        })?);
        if method == ConvMethod::DIRECT {
            let packed = packed.clone();
            free_file_bytes(weight, 0, move |filter, out| {
                packed.unpack_filter(filter, cast_slice_mut(out))
            });
        }
        Ok(packed)
    };
    cell.get_or_make(pack).cloned()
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
