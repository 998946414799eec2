//! How models and their runs tell the arenas what to keep.

use super::Scratch;
use super::usage::{release_arenas, usage};

/// Returns all idle memory to the system. Call it when an allocation has failed, or much has been
/// freed for good.
pub fn release_idle_memory() {
    Scratch::drop_blocks();
    release_arenas();
}

/// Says that more runs may come, as a model does while it lives. Without any, freed memory is not
/// kept.
pub struct MemoryLease(());

impl Default for MemoryLease {
    fn default() -> Self {
        usage().leases += 1;
        Self(())
    }
}

impl Drop for MemoryLease {
    fn drop(&mut self) {
        let mut usage = usage();
        usage.leases -= 1;
        if usage.leases == 0 {
            drop(usage);
            release_idle_memory();
        }
    }
}

/// Marks one run of a model on this thread. At its end, memory that recent runs have not needed
/// returns to the system.
pub struct MemoryRun {
    start: u64,
}

impl MemoryRun {
    /// Starts a run.
    pub fn start() -> Self {
        let usage = &mut *usage();
        usage.runs.push(usage.now);
        usage.most_runs = usage.most_runs.max(usage.runs.len());
        Self { start: usage.now }
    }
}

impl Drop for MemoryRun {
    fn drop(&mut self) {
        Scratch::drop_blocks();
        let usage = &mut *usage();
        let own = usage.runs.iter().position(|&start| start == self.start);
        usage.runs.swap_remove(own.expect("the run is under way"));
        usage.now += 1;
        if usage.runs.is_empty() {
            usage.pages_of_one_run = match core::mem::take(&mut usage.most_runs) {
                1 => usize::MAX,
                runs => usage.work.pages_used_since(usage.horizon()) / runs,
            };
        }
        usage.release_surplus();
    }
}
