//! A program's parameters and buffers.

use std::collections::{BTreeMap, HashSet};

use aten::{Result, Tensor};

use super::Program;
use crate::error::{bail, during, listed};
use crate::file::WeightKind::{self, Buffer, Parameter, Transient};

impl Program {
    /// The parameters in PyTorch's order, with tied ones once, as an optimiser takes them. They are
    /// frozen unless the program was loaded [to be trained](super::LoadOptions::with_trainable), and
    /// `requires_grad_` changes that for any one.
    pub fn parameters(&self) -> Vec<Tensor> {
        let mut seen = HashSet::new();
        let all = self.of_kinds(&[Parameter]).map(|(_, tensor)| tensor);
        all.filter(|tensor| seen.insert(tensor.id())).cloned().collect()
    }

    /// The parameters under PyTorch's names. A tied one is the same tensor under each of its names.
    pub fn named_parameters(&self) -> Vec<(String, Tensor)> {
        self.of_kinds(&[Parameter]).map(|(name, tensor)| (name.into(), tensor.clone())).collect()
    }

    /// The buffers under PyTorch's names, those that are not persistent too. Calls see what you write to
    /// them, so `zero_` empties a cache.
    pub fn named_buffers(&self) -> Vec<(String, Tensor)> {
        let buffers = self.of_kinds(&[Buffer, Transient]);
        buffers.map(|(name, tensor)| (name.into(), tensor.clone())).collect()
    }

    /// The parameters and the persistent buffers under all their names, as PyTorch's `load_state_dict`
    /// wants them. The tensors have no history, and share their elements with the program. Save them with
    /// [`aten::safetensors::save`] or [`aten::pt::save`].
    pub fn state_dict(&self) -> Vec<(String, Tensor)> {
        let saved = self.of_kinds(&[Parameter, Buffer]);
        saved.map(|(name, tensor)| (name.into(), tensor.detach())).collect()
    }

    /// Copies named tensors, of any dtype and device, into the [`state_dict`](Self::state_dict)'s. The
    /// error lists those that are missing, unexpected or of the wrong sizes, and the program is then as it
    /// was. Tied tensors need only one of their names.
    #[track_caller]
    pub fn load_state_dict(
        &self,
        tensors: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
    ) -> Result<()> {
        let mut offered = BTreeMap::from_iter(super::owned(tensors));
        during("load_state_dict", || {
            let (mut pairs, mut lacking, mut misfits) = (Vec::new(), Vec::new(), Vec::new());
            for (name, own) in self.of_kinds(&[Parameter, Buffer]) {
                match offered.remove(name) {
                    Some(new) if new.sizes() == own.sizes() => pairs.push((own, new)),
                    Some(new) => {
                        misfits.push(format!("{name}: {:?}, not {:?}", new.sizes(), own.sizes()))
                    }
                    None => lacking.push((name, own)),
                }
            }
            let filled = HashSet::<_>::from_iter(pairs.iter().map(|(own, _)| own.id()));
            let missing = lacking.iter().filter(|(_, own)| !filled.contains(&own.id()));
            let lists = [
                ("of the wrong sizes", misfits),
                ("missing", missing.map(|&(name, _)| name.into()).collect()),
                ("unexpected", offered.into_keys().collect()),
            ];
            let lists = lists.iter().filter(|(_, names)| !names.is_empty());
            let faults =
                Vec::from_iter(lists.map(|(what, names)| format!("{what}: {}", listed(names))));
            if !faults.is_empty() {
                bail!(Shape, "the tensors are not this program's; {}", faults.join("; "));
            }
            for (own, new) in pairs {
                // An expanded weight has one element for all of a dimension.
                let (mut own, mut new) = (own.detach(), new.detach());
                for dim in 0..own.dim() {
                    if own.stride(dim)? == 0 && own.size(dim)? > 1 {
                        (own, new) = (own.narrow(dim, 0, 1)?, new.narrow(dim, 0, 1)?);
                    }
                }
                own.copy_(&new)?;
            }
            Ok(())
        })
    }

    fn of_kinds(&self, kinds: &'static [WeightKind]) -> impl Iterator<Item = (&str, &Tensor)> {
        let all = self.0.file.weights.iter().zip(&self.0.tensors);
        all.filter(|(weight, _)| kinds.contains(&weight.kind()))
            .map(|(weight, tensor)| (weight.name(), tensor))
    }
}
