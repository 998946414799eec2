//! Imports the zoo's model `MODEL`, and writes a call of its `forward` with the right number of
//! arguments.

use std::path::Path;
use std::{env, fs};

pub fn main() {
    println!("cargo::rerun-if-env-changed=ONNX_MODEL_ZOO\ncargo::rerun-if-env-changed=MODEL");
    let folder = Path::new(&env::var("ONNX_MODEL_ZOO").unwrap()).join(env::var("MODEL").unwrap());
    burn_onnx::ModelGen::new()
        .input(folder.join("model.onnx").to_str().unwrap())
        .out_dir("model")
        .run_from_script();

    let given =
        (0..).take_while(|index| folder.join(format!("test_data_set_0/input_{index}.pb")).exists());
    let arguments: String = given.map(|index| format!("Argument::of(&inputs[{index}]),")).collect();
    let call = format!(
        "pub fn forward(model: &Model, inputs: &[Input]) -> impl Sized {{ model.forward({arguments}) }}"
    );
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("forward.rs"), call).unwrap();
}
