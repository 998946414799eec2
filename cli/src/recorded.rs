//! Values in `.pb` files, as ONNX's tests have them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use burn::tensor::{Device, TensorData};
use onnx_model::__private::recorded_tensor;
use onnx_model::{Element, Value};
use onnx_model_file::Bytes;
use onnx_model_file::proto::TensorProto;
use onnx_model_ir::{Port, Type};
use prost::Message;

/// `SequenceProto` and `OptionalProto` number their fields alike.
#[derive(Message)]
struct ContainerProto {
    #[prost(message, repeated, tag = "3")]
    tensors: Vec<TensorProto>,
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
    /// A scalar for each key.
    #[prost(message, required, tag = "5")]
    values: ContainerProto,
}

impl MapProto {
    /// With its keys in ascending order, as ZipMap has them.
    fn value(&self, device: &Device) -> Result<Value> {
        fn sorted<K: Clone + Ord>(keys: &[K], values: Vec<Value>) -> (Vec<K>, Vec<Value>) {
            BTreeMap::from_iter(keys.iter().cloned().zip(values)).into_iter().unzip()
        }
        let scalars = self.values.items(device)?;
        let (keys, scalars) = if Element::from_code(self.key_type.into()) == Ok(Element::String) {
            let (keys, scalars) = sorted(&self.string_keys, scalars);
            (Value::from_texts(keys, device), scalars)
        } else {
            let (keys, scalars) = sorted(&self.keys, scalars);
            (Value::from_data(keys.as_slice().into(), device)?, scalars)
        };
        Ok(Value::from_map(keys, joined(&scalars, device)?)?)
    }
}

fn joined(scalars: &[Value], device: &Device) -> Result<Value> {
    let Some(first) = scalars.first() else {
        return Ok(Value::from_data(TensorData::new(Vec::<f32>::new(), [0]), device)?);
    };
    let is_alike =
        |it: &Value| it.element() == first.element() && it.shape().iter().all(|&n| n == 1);
    ensure!(scalars.iter().all(is_alike), "the values of a map must be scalars of one type");
    if first.element() == Element::String {
        return Ok(Value::from_texts(scalars.iter().flat_map(Value::as_strings).flatten(), device));
    }
    let (mut bytes, _, dtype) = first.to_data()?.into_parts();
    for scalar in &scalars[1..] {
        bytes.extend_from_byte_slice(scalar.to_data()?.as_bytes());
    }
    let data = TensorData::from_bytes(bytes, [scalars.len()], dtype);
    Ok(Value::from_data(data, device)?)
}

impl ContainerProto {
    fn items(&self, device: &Device) -> Result<Vec<Value>> {
        let tensors = self.tensors.iter().map(|tensor| Ok(recorded_tensor(tensor, device)?));
        let sequence = |inner: &Self| Ok(Value::from_sequence(inner.items(device)?, device));
        let maps = self.maps.iter().map(|map| map.value(device));
        tensors.chain(self.sequences.iter().map(sequence)).chain(maps).collect()
    }
}

fn message<M: Message + Default>(path: &Path) -> Result<M> {
    M::decode(Bytes::from(fs::read(path)?)).context("it is no ONNX value")
}

/// The bytes do not say which message they are, so `kind` does.
pub fn read(path: &Path, kind: &Type, device: &Device) -> Result<Value> {
    let items = || message::<ContainerProto>(path)?.items(device);
    let value = || match kind {
        Type::Sequence(_) => Ok(Value::from_sequence(items()?, device)),
        Type::Map(..) => message::<MapProto>(path)?.value(device),
        Type::Optional(_) => Ok(items()?.pop().unwrap_or_else(|| Value::absent(device))),
        _ => anyhow::Ok(recorded_tensor(&message(path)?, device)?),
    };
    value().with_context(|| format!("cannot read {path:?}"))
}

pub fn tensor_name(path: &Path) -> Result<String> {
    Ok(message::<TensorProto>(path).with_context(|| format!("cannot read {path:?}"))?.name)
}

/// `{prefix}_0.pb` and so on, one for each port. A tensor that has a port's name goes to that port.
pub fn read_all(
    folder: &Path,
    prefix: &str,
    ports: &[Port],
    device: &Device,
) -> Result<Vec<Value>> {
    let numbered = |position| folder.join(format!("{prefix}_{position}.pb"));
    let files = Vec::from_iter((0..).map(numbered).take_while(|file| file.exists()));
    let names = Vec::from_iter(files.iter().map(|file| tensor_name(file).unwrap_or_default()));
    let position = |port: &Port| names.iter().position(|name| *name == port.name);
    let by_name: Option<Vec<_>> = ports.iter().map(position).collect();
    let positions = by_name.unwrap_or_else(|| (0..ports.len()).collect());
    positions
        .into_iter()
        .zip(ports)
        .map(|(at, port)| read(&numbered(at), &port.kind, device))
        .collect()
}

/// What a folder holds, by name.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
    let mut paths = entries().with_context(|| format!("cannot list {folder:?}"))?;
    paths.sort();
    Ok(paths)
}
