//! A convolution's weights, packed for each method that its inputs have lately called for.
//!
//! The method follows from the size of each input and from nothing that came before, and so do the
//! bits of the result.

use alloc::sync::Arc;

use burn_std::sync::Mutex;
use bytemuck::cast_slice_mut;
use onnx_model_kernels::{ConvGeometry, ConvMethod, PackedConv};

use super::originals::set_aside;
use super::packing::{free_file_bytes, pack_from};
use crate::prelude::*;
use crate::run::{Once, OnceMap, Rounding, Run};
use crate::storage::Value;

/// A form goes when this many calls in a row have asked for others, since each takes up to four
/// times the weights.
const MAX_IDLE_CALLS: usize = 32;

/// The weights for one method, and how many calls in a row have asked for others.
struct ConvForm {
    method: ConvMethod,
    is_rounded: bool,
    packed: Arc<Once<Arc<PackedConv>>>,
    idle_calls: usize,
}

pub fn packed_conv(
    weight: &Value,
    geometry: ConvGeometry,
    method: ConvMethod,
    rounding: Option<Rounding>,
    run: &Run,
) -> Result<Arc<PackedConv>> {
    let forms = weight
        .attachments()
        .get::<OnceMap<_, _>>()
        .entry(&geometry, run, |_| Ok(Mutex::new(Vec::new())))?;
    let cell = cell_for(&mut forms.lock(), method, rounding.is_some());
    let pack = |run: &Run| {
        let packed = Arc::new(pack_from(weight, run, |view, run| {
            let filters = view.row_major(run)?;
            Ok(match rounding {
                Some(rounding) => {
                    PackedConv::rounded(filters.bytes(), geometry, method, rounding, run.kernels())
                }
                None => PackedConv::new(filters.bytes(), geometry, method, run.kernels()),
            })
        })?);
        if packed.is_rounded() {
            set_aside(weight, run);
        } else if method == ConvMethod::DIRECT {
            let packed = packed.clone();
            free_file_bytes(weight, 0, move |filter, out| {
                packed.unpack_filter(filter, cast_slice_mut(out))
            });
        }
        Ok(packed)
    };
    cell.get_or_make(run, pack).cloned()
}

fn cell_for(
    forms: &mut Vec<ConvForm>,
    method: ConvMethod,
    is_rounded: bool,
) -> Arc<Once<Arc<PackedConv>>> {
    let known = forms
        .iter()
        .position(|form| (form.method, form.is_rounded) == (method, is_rounded))
        .map(|position| forms.remove(position).packed);
    forms.retain_mut(|form| {
        form.idle_calls += 1;
        form.idle_calls < MAX_IDLE_CALLS
    });
    let packed = known.unwrap_or_else(|| Arc::new(Once::new()));
    forms.push(ConvForm { method, is_rounded, packed: packed.clone(), idle_calls: 0 });
    packed
}
