//! From an image to its patches as columns, and back.

use bytemuck::NoUninit;

use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::{Dims, checked_numel};
use crate::cpu::lanes::Wide;
use crate::cpu::{GRAIN, borrow, parallel_chunks};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType, Tensor};

/// The optional arguments of [`Tensor::im2col_with`] and [`Tensor::col2im_with`]. Each list has values for
/// the height and the width, or one for both.
#[derive(Clone, Debug)]
pub struct PatchOptions {
    stride: Dims,
    padding: Dims,
    dilation: Dims,
}

impl PatchOptions {
    /// A patch at every position, with no padding.
    pub fn new() -> Self {
        let [stride, padding, dilation] = [1, 0, 1].map(|value| Dims::from_slice(&[value]));
        Self { stride, padding, dilation }
    }

    /// Sets the distance from one patch to the next.
    #[must_use]
    pub fn with_stride(mut self, stride: impl AsRef<[i64]>) -> Self {
        self.stride = stride.as_ref().into();
        self
    }

    /// Puts this many zeros at both ends of the image.
    #[must_use]
    pub fn with_padding(mut self, padding: impl AsRef<[i64]>) -> Self {
        self.padding = padding.as_ref().into();
        self
    }

    /// Sets the distance between the elements of a patch.
    #[must_use]
    pub fn with_dilation(mut self, dilation: impl AsRef<[i64]>) -> Self {
        self.dilation = dilation.as_ref().into();
        self
    }
}

impl Default for PatchOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl Tensor {
    /// Copies each patch of an image `[N, C, H, W]` to a column of `[N, C * kernel area, patches]`. The batch
    /// `N` may be left out. This is `torch.nn.functional.unfold`.
    #[track_caller]
    pub fn im2col(&self, kernel_size: impl AsRef<[i64]>) -> Result<Tensor> {
        self.im2col_with(kernel_size, PatchOptions::new())
    }

    /// [`im2col`](Self::im2col) with optional arguments.
    #[track_caller]
    pub fn im2col_with(
        &self,
        kernel_size: impl AsRef<[i64]>,
        options: impl Into<PatchOptions>,
    ) -> Result<Tensor> {
        let op = Op::new("im2col");
        check(op, self, 3)?;
        let image = &self.sizes()[self.rank() - 2..];
        op.call(Unfold(axes(op, image, kernel_size.as_ref(), &options.into())?), self)
    }

    /// Adds up columns of patches, as [`im2col`](Self::im2col) gives them, in an image whose height and
    /// width are `output_size`.
    #[track_caller]
    #[doc(alias = "fold")]
    pub fn col2im(
        &self,
        output_size: impl AsRef<[i64]>,
        kernel_size: impl AsRef<[i64]>,
    ) -> Result<Tensor> {
        self.col2im_with(output_size, kernel_size, PatchOptions::new())
    }

    /// [`col2im`](Self::col2im) with optional arguments.
    #[track_caller]
    pub fn col2im_with(
        &self,
        output_size: impl AsRef<[i64]>,
        kernel_size: impl AsRef<[i64]>,
        options: impl Into<PatchOptions>,
    ) -> Result<Tensor> {
        let (op, sizes) = (Op::new("col2im"), self.sizes());
        check(op, self, 2)?;
        let axes @ [rows, columns] =
            axes(op, output_size.as_ref(), kernel_size.as_ref(), &options.into())?;
        let (area, count) = (rows.kernel * columns.kernel, rows.count * columns.count);
        ensure!(
            op,
            sizes[sizes.len() - 2] % area == 0 && sizes[sizes.len() - 1] == count,
            Shape,
            "expected {count} columns whose length is a multiple of {area}, got sizes {sizes:?}"
        );
        op.call(Fold(axes), self)
    }
}

/// Checks a tensor that has `rank` dimensions and perhaps a batch.
fn check(op: Op, x: &Tensor, rank: usize) -> Result<()> {
    if x.dtype() != ScalarType::Bool {
        op.check_floating(x.dtype().to_real())?;
    }
    let sizes = x.sizes();
    let fits = (rank..=rank + 1).contains(&x.rank()) && !sizes[x.rank() - rank..].contains(&0);
    ensure!(op, fits, Shape, "expected {rank} sizes above 0, perhaps after a batch, got {sizes:?}");
    Ok(())
}

/// The patches along the height or the width. As in patches.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Axis {
    size: i64,
    count: i64,
    kernel: i64,
    stride: i64,
    padding: i64,
    dilation: i64,
}

fn axes(op: Op, image: &[i64], kernel: &[i64], options: &PatchOptions) -> Result<[Axis; 2]> {
    let pair = |name: &str, values: &[i64], least: i64| {
        let (&[first @ second] | &[first, second]) = values else {
            bail!(op, InvalidArgument, "the {name} {values:?} does not suit 2 dimensions");
        };
        let most = i32::MAX.into();
        let fits = values.iter().all(|value| (least..=most).contains(value));
        ensure!(
            op,
            fits,
            InvalidArgument,
            "the {name} must be from {least} to {most}, and is {values:?}"
        );
        Ok([first, second])
    };
    let (image, kernel) = (pair("image size", image, 0)?, pair("kernel size", kernel, 1)?);
    let (stride, padding) =
        (pair("stride", &options.stride, 1)?, pair("padding", &options.padding, 0)?);
    let dilation = pair("dilation", &options.dilation, 1)?;
    let axes = [0, 1].map(|dim| {
        let [size, kernel, stride, padding, dilation] =
            [image, kernel, stride, padding, dilation].map(|pair| pair[dim]);
        let count = (size + 2 * padding - (kernel - 1) * dilation - 1).div_euclid(stride) + 1;
        Axis { size, count, kernel, stride, padding, dilation }
    });
    ensure!(
        op,
        axes.iter().all(|axis| axis.count > 0),
        Shape,
        "an image of sizes {image:?} with the padding {padding:?} is too small for the kernel size \
         {kernel:?} with the dilation {dilation:?}"
    );
    checked_numel(op, &axes.map(|axis| axis.count))?;
    Ok(axes)
}

