//! Python's operators on bools, ints and floats. An int that leaves `i64` is an error.

use std::cmp::Ordering;

use aten::Scalar::{self, Bool, Float, Int};

/// A function of numbers.
#[derive(Debug)]
pub(crate) struct Operator {
    /// How Python's source spells it, and then its names in Python's modules and in sympy.
    names: &'static [&'static str],
    /// How tightly it binds, or 0 if it is not written between its operands.
    precedence: u8,
    function: Function,
}

#[derive(Debug)]
enum Function {
    Unary(fn(Scalar) -> Option<Scalar>),
    Real(fn(f64) -> f64),
    /// Applied from the left to any number of operands.
    Binary(fn(Scalar, Scalar) -> Option<Scalar>),
    Comparison(fn(Option<Ordering>) -> bool),
    Any(fn(&[Scalar]) -> Option<Scalar>),
}

use Function::{Any, Binary, Comparison, Real, Unary};

macro_rules! operators {
    ($($($name:literal)+ $(at $precedence:literal)? => $function:expr;)+) => {
        &[$(Operator { names: &[$($name),+], precedence: 0 $(+ $precedence)?, function: $function }),+]
    };
}

#[allow(clippy::identity_op)]
static OPERATORS: &[Operator] = operators! {
    "or" "Or" at 1 => Binary(|a, b| Some(if a.cast() { a } else { b }));
    "and" "And" at 2 => Binary(|a, b| Some(if a.cast() { b } else { a }));
    "==" "eq" "Equality" at 4 => Comparison(|order| order.is_some_and(Ordering::is_eq));
    "!=" "ne" "Unequality" at 4 => Comparison(|order| order.is_none_or(Ordering::is_ne));
    "<" "lt" "StrictLessThan" at 4 => Comparison(|order| order.is_some_and(Ordering::is_lt));
    "<=" "le" "LessThan" at 4 => Comparison(|order| order.is_some_and(Ordering::is_le));
    ">" "gt" "StrictGreaterThan" at 4 => Comparison(|order| order.is_some_and(Ordering::is_gt));
    ">=" "ge" "GreaterThan" at 4 => Comparison(|order| order.is_some_and(Ordering::is_ge));
    "|" "or_" "bitwise_or" at 5 => Binary(|a, b| bitwise(a, b, |a, b| a | b));
    "^" "xor" "bitwise_xor" at 6 => Binary(|a, b| bitwise(a, b, |a, b| a ^ b));
    "&" "and_" "bitwise_and" at 7 => Binary(|a, b| bitwise(a, b, |a, b| a & b));
    "<<" "lshift" "LShift" at 8 =>
        Binary(|a, b| whole(a)?.checked_mul(power(2, whole(b)?)?).map(Int));
    ">>" "rshift" "RShift" at 8 =>
        Binary(|a, b| Some(Int(whole(a)? >> u64::try_from(whole(b)?).ok()?.min(63))));
    "+" "add" "Add" "sum" at 9 => Binary(|a, b| either(a, b, i64::checked_add, |a, b| a + b));
    "-" "sub" at 9 => Binary(|a, b| either(a, b, i64::checked_sub, |a, b| a - b));
    "*" "mul" "Mul" at 10 => Binary(|a, b| either(a, b, i64::checked_mul, |a, b| a * b));
    "/" "truediv" "IntTrueDiv" "FloatTrueDiv" "Rational" at 10 =>
        Binary(|a, b| Some(Float(a.cast::<f64>() / divisor(b)?.cast::<f64>())));
    "//" "floordiv" "FloorDiv" "CleanDiv" at 10 =>
        Binary(|a, b| either(a, divisor(b)?, floor_divide, |a, b| (a / b).floor()));
    "%" "mod" "Mod" "PythonMod" at 10 =>
        Binary(|a, b| either(a, divisor(b)?, remainder, |a, b| a - (a / b).floor() * b));
    "**" "pow" "Pow" "PowByNatural" "FloatPow" at 12 => Binary(|a, b| match whole(b) {
        Some(..0) => Some(Float(divisor(a)?.cast::<f64>().powf(b.cast()))),
        _ => either(a, b, power, f64::powf),
    });

    "min" "Min" => Binary(|a, b| either(a, b, |a, b| Some(a.min(b)), f64::min));
    "max" "Max" => Binary(|a, b| either(a, b, |a, b| Some(a.max(b)), f64::max));
    "not" "not_" "Not" => Unary(|a| Some(Bool(!a.cast::<bool>())));
    "pos" "Integer" "Float" "Identity" => Unary(Some);
    "neg" => Unary(|a| either(a, a, |a, _| a.checked_neg(), |a, _| -a));
    "abs" "Abs" => Unary(|a| either(a, a, |a, _| a.checked_abs(), |a, _| a.abs()));
    "float" "ToFloat" => Unary(|a| Some(Float(a.cast())));
    "int" "trunc" "TruncToInt" "cast_symbool_to_symint_guardless" =>
        Unary(|a| rounded(a, f64::trunc));
    "floor" "FloorToInt" => Unary(|a| rounded(a, f64::floor));
    "ceil" "ceiling" "CeilToInt" => Unary(|a| rounded(a, f64::ceil));
    "round" "RoundToInt" "RoundDecimal" => Any(|operands| match *operands {
        [a] => rounded(a, f64::round_ties_even),
        [a, Int(digits @ 0..=300)] => format!("{:.*}", digits as usize, a.cast::<f64>()).parse().ok().map(Float),
        _ => None,
    });
    "ite" "Where" => Any(|operands| match *operands {
        [test, a, b] => Some(if test.cast() { a } else { b }),
        _ => None,
    });
    "sqrt" => Real(f64::sqrt);
    "log2" => Real(f64::log2);
    "log" => Real(f64::ln);
    "exp" => Real(f64::exp);
    "sin" => Real(f64::sin);
    "cos" => Real(f64::cos);
    "tan" => Real(f64::tan);
    "sinh" => Real(f64::sinh);
    "cosh" => Real(f64::cosh);
    "tanh" => Real(f64::tanh);
    "asin" => Real(f64::asin);
    "acos" => Real(f64::acos);
    "atan" => Real(f64::atan);
};

