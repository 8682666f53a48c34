//! The primitive behind every product, and its reduction to batches of matrices.

use super::backward::{Factors, scaled};
use super::cpu;
#[cfg(feature = "cuda")]
use super::gpu;
use crate::array::Array;
use crate::base::op::{Op, ensure};
use crate::base::shape::{self, Dims};
use crate::iter::{Function, Signature, complexes, floats, loops};
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Out, Primitive};
use crate::{Complex, Result, Scalar, ScalarType};

/// What is left of `addmm` where the product is left out.
pub(super) static SCALE: Function = Function::new("scale", Signature::Arithmetic)
    .on_cpu(loops!([i64] { |x: T, [beta]: [T; 1]| x.wrapping_mul(beta) }))
    .on_cpu(floats!(|x: T, [beta]: [T; 1]| x * beta))
    .on_cpu(complexes!(|x: T, [beta]: [T; 1]| x * beta))
    .on_gpu("(M x, M beta) { return Wrapping<M>(x) * Wrapping<M>(beta); }");

/// `alpha * a @ b + beta * addend`, by the rules of `matmul`.
#[derive(Clone, Copy)]
pub(super) struct Multiply {
    pub(super) alpha: Scalar,
    pub(super) beta: Scalar,
}

impl Primitive for Multiply {
    type Inputs<'a> = (Option<Out<&'a Array>>, (&'a Array, &'a Array, Option<&'a Array>));
    type Output = Option<Array>;

    fn run(&self, op: Op, (out, (a, b, addend)): Self::Inputs<'_>) -> Result<Option<Array>> {
        let sizes = Sizes::of(op, a, b, &[addend])?;
        let (out, result) = (out.map(|Out(out)| out), (&*sizes.result, a.dtype(), a.device()));
        op.produce(out, result, [a, b].into_iter().chain(addend), |out| {
            use ScalarType::{Byte, Char, Int, Long, Short};
            if !matches!(a.dtype(), Byte | Char | Short | Int) {
                return self.compute(op, out, &sizes, [a, b], addend);
            }
            // Integers wrap, so the low bits of a product in int64 are the narrow product.
            let widen = |array: &Array| op.cast(array, Long);
            let (wide, addend) = (op.empty(out.sizes(), Long, out.device())?, addend.map(widen));
            self.compute(
                op,
                &wide,
                &sizes,
                [&widen(a)?, &widen(b)?],
                addend.transpose()?.as_ref(),
            )?;
            op.copy(out, &wide)
        })
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let Self { alpha, beta } = *self;
        let (Some(a), Some(b)) = (d.tensor(0), d.tensor(1)) else { return };
        let factors = Factors::of(a, b);
        d.of(0, [In(1)], move |grad, [b]| scaled(factors.left_gradient(grad, b)?, alpha));
        d.of(1, [In(0)], move |grad, [a]| scaled(factors.right_gradient(grad, a)?, alpha));
        d.of(2, [], move |grad, []| scaled(grad.clone(), beta));
    }
}

impl Multiply {
    /// Both factors are 1.
    pub(super) const PLAIN: Self = Self { alpha: Scalar::Int(1), beta: Scalar::Int(1) };

    fn compute(
        self,
        op: Op,
        out: &Array,
        sizes: &Sizes,
        factors: [&Array; 2],
        addend: Option<&Array>,
    ) -> Result<()> {
        let addend = addend.filter(|_| self.beta.cast());
        if sizes.terms == 0 || !self.alpha.cast::<bool>() || out.is_empty() {
            return match addend {
                Some(addend) => SCALE.apply_into(op, out, &[addend.arg()], &[self.beta]),
                None => op.fill(out, 0.into()),
            };
        }
        let product = sizes.product(op, out, factors, self, addend)?;
        if out.dtype().is_complex() {
            if let Some(addend) = addend {
                SCALE.apply_into(op, out, &[addend.arg()], &[self.beta])?;
            }
            return product.in_parts(op, addend.is_some())?.run(op);
        }
        #[cfg(feature = "cuda")]
        if out.is_cuda() && gpu::try_fused(op, &product, &sizes.result, [addend, None], None)? {
            return Ok(());
        }
        if let Some(addend) = addend {
            #[cfg(feature = "cuda")]
            if out.is_cuda() && gpu::try_with_bias(op, &product, addend)? {
                return Ok(());
            }
            op.copy(out, addend)?;
        }
        product.run(op)
    }
}

/// The sizes of a product whose arguments have been checked.
pub(super) struct Sizes {
    pub(super) result: Dims,
    batch: Dims,
    rows: i64,
    /// How many terms each element of the result sums.
    pub(super) terms: i64,
    columns: i64,
    /// Whether one matrix on the right serves the whole batch.
    shares_right: bool,
}

impl Sizes {
    /// Checks `a @ b`, and the arrays that are added to it.
    pub(super) fn of(op: Op, a: &Array, b: &Array, added: &[Option<&Array>]) -> Result<Self> {
        for other in added.iter().flatten().chain([&b]) {
            op.check_same_device(a, other)?;
            op.check_same_dtype(a, other)?;
        }
        use ScalarType::{Byte, Char, Int, Long, Short};
        if !matches!(a.dtype(), Byte | Char | Short | Int | Long) {
            op.check_floating(a.dtype().to_real())?;
        }

        let (left, right) = (a.sizes(), b.sizes());
        let (a_batch, a_matrix) = left.split_at(left.len().saturating_sub(2));
        let (b_batch, b_matrix) = right.split_at(right.len().saturating_sub(2));
        let fit = !left.is_empty() && a_matrix.last() == b_matrix.first();
        ensure!(op, fit, Shape, "sizes {left:?} and {right:?} cannot be multiplied");
        // A vector has no rows on the left, and no columns on the right.
        let (rows, k, columns) = (&a_matrix[..a_matrix.len() - 1], b_matrix[0], &b_matrix[1..]);
        let batch = shape::broadcast(op, a_batch, b_batch)?;
        let sizes: Dims = batch.iter().chain(rows).chain(columns).copied().collect();
        for added in added.iter().flatten().map(|array| array.sizes()) {
            let fits = shape::broadcasts_to(added, &sizes);
            ensure!(op, fits, Shape, "cannot add sizes {added:?} to a product of {sizes:?}");
        }

        let (rows, columns) = (rows.iter().product(), columns.iter().product());
        let shares_right = b_batch.iter().all(|&size| size == 1);
        Ok(Self { result: sizes, batch, rows, terms: k, columns, shares_right })
    }

