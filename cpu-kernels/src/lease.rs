//! A model's memory, and the part of it that one run borrows.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::Cell;
use std::sync::PoisonError;

use crate::context::{Context, SharedContext};
use crate::memory::{Arena, Buffer, LEAST_KEPT, Purpose, RECENT_RUNS, ScratchStack};
use crate::parallel::Team;
use crate::sync::{Mutex, MutexGuard};

/// The memory of one model: an arena for its weights, and a workspace for each run that is under way
/// at the same time. No two models share any, so none waits or pays for another.
pub struct ModelMemory {
    /// Apart from the workspaces, so that results leave no holes between the weights.
    weights: Arc<Arena>,
    pool: Mutex<Pool>,
}

#[derive(Default)]
struct Pool {
    /// The one that was used last comes last, and is lent first, so that surplus ones grow old.
    idle: Vec<Idle>,
    runs_under_way: usize,
    runs_ended: u64,
}

struct Idle {
    workspace: Workspace,
    /// The floats of its memory that are resident.
    resident: usize,
    /// The count of ended runs at which it came back.
    since: u64,
}

/// What one run works in. The next run finds it as this one leaves it, and so takes no page faults.
#[derive(Default)]
struct Workspace {
    arena: Option<Arc<Arena>>,
    scratch: ScratchStack,
    team: Team,
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.arena.iter().for_each(|arena| arena.close());
    }
}

impl Default for ModelMemory {
    fn default() -> Self {
        Self { weights: Arena::new(Purpose::Weights), pool: Mutex::default() }
    }
}

impl ModelMemory {
    /// Starts a run.
    pub fn lease(&self) -> Lease<'_> {
        let idle = {
            let mut pool = self.pool();
            pool.runs_under_way += 1;
            pool.idle.pop()
        };
        let mut workspace = idle.map_or_else(Workspace::default, |idle| idle.workspace);
        workspace.arena.get_or_insert_with(|| Arena::new(Purpose::Work)).begin_run();
        Lease { memory: Some(self), workspace, makes_weights: Cell::new(false) }
    }

    /// For a weight that is being loaded, or `None` if there is no memory for it. It lies among the
    /// packed weights, which thus take over its pages.
    pub fn weight_buffer(&self, length: usize) -> Option<Buffer> {
        Buffer::try_new(Some(&self.weights), length)
    }

    fn take_back(&self, workspace: Workspace) {
        let resident = workspace.arena.as_ref().map_or(0, |arena| arena.end_run());
        let mut pool = self.pool();
        pool.runs_under_way -= 1;
        pool.runs_ended += 1;
        let since = pool.runs_ended;
        pool.idle.push(Idle { workspace, resident, since });
        let surplus = pool.take_surplus();
        // Freeing takes system calls, which other runs should not wait for.
        drop(pool);
        drop(surplus);
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pool {
    /// Beside the latest, workspaces stay while they are small together, or while the model is busy
    /// and has lately needed them.
    fn take_surplus(&mut self) -> Vec<Idle> {
        let workspaces = (self.runs_under_way + self.idle.len()) as u64;
        let is_needed = |idle: &Idle| {
            self.runs_under_way > 0 && self.runs_ended - idle.since < RECENT_RUNS * workspaces
        };
        let mut resident = 0;
        let last_surplus = self.idle[..self.idle.len() - 1].iter().rposition(|idle| {
            resident += idle.resident;
            resident > LEAST_KEPT && !is_needed(idle)
        });
        last_surplus.map_or_else(Vec::new, |last| self.idle.drain(..=last).collect())
    }
}

/// The threads and the memory of one run. When it is dropped, no thread stays busy, and memory that
/// recent runs have not needed returns to the system.
pub struct Lease<'a> {
    memory: Option<&'a ModelMemory>,
    workspace: Workspace,
    makes_weights: Cell<bool>,
}

impl Lease<'_> {
    /// For work outside any model. Its buffers are on the heap.
    pub fn standalone() -> Self {
        Self { memory: None, workspace: Workspace::default(), makes_weights: Cell::new(false) }
    }

    /// For kernels whose buffers are results.
    pub fn context(&self) -> Context<'_> {
        let Workspace { arena, scratch, team } = &self.workspace;
        let arena = arena.as_ref();
        let shared = SharedContext { buffers: arena, kept_scratch: arena, cancelled: None };
        Context { team: Some(team), scratch, shared }
    }

    /// For kernels whose buffers are weights, or steps on the way to them. Their memory is not kept
    /// for later runs.
    pub fn weights_context(&self) -> Context<'_> {
        let mut context = self.context();
        if let Some(memory) = self.memory {
            if !self.makes_weights.replace(true) {
                memory.weights.begin_run();
            }
            context.shared.buffers = Some(&memory.weights);
        }
        context
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.workspace.team.dismiss();
        let Some(memory) = self.memory else { return };
        if self.makes_weights.get() {
            memory.weights.end_run();
        }
        memory.take_back(core::mem::take(&mut self.workspace));
    }
}
