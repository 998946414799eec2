//! A function for each call. The import refuses an operator whose feature is off, but the
//! interpreter names them all.

pub use crate::ops::*;

#[cfg(not(feature = "image"))]
pub fn image_decoder<T>(
    _: T,
    _: &crate::run::Run,
) -> crate::prelude::Result<crate::storage::Value> {
    Err(error!("it needs the feature `image`"))
}

#[cfg(not(feature = "regex"))]
pub fn regex_full_match<T>(
    _: T,
    _: &crate::run::Run,
) -> crate::prelude::Result<crate::storage::Value> {
    Err(error!("it needs the feature `regex`"))
}
