//! Binary search, and the test of membership that it gives.

use c10_core::ResultType;

use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{During, Op, composite, ensure};
use crate::cpu::{GRAIN, borrow, parallel_chunks};
use crate::tensor::{Derivatives, Input, Primitive};
use crate::{IntoOperand, Result, ScalarType, Tensor, full, zeros};

/// The optional arguments of [`Tensor::searchsorted_with`] and [`Tensor::bucketize_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct SearchOptions<'a> {
    right: bool,
    out_int32: bool,
    sorter: Option<&'a Tensor>,
}

impl<'a> SearchOptions<'a> {
    /// The first place that keeps the order, as int64.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the last place that keeps the order, which is after any equal elements.
    #[must_use]
    #[doc(alias = "side")]
    pub fn with_right(mut self, right: bool) -> Self {
        self.right = right;
        self
    }

    /// Gives int32.
    #[must_use]
    pub fn with_out_int32(mut self, out_int32: bool) -> Self {
        self.out_int32 = out_int32;
        self
    }

    /// Searches a sequence that is not sorted, given its [`argsort`](Tensor::argsort).
    #[must_use]
    pub fn with_sorter(mut self, sorter: impl Into<Option<&'a Tensor>>) -> Self {
        self.sorter = sorter.into();
        self
    }
}

impl Tensor {
    /// For each of `values`, the number of lesser elements in this ascending sequence, as int64. As for
    /// [`sort`](Self::sort), NaN is greater than any number, and a NaN among the values goes last.
    ///
    /// A vector serves values of any sizes. Otherwise each row has its own values, so the two have the
    /// same sizes but for the last.
    ///
    /// ```
    /// let sequence = aten::Tensor::from_slice(&[1, 3, 3, 7], [4])?;
    /// let values = aten::Tensor::from_slice(&[3, 4, 9], [3])?;
    /// assert_eq!(sequence.searchsorted(&values)?.to_vec::<i64>()?, [1, 3, 4]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn searchsorted<'a>(&self, values: impl IntoOperand<'a>) -> Result<Tensor> {
        self.searchsorted_with(values, SearchOptions::new())
    }

    /// [`searchsorted`](Self::searchsorted) with optional arguments.
    #[track_caller]
    pub fn searchsorted_with<'a, 'b>(
        &self,
        values: impl IntoOperand<'a>,
        options: impl Into<SearchOptions<'b>>,
    ) -> Result<Tensor> {
        let (values, options) = (values.into(), options.into());
        let values = values.input()?;
        composite("searchsorted", |op| search(op, self, values, options))
    }

    /// The bucket of each element, which is its [place](Self::searchsorted) in the ascending vector
    /// `boundaries`.
    #[track_caller]
    pub fn bucketize(&self, boundaries: &Tensor) -> Result<Tensor> {
        self.bucketize_with(boundaries, SearchOptions::new())
    }

    /// [`bucketize`](Self::bucketize) with optional arguments.
    #[track_caller]
    pub fn bucketize_with<'a>(
        &self,
        boundaries: &Tensor,
        options: impl Into<SearchOptions<'a>>,
    ) -> Result<Tensor> {
        let (options, sizes) = (options.into(), boundaries.sizes());
        composite("bucketize", |op| {
            ensure!(
                op,
                sizes.len() == 1,
                Shape,
                "expected a vector of boundaries, got sizes {sizes:?}"
            );
            search(op, boundaries, self.input(), options)
        })
    }

    /// Whether each element equals any of `candidates`, which may have any sizes. NaN equals nothing.
    #[track_caller]
    pub fn isin(&self, candidates: &Tensor) -> Result<Tensor> {
        /// Comparing with each of this many takes less time and memory than a sort and a search.
        const FEW: i64 = 8;

        composite("isin", |op| {
            op.check_same_device(self.array(), candidates.array())?;
            for dtype in [self.dtype(), candidates.dtype()] {
                if dtype == ScalarType::Bool || dtype.is_complex() {
                    return Err(op.unsupported(dtype));
                }
            }
            if candidates.is_empty() || self.is_empty() {
                return zeros(self.sizes(), (ScalarType::Bool, self.device()));
            }
            let dtype = crate::promote_types(self.dtype(), candidates.dtype()).during(op)?;
            let [x, candidates] = [self, candidates].map(|x| x.detach().reshape([-1])?.to(dtype));
            let (x, candidates) = (x?, candidates?);
            let found = if candidates.numel() <= FEW {
                candidates.unsqueeze(1)?.eq(&x)?.any_with(0)?
            } else {
                let (sorted, _) = candidates.sort()?;
                sorted.gather(0, &sorted.slice(0, ..-1)?.searchsorted(&x)?)?.eq(&x)?
            };
            found.view(self.sizes())
        })
    }
}

