//! What the host computes in each run, such as positions and masks, goes up only when it changes.

use burn::backend::DispatchTensor;
use burn::tensor::{Device, TensorData};
use burn_std::sync::Mutex;
use hashbrown::HashMap;

use crate::prelude::*;
use crate::run::Run;

/// The most that one model keeps.
const MAX_BYTES: usize = 16 << 20;
/// A tensor goes when this many runs in a row have not asked for it.
const MAX_IDLE_RUNS: usize = 8;

/// The tensors that a model's recent runs have uploaded.
struct Uploads(Mutex<Table>);

impl Default for Uploads {
    fn default() -> Self {
        Self(Mutex::new(Table::default()))
    }
}

#[derive(Default)]
struct Table {
    /// By their type, shape and bytes.
    entries: HashMap<(Element, Vec<usize>, Vec<u8>), Entry>,
    bytes: usize,
}

struct Entry {
    tensor: DispatchTensor,
    device: Device,
    idle_runs: usize,
}

/// A device allocates no less.
fn room_for(bytes: &[u8]) -> usize {
    bytes.len().max(256)
}

/// Call it once at the start of a run.
pub fn age_uploads(run: &Run) {
    let Some(Uploads(table)) = run.model_state() else { return };
    let mut table = table.lock();
    table.entries.retain(|_, entry| {
        entry.idle_runs += 1;
        entry.idle_runs <= MAX_IDLE_RUNS
    });
    table.bytes = table.entries.keys().map(|(.., bytes)| room_for(bytes)).sum();
}

pub fn reused(
    data: TensorData,
    (element, shape): (Element, &[usize]),
    device: &Device,
    run: &Run,
    upload: &dyn Fn(TensorData) -> Result<DispatchTensor>,
) -> Result<DispatchTensor> {
    let room = room_for(data.as_bytes());
    let is_worth_keeping = room <= MAX_BYTES && !device.is_autodiff();
    let Some(Uploads(table)) = run.model_state().filter(|_| is_worth_keeping) else {
        return upload(data);
    };
    let key = (element, shape.to_vec(), data.as_bytes().to_vec());
    if let Some(entry) = table.lock().entries.get_mut(&key).filter(|it| it.device == *device) {
        entry.idle_runs = 0;
        return Ok(entry.tensor.clone());
    }
    let tensor = upload(data)?;
    let mut table = table.lock();
    if table.bytes + room <= MAX_BYTES {
        table.bytes += room;
        let entry = Entry { tensor: tensor.clone(), device: device.clone(), idle_runs: 0 };
        table.entries.insert(key, entry);
    }
    Ok(tensor)
}
