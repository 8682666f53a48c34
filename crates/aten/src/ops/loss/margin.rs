//! Losses that ask for a gap between scores or distances.

use super::check::Rule;
use super::options::options;
use super::{Reduction, promoted};
use crate::base::op::{Op, ensure};
use crate::{PairwiseDistanceOptions, Result, ScalarType, Tensor, r#where};

options! {
    /// The optional arguments of [`margin_ranking_loss_with`], [`hinge_embedding_loss_with`] and
    /// [`cosine_embedding_loss_with`].
    MarginOptions {
        /// Sets the margin, which is otherwise 1 for the hinge and 0 for the others.
        with_margin => margin: Option<f64>,
    }
}

/// The mean of `max(0, margin - target * (first - second))`, where a target of 1 ranks `first` higher and -1
/// ranks `second` higher. The tensors have one rank, and broadcast.
#[track_caller]
pub fn margin_ranking_loss(first: &Tensor, second: &Tensor, target: &Tensor) -> Result<Tensor> {
    margin_ranking_loss_with(first, second, target, MarginOptions::new())
}

/// [`margin_ranking_loss`] with optional arguments.
#[track_caller]
pub fn margin_ranking_loss_with(
    first: &Tensor,
    second: &Tensor,
    target: &Tensor,
    options: impl Into<MarginOptions>,
) -> Result<Tensor> {
    let (op, MarginOptions { reduction, margin }) =
        (Op::new("margin_ranking_loss"), options.into());
    check_ranks(op, [first, second, target])?;
    promoted(op, [first, second, target], reduction, |[first, second, target]| {
        (margin.unwrap_or(0.0) - (target * (first - second))?)?.clamp_min(0)
    })
}

/// The mean of `input` where the target is 1, and of `max(0, margin - input)` where it is -1.
#[track_caller]
pub fn hinge_embedding_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    hinge_embedding_loss_with(input, target, MarginOptions::new())
}

/// [`hinge_embedding_loss`] with optional arguments.
#[track_caller]
pub fn hinge_embedding_loss_with(
    input: &Tensor,
    target: &Tensor,
    options: impl Into<MarginOptions>,
) -> Result<Tensor> {
    let (op, MarginOptions { reduction, margin }) =
        (Op::new("hinge_embedding_loss"), options.into());
    op.check_floating(input.dtype())?;
    promoted(op, [input], reduction, |[x]| {
        let apart = (margin.unwrap_or(1.0) - x)?.clamp_min(0)?;
        r#where(&target.ne(1)?, apart, 0)? + r#where(&target.ne(-1)?, x, 0)
    })
}

/// The mean of `1 - cos` where the target is 1, and of `max(0, cos - margin)` where it is -1, for the angle
/// between each row of `first` and that of `second`. Two vectors have a target of rank 0.
#[track_caller]
pub fn cosine_embedding_loss(first: &Tensor, second: &Tensor, target: &Tensor) -> Result<Tensor> {
    cosine_embedding_loss_with(first, second, target, MarginOptions::new())
}

/// [`cosine_embedding_loss`] with optional arguments.
#[track_caller]
pub fn cosine_embedding_loss_with(
    first: &Tensor,
    second: &Tensor,
    target: &Tensor,
    options: impl Into<MarginOptions>,
) -> Result<Tensor> {
    let (op, MarginOptions { reduction, margin }) =
        (Op::new("cosine_embedding_loss"), options.into());
    let [a, b, got] = [first, second, target].map(Tensor::sizes);
    let fits = got.len() <= 1 && a.len() == got.len() + 1 && b.len() == a.len();
    ensure!(
        op,
        fits,
        Shape,
        "a target of sizes {got:?} does not suit inputs of sizes {a:?} and {b:?}"
    );
    promoted(op, [first, second], reduction, |[a, b]| {
        let square = |x: &Tensor| x.square()?.sum_with(-1)? + 1e-12;
        let cos = ((a * b)?.sum_with(-1)? / (square(a)? * square(b))?.sqrt())?;
        let apart = (&cos - margin.unwrap_or(0.0))?.clamp_min(0)?;
        r#where(&target.eq(1)?, 1 - cos, 0)? + r#where(&target.eq(-1)?, apart, 0)
    })
}

/// The mean of `log(1 + exp(-target * input))`, for targets of 1 and -1.
#[track_caller]
pub fn soft_margin_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    soft_margin_loss_with(input, target, Reduction::Mean)
}

