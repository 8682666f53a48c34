//! Finding every tensor in a saved object, and naming it by the way there.

use std::collections::{BTreeMap, HashSet};
use std::io;

use super::form::{Entries, Form, Forms, Key, numbered};
use super::key;
use super::pickle::{BYTES_PER_STEP, Id};
use super::view::View;
use crate::io::file::{invalid, unsupported};

/// What a tensor and its place in the result cost.
const STEPS_PER_TENSOR: usize = 16;

/// Nodes, each with its name in the node that holds it.
type Parts = Vec<(String, Id)>;

/// The walk keeps its own stack, so that no depth can overflow the thread's.
enum Task {
    /// Visit a node, whose name is the first `prefix` bytes of the current one and then `part`.
    Enter {
        id: Id,
        prefix: usize,
        part: String,
    },
    Leave(Id),
}

pub(super) fn tensors(forms: &Forms<'_>, root: Id) -> io::Result<BTreeMap<String, View>> {
    let mut tensors = BTreeMap::new();
    let (mut name, mut enclosing) = (String::new(), HashSet::new());
    let mut tasks = vec![Task::Enter { id: root, prefix: 0, part: String::new() }];
    while let Some(task) = tasks.pop() {
        let (id, prefix, part) = match task {
            Task::Enter { id, prefix, part } => (id, prefix, part),
            Task::Leave(id) => {
                enclosing.remove(&id);
                continue;
            }
        };
        // A reference back to an enclosing value leads only to tensors that get a name anyway.
        if !forms.holds_tensor(id) || !enclosing.insert(id) {
            continue;
        }
        tasks.push(Task::Leave(id));
        name.truncate(prefix);
        name += &part;

        let (tensor, parts) = visit(forms, id).map_err(|error| at(&name, error))?;
        if let Some(view) = tensor {
            forms.graph.spend(STEPS_PER_TENSOR + name.len() / BYTES_PER_STEP)?;
            if tensors.insert(name.clone(), view.clone()).is_some_and(|other| other != view) {
                return Err(unsupported(format_args!(
                    "two tensors are named {name:?} once keys are joined with dots; \
                     pt::load_value keeps them apart"
                )));
            }
        }
        if id != root {
            name.push('.');
        }
        let prefix = name.len();
        tasks.extend(parts.into_iter().rev().map(|(part, id)| Task::Enter { id, prefix, part }));
    }
    Ok(tensors)
}

/// Says where in the saved object an error is.
fn at(name: &str, error: io::Error) -> io::Error {
    let name: String = name.chars().take(200).collect();
    io::Error::new(error.kind(), format!("at {name:?}: {error}"))
}

/// The tensor that a node is, and its named parts that hold tensors.
fn visit(forms: &Forms<'_>, id: Id) -> io::Result<(Option<View>, Parts)> {
    let (tensor, entries) = match forms.of(id)? {
        Form::Plain(_) | Form::Array(_) => (None, Entries::new()),
        Form::Tuple(items) | Form::List(items) | Form::Set(items) => {
            (None, numbered(&items).collect())
        }
        Form::Dict(entries) => (None, entries),
        Form::Object(_, fields) => (None, state_dict(forms, &fields)?.unwrap_or(fields)),
        Form::Tensor(view, attributes) => (Some(view), attributes),
        Form::Unreadable(what) => {
            return Err(unsupported(format_args!(
                "cannot read {what}; pt::load_value reads the rest of the file"
            )));
        }
    };
    let mut parts = Vec::new();
    for (position, (key, value)) in entries.into_iter().enumerate() {
        let key_node = if let Key::Node(id) = key { Some(id) } else { None };
        if !key_node.into_iter().chain([value]).any(|id| forms.holds_tensor(id)) {
            continue;
        }
        forms.graph.spend(2)?;
        match key::spell(forms, key)? {
            Some(part) => parts.push((part, value)),
            // An entry whose key has no spelling is named as in `list(dict.items())`.
            None => {
                parts.extend(key_node.map(|key| (format!("{position}.0"), key)));
                parts.push((format!("{position}.1"), value));
            }
        }
    }
    Ok((tensor, parts))
}

/// The entries that `state_dict()` would take from an object, if it is a `torch.nn.Module`. Its
/// class is the user's own, so a module is known by its attributes.
fn state_dict(forms: &Forms<'_>, fields: &Entries) -> io::Result<Option<Entries>> {
    const NAMES: [&str; 4] = ["_parameters", "_buffers", "_modules", "_non_persistent_buffers_set"];
    let text = |key| if let Key::Node(id) = key { forms.graph.text(id) } else { Ok(None) };
    let mut found = [None, None, None, None];
    for &(key, value) in fields {
        let name = text(key)?;
        if let Some(index) = NAMES.iter().position(|&known| Some(known) == name) {
            found[index] = Some(forms.of(value)?);
        }
    }
    let [Some(Form::Dict(mut entries)), Some(Form::Dict(buffers)), Some(Form::Dict(modules)), set] =
        found
    else {
        return Ok(None);
    };
    let transient: HashSet<_> = match set {
        None => HashSet::new(),
        Some(Form::Set(names) | Form::List(names)) => {
            names.iter().map(|&name| forms.graph.text(name)).collect::<io::Result<_>>()?
        }
        Some(_) => return Err(invalid(format_args!("a module's {} is not a set", NAMES[3]))),
    };
    for (key, value) in buffers {
        if !transient.contains(&text(key)?) {
            entries.push((key, value));
        }
    }
    entries.extend(modules);
    Ok(Some(entries))
}
