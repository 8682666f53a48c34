//! Taking counters from a generator for a kernel, eagerly or in a graph.
//!
//! Note [Generators in graphs]
//!
//! The generator on the host is the only truth, and capturing does not touch it. A graph has a cell
//! on the device for each generator that it uses, with the seed and offset of the next replay. Its
//! kernels count from that cell, and its last node moves the cell past what they took. A replay
//! reserves that much from the generator, like an eager op, and writes the cell only if it holds
//! something else: after an eager draw, a reseeding, or another graph's replay.

use std::{cell::RefCell, ptr, sync::Arc};

use c10_cuda::{Allocation, Attachment, Capture, Stream};
use hip_rt::{ErrorCode, Kernel};
use philox::cuda::{Grid, Schedule};
use smallvec::SmallVec;

use super::generators::{Source, drawing, sharing};
use crate::base::dispatch::FLOATING;
use crate::base::op::{During, ensure};
use crate::gpu::{Kernels, Launch, Launcher, Note, launch_noted};
use crate::tensor::history::region::{self, Drawn};
use crate::{Generator, GpuSize, RandomOptions, Result, ScalarType};

pub(super) static CELL: Kernels =
    Kernels::new("cell.hip", include_str!("cell.hip"), &["set", "advance"]);

const CELL_BYTES: usize = 16;

/// Random numbers set aside for one op's kernels. In a graph, each replay gets fresh ones.
///
/// [`Launch::philox`] passes it as a `philox::Reservation`, which `philox/philox.h` declares.
///
/// ```
/// use aten::cuda::{Kernels, Launcher};
/// use aten::{RandomOptions, Result, ScalarType, Tensor};
///
/// const SOURCE: &str = r#"
///     #include "aten/common.h"
///     #include "philox/philox.h"
///     extern "C" __global__ void jitter(T* x, philox::Reservation reserved) {
///       for (uint64_t i = aten::thread_index(); i < reserved.count; i += aten::thread_count()) {
///         x[i] += philox::randn<T>(reserved, i);
///       }
///     }
/// "#;
/// static JITTER: Kernels =
///     Kernels::new("jitter.hip", SOURCE, &["jitter"]).with_dtypes(&[ScalarType::Float]);
///
/// /// `x += randn_like(x)`, in one pass.
/// fn jitter(x: &Tensor) -> Result<()> {
///     let (gpu, x) = (Launcher::new("jitter", x.device())?, x.view([-1])?);
///     assert!(x.is_contiguous());
///     let kernel = gpu.kernel(&JITTER, "jitter", x.dtype())?;
///     let reserved = gpu.reserve_elements(x.numel(), x.dtype(), RandomOptions::new())?;
///     // SAFETY: the tensor is contiguous, with as many elements as were reserved.
///     unsafe { gpu.launch(kernel, 1024, 256).writes(&x).philox(&reserved).run() }
/// }
/// ```
#[doc(alias = "PhiloxCudaState")]
#[derive(Debug)]
pub struct PhiloxReservation<'a> {
    launcher: &'a Launcher,
    seed: u64,
    offset: u64,
    cell: Option<Arc<Allocation>>,
    count: u64,
    capacity: u32,
}

impl PhiloxReservation<'_> {
    /// In a capture, the address of the graph's cell, and how far past that the numbers start.
    pub(super) fn cell_and_offset(&self) -> Option<(u64, u64)> {
        Some((self.cell.as_ref()?.address(), self.offset))
    }
}

