//! [`Index`], the arithmetic that leads from a position in a loop to an element.
//!
//! Every view, reshape and broadcast is a sum of digits of the position, each times a stride. Sums are
//! kept in one simplest form, so two ways to the same elements usually compare equal.

use std::ops::{Add, Mul};
use std::sync::Arc;

/// A loop has a `Position`. A kernel's thread finds that from the other three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Variable {
    Position,
    Row,
    Column,
    Lane,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Source {
    /// With the number of its values.
    Variable(Variable, i64),
    /// It is never negative.
    Sum(Arc<Index>),
}

/// `source / divisor % size`, which takes at least two values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Digit {
    source: Source,
    pub(super) divisor: i64,
    pub(super) size: i64,
}

/// A constant, plus digits that each have a factor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Index {
    pub(super) terms: Vec<(Digit, i64)>,
    pub(super) constant: i64,
}

impl Source {
    fn max(&self) -> i64 {
        match self {
            Self::Variable(_, count) => count - 1,
            Self::Sum(sum) => sum.bounds()[1],
        }
    }

    fn digit(&self, divisor: i64, size: i64) -> Index {
        let size = size.min(Self::max(self) / divisor + 1);
        let digit = Digit { source: self.clone(), divisor, size };
        match self {
            Self::Sum(sum) if divisor == 1 && !digit.wraps() => Index::clone(sum),
            _ => Index { terms: Vec::from_iter((size > 1).then_some((digit, 1))), constant: 0 },
        }
    }
}

impl Digit {
    /// Whether the remainder matters.
    fn wraps(&self) -> bool {
        Source::max(&self.source) / self.divisor >= self.size
    }

    pub(super) fn is_of(&self, variable: Variable) -> bool {
        matches!(self.source, Source::Variable(own, _) if own == variable)
    }

    fn has(&self, variable: Variable) -> bool {
        matches!(&self.source, Source::Sum(sum) if sum.has(variable)) || self.is_of(variable)
    }

    /// Its quotient and its remainder by `factor`, if both are digits.
    fn split(&self, factor: i64) -> Option<[Index; 2]> {
        let Self { source, divisor, size } = self;
        (*size > factor && (size % factor == 0 || !self.wraps())).then(|| {
            [
                source.digit(divisor * factor, (size + factor - 1) / factor),
                source.digit(*divisor, factor),
            ]
        })
    }
}

impl Index {
    /// A variable that takes the values below `count`.
    pub(crate) fn of(variable: Variable, count: i64) -> Self {
        Source::Variable(variable, count).digit(1, count)
    }

    fn term(digit: &Digit, factor: i64) -> Self {
        Self { terms: vec![(digit.clone(), factor)], constant: 0 }
    }

    /// The offset that this position has in nested loops, each a size and a stride, from the innermost.
    pub(crate) fn along(&self, axes: impl IntoIterator<Item = (i64, i64)>) -> Self {
        let (mut rest, mut sum) = (self.clone(), Self::default());
        for (size, stride) in axes {
            let [quotient, remainder] = rest.div_mod(size);
            (rest, sum) = (quotient, sum + remainder * stride);
        }
        sum
    }

    /// No value lies outside these two, though they may not be reached.
    pub(crate) fn bounds(&self) -> [i64; 2] {
        self.terms.iter().fold([self.constant; 2], |[low, high], (digit, factor)| {
            let reach = (digit.size - 1) * factor;
            [low + reach.min(0), high + reach.max(0)]
        })
    }

    pub(crate) fn has(&self, variable: Variable) -> bool {
        self.terms.iter().any(|(digit, _)| digit.has(variable))
    }

    /// No part of its arithmetic exceeds this.
    pub(crate) fn largest(&self) -> i64 {
        let [low, high] = self.bounds();
        let inner = self.terms.iter().map(|(digit, _)| match &digit.source {
            Source::Variable(_, count) => *count,
            Source::Sum(sum) => sum.largest() + sum.constant.abs(),
        });
        inner.fold(high - low, i64::max)
    }

    /// How far it moves from the first position to the second, unless that is hidden in a division.
    pub(crate) fn first_step(&self) -> i64 {
        let lowest = self
            .terms
            .iter()
            .filter(|(digit, _)| digit.is_of(Variable::Position) && digit.divisor == 1);
        lowest.map(|(_, factor)| factor).sum()
    }

