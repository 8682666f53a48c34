//! Results that calls of the same sizes share.
//!
//! Note [Work that sizes decide]
//! Much of a small model's graph builds masks, positions and rotary tables from sizes and constants alone.
//! The first call with some sizes keeps the last results of those steps, and later calls skip them.
//! Parameters and saved buffers never count as constants, so training invalidates nothing, and no copy of a
//! weight is held. What is left to go wrong is a write: by the user to a buffer, or by an op that the lists
//! in `effects` misjudge. So a memo notes the version of each tensor that it holds or was made from, and
//! is used only while they are all unchanged. An output that shares a storage with it is copied.

use std::slice;

use aten::{Result, Tensor};

use super::action::{Action, items};
use super::{Graph, Step};
use crate::Value;

/// A memo that would hold more is given up.
const MAX_BYTES: i64 = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// It runs in every call.
    Varying,
    /// Its result is the same for the same sizes, and only such steps use it.
    Fixed,
    /// It is fixed, and the rest of the graph uses its result.
    Kept,
}

#[derive(Debug)]
pub(crate) struct Memo {
    /// The results of the kept steps.
    values: Vec<Value>,
    watched: Vec<(Tensor, u64)>,
    bytes: i64,
}

impl Memo {
    /// An empty memo, for results that may come from these tensors.
    pub(crate) fn new(constants: &[Tensor]) -> Self {
        let watched = constants.iter().map(|tensor| (tensor.clone(), tensor.version())).collect();
        Self { values: Vec::new(), watched, bytes: 0 }
    }

    pub(crate) fn is_usable(&self) -> bool {
        let is_unchanged = |(tensor, version): &(Tensor, u64)| {
            tensor.version() == *version && !tensor.requires_grad()
        };
        self.bytes <= MAX_BYTES && self.watched.iter().all(is_unchanged)
    }

    pub(crate) fn shares(&self, tensor: &Tensor) -> bool {
        self.watched.iter().any(|(own, _)| own.is_alias_of(tensor))
    }

    fn keep(&mut self, value: &Value) {
        for tensor in items(value).iter().filter_map(Value::as_tensor) {
            let steps = tensor.sizes().iter().zip(tensor.strides());
            let span = steps.fold(1_i64, |span, (size, stride)| {
                span.saturating_add((size - 1).max(0).saturating_mul(*stride))
            });
            self.bytes =
                self.bytes.saturating_add(span.saturating_mul(tensor.element_size() as i64));
            self.watched.push((tensor.clone(), tensor.version()));
        }
        self.values.push(value.clone());
        if self.bytes > MAX_BYTES {
            self.values.clear();
            self.watched.clear();
        }
    }
}

/// What a run does with a memo.
pub(crate) enum Reuse<'a> {
    Nothing,
    /// Runs every step, and fills the memo.
    Record(&'a mut Memo),
    /// Runs only the steps that fill it.
    #[cfg(feature = "cuda")]
    Prepare(&'a mut Memo),
    Recall(&'a Memo, slice::Iter<'a, Value>),
}

impl<'a> Reuse<'a> {
    pub(crate) fn recall(memo: &'a Memo) -> Self {
        Self::Recall(memo, memo.values.iter())
    }

    pub(crate) fn memo(&self) -> Option<&Memo> {
        match self {
            Self::Nothing => None,
            Self::Record(memo) => Some(memo),
            #[cfg(feature = "cuda")]
            Self::Prepare(memo) => Some(memo),
            Self::Recall(memo, _) => Some(memo),
        }
    }

    /// The result of a step, unless it is skipped.
    pub(super) fn result(
        &mut self,
        role: Role,
        run: impl FnOnce() -> Result<Value>,
    ) -> Result<Option<Value>> {
        let memo = match (self, role) {
            (Self::Recall(..), Role::Fixed) => return Ok(None),
            (Self::Recall(_, values), Role::Kept) => return Ok(values.next().cloned()),
            #[cfg(feature = "cuda")]
            (Self::Prepare(_), Role::Varying) => return Ok(None),
            #[cfg(feature = "cuda")]
            (Self::Prepare(memo), Role::Kept) => memo,
            (Self::Record(memo), Role::Kept) => memo,
            _ => return run().map(Some),
        };
        run().inspect(|value| memo.keep(value)).map(Some)
    }
}

impl Graph {
    /// Gives each step its role, from the inputs that are the same in all calls of the same sizes.
    /// Returns whether any is fixed.
    pub(crate) fn assign_roles(&mut self, is_constant: impl Fn(usize) -> bool) -> bool {
        let inputs = self.inputs;
        let is_fixed_input = |id| id < inputs && is_constant(id) && !self.written[id];
        let mut fixed = Vec::from_iter((0..self.uses.len()).map(is_fixed_input));
        let mut needed = vec![false; fixed.len()];
        for step in &mut self.steps {
            let operands = || step.arguments.operands.iter().map(|&(id, _)| id);
            let is_known = |id: usize| fixed[id] || (id < inputs && step.reads_only_sizes());
            let results = || step.results.iter().flatten().copied();
            let is_fixed = step.effects.is_repeatable
                && operands().all(is_known)
                && !results().any(|id| self.written[id]);
            if is_fixed {
                results().for_each(|id| fixed[id] = true);
                step.role = Role::Fixed;
            } else {
                operands().for_each(|id| needed[id] = true);
            }
        }
        self.results.operands.iter().for_each(|&(id, _)| needed[id] = true);
        for step in self.steps.iter_mut().filter(|step| step.role == Role::Fixed) {
            if step.results.iter().flatten().any(|&id| needed[id]) {
                step.role = Role::Kept;
            }
        }
        self.steps.iter().any(|step| step.role != Role::Varying)
    }
}

impl Step {
    fn reads_only_sizes(&self) -> bool {
        matches!((&self.action, &*self.name), (Action::Table(_), "sym_size.int" | "sym_numel"))
            && self.arguments.operands.len() == 1
    }
}
