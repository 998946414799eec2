//! Bounds on what a file can ask of the compiler, far above real models. `docs/limits.md` states
//! them.

use onnx_model_file::limits::MAX_ELEMENTS;

use crate::Result;

/// In all graphs, once functions are inlined.
pub const MAX_NODES: usize = 200_000;
pub const MAX_INLINED_NODES: usize = 100_000;
pub const MAX_INLINED_BYTES: usize = 128 << 20;
pub const MAX_CALL_DEPTH: usize = 64;
/// Each is an argument of `forward`, or a field of its result.
const MAX_PORTS: usize = 10_000;

pub fn check_ports(inputs: usize, outputs: usize) -> Result<()> {
    ensure!(
        inputs.max(outputs) <= MAX_PORTS,
        "it has {inputs} inputs and {outputs} outputs, and the limit is {MAX_PORTS}"
    );
    Ok(())
}

/// For a constant that the file only describes.
pub fn check_computed_constant(shape: &[usize]) -> Result<()> {
    let count = shape.iter().fold(1u64, |count, &size| count.saturating_mul(size as u64));
    ensure!(
        count <= MAX_ELEMENTS,
        "a constant of shape {shape:?} is past the limit of {MAX_ELEMENTS} elements"
    );
    Ok(())
}
