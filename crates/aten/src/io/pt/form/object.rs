//! Containers other than Python's plainest, and objects of any class.

use std::collections::HashSet;
use std::io;

use super::{Entries, Form, Forms, Key, entries, numbered};
use crate::io::file::invalid;
use crate::io::pt::pickle::{Call, Id, Node};

const DICTS: [&str; 3] = ["builtins.dict", "collections.OrderedDict", "collections.Counter"];

impl<'a> Forms<'a> {
    /// An object that was given items is the dict or list that it derives from. Any other has its
    /// arguments and attributes as fields. Either way, every part that holds a tensor is kept.
    pub(super) fn object(
        &self,
        id: Id,
        call: &Call,
        name: &'a str,
        args: &[Id],
    ) -> io::Result<Form<'a>> {
        // Protocols 0 and 1 make an instance of `class` from a value of its built-in `base`.
        let (class, base, args) = match (name, args) {
            ("copyreg._reconstructor", &[class, base, value])
                if !self.holds_tensor(class) && !self.holds_tensor(base) =>
            {
                let is_empty = matches!(self.graph.get(value)?, Node::None);
                (self.name(class)?, self.name(base)?, if is_empty { &[] } else { &args[2..] })
            }
            _ => (name, name, args),
        };

        let (mut pairs, mut items) = (Entries::new(), Vec::new());
        let sequence = sequence(base);
        let mut rest = args;
        if let [first, others @ ..] = args {
            if DICTS.contains(&base) {
                (pairs, rest) = (self.pairs(*first)?, others);
            } else if sequence.is_some() {
                (items, rest) = (self.graph.items(*first)?.to_vec(), others);
            }
        }
        pairs.extend(entries(&call.pairs));
        items.extend(&call.items);
        let mut fields: Entries = numbered(rest).collect();
        fields.extend(self.additions(id, call)?);

        let is_known_dict = DICTS.contains(&base) || base == "collections.defaultdict";
        let is_dict = is_known_dict || !pairs.is_empty();
        if is_dict || sequence.is_some() || !items.is_empty() {
            // Dicts that offer their items as attributes save them twice.
            let copies = pairs.iter().filter(|_| !is_known_dict).map(|&(_, value)| value);
            let copies: HashSet<Id> = copies.collect();
            fields.retain(|(_, value)| self.holds_tensor(*value) && !copies.contains(value));
            if !is_dict && fields.is_empty() {
                return Ok(sequence.unwrap_or(Form::List)(items));
            }
        }
        let all = pairs.into_iter().chain(numbered(&items)).chain(fields).collect();
        Ok(if is_dict { Form::Dict(all) } else { Form::Object(class, all) })
    }

    /// What a call has besides its arguments and items.
    fn additions(&self, id: Id, call: &Call) -> io::Result<Entries> {
        let mut fields = Entries::new();
        if self.holds_tensor(call.callee) {
            fields.push((Key::Name("__class__"), call.callee));
        }
        // An object can be its own `__dict__`.
        for state in call.kwargs.into_iter().chain(call.state).filter(|&state| state != id) {
            fields.extend(self.attributes(state)?);
        }
        Ok(fields)
    }

    /// An object's state is its `__dict__`, a pair of that and its slots, or whatever its class
    /// chose.
    pub(super) fn attributes(&self, state: Id) -> io::Result<Entries> {
        let parts = match self.graph.get(state)? {
            Node::Tuple(pair) if pair.len() == 2 => pair,
            _ => &[state][..],
        };
        let mut fields = Entries::new();
        for &part in parts {
            match self.graph.get(part)? {
                Node::None => {}
                Node::Dict(pairs) => fields.extend(entries(pairs)),
                _ => return Ok(vec![(Key::Name("state"), state)]),
            }
        }
        Ok(fields)
    }

    /// The argument of a dict's constructor: a dict, or a list of pairs.
    fn pairs(&self, id: Id) -> io::Result<Entries> {
        if let Node::Dict(pairs) = self.graph.get(id)? {
            return Ok(entries(pairs).collect());
        }
        let pair = |&pair: &Id| match *self.graph.items(pair)? {
            [key, value] => Ok((Key::Node(key), value)),
            _ => Err(invalid("expected a key and a value")),
        };
        self.graph.items(id)?.iter().map(pair).collect()
    }
}

/// The form of the classes whose first argument is their items.
fn sequence<'a>(class: &str) -> Option<fn(Vec<Id>) -> Form<'a>> {
    match class {
        "builtins.list" | "collections.deque" => Some(Form::List),
        "builtins.tuple" | "torch.Size" => Some(Form::Tuple),
        _ if class.starts_with("torch.return_types.") => Some(Form::Tuple),
        "builtins.set" | "builtins.frozenset" => Some(Form::Set),
        _ => None,
    }
}
