//! Values in `.pb` files, as ONNX's tests have them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use burn::tensor::{Device, TensorData};
use onnx_model::__private::{element_of, recorded_tensor};
use onnx_model::{Element, Port, Value};
use onnx_model_file::Bytes;
use onnx_model_file::case::{self, Container, Keys, Stored};
use onnx_model_file::proto::TensorProto;
use prost::Message;

fn tensor(bytes: Bytes, device: &Device) -> Result<Value> {
    Ok(recorded_tensor(&case::message(bytes).map_err(Error::msg)?, device)?)
}

fn value(stored: Stored, device: &Device) -> Result<Value> {
    Ok(match stored {
        Stored::Tensor(bytes) => tensor(bytes, device)?,
        Stored::Sequence(items) => {
            let items = items.into_iter().map(|item| value(item, device));
            Value::from_sequence(items.collect::<Result<_>>()?, device)
        }
        Stored::Map(keys, scalars) => map(keys, scalars, device)?,
        Stored::Absent => Value::absent(device),
    })
}

/// With its keys in ascending order, as ZipMap has them.
fn map(keys: Keys, scalars: Vec<Bytes>, device: &Device) -> Result<Value> {
    fn sorted<K: Ord>(keys: Vec<K>, values: Vec<Value>) -> (Vec<K>, Vec<Value>) {
        BTreeMap::from_iter(keys.into_iter().zip(values)).into_iter().unzip()
    }
    let scalars = scalars.into_iter().map(|bytes| tensor(bytes, device)).collect::<Result<_>>()?;
    let (keys, scalars) = match keys {
        Keys::Strings(keys) => {
            let (keys, scalars) = sorted(keys, scalars);
            (Value::from_texts(keys, device), scalars)
        }
        Keys::Ints(_, keys) => {
            let (keys, scalars) = sorted(keys, scalars);
            (Value::from_data(keys.as_slice().into(), device)?, scalars)
        }
    };
    Ok(Value::from_map(keys, joined(&scalars, device)?)?)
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

pub fn read(path: &Path, container: Container, device: &Device) -> Result<Value> {
    let stored = case::read(path, container).map_err(Error::msg);
    stored.and_then(|stored| value(stored, device)).with_context(|| format!("cannot read {path:?}"))
}

/// `{side}_0.pb` and so on, one for each port. A tensor that has a port's name goes to that port.
pub fn read_all(folder: &Path, side: &str, ports: &[Port], device: &Device) -> Result<Vec<Value>> {
    let files = case::files(folder, side);
    let names =
        Vec::from_iter(files.iter().map(|file| case::tensor_name(file).unwrap_or_default()));
    let position = |port: &Port| names.iter().position(|name| name == port.name);
    let by_name: Option<Vec<_>> = ports.iter().map(position).collect();
    let positions = by_name.unwrap_or_else(|| (0..ports.len()).collect());
    let read_port =
        |(at, port): (usize, &Port)| read(&case::file(folder, side, at), port.kind.into(), device);
    positions.into_iter().zip(ports).map(read_port).collect()
}

/// What a folder holds, by name.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
    let mut paths = entries().with_context(|| format!("cannot list {folder:?}"))?;
    paths.sort();
    Ok(paths)
}

/// The contents of a value's file.
pub fn encode(name: &str, value: &Value, container: Container) -> Result<Vec<u8>> {
    Ok(case::encode(stored(name, value)?, container))
}

fn stored(name: &str, value: &Value) -> Result<Stored> {
    if let Some(items) = value.as_sequence() {
        return Ok(Stored::Sequence(
            items.iter().map(|item| stored("", item)).collect::<Result<_>>()?,
        ));
    }
    if let Some((keys, values)) = value.as_map() {
        let keys = match keys.as_strings() {
            Some(strings) => Keys::Strings(strings.to_vec()),
            None => Keys::Ints(keys.element() as i32, keys.to_data()?.iter().collect()),
        };
        let all = tensor_proto("", values)?;
        let size = all.raw_data.len() / values.shape()[0].max(1);
        let scalar = |at: usize| TensorProto {
            data_type: all.data_type,
            raw_data: all.raw_data.slice(at * size..(at + 1) * size),
            string_data: all.string_data.get(at).into_iter().cloned().collect(),
            ..TensorProto::default()
        };
        return Ok(Stored::Map(
            keys,
            (0..values.shape()[0]).map(|at| scalar(at).encode_to_vec().into()).collect(),
        ));
    }
    Ok(if value.is_absent() {
        Stored::Absent
    } else {
        Stored::Tensor(tensor_proto(name, value)?.encode_to_vec().into())
    })
}

/// The types that Burn lacks are written as the wider ones in which `Value` gives them.
fn tensor_proto(name: &str, value: &Value) -> Result<TensorProto> {
    let dims = value.shape().iter().map(|&size| size as i64).collect();
    let named = TensorProto { name: name.into(), dims, ..TensorProto::default() };
    if let Some(strings) = value.as_strings() {
        let string_data = strings.iter().map(|string| string.clone().into()).collect();
        return Ok(TensorProto { data_type: Element::String as i32, string_data, ..named });
    }
    let data = value.to_data()?;
    let data_type = element_of(data.dtype()) as i32;
    Ok(TensorProto { data_type, raw_data: data.as_bytes().to_vec().into(), ..named })
}