impl Launcher {
    /// Reserves the next `words` words of every subsequence, for a kernel that reads them through
    /// `philox::Engine`. The generator advances by that, rounded up to a multiple of 4.
    #[doc(alias = "philox_cuda_state")]
    #[track_caller]
    pub fn reserve_philox<'g>(
        &self,
        words: u64,
        options: impl Into<RandomOptions<'g>>,
    ) -> Result<PhiloxReservation<'_>> {
        drawing(self.op(), self.device(), options.into(), |source| self.reserve(source, words))
    }

    /// Reserves what `rand` or `randn` would for `count` elements of `dtype`, for a kernel that
    /// calls `philox::rand` or `philox::randn` with that type.
    #[track_caller]
    pub fn reserve_elements<'g>(
        &self,
        count: i64,
        dtype: ScalarType,
        options: impl Into<RandomOptions<'g>>,
    ) -> Result<PhiloxReservation<'_>> {
        let op = self.op();
        ensure!(op, (0..1 << 48).contains(&count), Shape, "count {count} is out of range");
        ensure!(op, FLOATING.contains(&dtype), Dtype, "expected a floating dtype, got {dtype}");
        drawing(op, self.device(), options.into(), |source| {
            let (size, wide) = (self.gpu_size(source)?, dtype == ScalarType::Double);
            let schedule =
                Schedule::new(size, wide, &[count], &[1], dtype.element_size()).during(op)?;
            let reserved = self.reserve(source, schedule.increment())?;
            let capacity = Grid::new(size, u64::MAX, wide).threads();
            Ok(PhiloxReservation { count: count as u64, capacity, ..reserved })
        })
    }

    /// The size of the GPU whose numbers the generator draws here.
    pub(super) fn gpu_size(&self, source: Source) -> Result<GpuSize> {
        let own = || {
            let device = self.properties();
            GpuSize::new(device.multiprocessors(), device.max_threads_per_multiprocessor())
        };
        source.generator.gpu_size().and_then(|size| size.map_or_else(own, Ok)).during(self.op())
    }

    pub(super) fn reserve(&self, source: Source, words: u64) -> Result<PhiloxReservation<'_>> {
        let (op, words) = (self.op(), words.div_ceil(4).wrapping_mul(4));
        let capture = self.stream().capture().during(op)?;
        let take = || match &capture {
            None => source.generator.reserve(words).map(|(s, o)| (s, o, None)).during(op),
            Some(capture) => capture.with_attachment(|cells: &mut Cells| -> Result<_> {
                let cell = cells.of(self, source.generator).during(op)?;
                let offset = cell.increment;
                cell.increment = offset.wrapping_add(words);
                Ok((0, offset, Some(cell.memory.clone())))
            }),
        };
        let (seed, offset, cell) = match region::remember(op, take)? {
            Drawn::Now((seed, offset, cell)) => {
                source.taken.add(Run { seed, offset, words, capture });
                (seed, offset, cell)
            }
            Drawn::Before(before) => {
                let same = before.2.is_none() || capture.is_some();
                ensure!(
                    op,
                    same,
                    Capture,
                    "a captured checkpoint needs its backward pass captured too"
                );
                before
            }
        };
        Ok(PhiloxReservation { launcher: self, seed, offset, cell, count: 0, capacity: 256 })
    }
}

/// What one op has reserved since anything else did.
#[derive(Default)]
pub(super) struct Taken(RefCell<Option<Run>>);

struct Run {
    seed: u64,
    offset: u64,
    words: u64,
    capture: Option<Capture>,
}

impl Run {
    fn end(&self) -> u64 {
        self.offset.wrapping_add(self.words)
    }
}

impl Taken {
    fn add(&self, next: Run) {
        match &mut *self.0.borrow_mut() {
            Some(run) if (run.seed, run.end()) == (next.seed, next.offset) => {
                run.words = run.words.wrapping_add(next.words);
            }
            last => *last = Some(next),
        }
    }

    /// Does nothing if another thread has drawn since, as its numbers would then come twice.
    #[cold]
    pub(super) fn give_back(&self, generator: &Generator) {
        let Some(run) = self.0.take() else { return };
        match &run.capture {
            // This cannot fail where reserving did not.
            None => _ = generator.unreserve((run.seed, run.offset), run.words),
            Some(capture) => capture.with_attachment(|cells: &mut Cells| {
                let own =
                    cells.0.iter_mut().find(|cell| cell.generator.shares_state_with(generator));
                if let Some(cell) = own.filter(|cell| cell.increment == run.end()) {
                    cell.increment = run.offset;
                }
            }),
        }
    }
}

impl<'a> Launch<'a> {
    /// Passes a `philox::Reservation`. It must come from this launch's [`Launcher`].
    pub fn philox(&mut self, reserved: &'a PhiloxReservation<'a>) -> &mut Self {
        self.philox_from(reserved, 0)
    }

