//! [`Outputs`].

use std::ops::Deref;
use std::sync::Arc;

use aten::{Result, Tensor};

use crate::error::{bail, during, listed};

/// The tensors that a call returns, in flattened order. It derefs to a slice.
#[derive(Clone, Debug)]
pub struct Outputs {
    pub(super) tensors: Vec<Tensor>,
    pub(super) names: Arc<[String]>,
}

impl Outputs {
    /// The output of a [name](crate::Spec::name), such as `logits`.
    #[track_caller]
    pub fn named(&self, name: &str) -> Result<&Tensor> {
        during("named", || match self.names.iter().position(|own| own == name) {
            Some(at) => Ok(&self.tensors[at]),
            None => {
                bail!(InvalidArgument, "there is no output `{name}`, only {}", listed(&*self.names))
            }
        })
    }

    /// The tensors alone.
    pub fn into_vec(self) -> Vec<Tensor> {
        self.tensors
    }
}

impl Deref for Outputs {
    type Target = [Tensor];

    fn deref(&self) -> &[Tensor] {
        &self.tensors
    }
}

impl IntoIterator for Outputs {
    type Item = Tensor;
    type IntoIter = std::vec::IntoIter<Tensor>;

    fn into_iter(self) -> Self::IntoIter {
        self.tensors.into_iter()
    }
}

impl<'a> IntoIterator for &'a Outputs {
    type Item = &'a Tensor;
    type IntoIter = std::slice::Iter<'a, Tensor>;

    fn into_iter(self) -> Self::IntoIter {
        self.tensors.iter()
    }
}
