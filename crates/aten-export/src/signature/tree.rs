//! The nesting of a model's arguments and results, from which each leaf gets its name.

use std::collections::BTreeMap;

use aten::Result;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::error::{bail, damaged};
use crate::file::schema::{GraphModule, NamedTuple};

/// Keys can be long and leaves many, and each name repeats the keys above it.
const MAX_NAME_BYTES: usize = 1024;

/// One of PyTorch's tree specs: a leaf, or a container of some class.
#[derive(Deserialize)]
struct Tree {
    #[serde(rename = "type")]
    class: Option<String>,
    context: Json,
    children_spec: Vec<Tree>,
}

type NamedTuples = BTreeMap<String, NamedTuple>;

/// The names of the leaves of `forward`'s arguments, and of those of its result. A name is the keys
/// that lead to the leaf, joined with dots.
pub(super) fn leaves(module: &GraphModule) -> Result<[Vec<String>; 2]> {
    let Some(call) = module.module_call_graph.first().and_then(|root| root.signature.as_ref())
    else {
        return Err(damaged("it does not say how its inputs are nested"));
    };
    let tuples = &module.treespec_namedtuple_fields;
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    let arguments = Tree::parse(&call.in_spec)?;
    let [positional, keywords] = &arguments.children_spec[..] else {
        return Err(damaged("its inputs are not arguments and keywords"));
    };
    for (at, child) in positional.children_spec.iter().enumerate() {
        let name = call.forward_arg_names.as_ref().and_then(|names| names.get(at));
        child.walk(name.unwrap_or(&at.to_string()), tuples, &mut inputs)?;
    }
    keywords.walk("", tuples, &mut inputs)?;
    Tree::parse(&call.out_spec)?.walk("", tuples, &mut outputs)?;
    Ok([inputs, outputs])
}

impl Tree {
    fn parse(text: &str) -> Result<Self> {
        let parsed = serde_json::from_str::<(u32, Self)>(text);
        Ok(parsed.map_err(|cause| damaged(format_args!("the nesting of its values: {cause}")))?.1)
    }

    fn walk(&self, path: &str, tuples: &NamedTuples, names: &mut Vec<String>) -> Result<()> {
        if path.len() > MAX_NAME_BYTES {
            bail!(Unsupported, "a value's name is longer than the limit of {MAX_NAME_BYTES} bytes");
        }
        if self.class.is_none() {
            names.push(if path.is_empty() { "0" } else { path }.into());
        }
        let keys = self.keys(tuples).filter(|keys| keys.len() == self.children_spec.len());
        for (at, child) in self.children_spec.iter().enumerate() {
            let key = keys.as_ref().map_or_else(|| at.to_string(), |keys| keys[at].clone());
            child.walk(
                &if path.is_empty() { key } else { format!("{path}.{key}") },
                tuples,
                names,
            )?;
        }
        Ok(())
    }

    /// The keys of a dict or a model's output class, or the fields of a named tuple or a dataclass.
    fn keys(&self, tuples: &NamedTuples) -> Option<Vec<String>> {
        let context = match &self.context {
            Json::String(class) if tuples.contains_key(class) => {
                return Some(tuples[class].field_names.clone());
            }
            Json::String(text) => &serde_json::from_str(text).ok()?,
            other => other.get("dict_context").unwrap_or(other),
        };
        let keys = context.as_array()?;
        // A dataclass lists its fields that have values, and then those that are `None`.
        let keys = keys.first().and_then(Json::as_array).unwrap_or(keys);
        Some(
            keys.iter()
                .map(|key| key.as_str().map_or_else(|| key.to_string(), Into::into))
                .collect(),
        )
    }
}
