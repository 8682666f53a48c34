//! A recorded sample. `tests/reference/opinfo/case.py` describes the fields.

use std::fmt;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::conform::recorded::{Expected, Input};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Case {
    pub(super) entry: String,
    pub(super) unrecorded: Option<String>,
    pub(super) inputs: Vec<Input>,
    pub(super) calls: Vec<Call>,
    pub(super) error: Option<String>,
    pub(super) out: Vec<Output>,
    pub(super) differentiated: Vec<Json>,
    pub(super) grads: Vec<Option<Expected>>,
    pub(super) second: Vec<Option<Expected>>,
}

#[derive(Deserialize)]
pub(super) struct Call {
    pub(super) op: String,
    pub(super) args: Vec<Json>,
    #[serde(default)]
    pub(super) kwargs: IndexMap<String, Json>,
    pub(super) seed: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct Output {
    pub(super) value: Json,
    #[serde(flatten)]
    pub(super) expected: Expected,
}

impl Case {
    /// Whether it draws random numbers.
    pub(super) fn draws(&self) -> bool {
        self.calls.iter().any(|call| call.seed.is_some())
    }

    fn spell(&self, arg: &Json) -> String {
        match arg {
            Json::Array(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|x| self.spell(x))).join(", "))
            }
            Json::Object(_) => match tagged(arg) {
                Some(("input", at)) => at
                    .as_u64()
                    .and_then(|at| self.inputs.get(at as usize))
                    .map_or(arg.to_string(), |input| format!("{}{:?}", input.dtype, input.sizes)),
                Some(("result", at)) => format!("%{at}"),
                other => other.map_or(arg, |(_, value)| value).to_string(),
            },
            _ => arg.to_string(),
        }
    }
}

/// The one key of an object such as `{"input": 0}`, and its value.
pub(super) fn tagged(arg: &Json) -> Option<(&str, &Json)> {
    arg.as_object()?.iter().next().map(|(tag, value)| (tag.as_str(), value))
}

/// The first few calls, much as Python would spell them.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 3;
        let calls = self.calls.iter().take(SHOWN).map(|call| {
            let named = call.kwargs.iter().map(|(name, x)| format!("{name}={}", self.spell(x)));
            let args = Vec::from_iter(call.args.iter().map(|x| self.spell(x)).chain(named));
            format!("{}({})", call.op.trim_end_matches(".default"), args.join(", "))
        });
        let more = (self.calls.len() > SHOWN).then(|| "..".to_owned());
        f.write_str(&Vec::from_iter(calls.chain(more)).join("; "))
    }
}
