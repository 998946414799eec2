//! The recorded inputs and outputs of a case, as ONNX's tests lay them out:
//! `test_data_set_K/{input,output}_I.pb` beside `model.onnx`.
//!
//! Tensors stay encoded here. The command reads them as the product does, and the tests' harness by
//! a decoder of its own, which thus checks the product's.

use std::path::{Path, PathBuf};
use std::string::{String, ToString};
use std::vec::Vec;
use std::{format, fs};

use onnx_model_ops::{Element, Type};
use prost::Message;

use crate::proto::TensorProto;
use crate::{Bytes, Result};

/// Which message a file holds. Its bytes do not say.
#[derive(Clone, Copy, Debug)]
pub enum Container {
    /// `TensorProto`
    Tensor,
    /// `SequenceProto`
    Sequence,
    /// `MapProto`
    Map,
    /// `OptionalProto`
    Optional,
}

impl From<Type> for Container {
    fn from(declared: Type) -> Self {
        match declared {
            Type::Tensor(..) | Type::Undeclared => Self::Tensor,
            Type::Sequence(_) => Self::Sequence,
            Type::Map(..) => Self::Map,
            Type::Optional(_) => Self::Optional,
        }
    }
}

/// What a file holds.
pub enum Stored {
    /// An encoded `TensorProto`.
    Tensor(Bytes),
    /// The items of a sequence.
    Sequence(Vec<Stored>),
    /// The keys, and an encoded scalar for each.
    Map(Keys, Vec<Bytes>),
    /// An optional without a value.
    Absent,
}

/// The keys of a map.
pub enum Keys {
    /// With ONNX's number for their type.
    Ints(i32, Vec<i64>),
    /// Strings.
    Strings(Vec<String>),
}

/// `SequenceProto` and `OptionalProto` number their fields alike.
#[derive(Message)]
struct ContainerProto {
    /// What the items are.
    #[prost(int32, tag = "2")]
    item_type: i32,
    #[prost(bytes = "bytes", repeated, tag = "3")]
    tensors: Vec<Bytes>,
    #[prost(message, repeated, tag = "5")]
    sequences: Vec<ContainerProto>,
    #[prost(message, repeated, tag = "6")]
    maps: Vec<MapProto>,
}

#[derive(Message)]
struct MapProto {
    #[prost(int32, tag = "2")]
    key_type: i32,
    #[prost(int64, repeated, tag = "3")]
    keys: Vec<i64>,
    #[prost(string, repeated, tag = "4")]
    string_keys: Vec<String>,
    #[prost(message, required, tag = "5")]
    values: ContainerProto,
}

impl ContainerProto {
    fn items(self) -> Vec<Stored> {
        let sequences = self.sequences.into_iter().map(|inner| Stored::Sequence(inner.items()));
        let maps = self.maps.into_iter().map(MapProto::stored);
        self.tensors.into_iter().map(Stored::Tensor).chain(sequences).chain(maps).collect()
    }

    fn of(items: Vec<Stored>) -> Self {
        let mut container = Self::default();
        for item in items {
            container.item_type = match item {
                Stored::Tensor(bytes) => {
                    container.tensors.push(bytes);
                    1
                }
                Stored::Sequence(items) => {
                    container.sequences.push(Self::of(items));
                    3
                }
                Stored::Map(keys, values) => {
                    container.maps.push(MapProto::of(keys, values));
                    4
                }
                Stored::Absent => continue,
            };
        }
        container
    }
}

impl MapProto {
    fn of(keys: Keys, scalars: Vec<Bytes>) -> Self {
        let values = ContainerProto::of(scalars.into_iter().map(Stored::Tensor).collect());
        match keys {
            Keys::Ints(key_type, keys) => Self { key_type, keys, string_keys: Vec::new(), values },
            Keys::Strings(string_keys) => {
                Self { key_type: Element::String as i32, keys: Vec::new(), string_keys, values }
            }
        }
    }

    fn stored(self) -> Stored {
        let keys = match self.key_type {
            code if code == Element::String as i32 => Keys::Strings(self.string_keys),
            other => Keys::Ints(other, self.keys),
        };
        Stored::Map(keys, self.values.tensors)
    }
}

/// Decodes one of ONNX's messages for values.
pub fn message<M: Message + Default>(bytes: Bytes) -> Result<M> {
    M::decode(bytes).map_err(|cause| format!("it is no ONNX value: {cause}"))
}

fn contents(path: &Path) -> Result<Bytes> {
    fs::read(path).map(Bytes::from).map_err(|cause| cause.to_string())
}

/// Reads one file.
pub fn read(path: &Path, container: Container) -> Result<Stored> {
    let bytes = contents(path)?;
    Ok(match container {
        Container::Tensor => Stored::Tensor(bytes),
        Container::Sequence => Stored::Sequence(message::<ContainerProto>(bytes)?.items()),
        Container::Map => message::<MapProto>(bytes)?.stored(),
        Container::Optional => {
            message::<ContainerProto>(bytes)?.items().pop().unwrap_or(Stored::Absent)
        }
    })
}

/// The reverse of [`read`].
pub fn encode(stored: Stored, container: Container) -> Vec<u8> {
    match (stored, container) {
        (item, Container::Optional) | (item @ Stored::Absent, _) => {
            ContainerProto::of(std::vec![item]).encode_to_vec()
        }
        (Stored::Tensor(bytes), _) => bytes.into(),
        (Stored::Sequence(items), _) => ContainerProto::of(items).encode_to_vec(),
        (Stored::Map(keys, values), _) => MapProto::of(keys, values).encode_to_vec(),
    }
}

/// The name of the tensor in a file.
pub fn tensor_name(path: &Path) -> Result<String> {
    Ok(message::<TensorProto>(contents(path)?)?.name)
}

/// The file for the input or output at a position. `side` is `"input"` or `"output"`.
pub fn file(data_set: &Path, side: &str, position: usize) -> PathBuf {
    data_set.join(format!("{side}_{position}.pb"))
}

/// All of those files that there are.
pub fn files(data_set: &Path, side: &str) -> Vec<PathBuf> {
    (0..).map(|position| file(data_set, side, position)).take_while(|file| file.exists()).collect()
}
