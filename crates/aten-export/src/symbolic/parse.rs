//! Reads the part of Python's expressions that files use: sympy's `Add(Symbol('s0'), Integer(1))` for a
//! size, and `L['x'].size()[0] % 2 == 0` for a guard. Nothing is run.

use aten::Scalar;

use super::{Expr, Operator};

/// The limits on an expression, which bound the recursion over it.
const MAX_NESTING: usize = 64;
const MAX_OPERATORS: usize = 512;

/// How tightly the operands of `not` and of a minus sign bind. See [`Operator::precedence`].
const NOT: u8 = 3;
const NEGATION: u8 = 11;

/// What stands for a variable.
pub(crate) enum Name<'a> {
    Symbol(&'a str),
    /// A dimension of the input that these keys lead to, or the input itself if it is an integer.
    Input(&'a [&'a str], Option<usize>),
}

/// Why a text gave no formula.
#[derive(Debug, PartialEq)]
pub(crate) enum Unread {
    /// It is about something other than the sizes of the inputs, such as their strides.
    Unrelated,
    Unknown,
}

type Result<T> = std::result::Result<T, Unread>;

/// The formula of a text, with the index that `variable` gives for each name.
pub(crate) fn parse(
    text: &str,
    variable: &mut dyn FnMut(Name<'_>) -> Option<usize>,
) -> Result<Expr> {
    let mut parser = Parser { rest: text, variable, nesting: 0, operators: 0 };
    let expr = parser.expression(0)?;
    if parser.rest.trim().is_empty() { Ok(expr) } else { Err(Unread::Unknown) }
}

struct Parser<'a, 'v> {
    rest: &'a str,
    variable: &'v mut dyn FnMut(Name<'_>) -> Option<usize>,
    nesting: usize,
    operators: usize,
}

impl<'a> Parser<'a, '_> {
    /// An expression whose operators bind at least as tightly as `least`.
    fn expression(&mut self, least: u8) -> Result<Expr> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(Unread::Unknown);
        }
        let mut left = self.operand()?;
        let infix =
            |token| Operator::find(token).filter(|found| found.precedence() >= least.max(1));
        while let Some(operator) = infix(self.peek()) {
            let is_from_left = self.next() != "**";
            let right = self.expression(operator.precedence() + u8::from(is_from_left))?;
            left = self.apply(operator.symbol(), vec![left, right])?;
        }
        if least == 0 && self.take("if") {
            let test = self.expression(1)?;
            self.expect("else")?;
            let other = self.expression(0)?;
            left = self.apply("ite", vec![test, left, other])?;
        }
        self.nesting -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expr> {
        let token = self.next();
        match token {
            "(" => self.expression(0).and_then(|inner| self.expect(")").and(Ok(inner))),
            "not" => self.expression(NOT).and_then(|inner| self.apply("not", vec![inner])),
            "-" => match self.expression(NEGATION)? {
                Expr::Number(Scalar::Int(value @ 0..)) => Ok(Expr::Number(Scalar::Int(-value))),
                inner => self.apply("neg", vec![inner]),
            },
            "True" | "true" => Ok(Expr::Number(true.into())),
            "False" | "false" => Ok(Expr::Number(false.into())),
            "L" => self.input(),
            "G" | "IsNonOverlappingAndDenseIndicator" => Err(Unread::Unrelated),
            "Symbol" => {
                self.expect("(")?;
                let name = unquoted(self.next());
                self.arguments()?;
                self.variable(Name::Symbol(name))
            }
            _ if token.starts_with(|first: char| first.is_ascii_alphabetic()) => {
                let mut name = token.to_owned();
                while self.take(".") {
                    name.extend([".", self.next()]);
                }
                if matches!(&*name, "math.inf" | "inf") {
                    return Ok(Expr::Number(f64::INFINITY.into()));
                }
                self.expect("(")?;
                self.arguments().and_then(|arguments| self.apply(&name, arguments))
            }
            _ => match (token.parse(), unquoted(token).parse()) {
                (Ok(value), _) => Ok(Expr::Number(Scalar::Int(value))),
                (_, Ok(value)) => Ok(Expr::Number(Scalar::Float(value))),
                _ => Err(Unread::Unknown),
            },
        }
    }

    /// The arguments up to a closing bracket, without the keywords, which are sympy's assumptions.
    fn arguments(&mut self) -> Result<Vec<Expr>> {
        let mut arguments = Vec::new();
        while !self.take(")") {
            self.take(",");
            let start = self.rest;
            self.next();
            if self.take("=") {
                self.expression(0)?;
            } else {
                self.rest = start;
                arguments.push(self.expression(0)?);
                self.count()?;
            }
        }
        Ok(arguments)
    }

    /// What follows the `L` of `L['batch'][0].ids.size()[1]`.
    fn input(&mut self) -> Result<Expr> {
        let mut keys = Vec::new();
        loop {
            if self.take("[") {
                keys.push(unquoted(self.next()));
                self.expect("]")?;
            } else if self.take(".") {
                keys.push(self.next());
            } else if !self.take("(") {
                return self.variable(Name::Input(&keys, None));
            } else if keys.pop() == Some("size") {
                self.expect(")").and(self.expect("["))?;
                let dim = self.next().parse().map_err(|_| Unread::Unknown)?;
                self.expect("]")?;
                return self.variable(Name::Input(&keys, Some(dim)));
            } else {
                return Err(Unread::Unrelated);
            }
        }
    }

    fn variable(&mut self, name: Name<'_>) -> Result<Expr> {
        (self.variable)(name).map(Expr::Variable).ok_or(Unread::Unrelated)
    }

    fn apply(&mut self, name: &str, mut operands: Vec<Expr>) -> Result<Expr> {
        let operator = Operator::find(name).ok_or(Unread::Unknown)?;
        if operator.symbol() == "pos" && operands.len() == 1 {
            return Ok(operands.remove(0));
        }
        self.count().and(Ok(Expr::Apply(operator, operands)))
    }

    fn count(&mut self) -> Result<()> {
        self.operators += 1;
        if self.operators > MAX_OPERATORS { Err(Unread::Unknown) } else { Ok(()) }
    }

    /// The next token, which is empty at the end.
    fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        let rest = self.rest;
        let until = |ends: &dyn Fn(usize, char) -> bool| {
            rest.char_indices()
                .find(|&(at, letter)| ends(at, letter))
                .map_or(rest.len(), |end| end.0)
        };
        let len = match rest.as_bytes() {
            [quote @ (b'\'' | b'"'), ..] => {
                rest[1..].find(char::from(*quote)).map_or(rest.len(), |end| end + 2)
            }
            [b'0'..=b'9', ..] => until(&|at, letter| match letter {
                '+' | '-' => !rest[..at].ends_with('e'),
                _ => !matches!(letter, '0'..='9' | '.' | 'e'),
            }),
            [b'=' | b'!' | b'<' | b'>', b'=', ..] => 2,
            [first @ (b'*' | b'/' | b'<' | b'>'), second, ..] if first == second => 2,
            _ => match until(&|_, letter| !letter.is_alphanumeric() && letter != '_') {
                0 => rest.chars().next().map_or(0, char::len_utf8),
                len => len,
            },
        };
        &rest[..len]
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = &self.rest[token.len()..];
        token
    }

    fn take(&mut self, token: &str) -> bool {
        self.peek() == token && self.next() == token
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(Unread::Unknown) }
    }
}

