//! Differences of neighbours, and derivatives estimated from them.

use super::fractional;
use crate::base::op::{During, Op, composite, ensure};
use crate::base::shape::Dims;
use crate::{Result, ScalarType, Tensor, cat, full, promote_types};

/// The optional arguments of [`Tensor::diff_with`].
#[derive(Clone, Copy, Debug)]
pub struct DiffOptions<'a> {
    order: i64,
    dim: i64,
    prepend: Option<&'a Tensor>,
    append: Option<&'a Tensor>,
}

impl<'a> DiffOptions<'a> {
    /// The first difference along the last dimension.
    pub fn new() -> Self {
        Self { order: 1, dim: -1, prepend: None, append: None }
    }

    /// Takes the difference this many times over. As in PyTorch, 0 gives a copy of the tensor, with
    /// nothing joined to it.
    #[must_use]
    #[doc(alias = "n")]
    pub fn with_order(mut self, order: i64) -> Self {
        self.order = order;
        self
    }

    /// Sets the dimension to take differences along.
    #[must_use]
    pub fn with_dim(mut self, dim: i64) -> Self {
        self.dim = dim;
        self
    }

    /// First joins these entries to the start of the dimension.
    #[must_use]
    pub fn with_prepend(mut self, prepend: impl Into<Option<&'a Tensor>>) -> Self {
        self.prepend = prepend.into();
        self
    }

    /// First joins these entries to the end of the dimension.
    #[must_use]
    pub fn with_append(mut self, append: impl Into<Option<&'a Tensor>>) -> Self {
        self.append = append.into();
        self
    }
}

impl Default for DiffOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

/// The optional arguments of [`Tensor::gradient_with`]. It converts from a dimension or a list of them.
#[derive(Clone, Debug)]
pub struct GradientOptions {
    dims: Option<Dims>,
    spacing: Spacing,
    edge_order: i64,
}

#[derive(Clone, Debug)]
enum Spacing {
    Same(f64),
    Each(Vec<f64>),
    Coordinates(Vec<Tensor>),
}

impl GradientOptions {
    /// Every dimension, with samples that are 1 apart, and estimates of the first order at the edges.
    pub fn new() -> Self {
        Self { dims: None, spacing: Spacing::Same(1.0), edge_order: 1 }
    }

    /// Gives only the derivative along one dimension.
    #[must_use]
    pub fn with_dim(self, dim: i64) -> Self {
        self.with_dims([dim])
    }

    /// Gives only the derivatives along these dimensions.
    #[must_use]
    pub fn with_dims(mut self, dims: impl AsRef<[i64]>) -> Self {
        self.dims = Some(Dims::from_slice(dims.as_ref()));
        self
    }

    /// Sets the distance between neighbouring samples, in every dimension.
    #[must_use]
    pub fn with_spacing(mut self, spacing: f64) -> Self {
        self.spacing = Spacing::Same(spacing);
        self
    }

    /// Sets a distance between neighbouring samples for each of the dimensions.
    #[must_use]
    pub fn with_spacings(mut self, spacings: impl AsRef<[f64]>) -> Self {
        self.spacing = Spacing::Each(spacings.as_ref().to_vec());
        self
    }

    /// Gives a vector of the samples' positions for each of the dimensions, in place of a spacing.
    #[must_use]
    pub fn with_coordinates(mut self, coordinates: &[impl AsRef<Tensor>]) -> Self {
        self.spacing =
            Spacing::Coordinates(coordinates.iter().map(|x| x.as_ref().clone()).collect());
        self
    }

    /// Estimates the derivative at an edge from a line (1) or a parabola (2).
    #[must_use]
    pub fn with_edge_order(mut self, edge_order: i64) -> Self {
        self.edge_order = edge_order;
        self
    }
}

impl Default for GradientOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<i64> for GradientOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl<const N: usize> From<[i64; N]> for GradientOptions {
    fn from(dims: [i64; N]) -> Self {
        Self::new().with_dims(dims)
    }
}

impl Tensor {
    /// `x[i + 1] - x[i]` along the last dimension. For bools it says whether the two differ.
    #[track_caller]
    pub fn diff(&self) -> Result<Tensor> {
        self.diff_with(DiffOptions::new())
    }

