//! The derivatives of scans.

use super::Running;
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, RESULT};
use crate::{Result, Tensor};

/// The input's gradient from the result's, the input and the result, along their last dimension.
type Formula = fn(Tensor, &Tensor, &Tensor) -> Result<Tensor>;

pub(super) fn derive(d: &mut Derivatives<'_>, running: Running, dim: i64) {
    let formula: Formula = match running {
        Running::Sum => {
            return d.of(0, [], move |grad, []| grad.flip([dim])?.cumsum(dim)?.flip([dim]));
        }
        // These only find indices, at which the values are gathered.
        Running::Greatest | Running::Least => return d.constant(),
        Running::Product => of_products,
        Running::LogSumExp => of_exponentials,
    };
    d.of(0, [In(0), RESULT], move |grad, [x, y]| {
        if x.numel() <= 1 {
            return Ok(grad.clone());
        }
        let [grad, x, y] = [grad, x, y].map(|tensor| tensor.transpose(dim, -1));
        formula(grad?, &x?, &y?)?.transpose(dim, -1)
    });
}

/// This takes no quotient, so it is right at a zero.
fn of_products(grad: Tensor, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    discounted(grad, ahead(&x.to(y.dtype())?, 1)?)? * y.constant_pad_nd([1, -1], 1)
}

/// No exponent is positive, so nothing overflows. No logarithm of `grad` is taken, so the next
/// derivative is right where that is zero.
fn of_exponentials(grad: Tensor, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let factors = (y.slice(-1, ..-1)? - y.slice(-1, 1..))?.exp()?.constant_pad_nd([0, 1], 0)?;
    discounted(grad, factors)? * (x - y)?.exp()
}

/// Solves `s[i] = terms[i] + factors[i] * s[i + 1]`. Each step doubles the number of terms in `s`.
fn discounted(terms: Tensor, mut factors: Tensor) -> Result<Tensor> {
    let (mut sums, mut step) = (terms, 1);
    while step < sums.size(-1)? {
        sums = sums.addcmul(&factors, &ahead(&sums, step)?)?;
        (factors, step) = ((&factors * ahead(&factors, step))?, 2 * step);
    }
    Ok(sums)
}

fn ahead(tensor: &Tensor, by: i64) -> Result<Tensor> {
    tensor.constant_pad_nd([-by, by], 0)
}
