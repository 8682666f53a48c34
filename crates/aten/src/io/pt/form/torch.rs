//! The calls with which PyTorch rebuilds a tensor.

use std::io;

use super::{Entries, Form, Forms, Key, entries, numbered};
use crate::ScalarType;
use crate::io::file::invalid;
use crate::io::pt::pickle::{Graph, Id, Node};
use crate::io::pt::view::View;

/// A tensor is wrapped as a parameter or a subclass, but not over and over.
const MAX_WRAPPERS: usize = 8;

const FROM_BYTES: &str = "torch.storage._load_from_bytes";

/// The calls whose results our tensors cannot stand for.
const UNREADABLE: [(&str, &str); 10] = [
    ("torch._utils._rebuild_sparse_tensor", "a sparse tensor"),
    ("torch._utils._rebuild_sparse_csr_tensor", "a sparse tensor"),
    ("torch._utils._rebuild_qtensor", "a quantized tensor"),
    ("torch._utils._rebuild_nested_tensor", "a nested tensor"),
    ("torch.nested._internal.nested_tensor._rebuild_njt", "a nested tensor"),
    ("torch._utils._rebuild_meta_tensor_no_storage", "a meta tensor, which has no elements"),
    ("torch._utils._rebuild_wrapper_subclass", "a tensor subclass that wraps other tensors"),
    ("torch._utils._rebuild_device_tensor_from_numpy", "a tensor that was saved through NumPy"),
    ("torch._utils._rebuild_xla_tensor", "a tensor that was saved through NumPy"),
    (FROM_BYTES, "a tensor that was saved by pickle.dump, not torch.save"),
];

/// Whether a node is a tensor or a storage in its own right, whatever its parts are.
pub(super) fn is_tensor(graph: &Graph, node: &Node) -> io::Result<bool> {
    Ok(match node {
        Node::Persistent(key) => class_with_source(graph, *key)?.is_none(),
        Node::Call(call) => matches!(
            graph.get(call.callee)?,
            Node::Global(name) if is_rebuild(name) || unreadable(name).is_some()
        ),
        _ => false,
    })
}

/// The old layouts save a module's class as a persistent id, along with its source code.
pub(super) fn class_with_source(graph: &Graph, key: Id) -> io::Result<Option<&str>> {
    let Node::Tuple(fields) = graph.get(key)? else { return Ok(None) };
    let ([_, class, _, _] | [class, _, _]) = fields[..] else { return Ok(None) };
    Ok(if let Node::Global(name) = graph.get(class)? { Some(name) } else { None })
}

pub(super) fn dtype(global: &str) -> Option<ScalarType> {
    global.strip_prefix("torch.")?.parse().ok()
}

fn is_rebuild(name: &str) -> bool {
    name.starts_with("torch._utils._rebuild_") || name.starts_with("torch._tensor._rebuild_")
}

fn unreadable(name: &str) -> Option<&'static str> {
    UNREADABLE.iter().find(|(known, _)| *known == name).map(|&(_, what)| what)
}

impl<'a> Forms<'a> {
    /// What a persistent id refers to.
    pub(super) fn stored(&self, key: Id) -> io::Result<View> {
        match View::persistent(self.graph, key)? {
            Some(storage) => Ok(storage),
            None => View::described(self.graph, &self.saved.described, key),
        }
    }

