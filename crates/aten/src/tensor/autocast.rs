//! Mixed precision: products in a 16-bit float, and the ops that need the range in float32.

use std::borrow::Cow;

use super::{Derivatives, Mode, Primitive};
use crate::array::Array;
use crate::base::op::{Op, ensure};
use crate::{Device, Result, ScalarType, Tensor};

/// What [`autocast`] does. It converts from a dtype, and from a device with a dtype.
#[derive(Clone, Copy, Debug)]
pub struct AutocastOptions {
    dtype: ScalarType,
    device: Option<Device>,
    enabled: bool,
}

impl AutocastOptions {
    /// Products in `dtype`, which is `BFloat16` or `Half`, on every device.
    pub fn new(dtype: ScalarType) -> Self {
        Self { dtype, device: None, enabled: true }
    }

    /// Applies only to devices of this one's type, and leaves the others as they are.
    #[must_use]
    pub fn with_device(mut self, device: Device) -> Self {
        self.device = Some(device);
        self
    }

    /// With `false`, nothing is cast, even inside another [`autocast`].
    #[must_use]
    pub fn with_enabled(mut self, enabled: bool) -> Self {
        self.enabled = enabled;
        self
    }
}

impl From<ScalarType> for AutocastOptions {
    fn from(dtype: ScalarType) -> Self {
        Self::new(dtype)
    }
}

impl From<(Device, ScalarType)> for AutocastOptions {
    fn from((device, dtype): (Device, ScalarType)) -> Self {
        Self::new(dtype).with_device(device)
    }
}

/// Runs `work` in mixed precision on this thread, with PyTorch's lists of ops.
///
/// Matrix products and attention cast their inputs to the 16-bit dtype. Losses and `prod` cast theirs
/// to float32, and on a GPU so do softmax, `layer_norm`, `group_norm`, sums, norms, powers,
/// exponentials and logarithms. Float64 tensors, and ops that write to a given tensor, are left alone.
/// The backward pass of each op has the dtypes of its forward pass.
///
/// ```
/// use aten::ScalarType::{BFloat16, Float};
///
/// let x = aten::ones([2, 2], Float)?;
/// assert_eq!(aten::autocast(BFloat16, || x.matmul(&x))?.dtype(), BFloat16);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn autocast<T>(
    options: impl Into<AutocastOptions>,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (op, AutocastOptions { dtype, device, enabled }) = (Op::new("autocast"), options.into());
    let narrow = !enabled || matches!(dtype, ScalarType::BFloat16 | ScalarType::Half);
    ensure!(op, narrow, Dtype, "expected bfloat16 or float16, got {dtype}");
    let mut mode = Mode::get();
    for (is_cuda, setting) in [false, true].into_iter().zip(&mut mode.autocast) {
        if device.is_none_or(|device| device.is_cuda() == is_cuda) {
            *setting = enabled.then_some(dtype);
        }
    }
    mode.scope(work)
}

/// The dtype that [`autocast`] gives products on `device`, if it is on.
#[doc(alias = "is_autocast_enabled", alias = "get_autocast_dtype")]
#[inline]
pub fn autocast_dtype(device: Device) -> Option<ScalarType> {
    Mode::get().autocast[usize::from(device.is_cuda())]
}

/// The list of autocast's that an op is on.
#[derive(Clone, Copy)]
pub(crate) enum Precision {
    Lower,
    Full,
    FullOnCpu,
    FullOnGpu,
}

impl Precision {
    /// The dtype that autocast gives this input, if that is another. An op that is part of a composite
    /// keeps its inputs.
    #[inline]
    pub(crate) fn dtype_for(self, tensor: &Tensor) -> Option<ScalarType> {
        let (lower, dtype) = (autocast_dtype(tensor.device())?, tensor.dtype());
        let wanted = match self {
            Self::Lower => lower,
            Self::FullOnGpu if tensor.is_cpu() => return None,
            Self::FullOnCpu if tensor.is_cuda() => return None,
            Self::Full | Self::FullOnCpu | Self::FullOnGpu => ScalarType::Float,
        };
        let eligible = dtype.is_floating_point() && dtype != ScalarType::Double;
        (eligible && dtype != wanted && !Op::is_inside_composite()).then_some(wanted)
    }

    /// The input as autocast gives it to `op`.
    #[inline]
    pub(crate) fn cast(self, op: Op, tensor: &Tensor) -> Result<Cow<'_, Tensor>> {
        match self.dtype_for(tensor) {
            Some(dtype) => op.call(Cast(dtype), tensor).map(Cow::Owned),
            None => Ok(Cow::Borrowed(tensor)),
        }
    }

    /// [`cast`](Self::cast), for an optional input.
    #[inline]
    pub(crate) fn cast_any(
        self,
        op: Op,
        tensor: Option<&Tensor>,
    ) -> Result<Option<Cow<'_, Tensor>>> {
        tensor.map(|tensor| self.cast(op, tensor)).transpose()
    }
}

struct Cast(ScalarType);

impl Primitive for Cast {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        op.cast(input, self.0)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.same(0);
    }
}
