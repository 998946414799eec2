//! What the peers' timing programs share: the recorded inputs, and the dialogue that `programs.py`
//! describes.

use std::path::{Path, PathBuf};
use std::time::Instant;

use prost::Message;

/// The zoo's inputs are all `f32` or `i64`, in `raw_data`.
#[derive(Clone, PartialEq, Message)]
pub struct Input {
    #[prost(int64, repeated, tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(bytes, tag = "9")]
    raw_data: Vec<u8>,
}

impl Input {
    pub fn shape(&self) -> Vec<usize> {
        self.dims.iter().map(|&dim| dim as usize).collect()
    }

    pub fn floats(&self) -> Option<Vec<f32>> {
        (self.data_type == 1)
            .then(|| self.raw_data.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }

    pub fn ints(&self) -> impl Iterator<Item = i32> {
        self.raw_data.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes) as i32)
    }
}

pub fn folder() -> PathBuf {
    std::env::args_os().nth(1).expect("the model's folder is the argument").into()
}

pub fn inputs(folder: &Path) -> Vec<Input> {
    let files = (0..).map_while(|index| {
        std::fs::read(folder.join(format!("test_data_set_0/input_{index}.pb"))).ok()
    });
    files.map(|bytes| Input::decode(&*bytes).unwrap()).collect()
}

pub fn serve(run: impl Fn()) {
    for line in std::io::stdin().lines() {
        let time = |_| {
            let start = Instant::now();
            run();
            start.elapsed().as_secs_f64().to_string()
        };
        println!(
            "{}",
            (0..line.unwrap().parse::<usize>().unwrap()).map(time).collect::<Vec<_>>().join(" ")
        );
    }
}
