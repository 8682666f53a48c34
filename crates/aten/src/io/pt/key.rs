//! A dict's key as a part of a name, spelled as Python's `str` spells it.

use std::fmt::Write;
use std::io;

use super::Value;
use super::form::{Form, Forms, Key};
use super::pickle::Id;

/// The depth to which tuples in a key are spelled.
const MAX_DEPTH: usize = 8;

/// `None` for a key that has no short spelling, such as a tensor or an object.
pub(super) fn spell(forms: &Forms<'_>, key: Key) -> io::Result<Option<String>> {
    match key {
        Key::Node(id) => literal(forms, id, 0),
        Key::Index(index) => Ok(Some(index.to_string())),
        Key::Name(name) => Ok(Some(name.to_owned())),
    }
}

fn literal(forms: &Forms<'_>, id: Id, depth: usize) -> io::Result<Option<String>> {
    Ok(match forms.of(id)? {
        Form::Plain(Value::Str(text)) if depth == 0 => Some(text),
        Form::Plain(value) => plain(&value),
        Form::Tuple(items) if depth < MAX_DEPTH => {
            let parts = items.iter().map(|&item| literal(forms, item, depth + 1));
            let comma = if items.len() == 1 { "," } else { "" };
            let parts = parts.collect::<io::Result<Option<Vec<_>>>>()?;
            parts.map(|parts| format!("({}{comma})", parts.join(", ")))
        }
        _ => None,
    })
}

fn plain(value: &Value) -> Option<String> {
    Some(match value {
        Value::None => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Int(_) | Value::BigInt(_) => value.as_i128()?.to_string(),
        Value::Float(value) => float(*value),
        Value::Str(text) => quoted(text.chars(), char::is_control),
        Value::Bytes(bytes) => {
            let is_hidden = |c: char| !(' '..='~').contains(&c);
            format!("b{}", quoted(bytes.iter().map(|&byte| byte.into()), is_hidden))
        }
        Value::Dtype(dtype) => format!("torch.{dtype}"),
        _ => return None,
    })
}

/// Rust picks the same digits and notation as Python, but writes an exponent more briefly.
fn float(value: f64) -> String {
    let text = format!("{value:?}").to_lowercase();
    let Some((mantissa, exponent)) = text.split_once('e') else { return text };
    let (sign, digits) = exponent.strip_prefix('-').map_or(('+', exponent), |digits| ('-', digits));
    format!("{mantissa}e{sign}{digits:0>2}")
}

fn quoted(text: impl Iterator<Item = char> + Clone, is_hidden: fn(char) -> bool) -> String {
    let has = |mark| text.clone().any(|c| c == mark);
    let quote = if has('\'') && !has('"') { '"' } else { '\'' };
    let mut out = String::from(quote);
    for c in text {
        match c {
            '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            _ if c == quote => out.extend(['\\', c]),
            _ if is_hidden(c) => _ = write!(out, "\\x{:02x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out + quote.encode_utf8(&mut [0])
}
