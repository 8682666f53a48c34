//! Counting the elements that fall in each of some bins.

mod options;

pub use self::options::{BincountOptions, Bins, HistogramOptions};
use super::SearchOptions;
use crate::ScalarType::{Double, Float, Half, Long};
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::{Dims, checked_numel};
use crate::{Result, Tensor, arange, full, ones, stack, r#where, zeros};

impl Tensor {
    /// How often each number from 0 to the greatest occurs in this vector of integers, as int64. None
    /// may be negative.
    ///
    /// On a GPU this waits for the greatest, and is an error inside a capture.
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[3, 0, 3], [3])?;
    /// assert_eq!(x.bincount()?.to_vec::<i64>()?, [1, 0, 0, 2]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn bincount(&self) -> Result<Tensor> {
        self.bincount_with(BincountOptions::new())
    }

    /// [`bincount`](Self::bincount) with optional arguments.
    #[track_caller]
    pub fn bincount_with<'a>(&self, options: impl Into<BincountOptions<'a>>) -> Result<Tensor> {
        let BincountOptions { weights, minlength } = options.into();
        composite("bincount", |op| {
            let (sizes, dtype) = (self.sizes(), self.dtype());
            ensure!(op, dtype.is_integral(), Dtype, "expected integers, got {dtype}");
            ensure!(op, sizes.len() == 1, Shape, "expected a vector, got sizes {sizes:?}");
            ensure!(op, minlength >= 0, InvalidArgument, "minlength is negative: {minlength}");
            if self.is_empty() {
                return zeros([minlength], (Long, self.device()));
            }
            let given = weights.map_or(sizes, Tensor::sizes);
            ensure!(
                op,
                given == sizes,
                Shape,
                "expected weights of sizes {sizes:?}, got {given:?}"
            );
            let bins = self.to(Long)?;
            let ends = stack(&[bins.amin()?, bins.amax()?], 0)?.to_vec::<i64>()?;
            ensure!(op, ends[0] >= 0, InvalidArgument, "an element is negative: {}", ends[0]);
            let weights = weights.map(|w| w.to(if w.dtype() == Float { Float } else { Double }));
            tally(&bins, minlength.max(ends[1].saturating_add(1)), weights.transpose()?)
        })
    }

    /// The number of elements in each bin, and the edges of the bins, both in this floating-point
    /// dtype. A bin has its lower edge, and the last has its upper edge too. NaN and the elements
    /// outside the edges are left out. No histogram has a gradient.
    ///
    /// Bins of equal width need a finite range. If that comes from the elements, a GPU reports a bad one
    /// at the next synchronisation.
    ///
    /// ```
    /// let (counts, edges) = aten::Tensor::from_slice(&[0.0_f32, 1.0, 1.0, 4.0], [4])?.histogram(2)?;
    /// assert_eq!(counts.to_vec::<f32>()?, [3.0, 1.0]);
    /// assert_eq!(edges.to_vec::<f32>()?, [0.0, 2.0, 4.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn histogram<'a>(&self, bins: impl Into<Bins<'a>>) -> Result<(Tensor, Tensor)> {
        self.histogram_with(bins, HistogramOptions::new())
    }

    /// [`histogram`](Self::histogram) with optional arguments.
    #[track_caller]
    pub fn histogram_with<'a, 'b>(
        &self,
        bins: impl Into<Bins<'a>>,
        options: impl Into<HistogramOptions<'b>>,
    ) -> Result<(Tensor, Tensor)> {
        let (bins, options) = (bins.into(), options.into());
        composite("histogram", |op| {
            let (counts, mut edges) =
                histogram(op, &self.reshape([self.numel(), 1])?, &[bins], &options)?;
            Ok((counts, edges.remove(0)))
        })
    }

    /// The [`histogram`](Self::histogram) of points whose coordinates lie along the last dimension. It has
    /// a dimension for each coordinate, as `bins` and the edges have an item.
    #[track_caller]
    pub fn histogramdd<'a>(
        &self,
        bins: impl IntoIterator<Item = impl Into<Bins<'a>>>,
    ) -> Result<(Tensor, Vec<Tensor>)> {
        self.histogramdd_with(bins, HistogramOptions::new())
    }

    /// [`histogramdd`](Self::histogramdd) with optional arguments.
    #[track_caller]
    pub fn histogramdd_with<'a, 'b>(
        &self,
        bins: impl IntoIterator<Item = impl Into<Bins<'a>>>,
        options: impl Into<HistogramOptions<'b>>,
    ) -> Result<(Tensor, Vec<Tensor>)> {
        let (bins, options) = (Vec::from_iter(bins.into_iter().map(Into::into)), options.into());
        composite("histogramdd", |op| {
            let (sizes, axes) = (self.sizes(), bins.len() as i64);
            let fits = sizes.len() >= 2 && sizes.last() == Some(&axes);
            ensure!(op, fits, Shape, "expected points of {axes} coordinates, got sizes {sizes:?}");
            let batch = &sizes[..sizes.len() - 1];
            let given = options.weights.map_or(batch, Tensor::sizes);
            let fits = given == batch || (given.is_empty() && batch == [1]);
            ensure!(op, fits, Shape, "expected weights of sizes {batch:?}, got {given:?}");
            histogram(op, &self.flatten(0, -2)?, &bins, &options)
        })
    }

    /// The counts of a [`histogram`](Self::histogram) with `bins` of equal width, in this dtype, which
    /// may be an integer. It finds an element's bin by a division, so one that is within rounding of
    /// an edge may fall on its other side.
    #[track_caller]
    pub fn histc(&self, bins: i64) -> Result<Tensor> {
        self.histc_with(bins, HistogramOptions::new())
    }

    /// [`histc`](Self::histc) with optional arguments. A range whose ends are equal stands for that of the
    /// elements.
    #[track_caller]
    pub fn histc_with<'a>(
        &self,
        bins: i64,
        options: impl Into<HistogramOptions<'a>>,
    ) -> Result<Tensor> {
        let options = options.into();
        composite("histc", |op| {
            let x = self.detach().reshape([self.numel()])?;
            let weights = checked_weights(op, &x, &options)?;
            let x = if x.dtype().is_integral() { x.to(Double)? } else { x };
            op.check_floating(x.dtype())?;
            check_count(op, bins)?;
            let given = range(op, &options, 0, 1)?.unwrap_or([0.0; 2]);
            let given = Some(given).filter(|[low, high]| low != high || x.is_empty());
            let [low, high] = outer_edges(op, &x, given, 1.0)?;

            // These are ATen's steps, each rounded to the dtype, so that ties fall on the same side.
            let (offsets, width) = ((&x - &low)?, (&high - &low)?);
            let count = full([], bins, (Double, x.device()))?.to(x.dtype())?;
            let mut places = (&offsets * count / &width)?;
            if x.dtype() == Half {
                let wide = (offsets.to(Float)? * bins / &width)?;
                places = r#where(&places.isfinite()?, places, wide)?;
            }
            let inside = (x.ge(low)? & x.le(high))?;
            let places = r#where(&inside, places.to(Long)?.clamp(0, bins - 1), bins)?;
            let counts = tally(&places, bins.saturating_add(1), weights)?.slice(0, ..bins)?;
            match options.density {
                true => (counts.to(Double)? * bins / counts.sum()? / width)?.to(self.dtype()),
                false => counts.to(self.dtype()),
            }
        })
    }
}

