//! A program that names all of the public API, and opens saved weights. Every later release must
//! pass it unchanged, which `scripts/check-release.sh` checks. So it uses nothing else of these
//! tests, and pins no message.

use std::fmt::{Debug, Display};
use std::hash::Hash;

use burn::module::{Module, ModuleDisplay, ModuleDisplayDefault};
use burn::tensor::{Bool, Device, Int, Tensor, TensorData};
use onnx_model::{Attributes, Element, Error, Extent, Port, State, Value, onnx_model};

type Result<T> = std::result::Result<T, Error>;

#[onnx_model("models/boundary.onnx", weights = "embedded", optimize = false, crate = ::onnx_model)]
struct Boundary;

#[onnx_model("models/cache.onnx", dims(batch = 1, "key:2" = 1), state("past.*" = "present.*"))]
struct Stateful;

#[onnx_model("models/custom.onnx", ops("com.example::Twice" = operator), outputs("y": 1, "x"))]
struct Custom;

#[onnx_model("models/weights/original.onnx", weights = "external")]
struct External;

onnx_model::inline::onnx_model!("models/linear.onnx");

fn operator(inputs: Vec<Value>, attributes: &Attributes) -> Result<Vec<Value>> {
    let _: (Option<f32>, Option<Vec<f32>>) = (attributes.float("a")?, attributes.floats("a")?);
    let _: (Option<i64>, Option<&[i64]>) = (attributes.int("a")?, attributes.ints("a")?);
    let _: (Option<&str>, Option<&[&str]>) = (attributes.string("a")?, attributes.strings("a")?);
    let _: (Option<Value>, i64) = (attributes.tensor("a")?, attributes.opset());
    Ok(inputs)
}

