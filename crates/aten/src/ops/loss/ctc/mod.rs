//! Connectionist temporal classification.
//!
//! A target of `L` labels has `2L + 1` states: the labels, with a blank around each. Indexing ops pick the
//! log-probability of each state at each time, and one kernel sums over the paths through those.

mod paths;

#[cfg(feature = "cuda")]
pub(super) use self::paths::KERNELS;
use self::paths::Paths;
use super::Reduction;
use super::check::Rule;
use super::options::options;
use crate::ScalarType::Long;
use crate::array::Array;
use crate::base::op::{Op, bail, ensure};
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Precision, Primitive};
use crate::{MemoryFormat, Result, Tensor, arange, r#where};

options! {
    /// The optional arguments of [`ctc_loss_with`].
    CtcOptions {
        /// Sets the class that stands for no label, which is 0 otherwise.
        with_blank => blank: i64 = 0,
        /// Gives a loss of zero, and no gradient, to an input that is too short for its target.
        with_zero_infinity => zero_infinity: bool = false,
    }
}

/// Minus the logarithm of the chance of each target, over all the ways to align it with its input. The mean is
/// taken after each loss is divided by the length of its target.
///
/// `log_probs` has sizes `[time, batch, classes]`, or `[time, classes]` for one input. `targets` has integer
/// labels, either as padded rows or all in one vector. The lengths are integers for each input, on any device.
/// A length or a label that is out of range is an error, which a GPU reports at the next synchronisation.
///
/// As in PyTorch, the gradient is right only for `log_probs` that come from a `log_softmax`, and it has no
/// gradient of its own.
#[track_caller]
pub fn ctc_loss(
    log_probs: &Tensor,
    targets: &Tensor,
    input_lengths: &Tensor,
    target_lengths: &Tensor,
) -> Result<Tensor> {
    ctc_loss_with(log_probs, targets, input_lengths, target_lengths, CtcOptions::new())
}

/// [`ctc_loss`] with optional arguments.
#[track_caller]
pub fn ctc_loss_with(
    log_probs: &Tensor,
    targets: &Tensor,
    input_lengths: &Tensor,
    target_lengths: &Tensor,
    options: impl Into<CtcOptions>,
) -> Result<Tensor> {
    align(Op::new("ctc_loss"), log_probs, [targets, input_lengths, target_lengths], options.into())
}

fn align(
    op: Op,
    log_probs: &Tensor,
    integers: [&Tensor; 3],
    options: CtcOptions,
) -> Result<Tensor> {
    let CtcOptions { reduction, blank, zero_infinity } = options;
    let dtype = Precision::Full.dtype_for(log_probs).unwrap_or(log_probs.dtype());
    op.composite(|| {
        op.check_floating(dtype)?;
        let sizes = log_probs.sizes();
        let [time, batch, classes] = match *sizes {
            [time, classes] if log_probs.numel() > 0 => [time, 1, classes],
            [time, batch, classes] if log_probs.numel() > 0 => [time, batch, classes],
            _ => bail!(op, Shape, "expected 2 or 3 sizes above 0, got sizes {sizes:?}"),
        };
        let is_class = (0..classes).contains(&blank);
        ensure!(op, is_class, InvalidArgument, "the blank {blank} is not among {classes} classes");
        let (labels, lengths) = states(op, log_probs, [time, batch, blank], integers)?;

        let x = log_probs.to(dtype.op_math())?.reshape([time, batch, classes])?;
        let picks = labels.unsqueeze(1)?.expand([-1, time, -1])?;
        let chances = x.transpose(0, 1)?.gather(2, &picks)?;
        let (losses, _) = op.call(Paths { backwards: false }, (&chances, &labels, &lengths))?;
        let mut losses = op.call(SoftmaxTerm { zero_infinity }, (&losses, &x, &lengths))?;
        if zero_infinity {
            losses = losses.masked_fill(&losses.eq(f64::INFINITY)?, 0)?;
        }
        if reduction == Reduction::Mean {
            losses = (losses / lengths.select(1, 1)?.clamp_min(1))?;
        }
        reduction.apply(losses.view(&sizes[1..sizes.len() - 1])?)?.to(dtype)
    })
}

/// The label of each state, as `[batch, states]`, and the lengths of each input and target, as `[batch, 2]`.
fn states(
    op: Op,
    log_probs: &Tensor,
    [time, batch, blank]: [i64; 3],
    integers @ [.., given]: [&Tensor; 3],
) -> Result<(Tensor, Tensor)> {
    for dtype in integers.map(Tensor::dtype) {
        ensure!(
            op,
            dtype.is_integral(),
            Dtype,
            "expected integer targets and lengths, got {dtype}"
        );
    }
    let [got, of_inputs, of_targets] = integers.map(Tensor::sizes);
    let fits = integers[1..].iter().all(|lengths| lengths.numel() == batch);
    ensure!(
        op,
        fits,
        Shape,
        "expected {batch} lengths of each kind, got sizes {of_inputs:?} and {of_targets:?}"
    );
    let (&[room] | &[_, room]) = got else { bail!(op, Shape, "the targets have sizes {got:?}") };
    let is_padded = got.len() == 2 || log_probs.dim() == 2;
    ensure!(
        op,
        got.len() == 1 || got[0] == batch,
        Shape,
        "expected {batch} targets, got sizes {got:?}"
    );

    let device = log_probs.device();
    let [targets, times, counts] = integers.map(|tensor| tensor.to((device, Long)));
    let (targets, times, counts) =
        (targets?, times?.reshape([batch, 1])?, counts?.reshape([batch, 1])?);
    let mut strays = (times.lt(0)? | times.gt(time) | counts.lt(0)? | counts.gt(room)?)?;
    if !is_padded {
        strays = (strays | counts.sum()?.ne(room))?;
    }
    let lengths = Rule::Lengths.check(op, &crate::cat(&[&times, &counts], 1)?, &strays)?;

    // No input has the time for more labels than this.
    let mut longest = room.min(time);
    if given.is_cpu() {
        longest = given.to(Long)?.max()?.item::<i64>()?.clamp(0, longest);
    }
    let labels = crate::full([batch, 2 * longest + 1], blank, (device, Long))?;
    if longest > 0 {
        let places = arange(longest, device)?;
        let rows = match is_padded {
            true => targets.reshape([batch, room])?.narrow(1, 0, longest)?,
            false => targets.take(&(counts.cumsum(0)? - &counts + &places)?.clamp(0, room - 1)?)?,
        };
        let odd = crate::Slice::new(1, 2 * longest).with_step(2);
        labels.slice(1, odd)?.copy_(&r#where(&places.lt(&counts)?, rows, blank)?)?;
    }
    Ok((labels, lengths))
}

/// A copy of the losses. It adds the probabilities to the gradient of their logarithms as PyTorch does, which
/// a `log_softmax` takes out again, and gives an infinite loss a gradient of NaN.
struct SoftmaxTerm {
    zero_infinity: bool,
}

impl Primitive for SoftmaxTerm {
    type Inputs<'a> = (&'a Array, &'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (losses, ..): Self::Inputs<'_>) -> Result<Array> {
        op.deep_clone(losses, MemoryFormat::Preserve)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let undefined = if self.zero_infinity { 0.0 } else { f64::NAN };
        d.same(0);
        d.of(1, [In(0), In(1), In(2)], move |grad, [losses, x, lengths]| {
            let factors = grad.masked_fill(&losses.eq(f64::INFINITY)?, undefined)?.unsqueeze(1)?;
            let times = arange(x.size(0)?, x.device())?.view([-1, 1, 1])?;
            r#where(&times.lt(lengths.narrow(1, 0, 1))?, x.exp()? * factors, 0)
        });
    }
}