/// [`soft_margin_loss`] with another reduction.
#[track_caller]
pub fn soft_margin_loss_with(
    input: &Tensor,
    target: &Tensor,
    reduction: Reduction,
) -> Result<Tensor> {
    super::elementwise(Op::new("soft_margin_loss"), [input, target], reduction, |x, target| {
        super::binary::log_chances(&(x * target)?)?[0].neg()
    })
}

options! {
    /// The optional arguments of [`triplet_margin_loss_with`] and [`triplet_margin_with_distance_loss`].
    TripletOptions {
        /// Sets how much further the negative should be, which is 1 otherwise.
        with_margin => margin: f64 = 1.0,
        /// Sets the order of the norm in the default distance, which is 2 otherwise.
        with_p => p: f64 = 2.0,
        /// Sets what the default distance adds to each difference, which is 1e-6 otherwise.
        with_eps => eps: f64 = 1e-6,
        /// Measures the negative from the positive, where that is nearer to it than the anchor is.
        with_swap => swap: bool = false,
    }
}

/// The mean of `max(0, d(anchor, positive) - d(anchor, negative) + margin)`, where `d` is the distance along the
/// last dimension. The tensors have one rank, and broadcast.
#[track_caller]
pub fn triplet_margin_loss(
    anchor: &Tensor,
    positive: &Tensor,
    negative: &Tensor,
) -> Result<Tensor> {
    triplet_margin_loss_with(anchor, positive, negative, TripletOptions::new())
}

/// [`triplet_margin_loss`] with optional arguments.
#[track_caller]
pub fn triplet_margin_loss_with(
    anchor: &Tensor,
    positive: &Tensor,
    negative: &Tensor,
    options: impl Into<TripletOptions>,
) -> Result<Tensor> {
    let (op, options) = (Op::new("triplet_margin_loss"), options.into());
    let distance = |a: &Tensor, b: &Tensor| {
        a.pairwise_distance_with(
            b,
            PairwiseDistanceOptions::new().with_p(options.p).with_eps(options.eps),
        )
    };
    promoted(op, [anchor, positive, negative], options.reduction, |triplet| {
        options.losses(op, options.distances(op, triplet, &distance)?)
    })
}

/// [`triplet_margin_loss_with`] for any function of two tensors as the distance.
#[track_caller]
pub fn triplet_margin_with_distance_loss(
    anchor: &Tensor,
    positive: &Tensor,
    negative: &Tensor,
    distance: impl Fn(&Tensor, &Tensor) -> Result<Tensor>,
    options: impl Into<TripletOptions>,
) -> Result<Tensor> {
    let (op, options) = (Op::new("triplet_margin_with_distance_loss"), options.into());
    // The caller's function keeps its own lines and its own autocast.
    let distances = options.distances(op, [anchor, positive, negative], &distance)?;
    op.composite(|| options.reduction.apply(options.losses(op, distances)?))
}

impl TripletOptions {
    /// The distances to the positive and to the negative.
    fn distances(
        self,
        op: Op,
        triplet @ [anchor, positive, negative]: [&Tensor; 3],
        distance: &dyn Fn(&Tensor, &Tensor) -> Result<Tensor>,
    ) -> Result<[Tensor; 2]> {
        check_ranks(op, triplet)?;
        let (near, far) = (distance(anchor, positive)?, distance(anchor, negative)?);
        let other = self.swap.then(|| distance(positive, negative)).transpose()?;
        Ok([near, if let Some(other) = other { op.composite(|| far.minimum(other))? } else { far }])
    }

    fn losses(self, op: Op, [near, far]: [Tensor; 2]) -> Result<Tensor> {
        let margin = self.margin;
        ensure!(op, margin > 0.0, InvalidArgument, "the margin must be above 0, and is {margin}");
        ((near + margin)? - far)?.clamp_min(0)
    }
}

fn check_ranks(op: Op, tensors: [&Tensor; 3]) -> Result<()> {
    let [a, b, c] = tensors.map(Tensor::sizes);
    let fits = a.len() == b.len() && b.len() == c.len();
    ensure!(op, fits, Shape, "expected tensors of one rank, got sizes {a:?}, {b:?} and {c:?}");
    Ok(())
}

options! {
    /// The optional arguments of [`multi_margin_loss_with`].
    MultiMarginOptions<'a> {
        /// Sets the power of each shortfall, which is 1 or 2.
        with_p => p: i64 = 1,
        /// Sets how much higher the label's score should be, which is 1 otherwise.
        with_margin => margin: f64 = 1.0,
        /// Gives each class a weight, which gets no gradient.
        with_weight => weight: Option<&'a Tensor>,
    }
}

