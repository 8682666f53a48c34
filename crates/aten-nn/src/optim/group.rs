//! [`Group`], parameters that share an algorithm and a learning rate.

use std::sync::Arc;

use aten::{AddmmOptions, Device, Result, ScalarType, Tensor, TensorOptions};
use parking_lot::Mutex;

use super::algorithm::{Algorithm, Muon, MuonScale, check_lr};
use super::flat::{flat, flat_like};
use super::rule::{Rule, SLOTS, Update};
use crate::base::{call, ensure, same_kind};
use crate::shard::Shard;

/// Parameters of an [`Optimizer`](super::Optimizer) that share an algorithm and a learning rate.
#[derive(Clone, Debug)]
#[doc(alias = "param_groups")]
pub struct Group {
    parameters: Arc<[Tensor]>,
    pub(super) buckets: Arc<[Bucket]>,
    pub(super) state: Arc<Mutex<State>>,
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) algorithm: Algorithm,
    /// For each parameter, and laid out as it is.
    pub(super) slots: Vec<[Option<Tensor>; SLOTS]>,
}

/// The parameters of one device and dtype. What changes from step to step is on that device, so a step can
/// be captured.
#[derive(Debug)]
pub(super) struct Bucket {
    /// Their numbers in the group.
    pub(super) members: Vec<usize>,
    lr: Tensor,
    /// How many steps each has taken.
    pub(super) steps: Tensor,
}

impl Group {
    pub(super) fn new(parameters: Vec<Tensor>, algorithm: Algorithm) -> Result<Self> {
        for (index, parameter) in parameters.iter().enumerate() {
            let (dtype, sizes) = (parameter.dtype(), parameter.sizes());
            let is_float = dtype.is_floating_point() && dtype.element_size() > 1;
            ensure!(is_float, Dtype, "parameter {index} is {dtype}, which cannot be trained");
            ensure!(
                parameter.is_leaf(),
                Autograd,
                "parameter {index} has history, and is not a leaf"
            );
            ensure!(
                flat(parameter).is_some(),
                Shape,
                "parameter {index} has gaps; make it contiguous"
            );
            let fits = sizes.len() == 2 || !matches!(algorithm, Algorithm::Muon(_));
            ensure!(
                fits,
                Shape,
                "Muon takes only matrices, and parameter {index} has sizes {sizes:?}"
            );
            if let Algorithm::Muon(_) = algorithm {
                Shard::refuse(
                    &format!("parameter {index}"),
                    parameter,
                    "Muon needs whole matrices",
                )?;
            }
        }
        let bucket = |members: Vec<usize>| {
            let options = (ScalarType::Double, parameters[members[0]].device());
            let (lr, steps) = (
                aten::full([], algorithm.lr(), options)?,
                aten::zeros([members.len() as i64], options)?,
            );
            Ok(Bucket { members, lr, steps })
        };
        let buckets = same_kind(&parameters).into_iter().map(bucket).collect::<Result<_>>()?;
        let slots = parameters.iter().map(|parameter| new_slots(algorithm.into(), parameter));
        let state = Mutex::new(State { algorithm, slots: slots.collect::<Result<_>>()? });
        Ok(Self { parameters: parameters.into(), buckets, state: state.into() })
    }

    /// The parameters, in the order that they were given.
    pub fn parameters(&self) -> &[Tensor] {
        &self.parameters
    }

    /// The algorithm, with the present learning rate.
    pub fn algorithm(&self) -> Algorithm {
        self.state.lock().algorithm
    }

    /// The learning rate.
    pub fn lr(&self) -> f64 {
        self.algorithm().lr()
    }

    /// Sets the learning rate, for later replays of a captured step too.
    #[track_caller]
    pub fn set_lr(&self, lr: f64) -> Result<()> {
        call("set_lr", || {
            check_lr(lr)?;
            self.buckets.iter().try_for_each(|bucket| bucket.lr.fill_(lr).map(drop))?;
            *self.state.lock().algorithm.lr_mut() = lr;
            Ok(())
        })
    }

