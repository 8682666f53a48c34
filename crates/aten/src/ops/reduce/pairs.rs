//! Two reductions of the same elements.

use super::{ReduceOptions, VarOptions};
use crate::base::op::composite;
use crate::{Result, Tensor};

impl Tensor {
    /// The results of [`amin`](Self::amin) and [`amax`](Self::amax).
    #[track_caller]
    pub fn aminmax(&self) -> Result<(Tensor, Tensor)> {
        self.aminmax_with(ReduceOptions::new())
    }

    /// [`aminmax`](Self::aminmax) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn aminmax_with(&self, options: impl Into<ReduceOptions>) -> Result<(Tensor, Tensor)> {
        let options = options.into();
        composite("aminmax", |_| Ok((self.amin_with(options.clone())?, self.amax_with(options)?)))
    }

    /// The results of [`var`](Self::var) and [`mean`](Self::mean).
    #[track_caller]
    pub fn var_mean(&self) -> Result<(Tensor, Tensor)> {
        self.var_mean_with(VarOptions::new())
    }

    /// [`var_mean`](Self::var_mean) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn var_mean_with(&self, options: impl Into<VarOptions>) -> Result<(Tensor, Tensor)> {
        let options = options.into();
        composite("var_mean", |_| {
            Ok((self.var_with(options.clone())?, self.mean_with(options.reduce)?))
        })
    }

    /// The results of [`std`](Self::std) and [`mean`](Self::mean).
    #[track_caller]
    pub fn std_mean(&self) -> Result<(Tensor, Tensor)> {
        self.std_mean_with(VarOptions::new())
    }

    /// [`std_mean`](Self::std_mean) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn std_mean_with(&self, options: impl Into<VarOptions>) -> Result<(Tensor, Tensor)> {
        let options = options.into();
        composite("std_mean", |_| {
            Ok((self.std_with(options.clone())?, self.mean_with(options.reduce)?))
        })
    }
}