    /// The tensor that a call makes, if it makes one.
    pub(super) fn tensor(&self, mut id: Id) -> io::Result<Option<Form<'a>>> {
        let mut attributes = Entries::new();
        // A subclass gives the function and the arguments of its plain tensor apart.
        let mut inner = None;
        for depth in 0..MAX_WRAPPERS {
            let (name, args, state) = match (inner.take(), self.as_call(id)?) {
                (Some((name, args)), _) => (name, args, None),
                (None, Some((call, name, args))) => {
                    attributes.extend(entries(&call.pairs).chain(numbered(&call.items)));
                    attributes.extend(call.kwargs.map(|kwargs| (Key::Name("kwargs"), kwargs)));
                    (name, args, call.state)
                }
                (None, None) => match *self.graph.get(id)? {
                    Node::Persistent(key) => {
                        return Ok(Some(self.with(self.stored(key)?, attributes)));
                    }
                    _ => break,
                },
            };
            if let Some(what) = unreadable(name) {
                return Ok(Some(Form::Unreadable(what.into())));
            }
            let is_variable =
                matches!(name, "torch.nn.parameter.Parameter" | "torch.autograd.variable.Variable");
            if let Some(state) = state.filter(|_| is_variable) {
                // Before PyTorch 0.4, the state held the tensor and its gradient.
                let &[data, ref rest @ ..] = self.graph.items(state)? else { break };
                attributes.extend(rest.first().map(|&grad| (Key::Name("grad"), grad)));
                id = data;
                continue;
            }
            if let Some(state) = state.filter(|_| is_rebuild(name)) {
                attributes.extend(self.attributes(state)?);
            }

            match (name.strip_prefix("torch._utils._rebuild_").unwrap_or(name), args) {
                ("tensor", [_, _, _, _])
                | ("tensor_v2", [_, _, _, _, _, _, ..])
                | ("tensor_v3", [_, _, _, _, _, _, _, ..]) => {
                    attributes.extend(args.get(5).map(|&hooks| (Key::Name("hooks"), hooks)));
                    return self.strided(args, name.ends_with("v3"), attributes).map(Some);
                }
                ("parameter_with_state", &[data, _requires_grad, hooks, state]) => {
                    attributes.push((Key::Name("hooks"), hooks));
                    attributes.extend(self.attributes(state)?);
                    id = data;
                }
                ("parameter" | "device_tensor_from_cpu_tensor", &[data, ref rest @ ..]) => {
                    attributes.extend(numbered(rest));
                    id = data;
                }
                (_, &[data, ..]) if is_variable => id = data,
                (
                    "torch._tensor._rebuild_from_type" | "torch._tensor._rebuild_from_type_v2",
                    &[function, _class, args, state],
                ) => {
                    attributes.extend(self.attributes(state)?);
                    inner = Some((self.name(function)?, self.graph.items(args)?));
                }
                _ if depth == 0 && !is_rebuild(name) => return Ok(None),
                _ => return Ok(Some(Form::Unreadable(format!("a tensor that {name} makes")))),
            }
        }
        Err(invalid("a parameter or a subclass does not wrap a tensor"))
    }

    /// `args` are a storage, an offset, sizes and strides. Later versions add whether it requires
    /// a gradient, its hooks, its dtype if the storage is untyped, and a dict of flags.
    fn strided(&self, args: &[Id], is_untyped: bool, attributes: Entries) -> io::Result<Form<'a>> {
        if let Some((_, name @ FROM_BYTES, _)) = self.as_call(args[0])? {
            return Ok(Form::Unreadable(unreadable(name).unwrap_or(name).into()));
        }
        let Node::Persistent(key) = *self.graph.get(args[0])? else {
            return Err(invalid("a tensor has no storage"));
        };
        let (sizes, strides) = (self.naturals(args[2])?, self.naturals(args[3])?);
        let mut view = self.stored(key)?.part(sizes, strides, self.graph.natural(args[1])?)?;
        if is_untyped {
            let name = self.name(args[6])?;
            match dtype(name) {
                Some(dtype) => view.source.dtype = dtype,
                None => return Ok(Form::Unreadable(format!("a tensor of {name}"))),
            }
        }
        if let Some(&flags) = args.get(6 + usize::from(is_untyped))
            && let Node::Dict(flags) = self.graph.get(flags)?
        {
            for &[flag, value] in flags {
                match (self.graph.text(flag)?, self.graph.get(value)?) {
                    (Some("neg"), Node::Bool(is_set)) => view.source.is_neg = *is_set,
                    (Some("conj"), Node::Bool(is_set)) => view.source.is_conj = *is_set,
                    // The others are a device's notes on its memory, and leave the values alone.
                    _ => {}
                }
            }
        }
        Ok(self.with(view, attributes))
    }

    fn with(&self, view: View, mut attributes: Entries) -> Form<'a> {
        attributes.retain(|&(_, value)| self.holds_tensor(value));
        Form::Tensor(view, attributes)
    }
}
