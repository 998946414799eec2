//! Counts what a piece of work asks of a GPU, whoever has imported the model.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use burn::backend::fusion::observer::{BlockOperations, FusionObservation, FusionObserver};
use burn::backend::ir::{BaseOperationIr, OperationIr, TensorIr};
use burn::tensor::Device;
use cubecl::logging::{LaunchObservation, LaunchObserver};

#[derive(Debug, Default)]
pub struct Counts {
    /// By the name of the kernel.
    pub launches: BTreeMap<&'static str, usize>,
    pub uploads: usize,
    pub uploaded_bytes: usize,
    /// Only through wgpu.
    pub reads: usize,
    pub read_bytes: usize,
    /// What concatenations have copied.
    pub joined_bytes: usize,
    /// For each cache that is yet to get its new rows: their bytes, and those of all of it. Only the
    /// kernel that is then launched tells which are written.
    placings: VecDeque<[usize; 2]>,
}

static COUNTS: Mutex<Option<Counts>> = Mutex::new(None);

fn count(change: impl FnOnce(&mut Counts)) {
    if let Some(counts) = COUNTS.lock().unwrap().as_mut() {
        change(counts);
    }
}

impl Counts {
    /// Nothing else may use a GPU meanwhile.
    pub fn of(device: &Device, work: impl FnOnce()) -> Self {
        device.sync().unwrap();
        _ = log::set_logger(&Counter);
        log::set_max_level(log::LevelFilter::Trace);
        *COUNTS.lock().unwrap() = Some(Self::default());
        let _launches = LaunchObservation::new(Arc::new(Counter));
        let _operations = FusionObservation::new(Arc::new(Counter));
        work();
        device.sync().unwrap();
        log::set_max_level(log::LevelFilter::Off);
        COUNTS.lock().unwrap().take().unwrap()
    }

    pub fn all_launches(&self) -> usize {
        self.launches.values().sum()
    }

    /// Prints them as `gpu.py` reads them, with the bytes that the device holds and has reserved.
    /// Each kernel's launches go to the standard error.
    pub fn print(&self, device: &Device) {
        self.launches.iter().for_each(|(kernel, count)| eprintln!("{count:6}  {kernel}"));
        let Self { uploads, uploaded_bytes, reads, read_bytes, joined_bytes, .. } = self;
        let (launches, memory) = (self.all_launches(), device.memory_pool_usage().unwrap());
        let (moved, held, reserved) =
            (uploaded_bytes + read_bytes, memory.bytes_in_use, memory.bytes_reserved);
        println!("{launches} {uploads} {reads} {moved} {joined_bytes} {held} {reserved}");
    }
}

struct Counter;

impl LaunchObserver for Counter {
    fn launched(&self, kernel: &'static str) {
        let name = kernel.split('<').next().and_then(|path| path.rsplit("::").next());
        let name = name.unwrap_or(kernel);
        count(|counts| {
            *counts.launches.entry(name).or_default() += 1;
            if let Some(which) = ["WriteRows", "CopyWithRows"].iter().position(|&it| it == name) {
                counts.joined_bytes += counts.placings.pop_front().expect("it was queued")[which];
            }
        });
    }
}

impl FusionObserver for Counter {
    fn registered(&self, operation: &OperationIr) {
        let bytes = |tensor: &TensorIr| tensor.shape.num_elements() * tensor.dtype.size();
        count(|counts| match operation {
            OperationIr::Init(init) => {
                counts.uploads += 1;
                counts.uploaded_bytes += bytes(&init.out);
            }
            OperationIr::BaseFloat(BaseOperationIr::Cat(cat)) => {
                counts.joined_bytes += bytes(&cat.out)
            }
            OperationIr::Custom(it) if it.id == "append" => {
                counts.joined_bytes += bytes(&it.outputs[0])
            }
            OperationIr::Custom(it) if it.id == "append_in_place" => {
                counts.joined_bytes += bytes(&it.inputs[1])
            }
            OperationIr::Custom(it) if it.id == "place" => {
                counts.placings.push_back([&it.inputs[1], &it.outputs[0]].map(bytes))
            }
            _ => {}
        });
    }

    fn block_starts(&self, _: BlockOperations<'_>) {}

    fn block_ran(&self) {}
}

/// Burn tells no observer of a read, but wgpu logs the buffer that it maps for one.
impl log::Log for Counter {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("wgpu_core::device")
    }

    fn log(&self, record: &log::Record) {
        let message = self.enabled(record.metadata()).then(|| record.args().to_string());
        let Some(message) = message.filter(|it| it.starts_with("Buffer::map_async")) else {
            return;
        };
        let size = message
            .split("size Some(")
            .nth(1)
            .and_then(|rest| rest.split(')').next()?.parse::<usize>().ok());
        count(|counts| {
            counts.reads += 1;
            counts.read_bytes += size.expect("wgpu logs the size");
        });
    }

    fn flush(&self) {}
}
