//! The default generators, and choosing the one that an op draws from.

use std::sync::{Arc, LazyLock};

use philox::Sampler;

use crate::base::op::{During, Op, ensure};
use crate::tensor::Mode;
use crate::tensor::history::region::{self, Drawn};
use crate::{Device, DeviceIndex, Generator, Result, cpu};

/// The CPU's generator, then one for every index that a GPU can have. They are only numbers, so
/// seeding them opens no device.
static DEFAULTS: LazyLock<Vec<Generator>> = LazyLock::new(|| {
    let seed = Generator::new(Device::CPU).seed().expect("a CPU generator can always be seeded");
    let devices = [Device::CPU].into_iter().chain((0..=DeviceIndex::MAX).map(Device::cuda));
    devices.zip(seed..).map(|(device, seed)| Generator::with_seed(device, seed)).collect()
});

/// The optional arguments of a random op. A `&Generator` converts to it.
#[derive(Clone, Copy, Debug, Default)]
pub struct RandomOptions<'a> {
    generator: Option<&'a Generator>,
}

impl<'a> RandomOptions<'a> {
    /// The [default generator](default_generator) of the tensor's device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Draws from `generator`. A GPU tensor needs one for its device. A CPU tensor takes any: from
    /// a CUDA generator it gets the numbers that a GPU would, with no GPU involved.
    #[must_use]
    pub fn with_generator(mut self, generator: impl Into<Option<&'a Generator>>) -> Self {
        self.generator = generator.into();
        self
    }
}

impl<'a> From<&'a Generator> for RandomOptions<'a> {
    fn from(generator: &'a Generator) -> Self {
        Self::new().with_generator(generator)
    }
}

impl<'a> From<Option<&'a Generator>> for RandomOptions<'a> {
    fn from(generator: Option<&'a Generator>) -> Self {
        Self::new().with_generator(generator)
    }
}

/// Seeds the default generator of the CPU and of every GPU, also those that are not open yet.
///
/// ```
/// aten::manual_seed(42)?;
/// let x = aten::rand([2], aten::ScalarType::Float)?;
/// assert_eq!(x.to_vec::<f32>()?, [0.88226926, 0.91500396]); // as in PyTorch
/// # Ok::<(), aten::Error>(())
/// ```
///
/// Inside a capture it is an error, and seeds nothing.
#[doc(alias = "manual_seed_all")]
#[track_caller]
pub fn manual_seed(seed: u64) -> Result<()> {
    // The CPU's comes last, as it is the only one that a capture does not refuse.
    let seeded = DEFAULTS.iter().rev().try_for_each(|generator| generator.set_current_seed(seed));
    seeded.during(Op::new("manual_seed"))
}

/// The generator that ops on `device` use unless they are given one. Until [`manual_seed`], its
/// seed is unpredictable. A GPU need not exist; with no index, it is the current one.
#[doc(alias = "getDefaultCUDAGenerator", alias = "getDefaultCPUGenerator")]
pub fn default_generator(device: Device) -> &'static Generator {
    &DEFAULTS[indexed(device).index().map_or(0, |index| usize::from(index) + 1)]
}

/// A new generator for `device`, with PyTorch's [default seed](Generator::DEFAULT_SEED). A GPU
/// with no index is the current one.
#[doc(alias = "createCUDAGenerator", alias = "createCPUGenerator")]
pub fn create_generator(device: Device) -> Generator {
    Generator::new(indexed(device))
}

fn indexed(device: Device) -> Device {
    #[cfg(feature = "cuda")]
    let current = c10_cuda::current_device;
    #[cfg(not(feature = "cuda"))]
    let current = || 0;
    if device.is_cpu() { device } else { Device::cuda(device.index().unwrap_or_else(current)) }
}

/// Runs `work`, then puts every default generator back as it was, after a panic too.
///
/// ```
/// use aten::Device;
///
/// let forked = aten::fork_rng(|| aten::rand([3], Device::CPU))??;
/// assert_eq!(forked.to_vec::<f32>()?, aten::rand([3], Device::CPU)?.to_vec::<f32>()?);
/// # Ok::<(), aten::Error>(())
/// ```
///
/// The generators belong to the whole process, so this also rewinds what other threads drew in the
/// meantime. Inside a capture it is an error.
#[track_caller]
pub fn fork_rng<T>(work: impl FnOnce() -> T) -> Result<T> {
    let saved: Result<Vec<_>, _> = DEFAULTS.iter().map(Saved::new).collect();
    let _saved = saved.during(Op::new("fork_rng"))?;
    Ok(work())
}

/// Restores a generator when it is dropped.
struct Saved {
    generator: &'static Generator,
    /// The state that the generator had, in case it comes to share another.
    original: Generator,
    snapshot: Generator,
}

impl Saved {
    fn new(generator: &'static Generator) -> philox::Result<Self> {
        let snapshot = generator.deep_clone()?;
        Ok(Self { generator, original: sharing(generator)?, snapshot })
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        // Neither fails: the three are for one device, and saving them showed there is no capture.
        let _ = self.generator.share_state(&self.original);
        let _ = self.generator.graphsafe_set_state(&self.snapshot);
    }
}

/// A handle that keeps to the state that `generator` has now.
pub(super) fn sharing(generator: &Generator) -> philox::Result<Generator> {
    let handle = Generator::new(generator.device()?);
    handle.share_state(generator)?;
    Ok(handle)
}

/// Runs `work` with the generator for a tensor on `device`. If it fails, the generator gets
/// back what the kernels reserved, so that a second try draws what the first would have.
pub(super) fn drawing<T>(
    op: Op,
    device: Device,
    options: RandomOptions,
    work: impl FnOnce(Source) -> Result<T>,
) -> Result<T> {
    let generator = options.generator.unwrap_or_else(|| default_generator(device));
    let own = generator.device().during(op)?;
    ensure!(
        op,
        device.is_cpu() || own == device || own == Device::CUDA,
        Device,
        "the generator is for {own}, and the tensor is on {device}"
    );
    // A kernel's numbers are remembered as it reserves them, which also works in a capture.
    let rewound = if device.is_cpu() { rewound(op, generator)? } else { None };
    let generator = rewound.as_ref().unwrap_or(generator);
    let source = Source {
        generator,
        is_cuda: own.is_cuda(),
        #[cfg(feature = "cuda")]
        taken: &Default::default(),
    };
    let result = work(source);
    #[cfg(feature = "cuda")]
    if result.is_err() {
        source.taken.give_back(generator);
    }
    result
}

/// If a checkpoint is running again, a copy of the generator as it was at this point of the first run.
fn rewound(op: Op, generator: &Generator) -> Result<Option<Generator>> {
    if !Mode::get().checkpointing {
        return Ok(None);
    }
    match region::remember(op, || generator.deep_clone().map(Arc::new).during(op))? {
        Drawn::Now(_) => Ok(None),
        Drawn::Before(snapshot) => snapshot.deep_clone().map(Some).during(op),
    }
}

/// A generator that suits the tensor.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) generator: &'a Generator,
    /// Whether the op follows PyTorch's rules for a GPU, wherever the tensor is.
    pub(super) is_cuda: bool,
    #[cfg(feature = "cuda")]
    pub(super) taken: &'a super::reserve::Taken,
}

impl<'a> Source<'a> {
    /// Draws on the host, with the threads of CPU ops.
    pub(super) fn sampler(self) -> Sampler<'a> {
        let sampler = self.generator.sampler();
        match cpu::free_threads() > 1 {
            true => sampler.with_executor(&|count, task| cpu::parallel_for(count, 1, |_| task())),
            false => sampler,
        }
    }
}
