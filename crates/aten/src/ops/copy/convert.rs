//! Copies, casts and fills.

use crate::array::Array;
#[cfg(feature = "cuda")]
use crate::base::op::During;
use crate::base::op::{Op, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::{Derivatives, Out, Primitive};
use crate::{MemoryFormat, Result, Scalar, Tensor, TensorOptions};

/// The optional arguments of [`Tensor::to_with`] and [`Tensor::copy_with_`].
#[derive(Clone, Copy, Debug, Default)]
pub struct CopyOptions {
    non_blocking: bool,
    copy: bool,
}

impl CopyOptions {
    /// A copy that blocks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets a copy between a GPU and pinned memory return before it is done.
    ///
    /// Unlike in PyTorch, this needs no care: using the host tensor waits for the copy.
    #[must_use]
    pub fn with_non_blocking(mut self, non_blocking: bool) -> Self {
        self.non_blocking = non_blocking;
        self
    }

    /// Makes `to_with` copy even if nothing has to change. `copy_with_` always does.
    #[must_use]
    pub fn with_copy(mut self, copy: bool) -> Self {
        self.copy = copy;
        self
    }
}

impl Tensor {
    /// The tensor with the dtype, device, pinning and memory format that `options` has. It is the
    /// same tensor, not a copy, if nothing has to change. As in PyTorch, a tensor with gaps can
    /// count as being in a format; [`contiguous_in`](Self::contiguous_in) closes them.
    ///
    /// ```
    /// use aten::{Device, ScalarType, Tensor};
    ///
    /// let x = Tensor::from_slice(&[1.5_f32, -2.5], [2])?;
    /// assert_eq!(x.to(ScalarType::Long)?.to_vec::<i64>()?, [1, -2]);
    /// assert!(x.to(Device::CPU)?.is_alias_of(&x));
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "cpu", alias = "cuda", alias = "to_dtype", alias = "to_device")]
    pub fn to(&self, options: impl Into<TensorOptions>) -> Result<Tensor> {
        self.to_with(options, CopyOptions::new())
    }

    /// [`to`](Self::to) with optional arguments. A non-blocking copy to the CPU gives a pinned
    /// tensor.
    #[track_caller]
    pub fn to_with(
        &self,
        options: impl Into<TensorOptions>,
        how: impl Into<CopyOptions>,
    ) -> Result<Tensor> {
        convert(Op::new("to"), self, options.into(), how.into())
    }

    /// Overwrites the elements with those of `source`, which is broadcast and cast, and may be on
    /// any device.
    #[track_caller]
    pub fn copy_(&self, source: &Tensor) -> Result<&Self> {
        self.copy_with_(source, CopyOptions::new())
    }

    /// [`copy_`](Self::copy_) with optional arguments.
    #[track_caller]
    pub fn copy_with_(&self, source: &Tensor, how: impl Into<CopyOptions>) -> Result<&Self> {
        Op::new("copy_").call(Assign(how.into()), (Out(self), source)).and(Ok(self))
    }

    /// A copy with storage of its own and the same order in memory. This is ATen's `clone`.
    #[track_caller]
    #[doc(alias = "clone")]
    pub fn deep_clone(&self) -> Result<Tensor> {
        Op::new("deep_clone").call(Duplicate::new(MemoryFormat::Preserve), self)
    }

    /// The tensor itself if it is contiguous, else a contiguous copy.
    #[track_caller]
    pub fn contiguous(&self) -> Result<Tensor> {
        self.contiguous_in(MemoryFormat::Contiguous)
    }

    /// The tensor itself if it is packed in `format`, else a copy that is.
    #[track_caller]
    pub fn contiguous_in(&self, format: MemoryFormat) -> Result<Tensor> {
        let op = Op::new("contiguous");
        if self.is_contiguous_in(format) {
            return Ok(self.clone());
        }
        ensure!(op, format != MemoryFormat::Preserve, InvalidArgument, "{format} is not an order");
        op.call(Duplicate::new(format), self)
    }

    /// The CPU tensor itself if it is pinned, else a copy in page-locked memory, which a GPU can
    /// copy from and to while the host carries on.
    #[track_caller]
    pub fn pin_memory(&self) -> Result<Tensor> {
        let pinned = TensorOptions::new().with_pinned_memory(true);
        convert(Op::new("pin_memory"), self, pinned, CopyOptions::new())
    }

    /// Sets every element to `value`. It is an error if the dtype cannot hold it.
    #[track_caller]
    pub fn fill_(&self, value: impl Into<Scalar>) -> Result<&Self> {
        Op::new("fill_").call(Fill(value.into()), Out(self)).and(Ok(self))
    }

    /// Sets every element to zero.
    #[track_caller]
    pub fn zero_(&self) -> Result<&Self> {
        Op::new("zero_").call(Fill(0.into()), Out(self)).and(Ok(self))
    }

    /// Keeps the tensor's memory from being reused until the work that `stream` has when the
    /// memory is freed is done. It takes a `cuda::Stream` or a [`Stream`](crate::Stream).
    ///
    /// Ops and declared launches need no such call. It is for work that the library cannot see,
    /// such as a foreign kernel that was given a raw pointer. A CPU tensor is an error.
    #[track_caller]
    pub fn record_stream(&self, stream: impl Into<crate::Stream>) -> Result<()> {
        let (op, stream) = (Op::new("record_stream"), stream.into());
        ensure!(op, self.is_cuda(), Device, "expected a CUDA tensor, got one on {}", self.device());
        let device = stream.device();
        ensure!(op, device.is_cuda(), Device, "expected a CUDA stream, got one on {device}");
        on_gpu!(op, {
            let allocation = self.array().storage().allocation().expect("a GPU tensor has one");
            allocation.record_stream(&c10_cuda::Stream::try_from(stream).during(op)?);
            Ok(())
        })
    }
}