fn unquoted(token: &str) -> &str {
    token.trim_matches(['\'', '"'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<Option<Scalar>> {
        let mut known = |name: Name<'_>| match name {
            Name::Symbol("s0") | Name::Input(["x", "0"], Some(1)) => Some(0),
            _ => None,
        };
        Ok(parse(text, &mut known)?.value(&|_| Some(7)))
    }

    #[test]
    fn expressions_have_pythons_values() {
        for (text, expected) in [
            ("Add(Mul(Integer(-2), Symbol('s0', positive=True)), Integer(1))", Scalar::Int(-13)),
            ("FloatPow(ToFloat(Integer(4)), Float('0.5', precision=53))", 2.0.into()),
            ("((-1) + L['x'][0].size()[1]) % 4 == 2 and not (1 > 2)", true.into()),
            ("-7 // 2 * 10 + -7 % 3", (-38).into()),
            ("7 % -2 - 2 ** 3 ** 2", (-513).into()),
            ("-2 ** 2", (-4).into()),
            ("1 << 4 | 9 >> 1 & 6", 20.into()),
            ("math.ceil(7 / 2) + round(2.5) + math.trunc(-1.5e+0)", 5.into()),
            ("max(1, torch.sym_float(3), 2)", 3.0.into()),
            ("1 if 0 != 0 and 1 // 0 else 2", 2.into()),
        ] {
            assert_eq!(value(text), Ok(Some(expected)), "{text}");
        }
    }

    #[test]
    fn other_texts_have_none() {
        for text in ["1 // 0", "1 % 0", "2 ** 64", "1 << 63", "min()", "int(math.inf)"] {
            assert_eq!(value(text), Ok(None), "{text}");
        }
        for text in ["L['x'][0].stride()[0] == 1", "L['y'].size()[0]"] {
            assert_eq!(value(text), Err(Unread::Unrelated), "{text}");
        }
        let (deep, long) = ("(".repeat(100_000), "1 + ".repeat(100_000) + "1");
        for text in ["", "__import__('os')", "exec(1)", "1 +", "max(1", "'é", "1 1", &deep, &long]
        {
            assert_eq!(value(text), Err(Unread::Unknown));
        }
    }
}