/// The mean, over rows of scores, of the sum of `max(0, margin - input[label] + input[other])` over the other
/// classes, divided by the number of classes. `input` is a vector or a matrix, with an int64 label for each row.
#[track_caller]
pub fn multi_margin_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    multi_margin_loss_with(input, target, MultiMarginOptions::new())
}

/// [`multi_margin_loss`] with optional arguments.
#[track_caller]
pub fn multi_margin_loss_with<'a>(
    input: &Tensor,
    target: &Tensor,
    options: impl Into<MultiMarginOptions<'a>>,
) -> Result<Tensor> {
    let (op, MultiMarginOptions { reduction, p, margin, weight }) =
        (Op::new("multi_margin_loss"), options.into());
    let ([rows, classes], got) = (check_scores(op, input, target)?, target.sizes());
    ensure!(
        op,
        got.len() <= 1 && target.numel() == rows,
        Shape,
        "expected {rows} labels, got sizes {got:?}"
    );
    ensure!(op, p == 1 || p == 2, InvalidArgument, "the power must be 1 or 2, and is {p}");
    if let Some(got) = weight.map(Tensor::sizes) {
        let fits = got.len() <= 1 && got.iter().product::<i64>() == classes;
        ensure!(
            op,
            fits,
            Shape,
            "expected a weight for each of {classes} classes, got sizes {got:?}"
        );
    }
    promoted(op, [input], reduction, |[x]| {
        let (x, labels) = (x.reshape([rows, classes])?, target.reshape([rows, 1])?);
        let gaps = ((margin - x.gather(1, &labels)?)? + &x)?.relu()?.scatter(1, &labels, 0)?;
        let mut losses = if p == 2 { gaps.square()? } else { gaps }.mean_with(1)?;
        if let Some(weight) = weight {
            let weights = weight.detach().reshape([classes])?.to(x.dtype())?;
            losses = (losses * weights.gather(0, &labels.squeeze(1)?))?;
        }
        losses.view(got)
    })
}

/// Like [`multi_margin_loss`] with a margin of 1, for rows that have several labels. `target` has the sizes of
/// `input`, and a -1 ends the labels of a row. It needs memory for the square of the classes in each row.
#[track_caller]
pub fn multilabel_margin_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    multilabel_margin_loss_with(input, target, Reduction::Mean)
}

/// [`multilabel_margin_loss`] with another reduction.
#[track_caller]
pub fn multilabel_margin_loss_with(
    input: &Tensor,
    target: &Tensor,
    reduction: Reduction,
) -> Result<Tensor> {
    let op = Op::new("multilabel_margin_loss");
    let ([rows, classes], sizes, got) =
        (check_scores(op, input, target)?, input.sizes(), target.sizes());
    let fits = sizes == got || (sizes.len() <= 1 && got.len() <= 1 && target.numel() == classes);
    ensure!(op, fits, Shape, "the input has sizes {sizes:?}, and the target has {got:?}");
    promoted(op, [input], reduction, |[x]| {
        let (x, labels) = (x.reshape([rows, classes])?, target.reshape([rows, classes])?);
        let labels = Rule::Labels.check(op, &labels, &(labels.lt(-1)? | labels.ge(classes))?)?;
        let counts = labels.ge(0)?.cumprod(1)?;
        let labels = labels.clamp(0, classes - 1)?;
        let is_other =
            crate::zeros_like(&counts, counts.dtype())?.scatter_add(1, &labels, &counts)?.eq(0)?;
        let gaps = ((1 - x.gather(1, &labels)?)?.unsqueeze(2)? + x.unsqueeze(1))?.relu()?;
        let is_pair = (counts.ne(0)?.unsqueeze(2)? & is_other.unsqueeze(1))?;
        (r#where(&is_pair, gaps, 0)?.sum_with([1, 2])? / classes)?
            .view(&sizes[..sizes.len().max(1) - 1])
    })
}

/// The rows and the classes of a vector or a matrix of scores.
fn check_scores(op: Op, input: &Tensor, target: &Tensor) -> Result<[i64; 2]> {
    op.check_floating(input.dtype())?;
    let (sizes, dtype) = (input.sizes(), target.dtype());
    let classes = sizes.last().copied().unwrap_or(1);
    let fits = sizes.len() <= 2 && classes > 0;
    ensure!(op, fits, Shape, "expected a vector or a matrix with classes, got sizes {sizes:?}");
    ensure!(op, dtype == ScalarType::Long, Dtype, "expected int64 labels, got {dtype}");
    Ok([input.numel() / classes, classes])
}
