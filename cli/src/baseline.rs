//! The results of each node, for another run to be compared with.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use burn::tensor::Device;
use onnx_model::__private::NodeInfo;
use onnx_model::{DynamicModel, Value};
use onnx_model_file::case::{Container, tensor_name};

use crate::inputs::Named;
use crate::recorded::{self, entries};

pub enum Baseline {
    /// By the number of a value, each time that it was computed.
    Run(HashMap<usize, VecDeque<Value>>),
    /// By its name.
    Files(HashMap<String, PathBuf>),
}

impl Baseline {
    pub fn of_run(model: &DynamicModel, inputs: Named) -> Result<Self> {
        let values = Arc::new(Mutex::new(HashMap::<_, VecDeque<_>>::new()));
        let shared = values.clone();
        let record = move |node: &NodeInfo, _: &[_], results: &mut [Value]| {
            for (output, result) in node.outputs.iter().zip(results) {
                if let Some((number, _)) = output {
                    shared.lock().unwrap().entry(*number).or_default().push_back(result.clone());
                }
            }
        };
        model.observed(record).run(inputs)?;
        Ok(Self::Run(mem::take(&mut values.lock().unwrap())))
    }

    pub fn of_folder(folder: &Path) -> Result<Self> {
        let mut files = entries(folder)?;
        files.retain(|file| file.extension().is_some_and(|end| end == "pb"));
        let files = files.into_iter().filter_map(|file| Some((tensor_name(&file).ok()?, file)));
        Ok(Self::Files(files.filter(|(name, _)| !name.is_empty()).collect()))
    }

    pub fn next(&mut self, number: usize, name: &str) -> Result<Option<Value>> {
        match self {
            Self::Run(values) => Ok(values.get_mut(&number).and_then(VecDeque::pop_front)),
            Self::Files(files) => {
                let read =
                    |file: &PathBuf| recorded::read(file, Container::Tensor, &Device::flex());
                files.get(name).map(read).transpose()
            }
        }
    }
}
