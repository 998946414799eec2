//! What the import makes of wrong, broken and hostile files, under caps on memory and time.

mod broken_graphs;
mod build;
mod external_data;
mod limits;
mod wrong_files;

use std::alloc::System;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{fs, process, thread};

use onnx_model_ir::{Model, Options};

/// An allocation past the cap ends the process.
#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, 768 << 20);

/// It tells a hang from a slow machine, and measures nothing.
const PATIENCE: Duration = Duration::from_secs(60);

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// An empty folder.
fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("import").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Runs `work`, which has both caps to itself.
fn capped<T>(work: impl FnOnce() -> T) -> T {
    static ALONE: Mutex<()> = Mutex::new(());
    let (_alone, (_until_the_end, receiver)) = (ALONE.lock(), mpsc::channel::<()>());
    thread::spawn(move || {
        if receiver.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            eprintln!("an import hangs");
            process::abort();
        }
    });
    work()
}

fn import_file(path: &Path) -> Result<Model, String> {
    capped(|| {
        // SAFETY: nothing writes the file meanwhile.
        unsafe { onnx_model_ir::import(path, &Options::default()) }
            .map_err(|error| error.to_string())
    })
}

fn import(bytes: &[u8]) -> Result<Model, String> {
    let file = scratch(&thread::current().name().unwrap().replace(':', "_")).join("model.onnx");
    fs::write(&file, bytes).unwrap();
    import_file(&file)
}

fn refusal(bytes: &[u8]) -> String {
    import(bytes).map(|_| "the import succeeds").unwrap_err()
}