    /// [`diff`](Self::diff) with optional arguments.
    #[track_caller]
    pub fn diff_with<'a>(&self, options: impl Into<DiffOptions<'a>>) -> Result<Tensor> {
        let DiffOptions { order, dim, prepend, append } = options.into();
        composite("diff", |op| {
            ensure!(op, order >= 0, InvalidArgument, "the order must not be negative, got {order}");
            let (axis, sizes) = (op.axis(dim, self.rank())?, self.sizes());
            let parts = Vec::from_iter([prepend, Some(self), append].into_iter().flatten());
            for part in parts.iter().map(|part| part.sizes()) {
                let fits = part.len() == sizes.len()
                    && (0..sizes.len()).all(|at| at == axis || part[at] == sizes[at]);
                ensure!(op, fits, Shape, "cannot join {part:?} to {sizes:?} along dimension {dim}");
            }
            let x = if order == 0 || parts.len() == 1 { self.clone() } else { cat(&parts, dim)? };
            if order == 0 || order >= x.size(dim)? || x.is_empty() {
                return x.slice(dim, order..)?.deep_clone();
            }
            // Each order magnifies the rounding errors of the last.
            let wide = if order > 1 { x.to(x.dtype().op_math())? } else { x.clone() };
            (0..order).try_fold(wide, |x, _| differences(&x, dim, 1))?.to(x.dtype())
        })
    }

    /// Estimates, for each dimension, the derivative of the function that these are samples of. Each
    /// estimate is the slope of the parabola through a sample and its two neighbours. Integers give the
    /// default dtype. For the gradients of a computation, see [`autograd`](crate::autograd).
    ///
    /// ```
    /// let squares = aten::Tensor::from_slice(&[0.0_f32, 1.0, 4.0, 9.0], [4])?;
    /// assert_eq!(squares.gradient()?[0].to_vec::<f32>()?, [1.0, 2.0, 4.0, 5.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn gradient(&self) -> Result<Vec<Tensor>> {
        self.gradient_with(GradientOptions::new())
    }

    /// [`gradient`](Self::gradient) with optional arguments.
    #[track_caller]
    pub fn gradient_with(&self, options: impl Into<GradientOptions>) -> Result<Vec<Tensor>> {
        let GradientOptions { dims, spacing, edge_order } = options.into();
        composite("gradient", |op| {
            if matches!(self.dtype(), ScalarType::Bool | ScalarType::Byte) {
                return Err(op.unsupported(self.dtype()));
            }
            let known = matches!(edge_order, 1 | 2);
            ensure!(op, known, InvalidArgument, "edge_order must be 1 or 2, got {edge_order}");
            let dims = dims.unwrap_or_else(|| (0..self.dim()).collect());
            let axes = dims.iter().map(|&dim| op.axis(dim, self.rank()));
            let axes = axes.collect::<Result<Vec<_>>>()?;
            let steps = match &spacing {
                Spacing::Same(step) => vec![Step::Even(*step); axes.len()],
                Spacing::Each(steps) => steps.iter().copied().map(Step::Even).collect(),
                Spacing::Coordinates(vectors) => vectors.iter().map(Step::Between).collect(),
            };
            let (wanted, given) = (axes.len(), steps.len());
            ensure!(op, given == wanted, Shape, "expected {wanted} spacings, got {given}");
            let along = |(at, &axis): (usize, &usize)| {
                ensure!(
                    op,
                    !axes[..at].contains(&axis),
                    Index,
                    "{dims:?} has dimension {axis} twice"
                );
                derivative(op, self, axis, steps[at], edge_order)
            };
            axes.iter().enumerate().map(along).collect()
        })
    }
}

/// `x[i + gap] - x[i]` along `dim`.
fn differences(x: &Tensor, dim: i64, gap: i64) -> Result<Tensor> {
    let (later, earlier) = (x.slice(dim, gap..)?, x.slice(dim, ..-gap)?);
    if x.dtype() == ScalarType::Bool { later ^ earlier } else { later - earlier }
}

/// The spacing along one dimension.
#[derive(Clone, Copy)]
enum Step<'a> {
    Even(f64),
    Between(&'a Tensor),
}

fn derivative(op: Op, y: &Tensor, axis: usize, step: Step<'_>, edge_order: i64) -> Result<Tensor> {
    let (dim, count) = (axis as i64, y.sizes()[axis]);
    let least = edge_order + 1;
    ensure!(
        op,
        count >= least,
        Shape,
        "expected {least} samples along dimension {dim}, got {count}"
    );
    let (dtype, widths) = match step {
        Step::Even(step) => {
            let dtype = fractional(y.dtype());
            (dtype, full([], step, (dtype.op_math().to_real(), y.device()))?.expand([count - 1])?)
        }
        Step::Between(x) => {
            op.check_same_device(y.array(), x.array())?;
            let sizes = x.sizes();
            ensure!(
                op,
                sizes == [count],
                Shape,
                "expected {count} coordinates, got sizes {sizes:?}"
            );
            let dtype = fractional(promote_types(y.dtype(), x.dtype()).during(op)?);
            (dtype, differences(&x.to(x.dtype().op_math())?, 0, 1)?.to(dtype.op_math())?)
        }
    };
    let mut line = vec![1; y.rank() - axis];
    line[0] = count - 1;
    let (y, widths) = (y.to(dtype.op_math())?, widths.view(line)?);

    // The slope of the chord from each sample in a range to the next, and half the second derivative of
    // the parabola through it and the next two.
    let slopes = |from: i64, to: i64| {
        differences(&y.slice(dim, from..to + 1)?, dim, 1)? / widths.slice(0, from..to)
    };
    let bends = |from: i64, to: i64| {
        let spans = (widths.slice(0, from..to)? + widths.slice(0, from + 1..to + 1))?;
        differences(&slopes(from, to + 1)?, dim, 1)? / spans
    };
    let inner = count - 2;
    let middle = match step {
        Step::Even(step) => differences(&y, dim, 2)? / (2.0 * step),
        Step::Between(_) => slopes(0, inner)? + bends(0, inner)? * widths.slice(0, ..inner),
    }?;
    let (mut first, mut last) = (slopes(0, 1)?, slopes(inner, inner + 1)?);
    if edge_order == 2 {
        first = (first - bends(0, 1)? * widths.slice(0, ..1))?;
        last = (last + bends(inner - 1, inner)? * widths.slice(0, inner..))?;
    }
    cat(&[first, middle, last], dim)?.to(dtype)
}
