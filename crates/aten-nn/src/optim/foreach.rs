//! The launches of `foreach.hip`, each over many vectors of one dtype on one GPU.

use aten::cuda::hip_rt::compile::Source;
use aten::cuda::{Kernels, Launch, Launcher};
use aten::{Result, ScalarType, Tensor};
use bytemuck::{Pod, Zeroable};

use super::rule::{Kind, Rule, SLOTS, Update};

/// The entries that fit in the arguments of one launch. It is a power of two.
const ENTRIES: usize = 64;
/// The tensors of an entry.
const LISTS: usize = 2 + SLOTS;
const BLOCK: u32 = 256;
const CHUNK: u64 = 1 << 14;

const fn kernels(name: &'static str, entries: &'static [&'static str]) -> Kernels {
    Kernels::new(name, include_str!("foreach.hip"), entries)
        .with_dtypes(&[
            ScalarType::Half,
            ScalarType::BFloat16,
            ScalarType::Float,
            ScalarType::Double,
        ])
        .with_constants(&[
            ("ENTRIES", ENTRIES as i64),
            ("LISTS", LISTS as i64),
            ("BLOCK", BLOCK as i64),
            ("CHUNK", CHUNK as i64),
            ("SGD", Kind::Sgd as i64),
            ("ADAM", Kind::Adam as i64),
            ("RMSPROP", Kind::RmsProp as i64),
            ("ADAGRAD", Kind::Adagrad as i64),
            ("MUON", Kind::Muon as i64),
        ])
}

/// A variant for each [`Kind`].
static UPDATE: Kernels = kernels("optimizer.hip", &["update", "count_steps"]).with_variants(&[
    &[("KIND", "SGD")],
    &[("KIND", "ADAM")],
    &[("KIND", "RMSPROP")],
    &[("KIND", "ADAGRAD")],
    &[("KIND", "MUON")],
]);

static GRADIENTS: Kernels = kernels("gradients.hip", &["squares", "scale"]);

/// The source of every module that this crate can load, for compiling them ahead of time.
pub fn kernel_sources() -> Vec<Source> {
    UPDATE.sources().chain(GRADIENTS.sources()).collect()
}

/// As in foreach.hip.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Batch {
    tensors: [[u64; LISTS]; ENTRIES],
    lengths: [i64; ENTRIES],
    ends: [u32; ENTRIES],
    places: [u32; ENTRIES],
}

impl Batch {
    /// Takes up to [`ENTRIES`] entries, each with its place and with a first tensor that has elements.
    fn new<'a>(entries: impl Iterator<Item = (usize, [Option<&'a Tensor>; LISTS])>) -> Self {
        let (mut batch, mut end) = (Self::zeroed(), 0);
        for (entry, (place, tensors)) in entries.enumerate() {
            batch.tensors[entry] =
                tensors.map(|tensor| tensor.map_or(0, |t| t.data_ptr().addr() as u64));
            batch.lengths[entry] = tensors[0].map_or(0, Tensor::numel);
            batch.places[entry] = place as u32;
            end += (batch.lengths[entry] as u64).div_ceil(CHUNK) as u32;
            batch.ends[entry..].fill(end);
        }
        batch
    }

    fn of_vectors(vectors: &[Tensor]) -> Self {
        Self::new(vectors.iter().map(|vector| (0, [Some(vector), None, None, None, None])))
    }

    fn blocks(&self) -> u32 {
        self.ends[ENTRIES - 1]
    }

    fn launch<'a>(self, gpu: &'a Launcher, kernel: &'a aten::cuda::hip_rt::Kernel) -> Launch<'a> {
        let mut launch = gpu.launch(kernel, self.blocks(), BLOCK);
        launch.arg(self);
        launch
    }
}

/// Takes a step for each update, and counts it, unless the float32 `skip` is there and is not zero. The rate
/// and the steps are float64.
pub(super) fn update(
    rule: Rule,
    updates: &[Update],
    [lr, steps]: [&Tensor; 2],
    skip: Option<&Tensor>,
) -> Result<()> {
    let gpu = Launcher::new("optimizer", lr.device())?;
    for updates in updates.chunks(ENTRIES) {
        let kernel =
            |entry| gpu.variant(&UPDATE, rule.kind as usize, entry, updates[0].parameter.dtype());
        let batch = Batch::new(updates.iter().map(
            |Update { place, parameter, grad, slots: [a, b, c] }| {
                (*place, [Some(parameter), Some(grad), a.as_ref(), b.as_ref(), c.as_ref()])
            },
        ));
        let mut launch = batch.launch(&gpu, kernel("update")?);
        for Update { parameter, grad, slots, .. } in updates {
            launch.also_writes(parameter).also_reads(grad);
            slots.iter().for_each(|slot| _ = launch.also_writes(slot.as_ref()));
        }
        // SAFETY: the tensors of an update are declared, and are contiguous with one length and dtype. There
        // is a step at each place.
        unsafe {
            launch.arg(rule.numbers).reads(lr).reads(steps).reads(skip).run()?;
            gpu.launch(kernel("count_steps")?, 1, ENTRIES as u32)
                .arg(batch)
                .writes(steps)
                .reads(skip)
                .run()?;
        }
    }
    Ok(())
}

/// The sum of the squares of all the elements, in float64.
pub(super) fn squares(vectors: &[Tensor]) -> Result<Tensor> {
    let (device, dtype) = (vectors[0].device(), vectors[0].dtype());
    let gpu = Launcher::new("clip_grad_norm_", device)?;
    let batches = Vec::from_iter(vectors.chunks(ENTRIES).map(Batch::of_vectors));
    let counts = Vec::from_iter(batches.iter().map(|batch| i64::from(batch.blocks())));
    let sums = aten::empty([counts.iter().sum()], (ScalarType::Double, device))?;
    for ((vectors, batch), sums) in
        vectors.chunks(ENTRIES).zip(batches).zip(&sums.split_with_sizes(counts, 0)?)
    {
        let mut launch = batch.launch(&gpu, gpu.kernel(&GRADIENTS, "squares", dtype)?);
        vectors.iter().for_each(|vector| _ = launch.also_reads(vector));
        // SAFETY: the vectors are declared and contiguous, and there is a sum for each block.
        unsafe { launch.writes(sums).run()? };
    }
    sums.sum()
}

/// Multiplies every element by the float64 `factor`, and sets the float32 `unsound` if one is not finite.
pub(super) fn scale(vectors: &[Tensor], factor: &Tensor, unsound: Option<&Tensor>) -> Result<()> {
    let gpu = Launcher::new("scale_gradients", factor.device())?;
    for vectors in vectors.chunks(ENTRIES) {
        let mut launch = Batch::of_vectors(vectors)
            .launch(&gpu, gpu.kernel(&GRADIENTS, "scale", vectors[0].dtype())?);
        vectors.iter().for_each(|vector| _ = launch.also_writes(vector));
        // SAFETY: the vectors are declared and contiguous, and the other two have one element.
        unsafe { launch.reads(factor).writes(unsound).run()? };
    }
    Ok(())
}
