//! Optimisers, gradient clipping and loss scaling.
//!
//! ```
//! use aten_nn::optim::{AdamW, Optimizer, clip_grad_norm_};
//! use aten_nn::{Linear, Module};
//!
//! let model = Linear::new(4, 4)?;
//! let (matrices, others): (Vec<_>, Vec<_>) = model.parameters().into_iter().partition(|p| p.dim() > 1);
//! let adam = AdamW::new(3e-4).with_betas([0.9, 0.95]);
//! let optimizer = Optimizer::new(matrices, adam)?.with_group(others, adam.with_weight_decay(0.0))?;
//!
//! optimizer.zero_grad();
//! model.forward(aten::ones([4], aten::Device::CPU))?.sum()?.backward()?;
//! clip_grad_norm_(model.parameters(), 1.0)?;
//! optimizer.step()?;
//! # Ok::<(), aten::Error>(())
//! ```
//!
//! Nothing here waits for a GPU, so all of it can be captured with the forward and the backward pass.

mod algorithm;
mod flat;
#[cfg(feature = "cuda")]
mod foreach;
mod gradients;
mod group;
mod rule;
mod scaler;
mod state;

use std::collections::HashSet;

use aten::{AutocastOptions, Result, ScalarType, Tensor};

pub use self::algorithm::{Adagrad, Adam, AdamW, Algorithm, Muon, MuonScale, RmsProp, Sgd};
#[cfg(feature = "cuda")]
pub use self::foreach::kernel_sources;
pub use self::gradients::{clip_grad_norm_, clip_grad_norm_with_, clip_grad_value_};
pub use self::group::Group;
pub use self::scaler::{GradScaler, ScalerConfig};
use crate::base::{call, ensure};

/// Updates groups of parameters from their gradients. On a GPU, one kernel updates up to 64 of them.
///
/// It makes its state when it is given the parameters, which must be on their device by then. That state
/// goes to and from PyTorch's `state_dict` through [`State`](crate::State).
/// A clone is another handle on the same groups.
#[derive(Clone, Debug)]
pub struct Optimizer {
    groups: Vec<Group>,
}

impl Optimizer {
    /// An optimiser with one group. The parameters are floating-point leaves, and are not repeated.
    #[track_caller]
    pub fn new(
        parameters: impl IntoIterator<Item = impl AsRef<Tensor>>,
        algorithm: impl Into<Algorithm>,
    ) -> Result<Self> {
        Self { groups: Vec::new() }.with_group(parameters, algorithm)
    }

    /// Adds a group, which may have another algorithm.
    #[track_caller]
    #[doc(alias = "add_param_group")]
    pub fn with_group(
        mut self,
        parameters: impl IntoIterator<Item = impl AsRef<Tensor>>,
        algorithm: impl Into<Algorithm>,
    ) -> Result<Self> {
        let parameters =
            Vec::from_iter(parameters.into_iter().map(|parameter| parameter.as_ref().clone()));
        call("Optimizer", || {
            let mut seen: HashSet<_> = self.parameters().map(Tensor::id).collect();
            for (index, parameter) in parameters.iter().enumerate() {
                ensure!(
                    seen.insert(parameter.id()),
                    InvalidArgument,
                    "it has parameter {index} already"
                );
            }
            self.groups.push(Group::new(parameters, algorithm.into().checked()?)?);
            Ok(self)
        })
    }

    /// The groups, in the order that they were added.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// The parameters of all the groups.
    pub fn parameters(&self) -> impl Iterator<Item = &Tensor> {
        self.groups.iter().flat_map(Group::parameters)
    }

    /// Sets the learning rate of every group.
    #[track_caller]
    pub fn set_lr(&self, lr: f64) -> Result<()> {
        call("set_lr", || self.groups.iter().try_for_each(|group| group.set_lr(lr)))
    }

    /// Clears the gradients, so that the next backward pass starts afresh.
    pub fn zero_grad(&self) {
        self.parameters().for_each(|parameter| drop(parameter.take_grad()));
    }

    /// Updates each parameter that has a gradient. It gets all the memory that it needs first, so if that
    /// runs out nothing has changed.
    #[track_caller]
    pub fn step(&self) -> Result<()> {
        call("step", || self.step_unless(None))
    }

    /// Takes a step, unless `skip` is there and its one element is not zero.
    fn step_unless(&self, skip: Option<&Tensor>) -> Result<()> {
        let prepare =
            || self.groups.iter().map(|group| group.prepare(skip)).collect::<Result<Vec<_>>>();
        let steps = aten::autocast(
            AutocastOptions::new(ScalarType::BFloat16).with_enabled(false),
            prepare,
        )?;
        steps.into_iter().flatten().try_for_each(group::Step::take)
    }
}
