//! With `ONNX_MODEL_PROFILE` set, each run prints each node's microseconds and kernels to standard error.

use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::Instant;

use crate::prelude::*;
use crate::run::{Run, Trace};

static IS_ON: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("ONNX_MODEL_PROFILE").is_some_and(|on| !on.is_empty()));

/// It prints at the end, so that printing is no part of any node's time.
pub fn profiled<T>(run: &Run, graph: impl FnOnce(&Run) -> T) -> T {
    let trace = Trace::default();
    let nodes = RefCell::new(Vec::new());
    let listener = |label: &str| {
        nodes.borrow_mut().push((Instant::now(), label.to_owned(), trace.take()));
    };
    let start = IS_ON.then(Instant::now);
    let result = graph(&start.map_or(*run, |_| run.with_trace(&trace).with_listener(&listener)));
    if let Some(mut start) = start {
        let mut lines = String::new();
        for (end, label, attempts) in nodes.take() {
            let microseconds = (end - core::mem::replace(&mut start, end)).as_secs_f64() * 1e6;
            let kernels: String = attempts.iter().map(|attempt| format!(" [{attempt}]")).collect();
            lines += &format!("{microseconds:10.1} µs  {label}{kernels}\n");
        }
        std::eprintln!("{lines}");
    }
    result
}
