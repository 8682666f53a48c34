//! Python's own plain values that pickles spell as calls.

use std::borrow::Cow;
use std::io;

use super::Forms;
use crate::Complex;
use crate::io::pt::Value;
use crate::io::pt::pickle::{Id, Node};

impl<'a> Forms<'a> {
    pub(super) fn builtin(&self, name: &str, args: &[Id]) -> io::Result<Option<Value>> {
        let bytes = match (name, args) {
            ("builtins.complex", &[re, im]) => match (self.graph.get(re)?, self.graph.get(im)?) {
                (&Node::Float(re), &Node::Float(im)) => {
                    return Ok(Some(Value::Complex(Complex { re, im })));
                }
                _ => None,
            },
            ("builtins.bytearray", &[bytes]) => self.bytes(bytes)?,
            _ => self.encoded(name, args)?.map(Cow::Owned),
        };
        Ok(bytes.map(|bytes| Value::Bytes(bytes.into_owned())))
    }

    /// A node's bytes, however its protocol and its version of Python spell them.
    pub(super) fn bytes(&self, id: Id) -> io::Result<Option<Cow<'a, [u8]>>> {
        Ok(match self.graph.get(id)? {
            Node::Bytes(bytes) => Some(Cow::Borrowed(bytes)),
            Node::Str(text) => Some(Cow::Borrowed(text.as_bytes())),
            _ => match self.as_call(id)? {
                Some((_, name, args)) => self.encoded(name, args)?.map(Cow::Owned),
                None => None,
            },
        })
    }

    /// Before protocol 3, bytes are text with a character for each of them.
    fn encoded(&self, name: &str, args: &[Id]) -> io::Result<Option<Vec<u8>>> {
        Ok(match (name, args) {
            ("builtins.bytes" | "builtins.bytearray", []) => Some(Vec::new()),
            ("_codecs.encode" | "builtins.bytearray", &[text, codec]) => {
                match (self.graph.text(text)?, self.graph.text(codec)?) {
                    (Some(text), Some("latin1" | "latin-1")) => {
                        text.chars().map(|c| u8::try_from(c).ok()).collect()
                    }
                    _ => None,
                }
            }
            _ => None,
        })
    }
}
