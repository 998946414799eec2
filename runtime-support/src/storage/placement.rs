//! Where a value's numbers belong and lie, and the way from there to its device.

use alloc::sync::Arc;

use burn::backend::DispatchTensor;
use burn::tensor::{Device, TensorData};
use once_cell::race::OnceBox;

use super::{
    FileTensor, Held, Host, ONLY_INFERENCE_CPU, Storage, Value, into_flex, is_flex, is_gpu,
    is_inference_cpu, is_inference_gpu,
};
use crate::axes::Dims;
use crate::prelude::*;
use crate::run::{Once, Run};

/// Results up to this many elements stay on the host if their operands are there. That covers shape
/// arithmetic, which thus never waits for a device.
const HOST_LIMIT: usize = 64;

pub fn belongs_on_host(element: Element, count: usize, device: &Device) -> bool {
    count <= HOST_LIMIT || element == Element::String || element.is_too_wide_for(device)
}

/// An executor's way to the device, for a value that has [`Value::stored_data`].
pub type Upload = fn(&Value, &Run) -> Result<Storage>;

/// The tensor of a value that is stored elsewhere than on its device.
struct Uploaded(Storage);

/// The variant of a weight in another shape.
#[derive(Clone, PartialEq)]
pub struct Reshaped(pub Dims);

/// On a GPU, bytes as `i32`. All shapes of one weight share them, as a tied embedding's do.
#[derive(Default)]
pub struct Words(OnceBox<Arc<Once<Value>>>);

impl Words {
    pub fn of(bytes: &Value) -> &Arc<Once<Value>> {
        bytes.attachments().get::<Self>().0.get_or_init(Box::default)
    }
}

/// The elements of a weight that its device cannot hold.
#[derive(Default)]
struct TooWide(OnceBox<Host>);

impl Value {
    /// Reads no weight yet.
    pub(crate) fn from_file(file: &FileTensor, device: &Device) -> Self {
        let storage = file.on_host().map_or_else(|| Storage::File(file.clone()), Storage::Host);
        Self::new(file.element, &file.shape, device, storage)
    }

    /// Whether this is on Flex and needs no gradient. The device does not tell: an input may bring
    /// autodiff along.
    #[inline]
    pub(crate) fn is_on_cpu(&self) -> bool {
        match self.storage() {
            _ if ONLY_INFERENCE_CPU => true,
            Storage::Cpu(_) => cfg!(feature = "flex"),
            Storage::Device(_) => false,
            _ => is_inference_cpu(self.device()),
        }
    }

    /// The elements, if they are on the host already.
    pub(crate) fn host(&self) -> Option<&Host> {
        match self.storage() {
            Storage::Host(host) => Some(host),
            Storage::File(file) if self.is_too_wide() => {
                let read = || file.to_data().map(|data| Box::new(Host::from_data(&data)));
                self.attachments().get::<TooWide>().0.get_or_try_init(read).ok()
            }
            _ => None,
        }
    }

    /// The elements, if they are on the host and a result of `shape` belongs there too.
    pub(crate) fn host_for(&self, shape: &[usize]) -> Option<&Host> {
        self.host()
            .filter(|_| belongs_on_host(self.element(), shape.iter().product(), self.device()))
    }

    /// Whether the elements are few, and take a wait for the device to read.
    pub(crate) fn host_may_keep(&self) -> bool {
        !self.is_cheap_to_read() && self.count() <= HOST_LIMIT
    }

    /// Whether this is a weight on a device, which keeps what follows from it alone.
    #[inline]
    pub(crate) fn is_device_weight(&self) -> bool {
        let is_stored = matches!(self.storage(), Storage::File(_) | Storage::Deferred(_));
        !self.is_on_cpu() && is_stored && self.host().is_none()
    }

    /// Whether these are halves that the device multiplies as they are, with sums in `f32`.
    #[inline]
    pub(crate) fn has_native_halves(&self) -> bool {
        !ONLY_INFERENCE_CPU
            && self.element().is_half()
            && is_gpu(self.device())
            && self.element().is_on(self.device())
    }

    /// Whether a read finds the elements in the host's own memory.
    #[inline]
    pub(crate) fn is_cheap_to_read(&self) -> bool {
        !matches!(self.storage(), Storage::Device(_) | Storage::Deferred(_))
            || is_flex(self.device())
    }

    /// Whether these are halves in a tensor of `f32`, for which [`widened`](Self::widened) is free.
    pub(crate) fn is_held_widened(&self) -> bool {
        self.element().is_widened_on(self.device()) && self.host().is_none()
    }

    pub(crate) fn is_too_wide(&self) -> bool {
        self.element().is_too_wide_for(self.device())
    }

