//! Models that serve many threads and many calls. These tests measure the whole process, so they have a binary of their own.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Barrier, Mutex};
use std::{fs, thread};

use burn::module::Module;
use burn::tensor::{Device, Tensor, TensorData};
use onnx_model::onnx_model;

static ALONE: Mutex<()> = Mutex::new(());

/// A figure of `/proc/self/status`, in kibibytes.
fn status(field: &str) -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap()
}

/// A model of products with square matrices, whose weights are written here. Layer `k` doubles its input and rotates
/// it by `k + 1` places.
struct Chain {
    name: &'static str,
    width: usize,
    layers: usize,
}

impl Chain {
    fn folder(&self) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.name)
    }

    /// Gives the path of the model.
    fn write(&self) -> PathBuf {
        let model = Path::new(self.name).with_extension("onnx");
        fs::create_dir_all(self.folder()).unwrap();
        fs::copy(Path::new("models/weights").join(&model), self.folder().join(&model)).unwrap();
        let mut data = fs::File::create(self.folder().join("chain.data")).unwrap();
        // Each row is a window on this, with its 2 in the right column.
        let mut zeros = vec![[0; 4]; 2 * self.width];
        zeros[self.width] = 2f32.to_le_bytes();
        for column in (1..=self.layers).flat_map(|places| (0..self.width).map(move |row| (row + places) % self.width)) {
            data.write_all(zeros[self.width - column..][..self.width].as_flattened()).unwrap();
        }
        self.folder().join(model)
    }

    fn check_result(&self, forward: impl Fn(Tensor<2>) -> Tensor<2>, caller: usize) {
        let mut row = Vec::from_iter((0..self.width).map(|column| (caller * self.width + column) as f32));
        let found = forward(Tensor::from_data(TensorData::new(row.clone(), [1, self.width]), &Device::flex()));
        for places in 1..=self.layers {
            row.rotate_right(places);
            row.iter_mut().for_each(|number| *number *= 2.0);
        }
        assert_eq!(Vec::from_iter(found.into_data().iter::<f32>()), row);
    }

    /// A [`status`] as a multiple of the weights' size.
    fn copies(&self, field: &str) -> f64 {
        status(field) * 1024.0 / (self.layers * self.width.pow(2) * size_of::<f32>()) as f64
    }

    /// Loads a model, and has all threads make their first call at once. Gives the model back, so that the next one
    /// cannot reuse its memory.
    fn serve<Net: Sync>(
        &self,
        threads: usize,
        load: impl Fn() -> Net,
        forward: fn(&Net, Tensor<2>) -> Tensor<2>,
    ) -> Net {
        // This resets the peak.
        fs::write("/proc/self/clear_refs", "5").unwrap();
        let before = self.copies("VmRSS");
        let (net, start) = (load(), Barrier::new(threads));
        thread::scope(|scope| {
            for caller in 0..threads {
                let (net, start) = (&net, &start);
                scope.spawn(move || {
                    start.wait();
                    (0..2).for_each(|_| self.check_result(|x| forward(net, x), caller));
                });
            }
        });
        let (peak, kept) = (self.copies("VmHWM") - before, self.copies("VmRSS") - before);
        println!("{}: {peak:.2} copies of the weights at the peak, {kept:.2} afterwards", self.name);
        // The peak includes the file's pages of the matrix that is being packed.
        assert!(kept < 1.25 && peak < 1.25 + 1.0 / self.layers as f64);
        net
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.folder());
    }
}

#[test]
fn sixteen_threads_share_one_copy_of_the_weights_from_the_first_call() {
    #[onnx_model("models/weights/chain.onnx", weights = "external")]
    struct Net;

    let (_alone, chain) = (ALONE.lock(), Chain { name: "chain", width: 2048, layers: 4 });
    let (onnx, burnpack) = (chain.write(), chain.folder().join("chain.bpk"));
    let net = chain.serve(16, || Net::from_file(&onnx, &Device::flex()).unwrap(), Net::forward);
    net.clone().save_file(&burnpack).unwrap();
    chain.serve(16, || Net::from_file(&burnpack, &Device::flex()).unwrap(), Net::forward);
}

#[test]
#[ignore = "needs 2.7 GB of disk and 3 GB of memory: run scripts/check-large-model.sh"]
fn weights_too_large_to_embed_load_from_their_file() {
    #[onnx_model("models/weights/large.onnx", weights = "external")]
    struct Net;

    let (_alone, chain) = (ALONE.lock(), Chain { name: "large", width: 8192, layers: 10 });
    let onnx = chain.write();
    chain.serve(2, || Net::from_file(&onnx, &Device::flex()).unwrap(), Net::forward);
}

#[test]
fn changing_shapes_leave_memory_flat() {
    #[onnx_model("models/any_size.onnx")]
    struct Net;

    let (_alone, net) = (ALONE.lock(), Net::default());
    // No shape comes twice in a row, and most come once.
    let run = |calls: std::ops::Range<usize>| {
        for call in calls {
            let [batch, height, width] = [1 + call % 5, 1 + call % 37, 1 + call % 47];
            let scores = net.forward(Tensor::ones([batch, 16, height, width], &Device::flex()));
            assert_eq!(scores.dims(), [batch, height, 16]);
        }
        status("VmRSS")
    };
    let (warm, end) = (run(0..2_000), run(2_000..12_000));
    println!("{warm} KiB after 2,000 calls, {end} KiB after 10,000 more");
    // Memory comes in huge pages of 2 MiB.
    assert!(end <= warm + 4096.0);
}
