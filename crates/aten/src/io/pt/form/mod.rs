//! What a node of a pickle stands for, one level deep. Known calls are recognised by their names,
//! and any other is an object with fields. Nothing here recurses, so its callers decide how deep
//! to go.

mod builtin;
mod numpy;
mod object;
mod torch;

use std::io;

pub(super) use self::numpy::Array;
use super::Value;
use super::container::Saved;
use super::pickle::{Call, Graph, Id, Node, NodeSet};
use super::view::View;

/// The name of a value in whatever holds it.
#[derive(Clone, Copy)]
pub(super) enum Key {
    Node(Id),
    Index(usize),
    Name(&'static str),
}

pub(super) type Entries = Vec<(Key, Id)>;

pub(super) enum Form<'a> {
    /// A value that has no parts.
    Plain(Value),
    Tuple(Vec<Id>),
    List(Vec<Id>),
    Set(Vec<Id>),
    Dict(Entries),
    /// An instance of the named class.
    Object(&'a str, Entries),
    /// A tensor, and those of its attributes that hold more tensors.
    Tensor(View, Entries),
    Array(Array<'a>),
    /// A tensor that ours cannot stand for, described with its article.
    Unreadable(String),
}

/// A saved object whose nodes can be told apart.
pub(super) struct Forms<'a> {
    pub(super) graph: &'a Graph,
    saved: &'a Saved,
    with_tensors: NodeSet,
}

impl<'a> Forms<'a> {
    pub(super) fn new(saved: &'a Saved) -> io::Result<Self> {
        let mut tensors = Vec::new();
        for (id, node) in saved.graph.nodes() {
            if torch::is_tensor(&saved.graph, node)? {
                tensors.push(id);
            }
        }
        Ok(Self { graph: &saved.graph, saved, with_tensors: saved.graph.reaching(tensors) })
    }

    /// Whether a node is a tensor, readable or not, or has one anywhere inside it.
    pub(super) fn holds_tensor(&self, id: Id) -> bool {
        self.with_tensors.contains(id)
    }

    pub(super) fn of(&self, id: Id) -> io::Result<Form<'a>> {
        Ok(match self.graph.get(id)? {
            Node::None => Form::Plain(Value::None),
            Node::Bool(value) => Form::Plain(Value::Bool(*value)),
            Node::Int(value) => Form::Plain(Value::Int(*value)),
            Node::BigInt(bytes) => Form::Plain(Value::BigInt(bytes.to_vec())),
            Node::Float(value) => Form::Plain(Value::Float(*value)),
            Node::Str(text) => Form::Plain(Value::Str(text.to_string())),
            Node::Bytes(bytes) => Form::Plain(Value::Bytes(bytes.to_vec())),
            Node::Tuple(items) => Form::Tuple(items.clone()),
            Node::List(items) => Form::List(items.clone()),
            Node::Set(items) => Form::Set(items.clone()),
            Node::Dict(pairs) => Form::Dict(entries(pairs).collect()),
            Node::Global(name) => Form::Plain(global(name)),
            Node::Persistent(key) => match torch::class_with_source(self.graph, *key)? {
                Some(name) => Form::Plain(global(name)),
                None => Form::Tensor(self.stored(*key)?, Entries::new()),
            },
            Node::Call(call) => self.call(id, call)?,
        })
    }

    fn call(&self, id: Id, call: &'a Call) -> io::Result<Form<'a>> {
        let (name, args) = (self.name(call.callee)?, self.graph.items(call.args)?);
        if !self.holds_tensor(id) {
            if let Some(value) = self.builtin(name, args)? {
                return Ok(Form::Plain(value));
            }
            if let Some(value) = self.scalar(name, args)? {
                return Ok(Form::Plain(value));
            }
            if let Some(array) = self.array(name, args, call.state)? {
                return Ok(Form::Array(array));
            }
        } else if let Some(tensor) = self.tensor(id)? {
            return Ok(tensor);
        }
        self.object(id, call, name, args)
    }

    /// The name of a class or function, or "" for what is itself the result of a call.
    fn name(&self, id: Id) -> io::Result<&'a str> {
        Ok(match self.graph.get(id)? {
            Node::Global(name) => name,
            Node::Persistent(key) => torch::class_with_source(self.graph, *key)?.unwrap_or(""),
            _ => "",
        })
    }

    /// Sizes or strides.
    fn naturals(&self, id: Id) -> io::Result<Vec<i64>> {
        let id = match self.as_call(id)? {
            Some((_, "torch.Size", &[sizes])) => sizes,
            _ => id,
        };
        self.graph.items(id)?.iter().map(|&item| self.graph.natural(item)).collect()
    }

    /// A node's call, with its name and arguments, if it is one.
    fn as_call(&self, id: Id) -> io::Result<Option<(&'a Call, &'a str, &'a [Id])>> {
        let Node::Call(call) = self.graph.get(id)? else { return Ok(None) };
        Ok(Some((call, self.name(call.callee)?, self.graph.items(call.args)?)))
    }
}

fn global(name: &str) -> Value {
    torch::dtype(name).map_or_else(|| Value::Opaque(name.to_owned()), Value::Dtype)
}

fn entries(pairs: &[[Id; 2]]) -> impl Iterator<Item = (Key, Id)> {
    pairs.iter().map(|&[key, value]| (Key::Node(key), value))
}

pub(super) fn numbered(items: &[Id]) -> impl Iterator<Item = (Key, Id)> {
    items.iter().enumerate().map(|(index, &item)| (Key::Index(index), item))
}