    /// Makes all that a step needs, and changes nothing.
    pub(super) fn prepare(&self, skip: Option<&Tensor>) -> Result<Vec<Step<'_>>> {
        let state = self.state.lock();
        let update = |place: usize, member: usize| {
            let parameter = &self.parameters[member];
            let Some(grad) = parameter.grad().filter(|grad| grad.numel() > 0) else {
                return Ok(None);
            };
            let mut slots = state.slots[member].clone();
            if let (Algorithm::Muon(muon), Some(buffer)) = (state.algorithm, &slots[0]) {
                slots[1] = Some(direction(muon, &grad.detach(), buffer)?);
            }
            let [a, b, c] =
                slots.map(|slot| slot.map(|slot| flat_like(&slot, parameter)).transpose());
            let (grad, parameter) =
                (flat_like(&grad, parameter)?, flat_like(parameter, parameter)?);
            Ok(Some(Update { place, parameter, grad, slots: [a?, b?, c?] }))
        };
        let step = |bucket| {
            let bucket: &Bucket = bucket;
            let updates =
                bucket.members.iter().enumerate().map(|(place, &member)| update(place, member));
            let updates = updates.filter_map(Result::transpose).collect::<Result<_>>()?;
            let skip =
                skip.map(|skip| skip.to((ScalarType::Float, bucket.lr.device()))).transpose()?;
            Ok(Step { rule: state.algorithm.into(), bucket, updates, skip })
        };
        self.buckets.iter().map(step).collect()
    }
}

pub(super) fn new_slots(rule: Rule, parameter: &Tensor) -> Result<[Option<Tensor>; SLOTS]> {
    let filled = |slot: usize, value| {
        rule.slots[slot]
            .map(|_| {
                aten::full_like(parameter, value, TensorOptions::new())
                    .map(|slot| Shard::pass_on(parameter, slot))
            })
            .transpose()
    };
    Ok([filled(0, rule.initial)?, filled(1, 0.0)?, filled(2, 0.0)?])
}

/// One bucket's step, which needs no more memory.
pub(super) struct Step<'a> {
    rule: Rule,
    bucket: &'a Bucket,
    updates: Vec<Update>,
    skip: Option<Tensor>,
}

impl Step<'_> {
    pub(super) fn take(self) -> Result<()> {
        let Self { rule, bucket: Bucket { lr, steps, .. }, updates, skip } = self;
        #[cfg(feature = "cuda")]
        if lr.device() != Device::CPU {
            return super::foreach::update(rule, &updates, [lr, steps], skip.as_ref());
        }
        if skip.map_or(Ok(0.0), |skip| skip.to(Device::CPU)?.item::<f32>())? != 0.0 {
            return Ok(());
        }
        let (lr, mut steps) = (lr.item()?, steps.as_mut_slice::<f64>()?);
        for update in &updates {
            rule.on_cpu(update, lr, steps[update.place] + 1.0)?;
            steps[update.place] += 1.0;
        }
        Ok(())
    }
}

/// The direction of Muon's next step, scaled for the matrix's sizes.
fn direction(muon: Muon, grad: &Tensor, buffer: &Tensor) -> Result<Tensor> {
    let ([rows, columns], [a, b, c]) = (grad.shape()?, muon.ns_coefficients);
    let mean = buffer.lerp(grad, 1.0 - muon.momentum)?;
    let start = if muon.nesterov { grad.lerp(mean, muon.momentum)? } else { mean };
    let wide = |matrix: Tensor| if rows > columns { matrix.t() } else { Ok(matrix) };
    let mut x = wide(start.to(ScalarType::BFloat16)?)?;
    x = (&x / x.vector_norm()?.clamp_min(muon.eps))?;
    for _ in 0..muon.ns_steps {
        let gram = x.matmul(&x.t()?)?;
        let factor =
            gram.addmm_with(&gram, &gram, AddmmOptions::new().with_beta(b).with_alpha(c))?;
        x = x.addmm_with(&factor, &x, AddmmOptions::new().with_beta(a))?;
    }
    let ratio = match muon.adjust_lr_fn {
        MuonScale::Original => (rows as f64 / columns as f64).max(1.0).sqrt(),
        MuonScale::MatchRmsAdamW => 0.2 * (rows.max(columns) as f64).sqrt(),
    };
    wide(x)?.to(grad.dtype())? * ratio
}
