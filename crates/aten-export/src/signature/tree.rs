//! The nesting of a model's arguments and results, from which each leaf gets its name.

use std::collections::BTreeMap;
use std::sync::Arc;

use aten::Result;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::error::{bail, damaged};
use crate::file::schema::{GraphModule, NamedTuple};
use crate::file::unreadable;

/// Keys can be long and leaves many, and each name repeats the keys above it.
const MAX_NAME_BYTES: usize = 1024;
/// This has room for 100,000 leaves.
const MAX_SPEC_BYTES: usize = 8 << 20;

/// One of PyTorch's tree specs: a leaf, or a container of some class.
#[derive(Deserialize)]
struct Tree {
    #[serde(rename = "type")]
    class: Option<String>,
    context: Json,
    children_spec: Vec<Tree>,
}

type NamedTuples = BTreeMap<String, NamedTuple>;

/// An input or an output.
pub(super) struct Leaf {
    /// The keys that lead to it, joined with dots.
    pub(super) name: String,
    /// The way to it from the pair of arguments and keywords, or from the result.
    pub(super) way: Vec<Turn>,
}

/// A child's position, and its key if it has one or else that position again.
pub(crate) type Turn = (usize, Arc<str>);

/// The leaves of `forward`'s arguments, and those of its result.
pub(super) fn leaves(module: &GraphModule) -> Result<[Vec<Leaf>; 2]> {
    let Some(call) = module.module_call_graph.first().and_then(|root| root.signature.as_ref())
    else {
        return Err(damaged("it does not say how its inputs are nested"));
    };
    let tuples = &module.treespec_namedtuple_fields;
    let [mut inputs, mut outputs] = [Vec::new(), Vec::new()];
    Tree::parse(&call.in_spec)?.walk(&mut Vec::new(), tuples, &mut inputs);
    Tree::parse(&call.out_spec)?.walk(&mut Vec::new(), tuples, &mut outputs);
    for Leaf { name, way } in &mut inputs {
        let [(group, _), (at, key), rest @ ..] = &way[..] else {
            return Err(damaged("its inputs are not arguments and keywords"));
        };
        let named = call
            .forward_arg_names
            .as_ref()
            .filter(|_| *group == 0)
            .and_then(|names| names.get(*at));
        *name = joined(named.map_or(key, |name| name), rest)?;
    }
    for Leaf { name, way } in &mut outputs {
        *name =
            way.split_first().map_or(Ok("0".into()), |((_, first), rest)| joined(first, rest))?;
    }
    Ok([inputs, outputs])
}

fn joined(first: &str, rest: &[Turn]) -> Result<String> {
    let name = rest.iter().fold(first.to_owned(), |name, (_, key)| name + "." + key);
    if name.len() > MAX_NAME_BYTES {
        bail!(Unsupported, "a value's name is longer than the limit of {MAX_NAME_BYTES} bytes");
    }
    Ok(name)
}

impl Tree {
    fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_SPEC_BYTES {
            bail!(Unsupported, "the nesting of its values takes more than the limit of 8 MiB");
        }
        match serde_json::from_str::<(u32, Self)>(text) {
            Ok((_, tree)) => Ok(tree),
            Err(cause) => Err(unreadable("tree spec", &cause)),
        }
    }

    fn walk(&self, way: &mut Vec<Turn>, tuples: &NamedTuples, leaves: &mut Vec<Leaf>) {
        if self.class.is_none() {
            leaves.push(Leaf { name: String::new(), way: way.clone() });
        }
        let keys = self.keys(tuples).filter(|keys| keys.len() == self.children_spec.len());
        for (at, child) in self.children_spec.iter().enumerate() {
            way.push((
                at,
                keys.as_ref()
                    .map_or_else(|| at.to_string().into(), |keys| keys[at].as_str().into()),
            ));
            child.walk(way, tuples, leaves);
            way.pop();
        }
    }

    /// The keys of a dict or a model's output class, or the fields of a named tuple or a dataclass.
    fn keys(&self, tuples: &NamedTuples) -> Option<Vec<String>> {
        let context = match &self.context {
            Json::String(class) if tuples.contains_key(class) => {
                let fields = &tuples[class].field_names;
                return (fields.len() == self.children_spec.len()).then(|| fields.clone());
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
