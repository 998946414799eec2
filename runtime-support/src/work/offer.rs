//! What a kernel answers when it is offered work that it need not take.

use crate::Error;

/// Why a kernel has not taken the work. It has changed nothing, and the operator goes on to its
/// definition, which alone decides what is an error.
#[derive(Clone, Copy, Debug)]
pub struct Declined(pub &'static str);

pub type Offer<T> = Result<T, Declined>;

/// The reason for operands that the definition is likely to refuse, or that broadcast in a rare way.
pub const MISFIT: &str = "the operands have unusual shapes or types";

/// Declines for `reason` unless the condition `holds`.
#[inline]
pub fn require(holds: bool, reason: &'static str) -> Offer<()> {
    if holds { Ok(()) } else { Err(Declined(reason)) }
}

pub trait OrDecline<T> {
    fn or_decline(self, reason: &'static str) -> Offer<T>;
}

impl<T> OrDecline<T> for Option<T> {
    #[inline]
    fn or_decline(self, reason: &'static str) -> Offer<T> {
        self.ok_or(Declined(reason))
    }
}

impl From<onnx_model_ops::Misfit> for Declined {
    fn from(_: onnx_model_ops::Misfit) -> Self {
        Self(MISFIT)
    }
}

impl From<Error> for Declined {
    fn from(_: Error) -> Self {
        Self("the operands have unusual shapes, or there is no room for the result")
    }
}

/// For work that has no other way.
impl From<Declined> for Error {
    fn from(Declined(reason): Declined) -> Self {
        error!("{reason}")
    }
}
