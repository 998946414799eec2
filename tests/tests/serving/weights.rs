//! The memory that loaded weights take.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Barrier;
use std::{fs, thread};

use burn::module::Module;
use burn::store::{FloatCastAdapter, ModuleSnapshot, SafetensorsStore};
use burn::tensor::{DType, Device, Tensor, TensorData};
use onnx_model::onnx_model;

use crate::{ALONE, Growth};

/// A model of products with square matrices, whose weights are written here. Layer `k` doubles its
/// input and rotates it by `k + 1` places.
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
        for column in (1..=self.layers)
            .flat_map(|places| (0..self.width).map(move |row| (row + places) % self.width))
        {
            data.write_all(zeros[self.width - column..][..self.width].as_flattened()).unwrap();
        }
        self.folder().join(model)
    }

    fn check_result(&self, forward: impl Fn(Tensor<2>) -> Tensor<2>, caller: usize) {
        let mut row =
            Vec::from_iter((0..self.width).map(|column| (caller * self.width + column) as f32));
        let found = forward(Tensor::from_data(
            TensorData::new(row.clone(), [1, self.width]),
            &Device::flex(),
        ));
        for places in 1..=self.layers {
            row.rotate_right(places);
            row.iter_mut().for_each(|number| *number *= 2.0);
        }
        assert_eq!(Vec::from_iter(found.into_data().iter::<f32>()), row);
    }

    /// As a multiple of the weights' size.
    fn copies(&self, megabytes: f64) -> f64 {
        megabytes * 1e6 / (self.layers * self.width.pow(2) * size_of::<f32>()) as f64
    }

    /// Loads a model, and has all threads make their first call at once.
    fn serve<Net: Sync>(
        &self,
        threads: usize,
        load: impl Fn() -> Net,
        forward: fn(&Net, Tensor<2>) -> Tensor<2>,
    ) {
        let growth = Growth::start();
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
        let (peak, kept) = (self.copies(growth.peak()), self.copies(growth.now()));
        println!(
            "{}: {peak:.2} copies of the weights at the peak, {kept:.2} afterwards",
            self.name
        );
        // The peak includes the loaded bytes of the matrix that is being packed.
        assert!(kept < 1.15 && peak < 1.25 + 1.0 / self.layers as f64);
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
    Net::from_file(&onnx, &Device::flex()).unwrap().save_file(&burnpack).unwrap();
    let mut files = vec![onnx, burnpack];
    for dtype in [DType::F32, DType::F16] {
        files.push(chain.folder().join(format!("{dtype:?}.safetensors")));
        let store = SafetensorsStore::from_file(&files[files.len() - 1]);
        let net = Net::from_file(&files[0], &Device::flex()).unwrap();
        net.save_into(&mut store.with_to_adapter(FloatCastAdapter::to(dtype))).unwrap();
    }
    for file in files {
        chain.serve(16, || Net::from_file(&file, &Device::flex()).unwrap(), Net::forward);
    }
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
fn every_kind_of_packed_weight_is_held_once() {
    #[onnx_model("models/weights/packed_large.onnx", weights = "external")]
    struct Net;

    let (_alone, device, folder) =
        (ALONE.lock(), Device::flex(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("packed"));
    fs::create_dir_all(&folder).unwrap();
    fs::copy("models/weights/packed_large.onnx", folder.join("model.onnx")).unwrap();
    fs::File::create(folder.join("packed.data")).unwrap().set_len(4 * 3072 * 3072).unwrap();
    let growth = Growth::start();
    let net = Net::from_file(folder.join("model.onnx"), &device).unwrap();
    (0..2).for_each(|_| {
        assert_eq!(net.forward(Tensor::from_data([7, 9], &device)).dims(), [2, 3072])
    });
    // Five matrices of floats, since halves are packed as such, one of bytes, and one of nibbles
    // with their scales.
    let copies = growth.now() * 1e6 / (3072.0 * 3072.0 * (5.0 * 4.0 + 1.0 + 0.625));
    println!("{copies:.2} copies of the packed weights");
    assert!(copies < 1.05);
    fs::remove_dir_all(folder).unwrap();
}
