//! Products.

use super::ReduceOptions;
use super::cpu::{self, Fold, Number};
#[cfg(feature = "cuda")]
use super::gpu::{Reducers, reducers};
use super::plan::{Groups, Plan, total_dtype};
use super::reduced::Reduced;
use super::reduction::{Reduction, reduce};
use super::sum::of_complex;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::tensor::{Derivatives, Keep, Precision};
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// The product of all the elements, which is 1 if there are none. Dtypes are as for
    /// [`sum`](Self::sum).
    #[track_caller]
    pub fn prod(&self) -> Result<Tensor> {
        self.prod_with(ReduceOptions::new())
    }

    /// [`prod`](Self::prod) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn prod_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        product(Op::new("prod"), self, &options.into(), None)
    }

    /// [`prod_with`](Self::prod_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn prod_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        product(Op::new("prod_out"), self, &options.into(), Some(out)).and(Ok(out))
    }
}

fn product(
    op: Op,
    input: &Tensor,
    options: &ReduceOptions,
    out: Option<&Tensor>,
) -> Result<Tensor> {
    if !options.dtype.unwrap_or(input.dtype()).is_complex() {
        return reduce(op, &Product, input, options, out);
    }
    of_complex(op, input, options, out, &|z, options| {
        let sizes = Groups::new(op, z.real()?.array(), options)?.result_sizes();
        if z.is_empty() {
            return z.sum_with(options.clone())? + 1;
        }
        let reduced = Reduced::new(z.sizes().into(), options).again().dims.unwrap_or_default();
        reduced.into_iter().try_fold(z.deep_clone()?, by_halves)?.reshape(sizes)
    })
}

/// The product along `dim`, which it keeps, by multiplying one half with the other until one is left.
fn by_halves(mut z: Tensor, dim: i64) -> Result<Tensor> {
    while let size @ 2.. = z.size(dim)? {
        let half = size / 2;
        let pairs = (z.narrow(dim, 0, half)? * z.narrow(dim, half, half))?;
        z = if size % 2 == 0 { pairs } else { crate::cat(&[pairs, z.narrow(dim, -1, 1)?], dim)? };
    }
    Ok(z)
}

struct Product;

impl Reduction for Product {
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)> {
        let dtype = options.dtype.unwrap_or(total_dtype(input.dtype()));
        Ok((dtype, Groups::new(op, input, options)?))
    }

    fn of_no_elements(&self) -> Option<f64> {
        Some(1.0)
    }

    fn derive(&self, d: &mut Derivatives<'_>, reduced: Reduced) {
        // Dividing the product by each element would fail at a zero.
        d.of(0, [Keep::In(0)], move |grad, [x]| {
            let before =
                |rows: &Tensor| rows.constant_pad_nd([1, 0], 1)?.cumprod(1)?.slice(1, ..-1);
            let others = |rows: Tensor| before(&rows)? * before(&rows.flip([1])?)?.flip([1]);
            reduced.restore(grad)? * reduced.by_rows(&x.to(grad.dtype())?, others)
        });
    }

    fn precision(&self) -> Option<Precision> {
        Some(Precision::Full)
    }

    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        dispatch!(op, plan.accumulator(), [Long, Float, Double], T => {
            let finish = |product: T| product;
            cpu::run(op, plan, Fold::<_, _, _, _, false> { identity: T::ONE, lift: |x: T| x, merge: T::times, finish })
        })
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        GPU.run(op, plan, "Product", 0.0)
    }
}

#[cfg(feature = "cuda")]
pub(super) static GPU: Reducers = reducers!(HIP, COMPUTE, ["Product"]);

#[cfg(feature = "cuda")]
const HIP: &str = r"
struct Product : Fold<Product, Total> {
  static ATEN_INLINE State identity() { return 1; }
  static ATEN_INLINE State merge(State a, State b) { return a * b; }
};
";
