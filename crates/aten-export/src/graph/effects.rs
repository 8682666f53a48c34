//! What a step does besides computing its result, and from that, which values are written.

use super::action::Action;
use super::{Arguments, Graph, Id};
use crate::Overload;

/// Which of a step's arguments something may be true of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reach {
    None,
    First,
    All,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Effects {
    pub(super) writes: Reach,
    /// Those that its results may share a storage with.
    pub(super) aliases: Reach,
    /// Whether the same arguments always give the same result, and that is all that it does.
    pub(super) is_repeatable: bool,
}

/// The ops that may return a view of their first argument, or the argument itself.
const VIEWS: &str = "_conj _neg_view _reshape_alias _unsafe_view adjoint alias alpha_dropout as_strided \
    atleast_1d atleast_2d atleast_3d broadcast_tensors broadcast_to chunk conj conj_physical contiguous \
    detach diagonal dropout dsplit expand expand_as feature_alpha_dropout feature_dropout flatten hsplit \
    imag lift lift_fresh linalg_diagonal mH mT matrix_H meshgrid moveaxis movedim narrow numpy_T permute \
    pin_memory positive ravel real reshape reshape_as resize resize_as resolve_conj resolve_neg select \
    slice split split_with_sizes squeeze sum_to_size swapaxes swapdims t tensor_split to transpose \
    type_as unbind unflatten unfold unsafe_chunk unsafe_split unsafe_split_with_sizes unsqueeze view \
    view_as view_as_complex view_as_real vsplit";

/// Every op that may draw numbers has one of these in its name.
const RANDOM: &str = "attention bernoulli binomial cauchy dirichlet dropout exponential _gamma geometric \
    gru lstm multinomial normal poisson rand rnn rrelu transformer uniform";

/// Ops whose result is a new tensor that their derivative reads.
const SAVE_RESULT: &str = "_log_softmax _safe_softmax _softmax div exp exp2 expm1 linalg_vector_norm \
    log_softmax logsumexp pow reciprocal relu rsqrt sigmoid softmax sqrt tan tanh";

impl Effects {
    pub(super) const NONE: Self =
        Self { writes: Reach::None, aliases: Reach::None, is_repeatable: true };
    pub(super) const OUTSIDE: Self = Self { is_repeatable: false, ..Self::NONE };
    pub(super) const ANY: Self =
        Self { writes: Reach::All, aliases: Reach::All, is_repeatable: false };

    /// What an overload's name tells. A view or a write that this misses costs only time: see
    /// Note [Work that sizes decide].
    pub(super) fn of(overload: Overload) -> Self {
        let name = overload.name().split('.').next().unwrap_or_default();
        // The ops of other libraries have names that follow no rule.
        let is_atens =
            !matches!(name, "prims" | "quantized_decomposed" | "torchvision" | "transformers");
        let is_in_place = match name.strip_prefix("__") {
            Some(operator) => operator.starts_with('i'),
            None => name.ends_with('_'),
        };
        // An op such as `squeeze_` only returns a view here.
        let is_view = VIEWS.split(' ').any(|view| view == name.strip_suffix('_').unwrap_or(name));
        let is_random = RANDOM.split(' ').any(|word| overload.name().contains(word));
        let writes = is_in_place && (is_random || !is_view);
        let first_if = |holds| if holds { Reach::First } else { Reach::None };
        Self {
            writes: first_if(writes),
            aliases: first_if(is_in_place || is_view),
            is_repeatable: is_atens && !writes && !is_random && !name.contains("batch_norm"),
        }
    }

    /// Those of a step that runs these graphs on its arguments.
    pub(super) fn of_graphs(graphs: &[Graph]) -> Self {
        let writes = graphs.iter().any(|graph| graph.written[..graph.inputs].contains(&true));
        let mut steps = graphs.iter().flat_map(|graph| &graph.steps);
        Self {
            writes: if writes { Reach::All } else { Reach::None },
            aliases: Reach::All,
            is_repeatable: steps.all(|step| step.effects.is_repeatable),
        }
    }

    pub(super) fn writes_first(self) -> bool {
        self.writes == Reach::First
    }
}

impl Arguments {
    fn within(&self, reach: Reach) -> impl Iterator<Item = Id> {
        let is_within =
            move |slot| reach == Reach::All || (reach == Reach::First && slot == self.slots.start);
        self.operands.iter().filter(move |(_, place)| is_within(place.slot)).map(|&(id, _)| id)
    }
}

impl Graph {
    /// Joins the values that may share a storage, and marks each group that a step writes to.
    pub(super) fn find_writes(&mut self) {
        fn root(parents: &mut [Id], mut id: Id) -> Id {
            while parents[id] != id {
                parents[id] = parents[parents[id]];
                id = parents[id];
            }
            id
        }

        let mut parents = Vec::from_iter(0..self.uses.len());
        for step in &self.steps {
            let mut aliased = step.arguments.within(step.effects.aliases);
            let Some(first) = aliased.next() else { continue };
            for other in aliased.chain(step.results.iter().flatten().copied()) {
                let (first, other) = (root(&mut parents, first), root(&mut parents, other));
                parents[other] = first;
            }
        }
        let mut written = vec![false; parents.len()];
        for id in self.steps.iter().flat_map(|step| step.arguments.within(step.effects.writes)) {
            written[root(&mut parents, id)] = true;
        }
        self.written = (0..parents.len()).map(|id| written[root(&mut parents, id)]).collect();
    }

    /// Marks the steps that overwrite a result which only they and the backward pass use.
    ///
    /// Export inlines the forward pass of an `autograd.Function`, which was free to do that since it had a
    /// backward pass of its own.
    pub(super) fn spare_saved_results(&mut self) {
        let mut saved = vec![false; self.uses.len()];
        for step in self.steps.iter_mut().filter(|step| matches!(step.action, Action::Table(_))) {
            let is_sole_use = |id: Id| saved[id] && self.uses[id].len() == 1;
            step.spares_first = step.arguments.within(step.effects.writes).any(is_sole_use);
            if SAVE_RESULT.split(' ').any(|op| step.name.split('.').next() == Some(op)) {
                step.results.iter().flatten().for_each(|&id| saved[id] = true);
            }
        }
    }

    /// Gives steps a twin of their op that takes the same arguments, where that is safer or does less.
    ///
    /// PyTorch leaves out a `contiguous()` that did nothing while it traced. Another device, other sizes
    /// or other inputs may lay the tensor out in another way, and then the `view` after it would fail. So a
    /// view may copy, unless a write could tell the difference.
    pub(super) fn choose_twins(&mut self) {
        for step in self.steps.iter_mut().filter(|step| matches!(step.action, Action::Table(_))) {
            let results = || step.results.iter().flatten();
            let is_only_read = !results().any(|&id| self.written[id]);
            let uses_only_first = results().skip(1).all(|&id| self.uses[id].is_empty());
            let twin = match &*step.name {
                "view" | "_unsafe_view" if is_only_read => "reshape",
                "view_as" if is_only_read => "reshape_as",
                "native_layer_norm" if uses_only_first => "layer_norm",
                "max_pool2d_with_indices" if uses_only_first => "max_pool2d",
                "max_pool3d_with_indices" if uses_only_first => "max_pool3d",
                _ => continue,
            };
            if let Some(twin) = Overload::find(twin) {
                step.action = Action::Table(twin.entry());
            }
        }
    }
}