    /// Whether Burn's operations may take these elements.
    pub(crate) fn fits_device(&self) -> bool {
        match self.element() {
            Element::String => false,
            element => !self.is_too_wide() || element == Element::I64 && self.narrows_exactly(),
        }
    }

    pub(crate) fn narrows_exactly(&self) -> bool {
        let narrow = self.element().narrowed_on(self.device());
        match self.host() {
            Some(Host::Ints(ints)) => ints.iter().all(|&int| narrow.wrap(int) == int),
            Some(Host::Floats(floats)) => {
                floats.iter().all(|&float| narrow.round(float) == float || float.is_nan())
            }
            _ => true,
        }
    }

    /// Whether this is a weight that a kernel may yet pack without leaving a copy of it.
    pub(crate) fn is_unloaded(&self) -> bool {
        matches!(self.storage(), Storage::File(_) | Storage::Deferred(_))
            && is_inference_cpu(self.device())
    }

    /// Whether one more weight may follow from this one. Each holds the next, and a long chain of
    /// them would overflow the stack.
    pub(crate) fn can_defer(&self) -> bool {
        const LONGEST_CHAIN: usize = 8;
        self.is_unloaded() && self.depth() < LONGEST_CHAIN
    }

    /// For a recipe to hold. This value may keep the result, and were it held itself, the two would
    /// never be freed.
    pub(crate) fn uncached_handle(&self) -> Self {
        self.reshaped_handle(self.shape())
    }

    /// The same storage, without what has been prepared. A tensor on the device must keep its shape.
    pub(crate) fn reshaped_handle(&self, shape: &[usize]) -> Self {
        Self::new(self.element(), shape, self.device(), self.storage().clone())
    }

    /// Another shape of a weight that a kernel may yet read as its file has it. As a tensor, a GPU
    /// would hold each byte in four.
    pub(crate) fn reshaped_in_file(&self, shape: &[usize], run: &Run) -> Option<Result<Self>> {
        let has_words = self.element() == Element::U8 && is_inference_gpu(self.device());
        let stays = matches!(self.storage(), Storage::File(_)) && (has_words || self.can_defer());
        let reshaped = |_: &Run| {
            let y = self.reshaped_handle(shape);
            if has_words {
                y.attachments().get::<Words>().0.get_or_init(|| Box::new(Words::of(self).clone()));
            }
            Ok(y)
        };
        stays.then(|| self.bounded_variant(Reshaped(shape.into()), run, reshaped))
    }

    /// A flat copy of elements that are on the host or in a file.
    pub(crate) fn stored_data(&self) -> Result<TensorData> {
        match self.storage() {
            Storage::Host(host) => host.to_data(self.element().uploaded_to(self.device())),
            Storage::File(file) => file.to_data(),
            Storage::Absent => bail!("expected a tensor, found an absent optional"),
            Storage::Map(_) => bail!("expected a tensor, found a map"),
            _ => bail!("expected a tensor, found a sequence"),
        }
    }

    /// On the device, as a copy that this value does not keep.
    pub(crate) fn loaded_by(&self, upload: Upload, run: &Run) -> Result<Self> {
        let storage = self.load_by(upload, run)?;
        Ok(Self::from_storage(self.element(), self.shape(), self.device(), storage))
    }

    /// The numbers on the device. A constant gets there once, and `after_upload` then sees it.
    pub(crate) fn resident_by(
        &self,
        upload: Upload,
        after_upload: fn(&Self, &Storage),
        run: &Run,
    ) -> Result<&Storage> {
        if self.is_computed() {
            return Ok(self.storage());
        }
        let load = |run: &Run| {
            self.load_by(upload, run).inspect(|it| after_upload(self, it)).map(Uploaded)
        };
        Ok(&self.prepared(run, load)?.0)
    }

    /// Burn's tensor of this value's numbers, which an executor holds in `storage`.
    pub(crate) fn tensor_of(&self, storage: Storage) -> Result<DispatchTensor> {
        match storage {
            Storage::Device(tensor) => Ok(tensor),
            Storage::Cpu(tensor) => {
                into_flex(tensor, self.element().dtype_on(self.device())?, self.shape())
            }
            _ => bail!("expected a tensor on a device, found {self:?}"),
        }
    }

    fn load_by(&self, upload: Upload, run: &Run) -> Result<Storage> {
        match self.storage() {
            Storage::Cpu(_) | Storage::Device(_) => Ok(self.storage().clone()),
            Storage::File(file) => upload(self, &run.for_weights())
                .inspect(|_| file.bytes().iter().for_each(|bytes| bytes.release())),
            Storage::Deferred(recipe) => {
                let run = &run.for_weights();
                recipe.whole(run)?.load_by(upload, run)
            }
            _ => upload(self, run),
        }
    }
}