    pub(crate) fn is_multiple_of(&self, number: i64) -> bool {
        self.constant % number == 0 && self.terms.iter().all(|(_, factor)| factor % number == 0)
    }

    pub(crate) fn quotient(&self, divisor: i64) -> Self {
        let [quotient, _] = self.div_mod(divisor);
        quotient
    }

    pub(crate) fn remainder(&self, divisor: i64) -> Self {
        let [_, remainder] = self.div_mod(divisor);
        remainder
    }

    /// The quotient, rounded down, and the remainder.
    pub(crate) fn div_mod(&self, divisor: i64) -> [Self; 2] {
        let (mut whole, mut rest) = (Self::default(), Self::default() + self.constant);
        for (digit, factor) in &self.terms {
            if factor % divisor == 0 {
                whole = whole + Self::term(digit, factor / divisor);
            } else if divisor % factor == 0
                && let Some([high, low]) = digit.split(divisor / factor.abs())
            {
                (whole, rest) = (whole + high * factor.signum(), rest + low * *factor);
            } else {
                rest = rest + Self::term(digit, *factor);
            }
        }
        let carried = rest.bounds()[0].div_euclid(divisor);
        let [quotient, remainder] = (rest + -carried * divisor).nested(divisor);
        [whole + quotient + carried, remainder]
    }

    /// [`div_mod`](Self::div_mod) of a sum that is not negative, and has no term that divides evenly.
    fn nested(self, divisor: i64) -> [Self; 2] {
        if self.bounds()[1] < divisor {
            return [Self::default(), self];
        }
        // Small terms that never carry stay outside the division, where a kernel can see its lanes.
        let mut terms = self.terms.clone();
        terms.sort_by_key(|(_, factor)| factor.abs());
        for (small, large) in (1..terms.len()).map(|at| terms.split_at(at)) {
            let unit = large.iter().fold(divisor, |unit, (_, factor)| gcd(unit, factor.abs()));
            let low = Self::new(small.to_vec(), self.constant.rem_euclid(unit));
            if low.bounds()[0] >= 0 && low.bounds()[1] < unit {
                let high = large.iter().map(|(digit, factor)| (digit.clone(), factor / unit));
                let high = Self::new(high.collect(), self.constant.div_euclid(unit));
                let [quotient, remainder] = high.div_mod(divisor / unit);
                return [quotient, remainder * unit + low];
            }
        }
        let source = Source::Sum(Arc::new(self));
        [source.digit(divisor, i64::MAX), source.digit(1, divisor)]
    }

    /// The index where the position is `position`, whose values are all among the old ones.
    pub(crate) fn at(&self, position: &Self) -> Self {
        self.terms.iter().fold(Self::default() + self.constant, |sum, (digit, factor)| {
            let quotient = match &digit.source {
                Source::Variable(..) => position.quotient(digit.divisor),
                Source::Sum(inner) => inner.at(position).quotient(digit.divisor),
            };
            sum + if digit.wraps() { quotient.remainder(digit.size) } else { quotient } * *factor
        })
    }

    /// Whether it is the same within each run of `length` of the `count` positions.
    pub(crate) fn is_even_along(&self, count: i64, length: i64) -> bool {
        let row = Self::of(Variable::Row, count / length);
        count % length == 0
            && !self.at(&(row * length + Self::of(Variable::Column, length))).has(Variable::Column)
    }

    /// Gathers equal digits, and joins neighbours that make one larger digit.
    fn new(mut terms: Vec<(Digit, i64)>, constant: i64) -> Self {
        terms.sort_unstable();
        terms.dedup_by(|next, kept| next.0 == kept.0 && (kept.1 += next.1, true).1);
        terms.retain(|(_, factor)| *factor != 0);
        for (low, (digit, factor)) in terms.iter().enumerate() {
            let continues = |(next, its): &(Digit, i64)| {
                next.source == digit.source
                    && (next.divisor, *its) == (digit.divisor * digit.size, factor * digit.size)
            };
            if let Some(high) = terms.iter().position(continues) {
                let joined = digit.source.digit(digit.divisor, digit.size * terms[high].0.size);
                let joined = joined * *factor;
                terms.remove(high);
                terms.remove(low);
                return joined + Self { terms, constant };
            }
        }
        Self { terms, constant }
    }

