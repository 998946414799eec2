//! `run`: writes a model's outputs as ONNX's tests have them.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use burn::tensor::Device;
use onnx_model_file::case;
use serde::Serialize;

use crate::arguments::Run;
use crate::terminal::{Page, Report, progress};
use crate::{recorded, staged};

#[derive(Serialize)]
pub struct Written {
    outputs: Vec<Output>,
}

#[derive(Serialize)]
struct Output {
    name: String,
    value: String,
    file: PathBuf,
}

pub fn run(options: &Run, device: &Device) -> Result<Written> {
    let _bar = progress("Running", None);
    let model = options.loading.options().load_file(&options.model, device)?;
    let files = Vec::from_iter(
        (0..model.outputs().len()).map(|at| case::file(&options.outputs, "output", at)),
    );
    files.iter().try_for_each(|file| staged::expect_absent(file))?;
    let inputs = options.inputs.values(model.inputs(), device)?;
    let results = model.run(inputs).with_context(|| options.inputs.blame(model.inputs()))?;

    let mut contents = Vec::new();
    for ((name, value), port) in results.iter().zip(model.outputs()) {
        let encoded = recorded::encode(name, value, port.kind.into());
        contents.push(encoded.with_context(|| format!("cannot write the output {name:?}"))?);
    }
    let mut outputs = Vec::new();
    for ((file, bytes), (name, value)) in files.into_iter().zip(contents).zip(results) {
        let mut new = staged::beside(&file)?;
        new.write_all(&bytes).with_context(|| format!("cannot write {file:?}"))?;
        staged::publish(new, &file)?;
        outputs.push(Output { name: name.into(), value: format!("{value:?}"), file });
    }
    Ok(Written { outputs })
}

impl Report for Written {
    fn is_good(&self) -> bool {
        true
    }

    fn write(&self, page: &mut Page) {
        let row = |it: &Output| [it.file.display().to_string(), it.name.clone(), it.value.clone()];
        page.table("Wrote", 0, self.outputs.iter().map(row));
    }
}