#[allow(dead_code, clippy::type_complexity, reason = "it only has to compile")]
fn generated_items(state: &mut State, device: &Device) -> Result<()> {
    fn is_model<
        T: Module + ModuleDisplay + ModuleDisplayDefault + Clone + Debug + Display + Send + Sync,
    >() {
    }
    is_model::<External>();
    let _: (fn(&Device) -> Model, Model) = (Model::new, <Model as Default>::default());
    let _: [&[Port]; 2] = [Model::INPUTS, Model::OUTPUTS];
    let _: &[(&str, &str)] = Model::METADATA;
    let _: fn(&Model, Tensor<2>) -> Result<Tensor<2>> = Model::try_forward;
    let _: fn(&Custom, Tensor<1>) -> (Tensor<1>, Value) = Custom::forward;
    let _: fn(&Boundary, Tensor<1, Int>, Tensor<1, Bool>, f32, i64, Value) -> _ = Boundary::forward;
    let _: Vec<(&'static str, Value)> =
        Model::default().run([("features", Value::absent(device))])?;
    let _: [Model; 2] = [Model::from_bytes(vec![], device)?, Model::from_bytes(&[0][..], device)?];
    let _: fn(&Stateful, &[(&str, usize)]) -> Result<State> = Stateful::state;
    let _: fn(&Stateful, &mut State, Tensor<4>, Tensor<1, Int>) -> Result<Tensor<3>> =
        Stateful::step;
    let _: (Option<&Value>, Vec<(&'static str, &Value)>) = (state.get("a"), state.iter().collect());
    state.set("a", Tensor::<1>::ones([1], device))
}

#[allow(dead_code, reason = "it only has to compile")]
fn types(value: &Value, port: Port, extent: Extent, device: &Device) -> Result<()> {
    use Element::*;
    fn is_shared<T: Clone + Debug + Send + Sync>() {}
    fn is_plain<T: Copy + Debug + Eq>() {}
    fn is_error<T: std::error::Error + Eq>() {}
    fn is_key<T: Hash + Display>() {}
    let _ = (is_shared::<(Value, State, Error, Port, Attributes)>, is_plain::<(Element, Extent)>);
    let _ = (is_error::<Error>, is_key::<Element>);
    let _ = [F64, F32, F16, Bf16, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0, F4E2M1];
    let _ = [F6E2M3, F6E3M2];
    let _ = [I64, I32, I16, I8, I4, I2, U64, U32, U16, U8, U4, U2, Bool, String];
    let _: (&str, Option<Element>, Option<&[Extent]>) = (port.name(), port.element(), port.shape());
    let _: (usize, &str) = match extent {
        Extent::Fixed(size) => (size, ""),
        Extent::Symbolic(name) => (0, name),
    };
    let _: [Value; 4] = [
        Value::from_data(TensorData::from([1]), device)?,
        Value::from_strings(vec![], &[0], device)?,
        Value::from_sequence(vec![], device),
        Value::from(Tensor::<2, Int>::try_from(value.clone())?),
    ];
    let _: (Element, &[usize], TensorData, bool) =
        (value.element(), value.shape(), value.to_data()?, value.is_absent());
    let _: (Option<&[std::string::String]>, Option<&[Value]>) =
        (value.as_strings(), value.as_sequence());
    let (keys, values): (&Value, &Value) = value.as_map().unwrap();
    let _: [Value; 3] = [
        Value::from_map(keys.clone(), values.clone())?,
        Value::from_texts(["a"], device),
        Value::from_column(["a"], device),
    ];
    let _: Vec<std::collections::BTreeMap<std::string::String, f32>> = value.clone().try_into()?;
    let _: Vec<std::collections::BTreeMap<i64, f32>> = value.clone().try_into()?;
    Ok(())
}

#[allow(dead_code, reason = "it only has to compile")]
fn loaded_at_run_time(state: &mut State, device: &Device) -> Result<()> {
    use onnx_model::{DynamicModel, DynamicOptions};
    fn is_model<T: Module + ModuleDisplay + Clone + Debug + Display + Send + Sync>() {}
    is_model::<DynamicModel>();
    let options: DynamicOptions = DynamicModel::options().dims([("a", 1)]).outputs(["a"]);
    let options = options.state([("a", "b")]).op("a", operator).optimize(false);
    let _ = [options.load_file("a", device)?, options.load_bytes(vec![], device)?];
    let [net, _] =
        [DynamicModel::from_file("a", device)?, DynamicModel::from_bytes(&[0][..], device)?];
    let _: (&[Port], &[Port], Vec<(&str, &str)>) = (net.inputs(), net.outputs(), net.metadata());
    let inputs = [("a", Value::absent(device))];
    let _: [Vec<(&'static str, Value)>; 2] = [net.run(inputs.clone())?, net.step(state, inputs)?];
    net.state(&[("a", 1)]).map(drop)
}

#[onnx_model("models/merged_decoder.onnx", outputs("logits", "present.*"), structs(Inputs, Outputs),
    state("past.*.*.key" = "present.*.*.key", "use_cache_branch" = true))]
struct Decoder;

#[allow(dead_code, reason = "it only has to compile")]
fn in_an_application(state: &mut State, x: &Tensor<2>, device: &Device) -> Result<()> {
    use onnx_model::{Cancel, DynamicModel, ErrorKind};
    fn is_shared<T: Clone + Debug + Default + Send + Sync>() {}
    is_shared::<Cancel>();
    let (inputs, cancel) = (Inputs { token: x.clone(), encoded: x.clone() }, Cancel::new());
    let Outputs { logits } = cancel.scope(|| Decoder::default().step(state, inputs))?;
    Cancel::after(std::time::Duration::ZERO).cancel();
    let error = state.select([0]).unwrap_err();
    let _: (bool, Option<&str>) = (cancel.is_cancelled(), error.name());
    let _ =
        [error.kind(), ErrorKind::Input, ErrorKind::Node, ErrorKind::Load, ErrorKind::Cancelled];
    let _ = DynamicModel::options().state_flags(["a"]);

    let value = Value::from(logits);
    let _: (Vec<f32>, Option<&[f32]>) = (value.to_vec()?, value.as_slice());
    let (numbers, shape): (Vec<f32>, Vec<usize>) = value.to_shaped_vec()?;
    let _ =
        [Value::from_slice(&numbers, &shape, device)?, Value::from_vec(numbers, &shape, device)?];
    Value::from_array(value.to_array::<f32>()?.into_owned(), device).map(drop)
}

#[onnx_model(
    "cases/encoders/all_tokens/model.onnx",
    precision = "high",
    padding("mask"),
    last("y")
)]
struct Faster;

#[allow(dead_code, reason = "it only has to compile")]
fn with_less_work(device: &Device) -> Result<Value> {
    use onnx_model::{DynamicModel, Pixels, Precision};
    let _ = [Precision::Highest, Precision::High, Precision::Int8, Precision::Int4];
    let _ = DynamicModel::options().precision(Precision::default()).padding("a").last("a");
    let _ = DynamicModel::options().values([("a", onnx_model::Numbers::from([1.0, 2.0]))]);
    let _ = Faster::new(device);
    let pixels = Pixels { bytes: &[0], width: 1, height: 1, pixel_stride: 1, row_stride: 1 };
    Value::from_pixels(pixels, &[0.0], &[1.0], device)
}

#[test]
fn saved_weights_open_whole() {
    let device = Device::flex();
    let result = |file| {
        let net = External::from_file(format!("models/weights/{file}"), &device).unwrap();
        net.forward(Tensor::ones([1, 80], &device)).into_data().iter().collect::<Vec<f32>>()
    };
    assert_ne!(result("original.onnx"), result("tuned.onnx"));
    assert_eq!(
        [result("tuned.bpk"), result("tuned.safetensors")],
        [result("tuned.onnx"), result("tuned.onnx")]
    );
}
