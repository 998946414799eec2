//! How a leader hands a job on its own stack to helpers, and learns that they have let go of it.
//!
//! The leader starts each job at once and never waits for a helper to arrive. Helpers only read the
//! cache line on which jobs are posted, and each writes to a line of its own, so a job costs each
//! thread the same few writes however many there are.

use alloc::boxed::Box;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicBool, AtomicPtr, AtomicUsize, fence, spin_loop, yield_now};

/// The spins after which a waiting thread lets others have its core.
const SPINS: usize = 128;

/// A thread's part in a job, by the number of its seat. The leader has seat 0.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

pub(crate) struct Board {
    notice: CachePadded<Notice>,
    /// For each seat, whether its helper may be looking at the job.
    is_visiting: Box<[CachePadded<AtomicBool>]>,
}

/// Only the leader writes this.
struct Notice {
    /// The job under way, or null.
    job: AtomicPtr<Job<'static>>,
    /// Counts the jobs, and is what helpers watch.
    posted: AtomicUsize,
}

impl Board {
    pub(crate) fn new(seats: usize) -> Self {
        let notice = Notice { job: AtomicPtr::new(ptr::null_mut()), posted: AtomicUsize::new(0) };
        let is_visiting = (0..seats).map(|_| CachePadded::new(AtomicBool::new(false))).collect();
        Self { notice: CachePadded::new(notice), is_visiting }
    }

    /// Offers `job` to the helpers for as long as `own_part` runs.
    ///
    /// # Safety
    /// No other call of this on the same board may be under way.
    pub(crate) unsafe fn post(&self, job: Job, own_part: impl FnOnce()) {
        /// It acts on a panic too, since the job is about to leave the stack.
        struct Withdrawal<'a>(&'a Board);
        impl Drop for Withdrawal<'_> {
            fn drop(&mut self) {
                self.0.withdraw();
            }
        }
        let _withdrawal = Withdrawal(self);
        self.notice.job.store(ptr::from_ref(&job).cast_mut().cast(), Release);
        self.notice.posted.store(self.notice.posted.load(Relaxed).wrapping_add(1), Release);
        own_part();
    }

    fn withdraw(&self) {
        self.notice.job.store(ptr::null_mut(), Release);
        fence(SeqCst);
        for is_visiting in &self.is_visiting {
            while is_visiting.load(Acquire) && !spin_until(|| !is_visiting.load(Acquire)) {
                yield_now();
            }
        }
    }

    /// A number that changes with each job.
    pub(crate) fn posted(&self) -> usize {
        self.notice.posted.load(Acquire)
    }

    /// Takes part in the job under way, if there is one. A job that unwinds here is never withdrawn.
    ///
    /// # Safety
    /// No other call of this for the same seat may be under way.
    pub(crate) unsafe fn visit(&self, seat: usize) {
        self.is_visiting[seat].store(true, Release);
        fence(SeqCst);
        // SAFETY: the leader clears the pointer and then reads the flag, and the two fences order that
        // against the steps here. So either the pointer is null, or the leader waits for this visit.
        if let Some(job) = unsafe { self.notice.job.load(Acquire).as_ref() } {
            job(seat);
        }
        self.is_visiting[seat].store(false, Release);
    }
}

/// Whether `condition` comes to hold within a few microseconds.
pub(crate) fn spin_until(condition: impl Fn() -> bool) -> bool {
    (0..SPINS).any(|_| {
        spin_loop();
        condition()
    })
}
