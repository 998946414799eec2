//! Models that serve many threads and many calls. These tests measure the whole process, so they
//! have a binary of their own.
#![cfg(target_os = "linux")]

mod allocations;
mod requests;
mod weights;

use std::fs;
use std::sync::Mutex;

static ALONE: Mutex<()> = Mutex::new(());

/// A figure of `/proc/self/status`, in megabytes.
fn status(field: &str) -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// Resident memory, in megabytes, from when it was made.
struct Growth(f64);

impl Growth {
    fn start() -> Self {
        // This resets the peak.
        fs::write("/proc/self/clear_refs", "5").unwrap();
        Self(status("VmRSS"))
    }

    fn now(&self) -> f64 {
        status("VmRSS") - self.0
    }

    fn peak(&self) -> f64 {
        status("VmHWM") - self.0
    }
}