/// A copy of a strided view of the padded image.
struct Unfold([Axis; 2]);

impl Primitive for Unfold {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, x: &Array) -> Result<Array> {
        let ([rows, columns], leading) = (self.0, x.rank() - 2);
        let with = |last: &[i64]| Dims::from_iter(x.sizes()[..leading].iter().chain(last).copied());
        let mut padded = x.clone();
        if rows.padding > 0 || columns.padding > 0 {
            let sizes = with(&self.0.map(|axis| axis.size + 2 * axis.padding));
            padded = op.full(&sizes, 0.into(), x.options())?;
            let inside = padded.part(leading, rows.padding, rows.size, 1);
            op.copy(&inside.part(leading + 1, columns.padding, columns.size, 1), x)?;
        }
        let sizes = with(&[rows.kernel, columns.kernel, rows.count, columns.count]);
        let out = op.empty(&sizes, x.dtype(), x.device())?;
        if !out.is_empty() {
            let mut strides = Dims::from_slice(&padded.strides()[..leading]);
            let steps = [rows.dilation, columns.dilation, rows.stride, columns.stride];
            for (at, step) in steps.into_iter().enumerate() {
                let moves = sizes[leading + at] > 1;
                strides.push(if moves { step * padded.strides()[leading + at % 2] } else { 0 });
            }
            op.copy(&out, &padded.restride(sizes, strides, padded.storage_offset()))?;
        }
        let mut sizes = with(&[rows.count * columns.count]);
        sizes[leading - 1] *= rows.kernel * columns.kernel;
        op.view(&out, &sizes)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let axes = self.0;
        d.of(0, [], move |grad, []| Op::new("backward").call(Fold(axes), grad));
    }
}

/// The transpose of [`Unfold`].
struct Fold([Axis; 2]);

#[cfg(feature = "cuda")]
pub(super) static KERNELS: crate::gpu::Kernels =
    crate::gpu::Kernels::new("patches.hip", include_str!("patches.hip"), &["fold"])
        .with_dtypes(crate::base::dispatch::FLOATING);

impl Primitive for Fold {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: &Array) -> Result<Array> {
        let [rows, columns] = self.0;
        let mut sizes = Dims::from_slice(&input.sizes()[..input.rank() - 1]);
        sizes[input.rank() - 2] /= rows.kernel * columns.kernel;
        sizes.extend([rows.size, columns.size]);
        let dtype = match input.dtype() {
            ScalarType::Bool => ScalarType::Float,
            dtype if input.is_cpu() => dtype.op_math(),
            dtype => dtype,
        };
        let out = op.empty(&sizes, dtype, input.device())?;
        if dtype.is_complex() {
            for (out, part) in out.parts().iter().zip(&input.parts()) {
                op.copy(out, &self.run(op, part)?)?;
            }
        } else if !out.is_empty() {
            self.add_up(op, &out, &op.contiguous(&op.cast(input, dtype)?)?)?;
        }
        op.cast(&out, input.dtype())
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let axes = self.0;
        d.of(0, [], move |grad, []| Op::new("backward").call(Unfold(axes), grad));
    }
}

impl Fold {
    fn add_up(&self, op: Op, out: &Array, patches: &Array) -> Result<()> {
        if out.is_cpu() {
            return dispatch!(op, out.dtype(), [Float, Double], T => {
                borrow(op, [out], [patches], |[out], [patches]| self.on_cpu::<T>(out.slice(), patches.slice()))
            });
        }
        on_gpu!(op, {
            let (gpu, [rows, columns], count) = (op.launcher(out.device())?, self.0, out.numel());
            let kernel = gpu.kernel(&KERNELS, "fold", out.dtype())?;
            let mut launch = gpu.launch(kernel, crate::gpu::blocks(count as usize, 256), 256);
            // SAFETY: both tensors are contiguous, with the sizes that the axes give.
            unsafe { launch.writing(out).reading(patches).arg(rows).arg(columns).arg(count).run() }
        })
    }

    fn on_cpu<A: Wide>(&self, out: &mut [A], patches: &[A]) {
        let [rows, columns] = self.0;
        let length = (rows.kernel * columns.kernel * rows.count * columns.count) as usize;
        parallel_chunks(out, (rows.size * columns.size) as usize, GRAIN / length, |plane, out| {
            out.fill(A::zero());
            let lines = patches[plane * length..][..length].chunks_exact(columns.count as usize);
            for (number, line) in (0..).zip(lines) {
                let (tap, row) = (number / rows.count, number % rows.count);
                let y = row * rows.stride + tap / columns.kernel * rows.dilation - rows.padding;
                if !(0..rows.size).contains(&y) {
                    continue;
                }
                let out = &mut out[(y * columns.size) as usize..][..columns.size as usize];
                let first = tap % columns.kernel * columns.dilation - columns.padding;
                for (column, &value) in (0..).zip(line) {
                    if let Some(sum) = out.get_mut((first + column * columns.stride) as usize) {
                        *sum += value;
                    }
                }
            }
        });
    }
}
