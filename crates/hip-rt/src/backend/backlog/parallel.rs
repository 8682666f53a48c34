//! Compiling several modules side by side, and waiting for them all.

use std::{
    iter, panic,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use super::{Backlog, compilation::compiler_thread};

impl Backlog {
    /// What `compile` makes of each job, on as many threads as may compile at once. The calling thread
    /// does what no other has taken.
    pub(crate) fn in_parallel<J: Sync, T: Send>(
        &self,
        jobs: &[J],
        compile: impl Fn(&J) -> T + Sync,
    ) -> Vec<T> {
        let next = AtomicUsize::new(0);
        let work = || {
            let numbers = iter::repeat_with(|| next.fetch_add(1, Relaxed));
            Vec::from_iter(numbers.map_while(|number| Some((number, compile(jobs.get(number)?)))))
        };
        let mut results = thread::scope(|scope| {
            let start = |_| compiler_thread().spawn_scoped(scope, work).ok();
            let threads = Vec::from_iter((0..self.threads.min(jobs.len())).map_while(start));
            let ended = threads.into_iter().map(|thread| thread.join());
            Vec::from_iter(
                ended.flat_map(|own| own.unwrap_or_else(|why| panic::resume_unwind(why))),
            )
        });
        results.extend(work());
        results.sort_by_key(|(number, _)| *number);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
