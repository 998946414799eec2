//! An import's tensors, as the runtime holds them.

use burn::tensor::Device;
use onnx_model_file::proto::TensorProto;
use onnx_model_file::{Bytes, Contents, Encoded, ModelFile};
use onnx_model_ir::{Data, Tensor};

use crate::prelude::*;
use crate::run::Run;
use crate::storage::{FileTensor, Host, Value};

/// `keep` gives bytes that can be freed apart from all others.
pub fn file_tensor(tensor: &Tensor, keep: &dyn Fn(&Bytes) -> Result<Bytes>) -> Result<FileTensor> {
    let (element, shape) = (tensor.element, tensor.shape.clone().into());
    let host = match &tensor.data {
        Data::Read(bytes, encoding, _) | Data::Joined(bytes, encoding) => {
            let numbers = Encoded { bytes: keep(bytes)?, encoding: *encoding };
            return Ok(FileTensor::encoded(element, shape, numbers));
        }
        Data::Sparse(parts) => {
            let [values, indices] = parts.each_ref().map(|part| file_tensor(part, keep));
            return FileTensor::sparse(shape, [values?, indices?]);
        }
        Data::File(..) => bail!("it has been left in its file"),
        Data::Ints(ints) => Host::Ints(ints.clone()),
        Data::Floats(floats) => Host::Floats(floats.clone()),
        Data::Strings(strings) => Host::Strings(strings.clone()),
    };
    Ok(FileTensor::literal(element, shape, host))
}

/// A tensor that stands alone, as in the files of ONNX's tests.
pub fn recorded_tensor(proto: &TensorProto, device: &Device) -> Result<Value> {
    let failure = |cause: String| error!("{cause}");
    let tensor = onnx_model_file::Tensor::new(proto).map_err(failure)?;
    if let Contents::Strings(all) = &tensor.contents {
        let strings = all.iter().map(|bytes| String::from_utf8(bytes.to_vec()));
        let strings = strings.collect::<core::result::Result<_, _>>();
        let strings = strings.map_err(|_| error!("a string is not UTF-8"))?;
        return Value::from_strings(strings, &tensor.shape, device);
    }
    let numbers = ModelFile::from_bytes(Bytes::new()).numbers(&tensor).map_err(failure)?;
    let file = FileTensor::encoded(tensor.element, tensor.shape.into(), numbers);
    moved_to(&Value::from_file(&file, device), device)
}

/// A copy of a value on any device, with the same element type.
pub fn moved_to(value: &Value, device: &Device) -> Result<Value> {
    Run::standalone(|run| {
        if let Some(items) = value.as_sequence() {
            let items = items.iter().map(|item| moved_to(item, device)).collect::<Result<_>>()?;
            return Ok(Value::from_sequence(items, device));
        }
        if !value.is_tensor() {
            return value.clone().admitted_to(device, run);
        }
        Value::from_host(value.element(), value.shape(), device, value.read(run)?.into_owned(), run)
    })
}