fn search(
    op: Op,
    sequence: &Tensor,
    values: Input<'_>,
    options: SearchOptions<'_>,
) -> Result<Tensor> {
    let SearchOptions { right, out_int32, sorter } = options;
    let (sizes, length) = (sequence.sizes(), sequence.size(-1)?);
    let fits = !out_int32 || length < i32::MAX.into();
    ensure!(op, fits, Shape, "int32 cannot count the places among {length} elements");
    let common = ResultType::new().with_tensor(sequence.dtype(), sizes.len()).during(op)?;
    let (common, values) = match values {
        Input::Tensor(values) => {
            (common.with_tensor(values.dtype(), values.rank()), values.detach())
        }
        Input::Scalar(value) => {
            (common.with_scalar(value), full([], value, (value.dtype(), sequence.device()))?)
        }
    };
    let dtype = common.and_then(ResultType::dtype).during(op)?;
    let mut sequence = sequence.detach();
    if let Some(sorter) = sorter {
        let (given, kind) = (sorter.sizes(), sorter.dtype());
        ensure!(
            op,
            given == sizes,
            Shape,
            "a sorter of sizes {given:?} does not fit sizes {sizes:?}"
        );
        ensure!(op, kind == ScalarType::Long, Dtype, "expected an int64 sorter, got {kind}");
        sequence = sequence.gather(-1, sorter)?;
    }
    let places = op.call(Search { right }, (&sequence.to(dtype)?, &values.to(dtype)?))?;
    if out_int32 { places.to(ScalarType::Int) } else { Ok(places) }
}

/// The places of values in the rows of a sequence of the same dtype.
struct Search {
    right: bool,
}

/// Checked work on contiguous tensors. As in search.hip.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Job {
    /// The number of values, and how many in a row share a row of the sequence.
    count: usize,
    each: usize,
    /// The length of a row of the sequence.
    length: usize,
    right: usize,
}

impl Primitive for Search {
    type Inputs<'a> = (&'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (sequence, values): Self::Inputs<'_>) -> Result<Array> {
        op.check_same_device(sequence, values)?;
        if values.dtype() == ScalarType::Bool {
            return Err(op.unsupported(values.dtype()));
        }
        let (sizes, given, last) = (sequence.sizes(), values.sizes(), sequence.rank() - 1);
        let fits = last == 0 || (given.len() == sizes.len() && given[..last] == sizes[..last]);
        ensure!(op, fits, Shape, "values of sizes {given:?} do not fit rows of sizes {sizes:?}");
        let out = op.empty(given, ScalarType::Long, values.device())?;
        if out.is_empty() {
            return Ok(out);
        }
        let count = out.numel() as usize;
        let each = if last == 0 { count } else { values.row_length() };
        let job = Job { count, each, length: sequence.row_length(), right: self.right.into() };
        let (sequence, values) = (&op.contiguous(sequence)?, &op.contiguous(values)?);
        if out.is_cpu() {
            dispatch!(op, values.dtype(), numeric, T => {
                borrow(op, [&out], [sequence, values], |[out], [sequence, values]| {
                    job.on_cpu::<T>(out.slice(), sequence.slice(), values.slice());
                })?
            });
        } else {
            on_gpu!(op, job.on_gpu(op, &out, sequence, values))?;
        }
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

#[cfg(feature = "cuda")]
pub(super) static SEARCH: crate::gpu::Kernels =
    crate::gpu::Kernels::new("search.hip", include_str!("search.hip"), &["search"])
        .with_dtypes(crate::base::dispatch::COMPUTE);

impl Job {
    fn on_cpu<T: Copy + PartialOrd + Sync>(self, out: &mut [i64], sequence: &[T], values: &[T]) {
        const CHUNK: usize = 256;

        parallel_chunks(out, CHUNK, GRAIN / 16 / CHUNK, |chunk, out| {
            for (at, out) in (chunk * CHUNK..).zip(out) {
                let row = &sequence[at / self.each * self.length..][..self.length];
                let value = values[at];
                *out = match self.right {
                    _ if value.partial_cmp(&value).is_none() => self.length,
                    0 => row.partition_point(|&element| element < value),
                    _ => row.partition_point(|&element| element <= value),
                } as i64;
            }
        });
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(self, op: Op, out: &Array, sequence: &Array, values: &Array) -> Result<()> {
        const BLOCK: usize = 256;

        let gpu = op.launcher(out.device())?;
        let kernel = gpu.kernel(&SEARCH, "search", values.dtype())?;
        let mut launch = gpu.launch(kernel, crate::gpu::blocks(self.count, BLOCK), BLOCK as u32);
        // SAFETY: the tensors are contiguous, with the lengths that the job has.
        unsafe { launch.writing(out).reading(sequence).reading(values).arg(self).run() }
    }
}