    /// Passes the part of a reservation that starts `ahead` words in.
    pub(super) fn philox_from(&mut self, reserved: &'a PhiloxReservation, ahead: u64) -> &mut Self {
        let PhiloxReservation { launcher, seed, offset, ref cell, count, capacity } = *reserved;
        if !ptr::eq(launcher, self.launcher()) {
            let why = "the random numbers were reserved through another launcher";
            return self.fail(launcher.op().error(crate::ErrorKind::InvalidArgument, why));
        }
        match cell.as_ref().map(|cell| cell.span(launcher.stream(), 0..CELL_BYTES)) {
            Some(Ok(span)) => _ = self.raw().also_reads(span),
            Some(Err(error)) => return self.fail(error),
            None => {}
        }
        let cell = cell.as_ref().map_or(0, |cell| cell.address());
        self.arg([seed, offset.wrapping_add(ahead), cell, count, capacity.into()])
    }
}

/// A graph's cells. See Note [Generators in graphs].
#[derive(Default)]
struct Cells(Vec<Cell>);

struct Cell {
    generator: Generator,
    /// The generator's setting that the graph's launches were laid out for.
    size: Option<GpuSize>,
    memory: Arc<Allocation>,
    /// How much one replay takes.
    increment: u64,
    /// The seed and offset that the cell will hold once the work so far is done.
    holds: Option<(u64, u64)>,
    set: &'static Kernel,
    advance: &'static Kernel,
}

impl Cells {
    fn of(&mut self, gpu: &Launcher, generator: &Generator) -> Result<&mut Cell> {
        let known = self.0.iter().position(|cell| cell.generator.shares_state_with(generator));
        let at = known.unwrap_or(self.0.len());
        if known.is_none() {
            self.0.push(Cell {
                generator: sharing(generator)?,
                size: generator.gpu_size()?,
                memory: Arc::new(Allocation::private(gpu.stream(), CELL_BYTES)?),
                increment: 0,
                holds: None,
                set: gpu.kernel(&CELL, "set", ScalarType::Long)?,
                advance: gpu.kernel(&CELL, "advance", ScalarType::Long)?,
            });
        }
        Ok(&mut self.0[at])
    }
}

impl Cell {
    fn update(&self, stream: &Stream, kernel: &Kernel, arguments: &[u64]) -> hip_rt::Result<()> {
        let mut launch = hip_rt::Launch::new(kernel, 1, 1);
        launch.label(hip_rt::Label::new("generator"));
        launch.writes(self.memory.span(stream, 0..CELL_BYTES)?);
        arguments.iter().for_each(|&argument| _ = launch.arg(argument));
        // SAFETY: both kernels take the cell and 64-bit numbers, and touch only the cell.
        unsafe { launch_noted(stream, &launch, || Note::Closed) }
    }
}

impl Attachment for Cells {
    fn before_end(&mut self, stream: &Stream) -> hip_rt::Result<()> {
        self.0.iter().try_for_each(|cell| cell.update(stream, cell.advance, &[cell.increment]))
    }

    fn around_replay(
        &mut self,
        stream: &Stream,
        launch: &mut dyn FnMut() -> hip_rt::Result<()>,
    ) -> hip_rt::Result<()> {
        let refuse = |why: String| hip_rt::Error::new(ErrorCode::IllegalState, why);
        if self.0.iter().any(|cell| cell.generator.gpu_size() != Ok(cell.size)) {
            return Err(refuse("a generator's GPU size has changed since the capture".into()));
        }
        let mut taken = SmallVec::<[_; 2]>::new();
        let replayed = self.0.iter_mut().try_for_each(|cell| {
            let reserved = cell.generator.reserve(cell.increment);
            let (seed, offset) = reserved.map_err(|error| refuse(error.to_string()))?;
            taken.push((seed, offset));
            match cell.holds.replace((seed, offset.wrapping_add(cell.increment))) {
                Some(held) if held == (seed, offset) => Ok(()),
                _ => cell.update(stream, cell.set, &[seed, offset]),
            }
        });
        replayed.and_then(|()| launch()).inspect_err(|_| {
            for (cell, reserved) in self.0.iter_mut().zip(taken) {
                cell.holds = None;
                // This cannot fail where reserving did not.
                _ = cell.generator.unreserve(reserved, cell.increment);
            }
        })
    }
}
