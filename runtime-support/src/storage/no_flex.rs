//! `flex` without the feature of that name. No value then has a [`CpuTensor`].

use burn::backend::DispatchTensor;
use burn::tensor::DType;

use super::cpu_tensor::CpuTensor;
use crate::prelude::*;

pub fn from_flex(_: &DispatchTensor) -> Option<CpuTensor> {
    None
}

pub fn into_flex(_: CpuTensor, _: DType, _: &[usize]) -> Result<DispatchTensor> {
    bail!("a tensor on the CPU needs the feature `flex`")
}
