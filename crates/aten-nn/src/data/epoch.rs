//! [`Epoch`], one pass over a dataset, and the threads that load it.

use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};

use aten::{Error, ErrorKind, Result};

use super::upload::{Arrival, Uploader};
use super::{Collate, DataLoader, Dataset, Order};

/// A batch of a dataset's items.
pub type Batch<D> = <<D as Dataset>::Item as Collate>::Batch;

type Loaded<D> = Result<(Batch<D>, Arrival)>;

/// All that is needed to load any batch of one epoch.
pub(super) struct Job<D> {
    pub(super) dataset: Arc<D>,
    pub(super) order: Order,
    pub(super) batch_size: usize,
    pub(super) uploader: Uploader,
}

impl<D: Dataset> Job<D> {
    fn load(&self, batch: usize) -> Loaded<D> {
        let Order { indices, seed } = &self.order;
        let own = indices[batch * self.batch_size..].iter().take(self.batch_size);
        let items =
            own.map(|&index| self.dataset.sample(index as usize, seed.wrapping_add(index as u64)));
        let items = items.collect::<Result<_>>()?;
        self.uploader.upload(|place| Collate::collate(items, place))
    }
}

/// The batches of one pass over a [`DataLoader`]. Dropping it stops its threads.
pub struct Epoch<'a, D: Dataset> {
    loader: &'a DataLoader<D>,
    job: Arc<Job<D>>,
    next: usize,
    has_ended: bool,
    /// Each loads the batches whose number leaves its own when divided by their count.
    workers: Vec<(Receiver<Loaded<D>>, JoinHandle<()>)>,
}

impl<'a, D: Dataset> Epoch<'a, D> {
    pub(super) fn start(loader: &'a DataLoader<D>, job: Job<D>, first: usize) -> Result<Self> {
        let (job, count, end) = (Arc::new(job), loader.config.workers, loader.len());
        let start = |worker: usize| {
            // A worker holds one more while it waits to send.
            let (job, (sender, receiver)) =
                (job.clone(), sync_channel(loader.config.prefetch.max(1) - 1));
            let mut own = (first..end).filter(move |batch| batch % count == worker);
            let work = move || _ = own.try_for_each(|batch| sender.send(job.load(batch)));
            let thread = thread::Builder::new().name(format!("data loader {worker}")).spawn(work);
            Ok((receiver, thread.map_err(|error| Error::new(ErrorKind::Io, error))?))
        };
        let workers = (0..count).map(start).collect::<Result<_>>()?;
        Ok(Self { loader, job, next: first, has_ended: false, workers })
    }

    fn receive(&mut self, batch: usize) -> Loaded<D> {
        let Some(worker) = batch.checked_rem(self.workers.len()) else {
            return self.job.load(batch);
        };
        self.workers[worker].0.recv().unwrap_or_else(|_| {
            let panic =
                self.workers.remove(worker).1.join().expect_err("only a panic ends a worker early");
            self.has_ended = true;
            std::panic::resume_unwind(panic)
        })
    }
}

/// A batch that fails is an `Err`, and the epoch goes on after it. A panic in a worker is passed on.
impl<D: Dataset> Iterator for Epoch<'_, D> {
    type Item = Result<Batch<D>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        if self.next == self.loader.len() {
            self.has_ended = true;
            self.loader.position.lock().finish();
            return None;
        }
        let loaded = self.receive(self.next);
        self.next += 1;
        self.loader.position.lock().batches = self.next;
        Some(loaded.and_then(|(batch, arrival)| arrival.await_on_current_stream().and(Ok(batch))))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = if self.has_ended { 0 } else { self.loader.len() - self.next };
        (left, Some(left))
    }
}

impl<D: Dataset> ExactSizeIterator for Epoch<'_, D> {}

impl<D: Dataset> Drop for Epoch<'_, D> {
    fn drop(&mut self) {
        let threads = Vec::from_iter(self.workers.drain(..).map(|(_, thread)| thread));
        // A worker's panic has been printed, and concerns a batch that nobody wants.
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

impl<D: Dataset> fmt::Debug for Epoch<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("next", &self.next).finish_non_exhaustive()
    }
}