impl Operator {
    /// The operator of a symbol, or of a name such as `_operator.add`, `torch.sym_max` or `FloorDiv`.
    pub(crate) fn find(name: &str) -> Option<&'static Self> {
        const PREFIXES: [&str; 8] = [
            "_operator.",
            "builtins.",
            "math.",
            "torch.sym_",
            "torch._sym_",
            "sym_",
            "OpaqueUnaryFn_",
            "BitwiseFn_",
        ];
        let name = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        OPERATORS.iter().find(|operator| operator.names.contains(&name))
    }

    pub(crate) fn symbol(&self) -> &'static str {
        self.names[0]
    }

    pub(super) fn precedence(&self) -> u8 {
        self.precedence
    }

    /// The result, unless there is none or the operands are of the wrong number.
    pub(crate) fn apply(&self, operands: &[Scalar]) -> Option<Scalar> {
        match (&self.function, operands) {
            (Unary(function), &[a]) => function(a),
            (Real(function), &[a]) => Some(Float(function(a.cast()))),
            (Binary(function), [a, rest @ ..]) => rest.iter().copied().try_fold(*a, function),
            (Comparison(holds), &[a, b]) => Some(Bool(holds(match (whole(a), whole(b)) {
                (Some(a), Some(b)) => Some(a.cmp(&b)),
                _ => a.cast::<f64>().partial_cmp(&b.cast()),
            }))),
            (Any(function), _) => function(operands),
            _ => None,
        }
    }
}

fn whole(number: Scalar) -> Option<i64> {
    matches!(number, Bool(_) | Int(_)).then(|| number.cast())
}

fn divisor(number: Scalar) -> Option<Scalar> {
    number.cast::<bool>().then_some(number)
}

/// One function if both numbers are whole, and the other if not.
fn either(
    a: Scalar,
    b: Scalar,
    ints: fn(i64, i64) -> Option<i64>,
    floats: fn(f64, f64) -> f64,
) -> Option<Scalar> {
    match (whole(a), whole(b)) {
        (Some(a), Some(b)) => ints(a, b).map(Int),
        _ => Some(Float(floats(a.cast(), b.cast()))),
    }
}

fn bitwise(a: Scalar, b: Scalar, function: fn(i64, i64) -> i64) -> Option<Scalar> {
    let bits = function(whole(a)?, whole(b)?);
    Some(if a.is_bool() && b.is_bool() { Bool(bits != 0) } else { Int(bits) })
}

fn rounded(number: Scalar, function: fn(f64) -> f64) -> Option<Scalar> {
    let from_float = || Some(function(number.cast())).filter(|x| x.abs() < 2_f64.powi(63));
    whole(number).or_else(|| Some(from_float()? as i64)).map(Int)
}

fn power(base: i64, exponent: i64) -> Option<i64> {
    base.checked_pow(exponent.try_into().ok()?)
}

fn floor_divide(a: i64, b: i64) -> Option<i64> {
    Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)))
}

fn remainder(a: i64, b: i64) -> Option<i64> {
    let rest = a.wrapping_rem(b);
    Some(if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest })
}
