//! Measuring and scaling the gradients of many parameters at once.

use std::collections::HashSet;

use aten::{NormOptions, Result, ScalarType, Tensor};

use super::flat::flat;
use crate::base::{call, ensure, same_kind};
use crate::shard::Shard;

/// Gradients with no history and with elements, in lists that each have one device and one dtype.
pub(super) struct Gradients(Vec<Vec<Tensor>>);

impl Gradients {
    pub(super) fn of(parameters: impl IntoIterator<Item = impl AsRef<Tensor>>) -> Self {
        let mut seen = HashSet::new();
        let grads = parameters.into_iter().filter_map(|parameter| parameter.as_ref().grad());
        let grads = Vec::from_iter(grads.filter(|grad| grad.numel() > 0 && seen.insert(grad.id())));
        let list = |members: Vec<usize>| {
            members.into_iter().map(|member| grads[member].detach()).collect()
        };
        Self(same_kind(&grads).into_iter().map(list).collect())
    }

    /// The norm of all the elements in float64, on the first one's device.
    fn norm(&self, order: f64) -> Result<Tensor> {
        let Some(first) = self.0.first() else { return aten::zeros([], ScalarType::Double) };
        let (options, mut norms) = (NormOptions::new().with_ord(order), Vec::new());
        let gather = |norm: Tensor| norm.to((ScalarType::Double, first[0].device()));
        for list in &self.0 {
            match fused(list).filter(|_| order == 2.0) {
                #[cfg(feature = "cuda")]
                Some(vectors) => norms.push(gather(super::foreach::squares(&vectors)?.sqrt()?)?),
                _ => {
                    for grad in list {
                        norms.push(gather(
                            grad.to(grad.dtype().op_math())?.vector_norm_with(options.clone())?,
                        )?);
                    }
                }
            }
        }
        norm_of_norms(&norms, order)
    }

    /// Multiplies them by the float64 `factor`, and sets the float32 `unsound` to 1 if an element is not
    /// finite.
    pub(super) fn scale(&self, factor: &Tensor, unsound: Option<&Tensor>) -> Result<()> {
        for list in &self.0 {
            let (device, dtype) = (list[0].device(), list[0].dtype());
            let found =
                unsound.map(|_| aten::zeros([], (ScalarType::Float, device))).transpose()?;
            match fused(list) {
                #[cfg(feature = "cuda")]
                Some(vectors) => {
                    super::foreach::scale(&vectors, &factor.to(device)?, found.as_ref())?
                }
                _ => {
                    let factor = factor.to((dtype.op_math(), device))?;
                    for grad in list {
                        found
                            .as_ref()
                            .map(|found| found.maximum_(grad.isfinite()?.all()?.logical_not()))
                            .transpose()?;
                        grad.mul_(&factor)?;
                    }
                }
            }
            if let Some((unsound, found)) = unsound.zip(found) {
                unsound.maximum_(found.to(unsound.device()))?;
            }
        }
        Ok(())
    }
}

fn norm_of_norms(norms: &[Tensor], order: f64) -> Result<Tensor> {
    let [first, _, ..] = norms else {
        return norms.first().cloned().map_or_else(|| aten::zeros([], ScalarType::Double), Ok);
    };
    let norms = norms.iter().map(|norm| norm.to(first.device())).collect::<Result<Vec<_>>>()?;
    aten::stack(&norms, 0)?.vector_norm_with(NormOptions::new().with_ord(order))
}

/// The norm of the parameters' gradients, with the other ranks' rows of those that are sharded.
fn total_norm(parameters: &[Tensor], order: f64) -> Result<Tensor> {
    let mut norms = Vec::new();
    for (shard, parameters) in Shard::by_group(parameters) {
        let gradients = Gradients::of(parameters);
        match shard {
            Some(shard) => {
                let all = shard.numbers_of_all(&gradients.norm(order)?)?;
                norms.push(all.vector_norm_with(NormOptions::new().with_ord(order))?);
            }
            None if gradients.0.is_empty() => {}
            None => norms.push(gradients.norm(order)?),
        }
    }
    norm_of_norms(&norms, order)
}

/// The list as vectors, if one kernel can take them.
fn fused(list: &[Tensor]) -> Option<Vec<Tensor>> {
    list.iter().map(|grad| flat(grad).filter(Tensor::is_cuda)).collect()
}

/// Scales the parameters' gradients down so that their Euclidean norm, as one vector, is at most `max_norm`.
/// It returns the norm that they had, as a float32 tensor, or a float64 one if they are float64. For sharded
/// parameters it is the norm of the whole, and every rank must call it.
#[track_caller]
pub fn clip_grad_norm_(
    parameters: impl IntoIterator<Item = impl AsRef<Tensor>>,
    max_norm: f64,
) -> Result<Tensor> {
    clip_grad_norm_with_(parameters, max_norm, 2.0)
}

/// [`clip_grad_norm_`] with a norm of another order, which may be infinite.
#[track_caller]
pub fn clip_grad_norm_with_(
    parameters: impl IntoIterator<Item = impl AsRef<Tensor>>,
    max_norm: f64,
    order: f64,
) -> Result<Tensor> {
    call("clip_grad_norm_", || {
        ensure!(max_norm >= 0.0, InvalidArgument, "the greatest norm cannot be {max_norm}");
        let parameters = Vec::from_iter(parameters.into_iter().map(|it| it.as_ref().clone()));
        let (gradients, norm) = (Gradients::of(&parameters), total_norm(&parameters, order)?);
        let result = norm
            .to(gradients.0.first().map_or(ScalarType::Float, |list| list[0].dtype().op_math()))?;
        gradients.scale(&(max_norm / (norm + 1e-6)?)?.clamp_max(1.0)?, None).and(Ok(result))
    })
}

/// Keeps every element of the parameters' gradients from `-limit` to `limit`.
#[track_caller]
pub fn clip_grad_value_(
    parameters: impl IntoIterator<Item = impl AsRef<Tensor>>,
    limit: f64,
) -> Result<()> {
    call("clip_grad_value_", || {
        ensure!(limit >= 0.0, InvalidArgument, "the limit cannot be {limit}");
        Gradients::of(parameters)
            .0
            .iter()
            .flatten()
            .try_for_each(|grad| grad.clamp_(-limit, limit).map(drop))
    })
}
