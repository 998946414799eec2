//! Threads that race to fill a model's caches. `tests/serving.rs` measures their memory.

use std::sync::Barrier;
use std::thread;

use burn::module::Module;
use burn::tensor::{Device, Tensor};

use crate::recording::Recording;
use crate::training::{Attention, Convolutional, Recurrent};

const THREADS: usize = 16;

fn race<M: Module + Default + Sync, const D: usize>(
    name: &str,
    forward: impl Fn(&M, &Recording) -> Tensor<D> + Sync,
) {
    let (recording, start) = (Recording::open(&format!("gradients/{name}")), Barrier::new(THREADS));
    // The second has left its file, and so packs from Burn's parameters, which are lazy too.
    for net in [M::default(), M::default().freeze()] {
        thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    start.wait();
                    recording.assert_matches("y", forward(&net, &recording));
                });
            }
        });
    }
}

#[test]
fn each_thread_gets_the_right_result_from_the_very_first_call() {
    let device = Device::flex();
    race("convolutional", |net: &Convolutional, all| net.forward(all.tensor("x", &device)));
    race("attention", |net: &Attention, all| net.forward(all.tensor("x", &device)));
    race("recurrent", |net: &Recurrent, all| net.forward(all.tensor("x", &device)));
}
