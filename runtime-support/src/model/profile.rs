//! With `ONNX_MODEL_PROFILE` set, each run prints the microseconds of each node to standard error.

use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::Instant;

use crate::prelude::*;

static IS_ON: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("ONNX_MODEL_PROFILE").is_some_and(|on| !on.is_empty()));

std::thread_local! {
    static FINISHED: RefCell<Vec<(String, Instant)>> = const { RefCell::new(Vec::new()) };
}

pub fn finish_node(node: &str) {
    if *IS_ON {
        FINISHED.with_borrow_mut(|finished| finished.push((node.to_owned(), Instant::now())));
    }
}

/// Prints when it is dropped, so that printing is no part of any node's time.
pub struct Run(Instant);

pub fn start_run() -> Option<Run> {
    IS_ON.then(|| Run(Instant::now()))
}

impl Drop for Run {
    fn drop(&mut self) {
        let line = |(node, end): (String, Instant)| {
            let start = core::mem::replace(&mut self.0, end);
            format!("{:10.1} µs  {node}\n", (end - start).as_secs_f64() * 1e6)
        };
        std::eprintln!("{}", FINISHED.take().into_iter().map(line).collect::<String>());
    }
}
