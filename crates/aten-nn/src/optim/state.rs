//! An optimiser's state in the form of PyTorch's `state_dict`.

use aten::pt::Value;
use aten::{Result, Tensor};

use super::algorithm::Algorithm;
use super::group::new_slots;
use super::rule::{Kind, Rule, SLOTS};
use super::{Group, Optimizer};
use crate::State;
use crate::base::{call, ensure, entry};
use crate::shard::Shard;

/// What a saved group has for one of ours, after it has been checked.
struct Saved<'a> {
    algorithm: Algorithm,
    /// For each parameter, its steps and its tensors. One that has taken none has none.
    parameters: Vec<(f64, [Option<&'a Tensor>; SLOTS])>,
}

impl Optimizer {
    fn read<'a>(&self, value: &'a Value) -> Result<Vec<Saved<'a>>> {
        let (groups, states) =
            (entry(value, "param_groups", Value::items)?, entry(value, "state", Some)?);
        let (wanted, got) = (self.groups.len(), groups.len());
        ensure!(
            wanted == got,
            Shape,
            "it has {got} groups of parameters, and the optimiser has {wanted}"
        );
        let read = |(index, (group, saved)): (usize, (&Group, &'a Value))| {
            let (algorithm, keys) =
                (group.algorithm().read(saved)?, entry(saved, "params", Value::items)?);
            let (wanted, got) = (group.parameters().len(), keys.len());
            ensure!(
                wanted == got,
                Shape,
                "its group {index} has {got} parameters, and the optimiser's has {wanted}"
            );
            let pairs = group.parameters().iter().zip(keys);
            let parameters = pairs.map(|(parameter, key)| {
                read_one(algorithm.into(), parameter, states.get(key.clone()))
            });
            Ok(Saved { algorithm, parameters: parameters.collect::<Result<_>>()? })
        };
        self.groups.iter().zip(groups).enumerate().map(read).collect()
    }
}

fn read_one<'a>(
    rule: Rule,
    parameter: &Tensor,
    state: Option<&'a Value>,
) -> Result<(f64, [Option<&'a Tensor>; SLOTS])> {
    let has_values = |state: &&Value| {
        state.entries().into_iter().flatten().any(|(_, value)| !matches!(value, Value::None))
    };
    let Some(state) = state.filter(has_values) else { return Ok((0.0, [None; SLOTS])) };
    let [a, b, c] = rule.slots.map(|name| {
        let Some(name) = name else { return Ok(None) };
        let tensor = entry(state, name, Value::as_tensor)?;
        let (wanted, got) = (Shard::whole_sizes(parameter), tensor.sizes());
        ensure!(
            Shard::takes(parameter, got),
            Shape,
            "it has an `{name}` of sizes {got:?} for a parameter of {wanted:?}"
        );
        Ok(Some(tensor))
    });
    let steps = match counts_steps(rule) {
        true => {
            entry(state, "step", |step| step.as_f64().or_else(|| step.as_tensor()?.item().ok()))?
        }
        false => 1.0,
    };
    Ok((steps, [a?, b?, c?]))
}

/// Whether PyTorch keeps the number of steps.
fn counts_steps(rule: Rule) -> bool {
    !matches!(rule.kind, Kind::Sgd | Kind::Muon)
}

impl Optimizer {
    /// PyTorch has no state for a parameter that has taken no step. With `all`, it is there too.
    fn value(&self, all: bool) -> Result<Value> {
        let (mut states, mut groups, mut first) = (Vec::new(), Vec::new(), 0);
        for group in &self.groups {
            let (state, mut steps) = (group.state.lock(), vec![0.0; group.parameters().len()]);
            for bucket in group.buckets.iter() {
                let counts = bucket.members.iter().zip(bucket.steps.to_vec::<f64>()?);
                counts.for_each(|(&member, count)| steps[member] = count);
            }
            let rule = Rule::from(state.algorithm);
            for (key, (slots, &steps)) in (first..).zip(state.slots.iter().zip(&steps)) {
                let count = counts_steps(rule)
                    .then(|| aten::full([], steps, aten::ScalarType::Float))
                    .transpose()?;
                let tensors =
                    rule.slots.into_iter().zip(slots.clone()).chain([(Some("step"), count)]);
                let entries = Vec::from_iter(tensors.filter_map(|(name, tensor)| name.zip(tensor)));
                // PyTorch's Adagrad needs its state from the start.
                if !entries.is_empty() && (all || steps > 0.0 || rule.kind == Kind::Adagrad) {
                    states.push((key, Value::dict(entries)));
                }
            }
            let keys = Value::list(first..first + steps.len());
            groups.push(Value::dict(state.algorithm.save().into_iter().chain([("params", keys)])));
            first += steps.len();
        }
        Ok(Value::dict([("state", Value::dict(states)), ("param_groups", Value::List(groups))]))
    }
}

/// Loading takes the saved learning rates and settings too, as in PyTorch. A step that has been captured
/// sees the new state and rates, and keeps its other settings.
impl State for Optimizer {
    fn to_value(&self) -> Result<Value> {
        self.value(false)
    }

    fn outline(&self) -> Result<Value> {
        self.value(true)
    }

    fn check(&self, value: &Value) -> Result<()> {
        call("Optimizer", || self.read(value).map(drop))
    }

    fn restore(&self, value: &Value) -> Result<()> {
        call("Optimizer", || {
            self.groups
                .iter()
                .zip(self.read(value)?)
                .try_for_each(|(group, saved)| restore(group, &saved))
        })
    }
}

fn restore(group: &Group, Saved { algorithm, parameters }: &Saved<'_>) -> Result<()> {
    let (rule, mut state) = (Rule::from(*algorithm), group.state.lock());
    if rule.slots != Rule::from(state.algorithm).slots {
        state.slots = group
            .parameters()
            .iter()
            .map(|parameter| new_slots(rule, parameter))
            .collect::<Result<_>>()?;
    }
    state.algorithm = *algorithm;
    for (slots, (_, saved)) in state.slots.iter().zip(parameters) {
        for ((slot, saved), initial) in slots.iter().zip(saved).zip([rule.initial, 0.0, 0.0]) {
            match (slot, saved) {
                (Some(slot), Some(saved)) => Shard::load(slot, saved)?,
                (Some(slot), None) => _ = slot.fill_(initial)?,
                (None, _) => {}
            }
        }
    }
    for bucket in group.buckets.iter() {
        let steps = Vec::from_iter(bucket.members.iter().map(|&member| parameters[member].0));
        bucket.steps.copy_(&Tensor::from_vec(steps, bucket.steps.sizes())?)?;
    }
    drop(state);
    group.set_lr(algorithm.lr())
}
