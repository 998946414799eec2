//! The operators that the user supplies through the option `ops`.

use core::fmt;

use burn::tensor::Device;

use crate::Error;
use crate::prelude::*;

/// A user's function, with its error made into ours.
pub type Operator = fn(Vec<Value>, &Attributes) -> Result<Vec<Value>>;

pub struct Attribute<'a> {
    pub name: &'a str,
    pub value: AttributeValue<'a>,
}

#[derive(Debug)]
pub enum AttributeValue<'a> {
    Float { value: f64 },
    Int { value: i64 },
    String { value: &'a str },
    Tensor { value: Value },
    Floats { value: &'a [f64] },
    Ints { value: &'a [i64] },
    Strings { value: &'a [&'a str] },
}

/// The attributes of a node, for a function that the option `ops` names.
///
/// Each getter gives `None` if the node lacks the attribute, and an error if the attribute has
/// another type.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    all: &'a [Attribute<'a>],
    opset: i64,
}

macro_rules! getters {
    ($($(#[$doc:meta])* $getter:ident: $variant:ident($value:ident) -> $type:ty = $get:expr;)*) => {$(
        $(#[$doc])*
        pub fn $getter(&self, name: &str) -> core::result::Result<Option<$type>, Error> {
            match self.all.iter().find(|attribute| attribute.name == name).map(|attribute| &attribute.value) {
                Some(AttributeValue::$variant { value: $value }) => Ok(Some($get)),
                Some(other) => bail!("attribute {name:?}: expected {}, found {other:?}", stringify!($variant)),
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
        string: String(value) -> &'a str = *value;
        /// A tensor, on the model's device.
        tensor: Tensor(value) -> Value = value.clone();
        /// A list of floats.
        floats: Floats(value) -> Vec<f32> = value.iter().map(|&float| float as f32).collect();
        /// A list of integers.
        ints: Ints(value) -> &'a [i64] = *value;
        /// A list of strings.
        strings: Strings(value) -> &'a [&'a str] = *value;
    }

    /// The version at which the model imports the operator's domain.
    pub fn opset(&self) -> i64 {
        self.opset
    }
}

impl fmt::Debug for Attributes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.all.iter().map(|attribute| (attribute.name, &attribute.value)))
            .finish()
    }
}

pub fn supplied(
    operator: Operator,
    inputs: &[Option<Value>],
    attributes: &[Attribute],
    opset: i64,
    named_outputs: usize,
    device: &Device,
) -> Result<Vec<Value>> {
    let inputs = inputs.iter().map(|input| input.clone().unwrap_or_else(|| Value::absent(device)));
    let outputs = operator(inputs.collect(), &Attributes { all: attributes, opset })?;
    ensure!(
        outputs.len() >= named_outputs,
        "expected {named_outputs} outputs, found {}",
        outputs.len()
    );
    outputs.into_iter().map(|output| crate::model::Type::Undeclared.admit(output, device)).collect()
}

/// Calls a user's function, which may have any type of error.
pub fn call_supplied<E: fmt::Display>(
    function: fn(Vec<Value>, &Attributes) -> core::result::Result<Vec<Value>, E>,
    inputs: Vec<Value>,
    attributes: &Attributes,
) -> Result<Vec<Value>> {
    function(inputs, attributes).map_err(|cause| error!("{cause}"))
}
