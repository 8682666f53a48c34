//! Finding places in a saved value.

use aten::Result;
use aten::pt::Value;

/// A copy of `value`, with whatever `replace` gives in place of a part of it. That is shown each part with its
/// path, which is `path` and then the keys and positions that lead there, joined with slashes.
pub(super) fn map(
    value: &Value,
    path: &str,
    replace: &mut dyn FnMut(&str, &Value) -> Result<Option<Value>>,
) -> Result<Value> {
    if let Some(new) = replace(path, value)? {
        return Ok(new);
    }
    let mut within = |key: &Value, value| match key {
        Value::Str(key) => map(value, &format!("{path}/{key}"), replace),
        Value::Int(key) => map(value, &format!("{path}/{key}"), replace),
        key => map(value, &format!("{path}/{key:?}"), replace),
    };
    Ok(match value {
        Value::Dict(entries) => Value::Dict(
            entries
                .iter()
                .map(|(key, value)| Ok((key.clone(), within(key, value)?)))
                .collect::<Result<_>>()?,
        ),
        Value::List(items) | Value::Tuple(items) => {
            let items = (0_i64..)
                .zip(items)
                .map(|(at, item)| within(&at.into(), item))
                .collect::<Result<_>>()?;
            if let Value::List(_) = value { Value::List(items) } else { Value::Tuple(items) }
        }
        other => other.clone(),
    })
}
