//! Rayon's workers, borrowed by one run for its series of short jobs.
//!
//! A worker that rayon has put to sleep takes longer to wake than many an operator takes to run. So
//! a helper stays with its leader between jobs, and spins.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::panic::AssertUnwindSafe;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::panic::{catch_unwind, resume_unwind};
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::board::{Board, spin_until};
use super::shares::Counters;
use crate::memory::ScratchStack;
use crate::sync::{AtomicBool, AtomicUsize, Mutex, yield_now};

/// How long a helper waits for the next job before it goes back to the pool.
const PATIENCE: Duration = Duration::from_micros(500);

/// The runs that use helpers and are led by threads outside any pool. They divide the global pool, and
/// the cores, among them.
static OUTSIDE_LEADERS: core::sync::atomic::AtomicUsize = core::sync::atomic::AtomicUsize::new(0);

/// A task by its index, with the scratch space of the thread that runs it.
pub(crate) type Task<'a> = dyn Fn(usize, &ScratchStack) + Sync + 'a;

/// The leader's side of it. It outlasts a run, so that the helpers' scratch space does.
#[derive(Default)]
pub(crate) struct Team(RefCell<Roster>);

#[derive(Default)]
struct Roster {
    counters: Counters,
    /// For each seat from 1 on. Only the helper in that seat locks it.
    scratch: Vec<CachePadded<Mutex<ScratchStack>>>,
    /// Made at the first job that a run shares.
    crew: Option<Arc<Crew>>,
}

/// What the helpers of one run hold.
struct Crew {
    board: Board,
    /// Which seats have a helper, or one on its way.
    is_seated: Box<[AtomicBool]>,
    /// Which workers of the pool lead or help already.
    is_engaged: Box<[AtomicBool]>,
    /// How many seats the latest job has. Zero sends all helpers away.
    seats: AtomicUsize,
    is_led_from_outside: bool,
}

impl Team {
    pub(crate) fn size(&self) -> usize {
        rayon::current_num_threads()
    }

    /// Runs each task below `tasks` once, on up to `threads` threads, of which this is one.
    pub(crate) fn run(&self, threads: usize, tasks: usize, own: &ScratchStack, task: &Task) {
        let Roster { counters, scratch, crew } = &mut *self.0.borrow_mut();
        let crew = crew.get_or_insert_with(Crew::new);
        let seats = threads.min(crew.fair_seats());
        if seats <= 1 {
            return (0..tasks).for_each(|index| task(index, own));
        }
        if scratch.len() < seats - 1 {
            scratch.resize_with(seats - 1, Default::default);
        }
        let shares = counters.deal(tasks, seats);
        let scratch = &scratch[..seats - 1];
        let panic = std::sync::Mutex::new(None);
        let help = |seat: usize| {
            let Some(scratch) = scratch.get(seat - 1) else { return };
            let scratch = scratch.lock().unwrap_or_else(PoisonError::into_inner);
            let work = || shares.work(seat, &|index| task(index, &scratch));
            if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
                *panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            }
        };
        let lead = || {
            crew.call_helpers(seats);
            shares.work(0, &|index| task(index, own));
        };
        if crew.seats.load(Relaxed) != seats {
            crew.seats.store(seats, Relaxed);
        }
        // SAFETY: only this function posts, and it has borrowed the roster that holds the crew.
        unsafe { crew.board.post(&help, lead) };
        if let Some(payload) = panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(payload);
        }
    }

    /// Ends a run.
    pub(crate) fn dismiss(&mut self) {
        let Some(crew) = self.0.get_mut().crew.take() else { return };
        crew.seats.store(0, Relaxed);
        if crew.is_led_from_outside {
            OUTSIDE_LEADERS.fetch_sub(1, Relaxed);
        }
    }
}

impl Crew {
    fn new() -> Arc<Self> {
        let size = rayon::current_num_threads();
        let leader = rayon::current_thread_index();
        if leader.is_none() {
            OUTSIDE_LEADERS.fetch_add(1, Relaxed);
        }
        Arc::new(Self {
            board: Board::new(size),
            is_seated: (0..size).map(|_| AtomicBool::new(false)).collect(),
            is_engaged: (0..size).map(|worker| AtomicBool::new(Some(worker) == leader)).collect(),
            seats: AtomicUsize::new(0),
            is_led_from_outside: leader.is_none(),
        })
    }

    fn fair_seats(&self) -> usize {
        let leaders = if self.is_led_from_outside { OUTSIDE_LEADERS.load(Relaxed) } else { 1 };
        self.is_seated.len() / leaders
    }

    fn call_helpers(self: &Arc<Self>, seats: usize) {
        for seat in (1..seats).filter(|&seat| !self.is_seated[seat].load(Acquire)) {
            self.is_seated[seat].store(true, Relaxed);
            let crew = self.clone();
            rayon::spawn(move || {
                // A worker that looks for other work may pick up this call. If it is engaged, it would
                // leave its own seat empty, so the leader has to call again.
                let is_engaged =
                    rayon::current_thread_index().and_then(|it| crew.is_engaged.get(it));
                if let Some(is_engaged) = is_engaged.filter(|is_engaged| !is_engaged.load(Relaxed))
                {
                    is_engaged.store(true, Relaxed);
                    crew.help(seat);
                    is_engaged.store(false, Relaxed);
                }
                crew.is_seated[seat].store(false, Release);
            });
        }
    }

    fn help(&self, seat: usize) {
        let mut seen = 0;
        let mut last_work = Instant::now();
        while self.seats.load(Relaxed) > 0 && last_work.elapsed() < PATIENCE {
            if spin_until(|| self.board.posted() != seen) {
                seen = self.board.posted();
                if seat < self.seats.load(Relaxed) {
                    // SAFETY: a helper is called to a seat only once the one before has left it.
                    unsafe { self.board.visit(seat) };
                    last_work = Instant::now();
                }
            } else if rayon::yield_now() == Some(rayon::Yield::Idle) {
                yield_now();
            }
        }
    }
}
