"""The programs and the made-up models that the build-time benchmark compiles."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

BARE = """
use burn::tensor::{Device, Tensor};
fn main() {
    let x = Tensor::<2>::ones([std::env::args().count(), 4], &Device::default());
    println!("{:?}", x.clone().matmul(x.transpose()).into_data());
}"""

PEER_BUILD = """
fn main() {
    let mut generator = burn_onnx::ModelGen::new();
    generator.input(MODEL).out_dir("model").load_strategy(burn_onnx::LoadStrategy::Embedded).run_from_script();
}"""

PEER = """
#[allow(warnings)]
mod model { include!(concat!(env!("OUT_DIR"), "/model/model.rs")); }
fn main() {
    let image = burn::tensor::Tensor::ones([1, 3, 224, 224], &Default::default());
    println!("{:?}", model::Model::default().forward(image).dims());
}"""


def library(model: Path) -> str:
    return f'#[onnx_model::onnx_model("{model.as_posix()}")]\npub struct Net;'


def files_of(model: Path) -> list[Path]:
    """The model and its external data."""
    return list(model.parent.glob(f"{model.name}*"))


def reading(model: Path) -> str:
    """Includes the model and its external data, and does nothing with them."""
    included = "".join(f'include_bytes!("{file.as_posix()}");' for file in files_of(model))
    return f"fn _read() {{ {included} }}"


def program(model: Path) -> str:
    """Runs the model on ones, in a thread with a stack of 2 MB, and prints the sum of its first output."""
    body = """
    fn main() {
        use burn::tensor::{Device, TensorData};
        use onnx_model::{Element, Extent, Value};
        let ones = |port: &onnx_model::Port| {
            let sizes = port.shape().unwrap().iter().map(|size| if let Extent::Fixed(size) = size { *size } else { 1 });
            let shape = Vec::from_iter(sizes);
            let data = match (port.element(), shape.iter().product()) {
                (Some(Element::F32), count) => TensorData::new(vec![1f32; count], shape),
                (_, count) => TensorData::new(vec![1i64; count], shape),
            };
            (port.name(), Value::from_data(data, &Device::default()).unwrap())
        };
        let run = move || Net::default().run(Net::INPUTS.iter().map(ones)).unwrap();
        let outputs = std::thread::Builder::new().stack_size(2_000_000).spawn(run).unwrap().join().unwrap();
        println!("{}", outputs[0].1.to_data().unwrap().iter::<f32>().sum::<f32>());
    }"""
    return library(model) + body


def save(file: Path, nodes: list[onnx.NodeProto], weights: list[TensorProto], shape: list[int]) -> Path:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ["x0", nodes[-1].output[0]])
    graph = helper.make_graph(nodes, "main", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), file)
    return file


def long_model(folder: Path, count: int) -> Path:
    """Blocks of four nodes and a weight, none of which fuse."""
    nodes, weights = [], []
    for block in range(count // 4):
        x, w, product, shares, turned = (f"{name}{block}" for name in ["x", "w", "product", "shares", "turned"])
        weights.append(numpy_helper.from_array(np.eye(12, dtype=np.float32), w))
        nodes += [
            helper.make_node("MatMul", [x, w], [product], f"/block.{block}/MatMul"),
            helper.make_node("Softmax", [product], [shares], f"/block.{block}/Softmax"),
            helper.make_node("Transpose", [x], [turned], f"/block.{block}/Transpose"),
            helper.make_node("Max", [shares, turned], [f"x{block + 1}"], f"/block.{block}/Max"),
        ]
    return save(folder / f"long{count}.onnx", nodes, weights, [12, 12])


def heavy_model(folder: Path, number: float) -> Path:
    """Adds 32 MB of one number."""
    weight = numpy_helper.from_array(np.full(1 << 23, number, np.float32), "w")
    return save(folder / "heavy.onnx", [helper.make_node("Add", ["x0", "w"], ["y"])], [weight], [1 << 23])
