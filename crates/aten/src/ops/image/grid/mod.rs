//! Sampling an image or a volume at the points of a grid.

mod cpu;
#[cfg(feature = "cuda")]
pub(super) mod gpu;
mod sampler;

use self::sampler::{Sample, Sampler};
use super::Interpolation;
use crate::base::op::{Op, bail, composite, ensure};
use crate::base::shape::{Dims, checked_numel};
use crate::tensor::Precision;
use crate::{Result, Tensor, autocast_dtype};

/// What [`Tensor::grid_sample_with`] finds outside its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GridPadding {
    /// Zeros.
    #[default]
    Zeros,
    /// The nearest element.
    Border,
    /// The input's mirror image about -1 and 1, again and again.
    Reflection,
}

/// The optional arguments of [`Tensor::grid_sample_with`]. It converts from an [`Interpolation`] and from a
/// [`GridPadding`].
#[derive(Clone, Copy, Debug)]
pub struct GridSampleOptions {
    mode: Interpolation,
    padding: GridPadding,
    align_corners: bool,
}

impl GridSampleOptions {
    /// Linear interpolation, with zeros outside, where -1 and 1 are the outer edges of the input.
    pub fn new() -> Self {
        Interpolation::Linear.into()
    }

    /// Chooses the nearest element, or a linear or a cubic interpolation.
    #[must_use]
    pub fn with_mode(mut self, mode: Interpolation) -> Self {
        self.mode = mode;
        self
    }

    /// Sets what lies outside the input.
    #[must_use]
    pub fn with_padding_mode(mut self, padding: GridPadding) -> Self {
        self.padding = padding;
        self
    }

    /// Makes -1 and 1 the centres of the first and the last element.
    #[must_use]
    pub fn with_align_corners(mut self, align_corners: bool) -> Self {
        self.align_corners = align_corners;
        self
    }
}

impl Default for GridSampleOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Interpolation> for GridSampleOptions {
    fn from(mode: Interpolation) -> Self {
        Self { mode, padding: GridPadding::Zeros, align_corners: false }
    }
}

impl From<GridPadding> for GridSampleOptions {
    fn from(padding: GridPadding) -> Self {
        Self::new().with_padding_mode(padding)
    }
}

impl Tensor {
    /// The values of images `[N, C, H, W]` at the points of a grid `[N, rows, columns, 2]`, as
    /// `[N, C, rows, columns]`. Volumes and their grids have one more dimension.
    ///
    /// A point is `(x, y)` or `(x, y, z)`, where `x` runs from -1 to 1 along the last dimension. On a GPU the
    /// input's gradient is added up in any order, unless [`set_deterministic`](crate::set_deterministic) is on.
    #[track_caller]
    #[doc(alias = "grid_sampler", alias = "grid_sampler_2d", alias = "grid_sampler_3d")]
    pub fn grid_sample(&self, grid: &Tensor) -> Result<Tensor> {
        self.grid_sample_with(grid, GridSampleOptions::new())
    }

    /// [`grid_sample`](Self::grid_sample) with optional arguments.
    #[track_caller]
    pub fn grid_sample_with(
        &self,
        grid: &Tensor,
        options: impl Into<GridSampleOptions>,
    ) -> Result<Tensor> {
        sample(Op::new("grid_sample"), [self, grid], options.into())
    }
}

fn sample(op: Op, [x, grid]: [&Tensor; 2], options: GridSampleOptions) -> Result<Tensor> {
    // On a GPU, autocast keeps its narrow dtype only if both tensors have it.
    let is_narrow = |tensor: &Tensor| Some(tensor.dtype()) == autocast_dtype(tensor.device());
    let widens = x.is_cpu() || !is_narrow(x) || !is_narrow(grid);
    let [dtype, other] = [x, grid].map(|tensor| {
        Precision::Full.dtype_for(tensor).filter(|_| widens).unwrap_or(tensor.dtype())
    });
    op.check_floating(dtype)?;
    ensure!(op, dtype == other, Dtype, "expected tensors of one dtype, got {dtype} and {other}");
    op.check_same_device(x.array(), grid.array())?;
    let (sizes, got, dims) = (x.sizes(), grid.sizes(), x.dim() - 2);
    ensure!(
        op,
        (2..=3).contains(&dims) && !sizes[2..].contains(&0),
        Shape,
        "expected a batch of images or volumes that are not empty, got sizes {sizes:?}"
    );
    let fits = got.len() == sizes.len() && got[0] == sizes[0] && got.last() == Some(&dims);
    ensure!(op, fits, Shape, "a grid of sizes {got:?} does not suit an input of sizes {sizes:?}");
    let GridSampleOptions { mode, padding, align_corners } = options;
    let taps = match mode {
        Interpolation::Nearest | Interpolation::NearestExact => 1,
        Interpolation::Linear => 2,
        Interpolation::Cubic if dims == 2 => 4,
        _ => bail!(op, InvalidArgument, "the mode {mode:?} cannot sample {dims} dimensions"),
    };
    let mut extents = [1; 3];
    extents.iter_mut().zip(sizes[2..].iter().rev()).for_each(|(extent, &size)| *extent = size);
    let sampler =
        Sampler { dims: dims as usize, extents, taps, padding, align_corners, orders: [0; 3] };
    op.composite(|| {
        let wide = dtype.op_math();
        op.call(Sample(sampler), (&x.to(wide)?, &grid.to(wide)?))?.to(dtype)
    })
}

/// The grid with which [`Tensor::grid_sample`] applies affine maps, and gives a result of sizes `size`.
///
/// `theta` has sizes `[N, 2, 3]` for images and `[N, 3, 4]` for volumes, and takes a point of the result to
/// one of the input. `align_corners` should be the same as in the sampling.
#[track_caller]
#[doc(alias = "affine_grid_generator")]
pub fn affine_grid(theta: &Tensor, size: impl AsRef<[i64]>, align_corners: bool) -> Result<Tensor> {
    let size = size.as_ref();
    composite("affine_grid", |op| {
        op.check_floating(theta.dtype())?;
        let is_sized = checked_numel(op, size)? > 0 && (4..=5).contains(&size.len());
        ensure!(op, is_sized, Shape, "expected 4 or 5 sizes above 0, got {size:?}");
        let (dims, got) = (size.len() as i64 - 2, theta.sizes());
        let wanted = [size[0], dims, dims + 1];
        ensure!(
            op,
            got == wanted,
            Shape,
            "sizes {size:?} need matrices of sizes {wanted:?}, not {got:?}"
        );

        // Sums of broadcast columns keep every bit, where a matrix product might use TF32.
        let wide = theta.to(theta.dtype().op_math())?;
        let mut spread = Dims::from_elem(1, size.len());
        (spread[0], spread[size.len() - 1]) = (size[0], dims);
        let column = |at: i64| wide.select(2, at)?.reshape(&spread);
        let mut grid = column(dims)?;
        for (at, &count) in (0..).zip(size[2..].iter().rev()) {
            let span = if align_corners { (count - 1).max(1) } else { count };
            let places = (((crate::arange(count, wide.options())? * 2)? - (count - 1))? / span)?;
            let mut along = Dims::from_elem(1, at as usize + 2);
            along[0] = count;
            grid = (grid + places.view(along)? * column(at))?;
        }
        grid.to(theta.dtype())
    })
}
