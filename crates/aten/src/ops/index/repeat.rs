//! repeat_interleave.

use super::packed_copy;
use super::selection::INDEX_DTYPES;
use crate::array::Array;
use crate::base::op::{During, Op, bail, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::{Derivatives, Input, Primitive};
use crate::{Operand, Result, ScalarType, Tensor};

/// The optional arguments of [`Tensor::repeat_interleave_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct RepeatInterleaveOptions {
    dim: Option<i64>,
    output_size: Option<i64>,
}

impl RepeatInterleaveOptions {
    /// Flattens the tensor, and repeats its elements.
    pub fn new() -> Self {
        Self::default()
    }

    /// Repeats the entries of dimension `dim`.
    #[must_use]
    pub fn with_dim(mut self, dim: i64) -> Self {
        self.dim = Some(dim);
        self
    }

    /// States the sum of the repeats, which spares a GPU the wait for it. A wrong one is an error,
    /// which a GPU reports at the next synchronisation.
    #[must_use]
    pub fn with_output_size(mut self, output_size: i64) -> Self {
        self.output_size = Some(output_size);
        self
    }
}

impl From<i64> for RepeatInterleaveOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl Tensor {
    /// A vector with each element `repeats` times in a row. `repeats` is an integer, or an int64,
    /// int32 or uint32 vector with a count for each element.
    ///
    /// With a tensor of counts on a GPU, this waits for their sum and is an error inside a capture,
    /// unless [that is given](RepeatInterleaveOptions::with_output_size).
    ///
    /// ```
    /// use aten::Tensor;
    ///
    /// let x = Tensor::from_slice(&[7, 8, 9], [3])?;
    /// assert_eq!(x.repeat_interleave(2)?.to_vec::<i32>()?, [7, 7, 8, 8, 9, 9]);
    /// let counts = Tensor::from_slice(&[1_i64, 0, 2], [3])?;
    /// assert_eq!(x.repeat_interleave(&counts)?.to_vec::<i32>()?, [7, 9, 9]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn repeat_interleave<'a>(&self, repeats: impl Into<Operand<'a>>) -> Result<Tensor> {
        self.repeat_interleave_with(repeats, RepeatInterleaveOptions::new())
    }

    /// [`repeat_interleave`](Self::repeat_interleave) along a dimension, or with other optional
    /// arguments.
    #[track_caller]
    pub fn repeat_interleave_with<'a>(
        &self,
        repeats: impl Into<Operand<'a>>,
        options: impl Into<RepeatInterleaveOptions>,
    ) -> Result<Tensor> {
        let (repeats, options) = (repeats.into(), options.into());
        let repeats = repeats.input()?;
        composite("repeat_interleave", |op| repeat_interleave(op, self, repeats, options))
    }
}

fn repeat_interleave(
    op: Op,
    tensor: &Tensor,
    repeats: Input<'_>,
    RepeatInterleaveOptions { dim, output_size }: RepeatInterleaveOptions,
) -> Result<Tensor> {
    let (tensor, dim) = match dim {
        Some(dim) => (tensor.clone(), op.axis(dim, tensor.rank())?),
        None => (tensor.reshape([tensor.numel()])?, 0),
    };
    let (size, dtype) = (tensor.sizes()[dim], repeats.dtype());
    let integral = INDEX_DTYPES.contains(&dtype);
    ensure!(op, integral, Dtype, "expected int64 or int32 repeats, got {dtype}");
    let repeats = match repeats {
        Input::Scalar(times) => {
            return evenly(op, &tensor, dim, times.to().during(op)?, output_size);
        }
        Input::Tensor(repeats) => repeats,
    };
    op.check_same_device(tensor.array(), repeats.array())?;
    let sizes = repeats.sizes();
    let fits = matches!(*sizes, [] | [1]) || sizes == [size];
    ensure!(op, fits, Shape, "expected 1 or {size} repeats, got sizes {sizes:?}");
    let repeats = repeats.to(ScalarType::Long)?.expand([size])?.contiguous()?;
    let on_device = !repeats.is_cpu() && !repeats.is_empty();
    let ends = on_device.then(|| repeats.cumsum(0)).transpose()?;
    let least = (on_device && output_size.is_none()).then(|| repeats.amin()).transpose()?;
    let owners =
        op.call(Owners { stated: output_size }, (&repeats, ends.as_ref(), least.as_ref()))?;
    tensor.index_select(dim as i64, &owners)
}

