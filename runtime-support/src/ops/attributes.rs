//! The attributes that a user's operator gets.

use core::fmt;

use onnx_model_ops::{AttributeValue, NamedAttribute};

use crate::Error;
use crate::prelude::*;
use crate::storage::Value;

/// The attributes of a node, for a function that the option `ops` names.
///
/// Each getter gives `None` if the node lacks the attribute, and an error if the attribute has
/// another type.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    pub(super) all: &'a [NamedAttribute<Value>],
    /// For each of them, its strings as a getter gives them.
    pub(super) strings: &'a [Vec<&'a str>],
    pub(super) opset: i64,
}

macro_rules! getters {
    ($(#[$doc:meta] $getter:ident: $variant:ident($value:ident) -> $type:ty = $get:expr;)*) => {$(
        #[$doc]
        pub fn $getter(&self, name: &str) -> core::result::Result<Option<$type>, Error> {
            match self.position(name).map(|position| &self.all[position].value) {
                Some(AttributeValue::$variant { value: $value }) => Ok(Some($get)),
                Some(other) => {
                    bail!("attribute {name:?}: expected {}, found {other:?}", stringify!($variant))
                }
                None => Ok(None),
            }
        }
    )*};
}

impl<'a> Attributes<'a> {
    getters! {
        /// A float.
        float: Float(value) -> f32 = *value as f32;
        /// An integer.
        int: Int(value) -> i64 = *value;
        /// A string.
        string: String(value) -> &'a str = value;
        /// A tensor, on the model's device.
        tensor: Tensor(value) -> Value = value.clone();
        /// A list of floats.
        floats: Floats(value) -> Vec<f32> = value.iter().map(|&float| float as f32).collect();
        /// A list of integers.
        ints: Ints(value) -> &'a [i64] = value;
    }

    /// A list of strings.
    pub fn strings(&self, name: &str) -> core::result::Result<Option<&'a [&'a str]>, Error> {
        let Some(position) = self.position(name) else { return Ok(None) };
        match &self.all[position].value {
            AttributeValue::Strings { .. } => Ok(Some(&self.strings[position])),
            other => bail!("attribute {name:?}: expected Strings, found {other:?}"),
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.all.iter().position(|attribute| attribute.name == name)
    }

    /// The version at which the model imports the operator's domain.
    pub fn opset(&self) -> i64 {
        self.opset
    }
}

impl fmt::Debug for Attributes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.all.iter().map(|attribute| (&attribute.name, &attribute.value)))
            .finish()
    }
}
