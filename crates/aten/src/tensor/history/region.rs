//! Activation checkpointing: a stretch of ops that saves nothing, and runs again when needed.
//!
//! Note [Checkpoints]
//!
//! The first run of a checkpoint's closure records its nodes as usual, but each tensor that they
//! would save becomes a number in the region. When a backward pass asks for one, the closure runs
//! again, and what that run saves is collected in the same order. Its nodes are thrown away.
//!
//! The second run must give the first one's values. So the region remembers what each random op
//! drew from, and the version of every storage that the closure reads and does not write.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::saved::Versioned;
use crate::array::storage::Storage;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::Dims;
use crate::tensor::Mode;
use crate::{Result, Tensor};

/// A closure that has run under a checkpoint. See Note [Checkpoints].
pub(crate) struct Region {
    op: Op,
    mode: Mode,
    work: Box<dyn Fn() -> Result<()> + Send + Sync>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// The sizes of each tensor that the first run saved.
    sizes: Vec<Dims>,
    /// What the last run again has saved, until a node takes it.
    saved: Vec<Option<Versioned>>,
    draws: Vec<Box<dyn Any + Send>>,
    reads: Vec<(Weak<Storage>, u64)>,
}

/// One run of a region.
struct Run {
    region: Arc<Region>,
    /// `None` for the first run. For a later one, what it has saved and how often it has drawn.
    again: Option<(Vec<Versioned>, usize)>,
    /// The storages met so far by address: `None` for those that the run has made or written.
    storages: FxHashMap<usize, Option<Weak<Storage>>>,
}

thread_local! {
    /// The runs that this thread is inside, from the outermost.
    static RUNS: RefCell<Vec<Run>> = const { RefCell::new(Vec::new()) };
}

impl Region {
    /// Runs `work` for the first time.
    pub(crate) fn record<T>(
        op: Op,
        work: impl Fn() -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let (work, mode) = (Arc::new(work), Mode { checkpointing: true, ..Mode::get() });
        let again = work.clone();
        let work_again = Box::new(move || again().map(drop));
        let region = Arc::new(Self { op, mode, work: work_again, log: Mutex::default() });
        let (result, run) = region.run(None, &*work);
        let reads = run.storages.into_values().flatten();
        let versioned = reads.filter_map(|read| Some((read.clone(), read.upgrade()?.version())));
        region.log.lock().reads = versioned.collect();
        result
    }

    fn run<T>(
        self: &Arc<Self>,
        again: Option<(Vec<Versioned>, usize)>,
        work: impl FnOnce() -> T,
    ) -> (T, Run) {
        struct Unwind(usize);

        impl Drop for Unwind {
            fn drop(&mut self) {
                drop(RUNS.with_borrow_mut(|runs| runs.split_off(self.0)));
            }
        }

        let _unwind = Unwind(RUNS.with_borrow(Vec::len));
        let run = Run { region: self.clone(), again, storages: FxHashMap::default() };
        RUNS.with_borrow_mut(|runs| runs.push(run));
        let result = self.mode.scope(work);
        (result, RUNS.with_borrow_mut(Vec::pop).expect("the run was pushed above"))
    }

    /// The tensor of this number, for the backward pass `pass`.
    pub(super) fn saved(self: &Arc<Self>, pass: Op, index: usize) -> Result<Versioned> {
        if let Some(saved) = self.log.lock().saved.get_mut(index).and_then(Option::take) {
            return Ok(saved);
        }
        let at = self.op.location();
        for (storage, version) in &self.log.lock().reads {
            if let Some(writer) = storage.upgrade().and_then(|read| read.writer_since(*version)) {
                bail!(pass, Autograd, "an input of the checkpoint at {at} was changed at {writer}");
            }
        }
        let (result, run) = self.run(Some(Default::default()), &self.work);
        let (saved, mut log) = (result.map(|()| run.again.unwrap_or_default().0)?, self.log.lock());
        ensure!(
            pass,
            saved.iter().map(|saved| saved.0.sizes()).eq(log.sizes.iter().map(Dims::as_slice)),
            Autograd,
            "the checkpoint at {at} called other ops, or had other sizes, when it ran again"
        );
        log.saved = saved.into_iter().map(Some).collect();
        Ok(log.saved[index].take().expect("every number of the first run has a tensor"))
    }
}

/// Inside a first run, the region and the number that stand for a tensor which an op saves.
pub(super) fn take_over(saved: &Versioned) -> Option<(Arc<Region>, usize)> {
    if !Mode::get().checkpointing {
        return None;
    }
    RUNS.with_borrow_mut(|runs| {
        let Run { region, again, .. } = runs.last_mut()?;
        if let Some((all, _)) = again {
            all.push(saved.clone());
            return None;
        }
        let sizes = &mut region.log.lock().sizes;
        sizes.push(saved.0.sizes().into());
        Some((region.clone(), sizes.len() - 1))
    })
}

/// Notes that an op has read a tensor, or has made or written it.
pub(super) fn note_use(tensor: &Tensor, writes: bool) {
    let storage = tensor.array().storage();
    RUNS.with_borrow_mut(|runs| {
        for run in runs.iter_mut().filter(|run| run.again.is_none()) {
            let entry = run.storages.entry(Arc::as_ptr(storage).addr());
            let read = entry.or_insert_with(|| Some(Arc::downgrade(storage)));
            read.take_if(|_| writes);
        }
    });
}

/// Whether a value comes from this run of a checkpoint, or from its first.
pub(crate) enum Drawn<T> {
    Now(T),
    Before(T),
}

/// What `draw` gives, or what it gave at this point of the first run if a checkpoint is running again.
pub(crate) fn remember<T: Clone + Send + 'static>(
    op: Op,
    draw: impl FnOnce() -> Result<T>,
) -> Result<Drawn<T>> {
    if !Mode::get().checkpointing {
        return draw().map(Drawn::Now);
    }
    let (before, first_runs) = RUNS.with_borrow_mut(|runs| {
        let repeating = runs.iter().rposition(|run| run.again.is_some());
        let (outer, inner) = runs.split_at_mut(repeating.map_or(0, |at| at + 1));
        let before = outer.last_mut().map(|Run { region, again, .. }| {
            let (_, count) = again.as_mut()?;
            *count += 1;
            region.log.lock().draws.get(*count - 1)?.downcast_ref::<T>().cloned()
        });
        (before, Vec::from_iter(inner.iter().map(|run| run.region.clone())))
    });
    let drawn = match before {
        None => Drawn::Now(draw()?),
        Some(Some(value)) => Drawn::Before(value),
        Some(None) => bail!(op, Autograd, "a checkpoint draws what its first run did not"),
    };
    let (Drawn::Now(value) | Drawn::Before(value)) = &drawn;
    first_runs.iter().for_each(|region| region.log.lock().draws.push(Box::new(value.clone())));
    Ok(drawn)
}
