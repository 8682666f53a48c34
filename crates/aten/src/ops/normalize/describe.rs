//! softmax, the norms and their backward passes as the compiler takes them.

use super::rows::{Rows, Rule};
use crate::array::Array;
use crate::base::op::Op;
use crate::ir::{Combine, Extent, Id, Kind, LONGEST_ROW, Loop};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, Tensor};

impl Loop {
    fn sum(&mut self, terms: Id) -> Id {
        self.push(Kind::Reduce(Combine::Sum), self.values[terms].dtype, &[terms])
    }

    /// The element of a contiguous array at each position, in the dtype of arithmetic.
    fn element(&mut self, array: &Array) -> Id {
        self.load(array, self.position(), array.dtype().op_math())
    }

    /// The same for an array with an element for each column.
    fn parameter(&mut self, array: &Array) -> Id {
        self.load(array, self.position().remainder(array.numel()), array.dtype().op_math())
    }

    fn storing(mut self, out: &Array, value: Id) -> Self {
        self.store(out, self.position(), value, Extent::Each);
        self.prune();
        self
    }
}

impl Rows {
    /// A loop over the rows of `x`, if the compiler takes them.
    fn over(self, x: &Array) -> Option<Loop> {
        let length = self.length as i64;
        let fits = (2..=LONGEST_ROW).contains(&length) && self.rule != Rule::GroupNorm;
        fits.then(|| Loop::of_rows(x.numel(), length))
    }

    pub(super) fn describe(
        self,
        out: &Array,
        input: &Array,
        [weight, bias]: [Option<&Array>; 2],
    ) -> Option<Loop> {
        let (mut body, wide) = (self.over(input)?, input.dtype().op_math());
        let x = body.element(input);
        let mut y = if matches!(self.rule, Rule::Softmax | Rule::LogSoftmax) {
            let peak = body.push(Kind::Reduce(Combine::Max), wide, &[x]);
            let shifted = body.formula("$0 - ($1 == -INFINITY ? 0 : $1)", &[x, peak]);
            let term = body.formula("exp($0)", &[shifted]);
            let total = body.sum(term);
            match self.rule {
                Rule::Softmax => body.formula("$0 * (1 / $1)", &[term, total]),
                _ => body.formula("$0 - log($1)", &[shifted, total]),
            }
        } else {
            let (centered, eps) = (self.rule == Rule::LayerNorm, body.constant(self.eps, wide));
            body.push(Kind::Normalize { centered }, wide, &[x, eps])
        };
        for (array, formula) in [(weight, "$0 * $1"), (bias, "$0 + $1")] {
            if let Some(parameter) = array.map(|array| body.parameter(array)) {
                y = body.formula(formula, &[y, parameter]);
            }
        }
        Some(body.storing(out, y))
    }

    /// The backward pass of a softmax whose result is `y`.
    pub(super) fn describe_gradient(self, out: &Array, [grad, y]: [&Array; 2]) -> Option<Loop> {
        let mut body = self.over(y)?;
        let (g, y) = (body.element(grad), body.element(y));
        let (terms, formula) = match self.rule {
            Rule::Softmax => (body.formula("$0 * $1", &[g, y]), "$1 * ($0 - $2)"),
            Rule::LogSoftmax => (g, "$0 - exp($1) * $2"),
            _ => return None,
        };
        let total = body.sum(terms);
        let value = body.formula(formula, &[g, y, total]);
        Some(body.storing(out, value))
    }
}

/// The gradient of a norm's input, and that input normalized, in the dtype of arithmetic. The compiler
/// joins both to the sums that give the weight's gradient and the bias's.
pub(super) struct FusedGradient(Rows);

impl FusedGradient {
    /// The pass, if it is going to be compiled.
    pub(super) fn new(rows: Rows, x: &Tensor) -> Option<Self> {
        let is_compiling =
            || Op::new("backward").launcher(x.device()).is_ok_and(|gpu| gpu.is_compiling());
        (x.is_cuda() && is_compiling() && rows.over(x.array()).is_some()).then_some(Self(rows))
    }
}

impl Primitive for FusedGradient {
    /// As for `RowGradient`.
    type Inputs<'a> = (&'a Array, &'a Array, Option<&'a Array>);
    type Output = (Array, Array);

    fn run(&self, op: Op, (grad, input, weight): Self::Inputs<'_>) -> Result<Self::Output> {
        let (rows, wide) = (self.0, input.dtype().op_math());
        let mut body = Loop::of_rows(input.numel(), rows.length as i64);
        let (mut g, mut x) = (body.element(grad), body.element(input));
        let [length, eps] =
            [rows.length as f64, rows.eps].map(|number| body.constant(number, wide));
        if let Some(weight) = weight.map(|weight| body.parameter(weight)) {
            // A plain product could fuse with the subtraction of its mean, and then equal terms would not cancel.
            g = body.formula("fma($0, $1, decltype($0 * $1)(0))", &[g, weight]);
        }
        let mut centered = g;
        if rows.rule == Rule::LayerNorm {
            [x, centered] = [x, g].map(|terms| {
                let total = body.sum(terms);
                body.formula("$0 - $1 / $2", &[terms, total, length])
            });
        }
        let [squares, along] = [x, g].map(|other| {
            let terms = body.formula("$0 * $1", &[x, other]);
            body.sum(terms)
        });
        let factor = body.formula("rsqrt($0 / $1 + $2)", &[squares, length, eps]);
        let normal = body.formula("$0 * $1", &[x, factor]);
        let slope = body.formula("$0 * $1 / $2", &[along, factor, length]);
        let gradient = body.formula("($0 - $1 * $2) * $3", &[centered, normal, slope, factor]);

        let [out, normalized] =
            [input.dtype(), wide].map(|dtype| op.empty(input.sizes(), dtype, input.device()));
        let (out, normalized) = (out?, normalized?);
        let loops = [body.clone().storing(&out, gradient), body.storing(&normalized, normal)];
        let reads = [grad, input].into_iter().chain(weight);
        op.launcher(input.device())?.promise(loops, [&out, &normalized], reads)?;
        Ok((out, normalized))
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // It is never recorded.
    }
}