/// `tensor` itself if it already has what `options` asks for, else a copy that does.
fn convert(op: Op, tensor: &Tensor, options: TensorOptions, how: CopyOptions) -> Result<Tensor> {
    op.check_options(options)?;
    let device = options.device_opt().map_or(Ok(tensor.device()), |d| op.resolve_device(d))?;
    let format = options.memory_format_opt().unwrap_or(MemoryFormat::Preserve);
    if !how.copy
        && device == tensor.device()
        && options.dtype_opt().is_none_or(|dtype| dtype == tensor.dtype())
        && options.pinned_memory_opt().is_none_or(|pinned| pinned == tensor.is_pinned())
        && (format == MemoryFormat::Preserve || format == tensor.array().suggested_format())
    {
        return Ok(tensor.clone());
    }
    let download = how.non_blocking && tensor.is_cuda() && device.is_cpu();
    let pinned = options.pinned_memory_opt().unwrap_or(download);
    let options = options.with_device(device).with_pinned_memory(pinned);
    op.call(Duplicate { options, how }, tensor)
}

/// A copy with storage of its own, and with whatever `options` has.
struct Duplicate {
    options: TensorOptions,
    how: CopyOptions,
}

impl Duplicate {
    fn new(format: MemoryFormat) -> Self {
        Self { options: format.into(), how: CopyOptions::new() }
    }
}

impl Primitive for Duplicate {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    #[inline]
    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        op.copy_to(input, self.options, self.how.non_blocking)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.same(0);
    }
}

/// Overwrites one tensor with another.
struct Assign(CopyOptions);

impl Primitive for Assign {
    type Inputs<'a> = (Out<&'a Array>, &'a Array);
    type Output = ();

    #[inline]
    fn run(&self, op: Op, (Out(out), source): Self::Inputs<'_>) -> Result<()> {
        op.copy_with(out, source, self.0.non_blocking)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.same(0);
    }
}

/// Overwrites a tensor with one value.
struct Fill(Scalar);

impl Primitive for Fill {
    type Inputs<'a> = Out<&'a Array>;
    type Output = ();

    #[inline]
    fn run(&self, op: Op, Out(out): Self::Inputs<'_>) -> Result<()> {
        match out.is_contiguous() {
            true => op.fill(out, self.0),
            false => op.fill(&without_repeats(out), self.0),
        }
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // The old elements play no part in the new ones.
    }
}

/// A view of the same places in which dimensions that slide along each other, as those of `unfold` do,
/// have become one. Elements that coincide in other ways still do.
fn without_repeats(array: &Array) -> Array {
    if array.is_empty() || shape::has_distinct_elements(array.sizes(), array.strides()) {
        return array.clone();
    }
    let (mut sizes, mut strides) = (Dims::new(), Dims::new());
    for dim in shape::by_stride(array.strides()) {
        let (size, stride) = (array.sizes()[dim], array.strides()[dim]);
        match (sizes.last_mut(), strides.last()) {
            _ if size == 1 || stride == 0 => {}
            (Some(run), Some(&step)) if stride % step == 0 && stride / step <= *run => {
                *run += (size - 1) * (stride / step);
            }
            _ => {
                sizes.push(size);
                strides.push(stride);
            }
        }
    }
    array.restride(sizes, strides, array.storage_offset())
}
