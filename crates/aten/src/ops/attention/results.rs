//! What a forward kernel writes, and joining the results of split keys.

use hip_rt::Kernel;

use crate::Result;
use crate::array::Array;
use crate::base::shape::dims;
use crate::gpu::{Divider, Launch, Launcher, blocks};

/// As in problem.h. All are contiguous.
pub(super) struct Results<'a> {
    pub(super) out: &'a Array,
    pub(super) logsumexp: Option<&'a Array>,
    partials: Option<Array>,
}

impl<'a> Results<'a> {
    pub(super) fn new(out: &'a Array, logsumexp: Option<&'a Array>) -> Self {
        Self { out, logsumexp, partials: None }
    }

    /// Adds room for the result of each of `splits` shares of the keys, as in join.h, if there are several.
    pub(super) fn split(self, gpu: &Launcher, splits: usize) -> Result<Self> {
        let (out, width) = (self.out, self.out.row_length() as i64);
        let sizes = [out.numel() / width, splits as i64, width + 2];
        let room = || gpu.op().empty(&sizes, out.dtype().op_math(), out.device());
        Ok(Self { partials: (splits > 1).then(room).transpose()?, ..self })
    }

    pub(super) fn pass<'l>(&'l self, launch: &mut Launch<'l>) {
        let written = match &self.partials {
            None => [Some(self.out), self.logsumexp, None],
            Some(partials) => [None, None, Some(partials)],
        };
        let addresses = written.map(|array| {
            launch.also_writing(array);
            array.map_or(0, Array::address)
        });
        launch.arg(addresses);
    }

    /// Joins any splits, with the `kernel` of join.h for the dtype.
    pub(super) fn join(&self, gpu: &Launcher, kernel: &Kernel) -> Result<()> {
        const THREADS: usize = 128;

        let Self { out, logsumexp, partials: Some(partials) } = self else { return Ok(()) };
        let [_, splits, row] = dims(partials.sizes());
        let count = out.numel() as usize;
        // Several threads share an element, as long as that leaves no more than the device can hold.
        let spare = gpu.properties().multiprocessors() as usize * 1024 / count;
        let across = splits.div_ceil(4).min(spare).next_power_of_two().min(32);
        let down = THREADS / across;
        let mut launch = gpu.launch(kernel, blocks(count, down), [across as u32, down as u32]);
        launch.raw().start_early();
        launch.writing(*out).writing(*logsumexp).reading(partials);
        // SAFETY: `partials` has `splits` rows for each row of `out`.
        unsafe { launch.arg(count).arg(Divider::new(row as u64 - 2)).arg(splits as u32).run() }
    }
}
