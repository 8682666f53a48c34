//! The view of sliding windows.

use crate::array::Array;
use crate::base::op::{Op, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, Tensor};

impl Tensor {
    /// A view of the windows of `size` entries that start `step` apart along dimension `dim`. That
    /// dimension then counts the windows, and a new last one runs through each.
    ///
    /// ```
    /// let windows = aten::arange(6, aten::Device::CPU)?.unfold(0, 3, 2)?;
    /// assert_eq!(windows.sizes(), [2, 3]);
    /// assert_eq!(windows.to_vec::<i64>()?, [0, 1, 2, 2, 3, 4]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "sliding_window", alias = "windows")]
    pub fn unfold(&self, dim: i64, size: i64, step: i64) -> Result<Tensor> {
        let op = Op::new("unfold");
        let dim = op.wrap_dim(dim, self.rank())?;
        let length = self.sizes().get(dim).copied().unwrap_or(1);
        ensure!(
            op,
            (0..=length).contains(&size),
            Shape,
            "a window of {size} does not fit dimension {dim} of size {length}"
        );
        ensure!(op, step > 0, InvalidArgument, "expected a positive step, got {step}");
        let count = ((length - size) / step).saturating_add(1);
        op.call_view(Windows { dim, count, size, step }, self)
    }
}

/// `count` windows of `size` entries, `step` apart along `dim`, all of which fit.
#[derive(Clone, Copy)]
struct Windows {
    dim: usize,
    count: i64,
    size: i64,
    step: i64,
}

impl Primitive for Windows {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        let Self { dim, count, size, step } = *self;
        let mut sizes = Dims::from_slice(input.sizes());
        let mut strides = Dims::from_slice(input.strides());
        let stride = strides.get(dim).copied().unwrap_or(1);
        if input.rank() > 0 {
            (sizes[dim], strides[dim]) = (count, stride.saturating_mul(step));
        }
        sizes.push(size);
        strides.push(stride);
        shape::checked_numel(op, &sizes)?;
        Ok(input.restride(sizes, strides, input.storage_offset()))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (windows, sizes) = (*self, d.sizes(0));
        d.of(0, [], move |grad, []| windows.add_up(grad, &sizes));
    }
}

impl Windows {
    /// A tensor of `sizes` in which each element is the sum of its places in `windows`.
    ///
    /// The windows are dealt in turn to just so many layers that no two overlap in one, and the layers
    /// are summed. That takes four kernels at most, adds in a fixed order, and needs about twice the
    /// memory of the windows at worst.
    fn add_up(self, windows: &Tensor, sizes: &[i64]) -> Result<Tensor> {
        if windows.is_empty() {
            return crate::zeros(sizes, windows.options());
        }
        if sizes.is_empty() {
            return windows.reshape(sizes);
        }
        let Self { dim, count, size, step } = self;
        let (length, step) = (sizes[dim], step.min(sizes[dim]));
        let [outer, inner] =
            [&sizes[..dim], &sizes[dim + 1..]].map(|part| part.iter().product::<i64>());
        let layers = ((size - 1) / step + 1).min(count);
        let spread = crate::zeros([outer, layers, length, inner], windows.options())?;
        let strides = [layers * length, layers * step, length + step].map(|n| n * inner);
        let strides = [strides[0], strides[1], strides[2], 1, inner];

        let windows = windows.reshape([outer, count, inner, size])?;
        let left = count % layers;
        for (first, rounds, dealt) in [(0, count / layers, layers), (count - left, 1, left)] {
            if dealt > 0 {
                let part = [outer, rounds, dealt, inner, size];
                let source = windows.narrow(1, first, rounds * dealt)?.view(part)?;
                spread.as_strided(part, strides, first * step * inner)?.copy_(&source)?;
            }
        }
        let total = if layers > 1 { spread.sum_with(1)? } else { spread };
        total.reshape(sizes)
    }
}
