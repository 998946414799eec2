//! `team` without the feature `threads`: the leader is alone.

use crate::memory::ScratchStack;

#[derive(Default)]
pub(crate) struct Team(());

impl Team {
    pub(crate) fn size(&self) -> usize {
        1
    }

    pub(crate) fn run(
        &self,
        _threads: usize,
        tasks: usize,
        own: &ScratchStack,
        task: &dyn Fn(usize, &ScratchStack),
    ) {
        (0..tasks).for_each(|index| task(index, own));
    }

    #[cfg(feature = "std")]
    pub(crate) fn dismiss(&mut self) {}
}
