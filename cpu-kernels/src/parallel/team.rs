//! Rayon's workers, borrowed by one thread for a series of short jobs.
//!
//! A worker that rayon has put to sleep takes longer to wake than many an operator takes to run. So
//! a helper stays with its leader between jobs, and spins. The leader starts each job at once and
//! never waits for a helper to arrive.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::any::Any;
use core::cell::{Cell, OnceCell};
use core::panic::AssertUnwindSafe;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::memory::Scratch;

/// How long a helper waits for the next job before it goes back to the pool.
const PATIENCE: Duration = Duration::from_micros(500);
/// The spins after which a waiting thread lets others have its core.
const SPINS: usize = 128;

/// The series under way on threads outside any pool. Those threads share the global pool, and the
/// cores.
static OUTSIDE_SERIES: AtomicUsize = AtomicUsize::new(0);

std::thread_local! {
    static OWN_TEAM: OnceCell<Arc<Team>> = const { OnceCell::new() };
    static IS_IN_SERIES: Cell<bool> = const { Cell::new(false) };
    static IS_IN_JOB: Cell<bool> = const { Cell::new(false) };
}

struct Team {
    /// Which seats have a helper, or one on its way. The leader has seat 0.
    seats: Box<[AtomicBool]>,
    /// The job under way, on the leader's stack, or null.
    job: AtomicPtr<Job<'static>>,
    /// Counts the jobs, and is what helpers watch.
    posted: AtomicUsize,
    /// The helpers that may be looking at `job`.
    visitors: AtomicUsize,
    is_dismissed: AtomicBool,
}

struct Job<'a> {
    seats: usize,
    work: &'a (dyn Fn(usize) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Marks a series of kernels on this thread, such as one run of a model. When it is dropped, no
/// thread stays busy.
pub struct Series {
    is_outermost: bool,
    is_outside: bool,
}

impl Series {
    /// Starts a series, or joins the one under way.
    pub fn start() -> Self {
        let is_outermost = !IS_IN_SERIES.replace(true);
        let is_outside = is_outermost && rayon::current_thread_index().is_none();
        OUTSIDE_SERIES.fetch_add(is_outside.into(), Relaxed);
        Self { is_outermost, is_outside }
    }
}

impl Drop for Series {
    fn drop(&mut self) {
        OUTSIDE_SERIES.fetch_sub(self.is_outside.into(), Relaxed);
        if self.is_outermost {
            IS_IN_SERIES.set(false);
            // This fails only while the thread ends, and then the helpers run out of patience.
            let _ = OWN_TEAM
                .try_with(|team| team.get().map(|team| team.is_dismissed.store(true, Relaxed)));
        }
    }
}

/// Calls `work` with seat 0 on this thread, and with each other seat below `seats` whose helper
/// comes in time.
pub(super) fn share(seats: usize, work: &(dyn Fn(usize) + Sync)) {
    let leaders = if rayon::current_thread_index().is_none() {
        OUTSIDE_SERIES.load(Relaxed).max(1)
    } else {
        1
    };
    let seats = seats.min(rayon::current_num_threads() / leaders);
    let team = OWN_TEAM.try_with(|team| team.get_or_init(Team::new).clone());
    match team {
        Ok(team) if seats > 1 && !IS_IN_JOB.get() => {
            // The thread may have joined a larger pool since its team was made.
            team.lead(&Job { seats: seats.min(team.seats.len()), work, panic: Mutex::new(None) });
        }
        _ => work(0),
    }
}

impl Team {
    fn new() -> Arc<Self> {
        let seats = (0..rayon::current_num_threads()).map(|_| AtomicBool::new(false)).collect();
        let (job, posted, visitors, is_dismissed) = Default::default();
        Arc::new(Self { seats, job, posted, visitors, is_dismissed })
    }

    fn lead(self: &Arc<Self>, job: &Job) {
        self.is_dismissed.store(false, Relaxed);
        self.job.store(core::ptr::from_ref(job).cast_mut().cast(), SeqCst);
        self.posted.fetch_add(1, SeqCst);
        for seat in (1..job.seats).filter(|&seat| !self.seats[seat].load(Relaxed)) {
            self.seats[seat].store(true, Relaxed);
            let team = self.clone();
            rayon::spawn(move || team.help(seat));
        }
        job.run(0);
        self.job.store(core::ptr::null_mut(), SeqCst);
        while !spin_until(|| self.visitors.load(SeqCst) == 0) {
            std::thread::yield_now();
        }
        if let Some(panic) = job.panic.lock().unwrap_or_else(PoisonError::into_inner).take() {
            std::panic::resume_unwind(panic);
        }
    }

    fn help(&self, seat: usize) {
        let (mut seen, mut last_work) = (0, Instant::now());
        // A thread with a series of its own gets here while it waits for rayon, and must not be
        // kept.
        while !IS_IN_SERIES.get()
            && !self.is_dismissed.load(Relaxed)
            && last_work.elapsed() < PATIENCE
        {
            if spin_until(|| self.posted.load(SeqCst) != seen) {
                seen = self.posted.load(SeqCst);
                if self.visit(seat) {
                    last_work = Instant::now();
                }
            } else if rayon::yield_now() == Some(rayon::Yield::Idle) {
                std::thread::yield_now();
            }
        }
        self.seats[seat].store(false, Relaxed);
        Scratch::drop_blocks();
    }

    /// Takes part in the job under way, if it has this seat.
    fn visit(&self, seat: usize) -> bool {
        self.visitors.fetch_add(1, SeqCst);
        // SAFETY: the leader withdraws its job and then waits for the visitors, and all these steps
        // are in one order. So either the pointer is null here, or the job lives until this visit
        // ends. `run` does not unwind.
        let job = unsafe { self.job.load(SeqCst).as_ref() }.filter(|job| seat < job.seats);
        let has_worked = job.map(|job| job.run(seat)).is_some();
        self.visitors.fetch_sub(1, SeqCst);
        has_worked
    }
}

impl Job<'_> {
    fn run(&self, seat: usize) {
        IS_IN_JOB.set(true);
        if let Err(panic) = std::panic::catch_unwind(AssertUnwindSafe(|| (self.work)(seat))) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
        IS_IN_JOB.set(false);
    }
}

/// Whether `condition` comes to hold within a few microseconds.
fn spin_until(condition: impl Fn() -> bool) -> bool {
    (0..SPINS).any(|_| {
        core::hint::spin_loop();
        condition()
    })
}