    /// The product as batches of matrices. No size is zero.
    pub(super) fn product(
        &self,
        op: Op,
        out: &Array,
        [a, b]: [&Array; 2],
        Multiply { alpha, beta }: Multiply,
        addend: Option<&Array>,
    ) -> Result<Product> {
        let Self { rows: m, terms: k, columns: n, .. } = *self;
        let (a, b) = if self.shares_right {
            // The batch on the left is just more rows.
            (op.reshape(a, &[1, -1, k])?, op.reshape(b, &[1, k, n])?)
        } else {
            let batched = |array: &Array, matrix: [i64; 2]| {
                let full: Dims = self.batch.iter().chain(&matrix).copied().collect();
                op.reshape(&op.expand(array, &full)?, &[-1, matrix[0], matrix[1]])
            };
            (batched(a, [m, k])?, batched(b, [k, n])?)
        };
        let beta = addend.map_or(Scalar::Int(0), |_| beta);
        Ok(Product { c: op.view(out, &[a.sizes()[0], -1, n])?, a, b, alpha, beta })
    }
}

/// `c = alpha * a @ b + beta * c`, for sizes `[batches, rows, columns]` with no zero among them.
/// `c` is contiguous, and overlaps neither. With a `beta` of 0 it is not read.
pub(super) struct Product {
    pub(super) c: Array,
    pub(super) a: Array,
    pub(super) b: Array,
    pub(super) alpha: Scalar,
    pub(super) beta: Scalar,
}

impl Product {
    fn run(&self, op: Op) -> Result<()> {
        match self.c.is_cpu() {
            true => cpu::multiply(op, self),
            false => on_gpu!(op, gpu::multiply(op, self)),
        }
    }

    /// A complex product as one real product, which does no more arithmetic. The parts of `a` and `c`
    /// lie side by side in their rows, and each row of `b` becomes two: itself, and itself times i.
    fn in_parts(&self, op: Op, adds: bool) -> Result<Self> {
        let (a, b) = (op.contiguous(&self.a)?, &self.b);
        let [batches, terms, columns] = [0, 1, 2].map(|dim| b.sizes()[dim]);
        let rows = op.empty(&[batches, terms, 2, columns], b.dtype(), b.device())?;
        let alpha = self.alpha.cast::<Complex<f64>>();
        for (row, factor) in [(0, alpha), (1, alpha * Complex::<f64>::I)] {
            SCALE.apply_into(op, &rows.entry(2, row), &[b.arg()], &[factor.into()])?;
        }
        let real = |array: &Array, rows: i64| op.view(&array.view_as_real(), &[batches, rows, -1]);
        Ok(Self {
            c: real(&self.c, a.sizes()[1])?,
            a: real(&a, a.sizes()[1])?,
            b: real(&rows, 2 * terms)?,
            alpha: Scalar::Int(1),
            beta: Scalar::Int(adds.into()),
        })
    }

    /// The same product as one row times a matrix, if it has one row or one column.
    pub(super) fn with_one_row(&self) -> Option<Self> {
        let Self { c, a, b, .. } = self;
        let transposed = |matrix: &Array| matrix.swap_with_last(1);
        let [c, a, b] = match c.sizes() {
            [_, 1, _] => [c, a, b].map(Array::clone),
            [_, _, 1] => [c, b, a].map(transposed),
            _ => return None,
        };
        Some(Self { c, a, b, ..*self })
    }
}