    /// It in C++, for unsigned variables with these names.
    pub(crate) fn text(&self, name: &dyn Fn(Variable) -> &'static str) -> String {
        let terms = self.terms.iter().map(|(digit, factor)| {
            let mut text = match &digit.source {
                Source::Variable(variable, _) => name(*variable).into(),
                Source::Sum(sum) => format!("({})", sum.text(name)),
            };
            text.extend((digit.divisor > 1).then(|| format!(" / {}", digit.divisor)));
            text.extend(digit.wraps().then(|| format!(" % {}", digit.size)));
            text.extend((factor.abs() > 1).then(|| format!(" * {}", factor.abs())));
            (*factor < 0, text)
        });
        let constant =
            (self.constant != 0).then(|| (self.constant < 0, self.constant.abs().to_string()));
        let mut all = Vec::from_iter(terms.chain(constant));
        all.sort_by_key(|(is_negative, _)| *is_negative);
        let signed =
            all.iter().map(|(minus, text)| format!(" {} {text}", if *minus { '-' } else { '+' }));
        let sum = String::from_iter(signed);
        sum.strip_prefix(" + ").map_or_else(|| format!("0{sum}"), Into::into)
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Add for Index {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.terms.extend(other.terms);
        Self::new(self.terms, self.constant + other.constant)
    }
}

impl Add<i64> for Index {
    type Output = Self;

    fn add(self, number: i64) -> Self {
        Self { constant: self.constant + number, ..self }
    }
}

impl Mul<i64> for Index {
    type Output = Self;

    fn mul(mut self, number: i64) -> Self {
        self.terms.retain_mut(|(_, factor)| (*factor *= number, *factor != 0).1);
        Self { constant: self.constant * number, ..self }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    impl Index {
        pub(in crate::ir) fn value(&self, position: i64) -> i64 {
            let term = |(digit, factor): &(Digit, i64)| {
                let source = match &digit.source {
                    Source::Variable(..) => position,
                    Source::Sum(sum) => sum.value(position),
                };
                assert!(source >= 0);
                source / digit.divisor % digit.size * factor
            };
            self.constant + self.terms.iter().map(term).sum::<i64>()
        }
    }

    /// A seeded source of numbers below a bound.
    pub(in crate::ir) fn numbers(mut state: u64) -> impl FnMut(i64) -> i64 {
        move |bound| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as i64 % bound
        }
    }

    #[test]
    fn views_of_views_keep_their_values_and_bounds() {
        let mut below = numbers(1);
        let mut view = |least: i64| {
            let mut axes = Vec::from_iter((0..3).map(|_| (1 + below(6), below(30) - 5)));
            let count: i64 = axes.iter().map(|axis| axis.0).product();
            axes.push(((least + count - 1) / count, below(40)));
            let count = axes.iter().map(|axis| axis.0).product();
            let index = Index::of(Variable::Position, count).along(axes);
            let start = below(4) - index.bounds()[0];
            (index + start, count)
        };
        for _ in 0..300 {
            let (first, count) = view(1);
            let (second, _) = view(first.bounds()[1] + 1);
            let (third, _) = view(second.bounds()[1] + 1);
            let all = third.at(&second.at(&first));
            for position in 0..count {
                let value = third.value(second.value(first.value(position)));
                assert_eq!(all.value(position), value);
                assert!(all.bounds()[0] <= value && value <= all.bounds()[1]);
            }
        }
    }

    #[test]
    fn a_transpose_and_its_inverse_cancel() {
        let position = Index::of(Variable::Position, 12 * 20);
        let [there, back] =
            [[(12, 20), (20, 1)], [(20, 12), (12, 1)]].map(|axes| position.along(axes));
        assert_eq!(back.at(&there), position);
    }

    #[test]
    fn lanes_stay_outside_a_division_that_they_never_carry_into() {
        let [row, column, lane] = [(Variable::Row, 9), (Variable::Column, 2), (Variable::Lane, 8)]
            .map(|(variable, count)| Index::of(variable, count));
        let [quotient, remainder] = (row * 16 + column * 8 + lane.clone()).div_mod(24);
        assert!(!quotient.has(Variable::Lane) && !(remainder + lane * -1).has(Variable::Lane));
    }
}