fn evenly(op: Op, tensor: &Tensor, dim: usize, times: i64, stated: Option<i64>) -> Result<Tensor> {
    check_count(op, times)?;
    let mut sizes = Dims::from_slice(tensor.sizes());
    sizes.insert(dim + 1, times);
    // Single elements are read many times, which is slow if they lie far apart.
    let tensor =
        if dim + 1 == tensor.rank() && tensor.is_cpu() { &tensor.contiguous()? } else { tensor };
    let repeated = tensor.unsqueeze(dim as i64 + 1)?.expand(&sizes)?;
    sizes.remove(dim + 1);
    sizes[dim] *= times;
    check_total(op, sizes[dim], stated)?;
    packed_copy(&repeated)?.view(sizes)
}

fn check_count(op: Op, count: i64) -> Result<()> {
    ensure!(op, count >= 0, InvalidArgument, "cannot repeat an entry {count} times");
    Ok(())
}

fn check_total(op: Op, total: i64, stated: Option<i64>) -> Result<()> {
    let stated = stated.unwrap_or(total);
    ensure!(op, stated == total, InvalidArgument, "the repeats add up to {total}, not {stated}");
    Ok(())
}

/// For each entry of the result, the one that it is a copy of, from a contiguous int64 vector of
/// repeats. Any on a GPU come with their running sums, and with the least of them unless their sum
/// is `stated`.
struct Owners {
    stated: Option<i64>,
}

impl Primitive for Owners {
    type Inputs<'a> = (&'a Array, Option<&'a Array>, Option<&'a Array>);
    type Output = Array;

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn run(&self, op: Op, (repeats, ends, least): Self::Inputs<'_>) -> Result<Array> {
        if let Some(least) = least {
            check_count(op, op.item(least)?.cast())?;
        }
        match ends {
            Some(ends) => on_gpu!(op, owners_on_gpu(op, ends, self.stated)),
            None if repeats.is_empty() => check_total(op, 0, self.stated).and(Ok(repeats.clone())),
            None => owners_on_cpu(op, repeats, self.stated),
        }
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

fn owners_on_cpu(op: Op, repeats: &Array, stated: Option<i64>) -> Result<Array> {
    let repeats = op.to_vec::<i64>(repeats)?;
    repeats.iter().try_for_each(|&count| check_count(op, count))?;
    let Some(total) = repeats.iter().try_fold(0_i64, |sum, &count| sum.checked_add(count)) else {
        bail!(op, Shape, "the sum of the repeats overflows");
    };
    check_total(op, total, stated)?;
    let mut owners = op.reserve(total as usize)?;
    for (owner, &count) in (0_i64..).zip(&repeats) {
        owners.resize(owners.len() + count as usize, owner);
    }
    Ok(Array::from_vec(owners, &[total]))
}

#[cfg(feature = "cuda")]
pub(super) static OWNERS: crate::gpu::Kernels =
    crate::gpu::Kernels::new("repeat.hip", include_str!("repeat.hip"), &["owners"]);

#[cfg(feature = "cuda")]
fn owners_on_gpu(op: Op, ends: &Array, stated: Option<i64>) -> Result<Array> {
    const BLOCK: usize = 256;
    let entries = ends.numel();
    let total = match stated {
        Some(total) => total,
        None => {
            let total = op.item(&ends.entry(0, entries - 1))?.cast();
            ensure!(op, total >= 0, Shape, "the sum of the repeats overflows");
            total
        }
    };
    let owners = op.empty(&[total], ScalarType::Long, ends.device())?;
    let gpu = op.launcher(ends.device())?;
    let grid = crate::gpu::blocks(total.max(entries) as usize, BLOCK);
    let kernel = gpu.kernel(&OWNERS, "owners", ends.dtype())?;
    let launch = || gpu.launch(kernel, grid, BLOCK as u32);
    // SAFETY: both tensors are contiguous int64 vectors of the lengths that are passed.
    unsafe { launch().writing(&owners).arg(total).reading(ends).arg(entries).fault().run()? };
    Ok(owners)
}
