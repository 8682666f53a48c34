//! Arithmetic on sizes: Python's operators on numbers, and the expressions that a file makes of them.

mod operator;
mod parse;

use aten::Scalar;

pub(crate) use self::operator::Operator;
pub(crate) use self::parse::{Name, Unread, parse};

/// A formula whose variables are integers.
#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Number(Scalar),
    Variable(usize),
    Apply(&'static Operator, Vec<Expr>),
}

impl Expr {
    /// Its value, unless a variable has none or Python would raise an error.
    pub(crate) fn value(&self, variable: &impl Fn(usize) -> Option<i64>) -> Option<Scalar> {
        let (operator, operands) = match self {
            Self::Number(number) => return Some(*number),
            Self::Variable(index) => return variable(*index).map(Scalar::Int),
            Self::Apply(operator, operands) => (operator, operands),
        };
        let mut values = smallvec::SmallVec::<[Scalar; 4]>::new();
        for operand in operands {
            let value = operand.value(variable)?;
            // What follows may divide by a size that this has found to be zero.
            if operator.symbol() == if value.cast() { "or" } else { "and" } {
                return Some(value);
            }
            values.push(value);
        }
        operator.apply(&values)
    }

    pub(crate) fn integer(&self, variable: &impl Fn(usize) -> Option<i64>) -> Option<i64> {
        if let Scalar::Int(value) = self.value(variable)? { Some(value) } else { None }
    }

    /// Its variables, each once.
    pub(crate) fn variables(&self) -> Vec<usize> {
        let mut all = match self {
            Self::Number(_) => Vec::new(),
            Self::Variable(index) => vec![*index],
            Self::Apply(_, operands) => operands.iter().flat_map(Self::variables).collect(),
        };
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The formula as Python would spell it.
    pub(crate) fn text(&self, names: &[String]) -> String {
        self.text_within(0, names)
    }

    fn text_within(&self, outer: u8, names: &[String]) -> String {
        let (operator, operands) = match self {
            Self::Number(number) => return number.to_string(),
            Self::Variable(index) => return names[*index].clone(),
            Self::Apply(operator, operands) => (operator, operands),
        };
        let (symbol, own) = (operator.symbol(), operator.precedence());
        let part = |(at, operand): (usize, &Self)| {
            operand.text_within(if own > 0 && at > 0 { own + 1 } else { own }, names)
        };
        let parts = Vec::from_iter(operands.iter().enumerate().map(part));
        match own {
            0 => format!("{symbol}({})", parts.join(", ")),
            _ if own < outer => format!("({})", parts.join(&format!(" {symbol} "))),
            _ => parts.join(&format!(" {symbol} ")),
        }
    }
}
