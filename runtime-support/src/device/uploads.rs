//! What the host computes in each run, such as positions and masks, goes up only when it changes.

use burn::backend::DispatchTensor;
use burn::tensor::{Device, TensorData};

use crate::prelude::*;

#[cfg(feature = "std")]
pub use kept::*;
#[cfg(not(feature = "std"))]
pub use unkept::*;

type Upload<'a> = &'a dyn Fn(TensorData) -> Result<DispatchTensor>;

#[cfg(feature = "std")]
mod kept {
    use alloc::sync::Arc;
    use core::cell::RefCell;

    use burn_std::sync::Mutex;
    use hashbrown::HashMap;

    use super::*;
    use crate::replaced::Replaced;
    use crate::storage::ONLY_PLAIN_FLEX;

    /// The most that one model keeps.
    const MAX_BYTES: usize = 16 << 20;
    /// A tensor goes when this many runs in a row have not asked for it.
    const MAX_IDLE_RUNS: usize = 8;

    /// The tensors that a model's recent runs have uploaded, by their type, shape and bytes.
    #[derive(Default)]
    pub struct Uploads(Arc<Mutex<Table>>);

    #[derive(Default)]
    struct Table {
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

    std::thread_local! {
        static CURRENT: RefCell<Option<Arc<Mutex<Table>>>> = const { RefCell::new(None) };
    }

    impl Uploads {
        /// Serves the uploads of one run on this thread.
        pub fn serve<T>(&self, run: impl FnOnce() -> T) -> T {
            if ONLY_PLAIN_FLEX {
                return run();
            }
            let _outer = Replaced::new(&CURRENT, Some(self.0.clone()));
            self.0.lock().age();
            run()
        }
    }

    impl Table {
        fn age(&mut self) {
            self.entries.retain(|_, entry| {
                entry.idle_runs += 1;
                entry.idle_runs <= MAX_IDLE_RUNS
            });
            self.bytes = self.entries.keys().map(|(.., bytes)| room_for(bytes)).sum();
        }
    }

    pub fn reused(
        data: TensorData,
        (element, shape): (Element, &[usize]),
        device: &Device,
        upload: Upload,
    ) -> Result<DispatchTensor> {
        let room = room_for(data.as_bytes());
        let table = CURRENT.with_borrow(Clone::clone);
        let Some(table) = table.filter(|_| room <= MAX_BYTES && !device.is_autodiff()) else {
            return upload(data);
        };
        let key = (element, shape.to_vec(), data.as_bytes().to_vec());
        if let Some(entry) = table.lock().entries.get_mut(&key).filter(|it| it.device == *device) {
            entry.idle_runs = 0;
            return Ok(entry.tensor.clone());
        }
        let (tensor, mut table) = (upload(data)?, table.lock());
        if table.bytes + room <= MAX_BYTES {
            table.bytes += room;
            table.entries.insert(
                key,
                Entry { tensor: tensor.clone(), device: device.clone(), idle_runs: 0 },
            );
        }
        Ok(tensor)
    }
}

/// Without `std` nothing tells which model is running.
#[cfg(not(feature = "std"))]
mod unkept {
    use super::*;

    #[derive(Default)]
    pub struct Uploads(());

    impl Uploads {
        pub fn serve<T>(&self, run: impl FnOnce() -> T) -> T {
            run()
        }
    }

    pub fn reused(
        data: TensorData,
        _: (Element, &[usize]),
        _: &Device,
        upload: Upload,
    ) -> Result<DispatchTensor> {
        upload(data)
    }
}
