//! What a step does.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::sync::Arc;

use aten::{Result, Scalar, ScalarType, Tensor};
use smallvec::SmallVec;

use super::control::Control;
use crate::error::{bail, printable};
use crate::symbolic::Operator;
use crate::table::Entry;
use crate::{Value, argument};

/// Users' ops, by their short names.
pub(crate) type UserOps = BTreeMap<String, UserOp>;

type Function = dyn Fn(&[Value]) -> Result<Value> + Send + Sync;

#[derive(Clone)]
pub(crate) struct UserOp {
    pub(crate) parameters: Arc<[String]>,
    pub(crate) function: Arc<Function>,
}

impl fmt::Debug for UserOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parameters.fmt(f)
    }
}

#[derive(Debug)]
pub(super) enum Action {
    Table(&'static Entry),
    User(UserOp),
    Number(&'static Operator),
    Control(Box<Control>),
    /// Checks that a tensor is true, with an optional message.
    Assert,
    /// Prints a text, whose `{}` and `{name}` stand for the other arguments, of these names.
    Print(Vec<String>),
}

impl Action {
    pub(super) fn run(&self, arguments: &[Value]) -> Result<Value> {
        match self {
            Self::Table(entry) => (entry.run)(arguments),
            Self::User(op) => (op.function)(arguments),
            Self::Number(operator) => compute(operator, arguments).map(Value::Scalar),
            Self::Control(_) => unreachable!("it needs the whole call"),
            Self::Assert => assert(arguments).and(Ok(Value::None)),
            Self::Print(names) => print(names, arguments).and(Ok(Value::None)),
        }
    }
}

fn compute(operator: &Operator, arguments: &[Value]) -> Result<Scalar> {
    let mut numbers = SmallVec::<[Scalar; 4]>::new();
    for value in arguments.iter().flat_map(items) {
        numbers.push(argument::read(Some(value), "operand", None)?);
    }
    let Some(result) = operator.apply(&numbers) else {
        let numbers = Vec::from_iter(numbers.iter().map(Scalar::to_string));
        bail!(InvalidArgument, "it has no result for {}", numbers.join(" and "));
    };
    Ok(result)
}

/// The items of a list, or any other value alone.
pub(super) fn items(value: &Value) -> &[Value] {
    if let Value::List(items) = value { items } else { std::slice::from_ref(value) }
}

fn assert(arguments: &[Value]) -> Result<()> {
    let condition: &Tensor = argument::read(arguments.first(), "self", None)?;
    let message = argument::read(arguments.get(1), "assert_msg", Some(|| "the assertion failed"))?;
    if is_capturing(condition)? {
        // The host cannot look, so a false condition becomes an index that is out of range. That is a
        // fault, which the thread's next wait reports.
        let index = condition.logical_not()?.to(ScalarType::Long)?.reshape([1])?;
        index.index_select(0, &index)?;
    } else if !condition.to(ScalarType::Bool)?.item::<bool>()? {
        bail!(InvalidArgument, "{message}");
    }
    Ok(())
}

#[cfg(feature = "cuda")]
fn is_capturing(tensor: &Tensor) -> Result<bool> {
    Ok(tensor.is_cuda() && aten::cuda::current_stream(tensor.device().index())?.is_capturing()?)
}

#[cfg(not(feature = "cuda"))]
fn is_capturing(_: &Tensor) -> Result<bool> {
    Ok(false)
}

fn print(names: &[String], arguments: &[Value]) -> Result<()> {
    let mut rest: &str = argument::read(arguments.first(), "s", None)?;
    let mut text = String::new();
    let mut unnamed = names.iter().zip(arguments).skip(1).filter(|(name, _)| name.is_empty());
    while let Some((before, after)) = rest.split_once('{')
        && let Some((key, after)) = after.split_once('}')
    {
        let found = match key {
            "" => unnamed.next(),
            _ => names.iter().zip(arguments).skip(1).find(|(name, _)| *name == key),
        };
        text += before;
        text += &match found.map(|(_, value)| value) {
            Some(Value::Tensor(tensor)) => tensor.to(aten::Device::CPU)?.to_string(),
            Some(Value::Scalar(number)) => number.to_string(),
            Some(Value::Text(text)) => text.clone(),
            Some(other) => other.kind().into(),
            None => format!("{{{key}}}"),
        };
        rest = after;
    }
    // A closed output is no reason for the call to fail.
    _ = writeln!(std::io::stdout(), "{}", printable(&(text + rest)));
    Ok(())
}
