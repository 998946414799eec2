//! 64-bit values on a device that has only 32-bit types, such as a browser's WebGPU.
//!
//! They stay on the host, whatever their size. Only an `i64` may be on the device, as an `i32`,
//! since token ids, masks and indices start there. It stays for as long as it is only moved or
//! compared; arithmetic could overflow, and so runs on the host.

use core::fmt::Display;

use super::prelude::*;

impl Value {
    /// In a type that the device has, for leaving the model as a `Tensor`.
    pub(super) fn narrowed(self, run: &Run) -> Result<Self> {
        let (element, narrow) = (self.element(), self.element().narrowed_on(self.device()));
        ensure!(
            narrow == element || self.narrows_exactly(),
            "the device has no {element}, and {narrow} does not hold these numbers; a `Value` from \
             `run` does"
        );
        self.cast(narrow, run)
    }

    /// A value that [is too wide](Self::is_too_wide), on the host.
    pub(super) fn moved_to_host(self, run: &Run) -> Result<Self> {
        self.new_tensor(self.element(), self.shape(), self.read(run)?.into_owned(), run)
    }

    /// For floats that go through the host for want of `lacking`, where a gradient would end
    /// without a sign.
    pub(super) fn expect_no_gradient(&self, lacking: impl Display) -> Result<()> {
        let may_have_one =
            self.element().is_float() && matches!(self.storage(), Storage::Device(_));
        ensure!(
            !(may_have_one && self.device().is_autodiff()),
            "the device has no {lacking}, and no gradient can flow through the host"
        );
        Ok(())
    }
}