/// For each of `length` bins, the sum of the weights of its elements, or else their number.
fn tally(bins: &Tensor, length: i64, weights: Option<Tensor>) -> Result<Tensor> {
    let weights = match weights {
        Some(weights) => weights,
        None => ones([], bins.options())?.expand(bins.sizes())?,
    };
    zeros([length], (weights.dtype(), bins.device()))?.scatter_add_(0, bins, &weights).cloned()
}

/// The histogram of the rows of a matrix.
fn histogram(
    op: Op,
    points: &Tensor,
    bins: &[Bins<'_>],
    options: &HistogramOptions<'_>,
) -> Result<(Tensor, Vec<Tensor>)> {
    op.check_floating(points.dtype())?;
    let weights = checked_weights(op, points, options)?;
    let coordinates = points.detach().t()?.contiguous()?.unbind(0)?;
    let edges = coordinates
        .iter()
        .zip(bins)
        .enumerate()
        .map(|(axis, (x, &each))| edges_of(op, x, each, range(op, options, axis, bins.len())?));
    let edges = edges.collect::<Result<Vec<_>>>()?;
    let sizes = Dims::from_iter(edges.iter().map(|edges| edges.numel() - 1));
    let total = checked_numel(op, &sizes)?;

    // Points that are in no bin are counted in one more.
    let mut places = zeros([points.size(0)?], (Long, points.device()))?;
    let mut inside = places.eq(0)?;
    for ((x, edges), &size) in coordinates.iter().zip(&edges).zip(&sizes) {
        inside = (inside & (x.ge(edges.select(0, 0))? & x.le(edges.select(0, size))))?;
        let right = SearchOptions::new().with_right(true);
        places = (x.bucketize_with(&edges.slice(0, 1..size)?, right)? + places * size)?;
    }
    let places = r#where(&inside, places, total)?;
    let counts =
        tally(&places, total.saturating_add(1), weights)?.slice(0, ..total)?.view(sizes)?;
    if !options.density {
        return Ok((counts.to(points.dtype())?, edges));
    }
    let wide = points.dtype().op_math();
    let mut density = (counts.to(wide)? / counts.sum())?;
    for (axis, edges) in edges.iter().enumerate() {
        let mut line = vec![1; bins.len() - axis];
        line[0] = -1;
        density = (density / edges.to(wide)?.diff()?.view(line))?;
    }
    Ok((density.to(points.dtype())?, edges))
}

/// A vector with a weight for each entry of `points`, in the dtype that they are added in.
fn checked_weights(
    op: Op,
    points: &Tensor,
    options: &HistogramOptions<'_>,
) -> Result<Option<Tensor>> {
    let Some(weights) = options.weights else { return Ok(None) };
    op.check_same_dtype(points.array(), weights.array())?;
    let (count, sizes) = (points.size(0)?, weights.sizes());
    ensure!(op, weights.numel() == count, Shape, "expected {count} weights, got sizes {sizes:?}");
    weights.detach().reshape([count])?.to(weights.dtype().op_math()).map(Some)
}

fn check_count(op: Op, bins: i64) -> Result<()> {
    ensure!(op, bins > 0, InvalidArgument, "expected at least one bin, got {bins}");
    Ok(())
}

/// The range that the options give one of `axes`.
fn range(
    op: Op,
    options: &HistogramOptions<'_>,
    axis: usize,
    axes: usize,
) -> Result<Option<[f64; 2]>> {
    let Some(range) = &options.range else { return Ok(None) };
    let wanted = 2 * axes;
    ensure!(
        op,
        range.len() == wanted,
        Shape,
        "expected a range of {wanted} numbers, got {range:?}"
    );
    Ok(Some([range[2 * axis], range[2 * axis + 1]]))
}

/// The ends of the `given` range, or else of the elements, as tensors like them. Equal ends are each moved
/// out by `margin`.
fn outer_edges(op: Op, x: &Tensor, given: Option<[f64; 2]>, margin: f64) -> Result<[Tensor; 2]> {
    if let Some([low, high]) = given.or(x.is_empty().then_some([0.0, 1.0])) {
        let fits = low.is_finite() && high.is_finite() && low <= high;
        ensure!(op, fits, InvalidArgument, "expected a finite, rising range, got {low} to {high}");
        let margin = if low == high { margin } else { 0.0 };
        let edge = |value: f64| full([], value, (x.dtype(), x.device()));
        return Ok([edge(low - margin)?, edge(high + margin)?]);
    }
    let (low, high) = x.aminmax()?;
    let valid = (low.isfinite()? & high.isfinite())?;
    let widens = (valid.assert_async("the range of the elements is not finite")? & low.eq(&high))?;
    Ok([r#where(&widens, &low - margin, &low)?, r#where(&widens, &high + margin, &high)?])
}

/// The edges of the bins for the vector `x`.
fn edges_of(op: Op, x: &Tensor, bins: Bins<'_>, range: Option<[f64; 2]>) -> Result<Tensor> {
    match bins {
        Bins::Edges(edges) => {
            op.check_same_dtype(x.array(), edges.array())?;
            op.check_same_device(x.array(), edges.array())?;
            let sizes = edges.sizes();
            let fits = sizes.len() == 1 && sizes[0] >= 2;
            ensure!(op, fits, Shape, "expected a vector of at least 2 edges, got sizes {sizes:?}");
            edges.detach().deep_clone()
        }
        // This is `linspace`, for ends that may be known only to a GPU.
        Bins::Count(count) => {
            check_count(op, count)?;
            let [low, high] =
                outer_edges(op, x, range, 0.5)?.map(|end| end.to(x.dtype().op_math()));
            let (low, high) = (low?, high?);
            let step = (&high - &low)?.div(full([], count, low.options()))?;
            let steps = arange(count.saturating_add(1), x.device())?;
            let (rising, falling) = (low + &steps * &step, high - (count - &steps)? * step);
            r#where(&steps.lt(count / 2 + count % 2)?, rising, falling)?.to(x.dtype())
        }
    }
}
