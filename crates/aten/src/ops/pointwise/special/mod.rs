//! The functions of `torch.special` that are not methods of [`Tensor`].
//!
//! | for | see |
//! | --- | --- |
//! | the error function and the normal distribution | [`erfcx`], [`ndtr`], [`log_ndtr`], [`ndtri`], and the methods `erf`, `erfc` and `erfinv` |
//! | entropies | [`entr`], [`xlog1py`], and the methods `xlogy` and `logit` |
//! | the gamma function | [`zeta`], and the methods `lgamma`, `digamma`, `polygamma`, `mvlgamma`, `igamma` and `igammac` |
//! | Bessel functions | [`bessel_j0`], [`i1`], [`modified_bessel_k0`], [`airy_ai`], their like, and the method `i0` |
//! | orthogonal polynomials | [`chebyshev_polynomial_t`], [`legendre_polynomial_p`] and their like |
//!
//! Each is element-wise, and integers and bools give the default dtype. As in PyTorch, the results of
//! the polynomials and of the Bessel functions other than `i0`, `i1`, `i0e` and `i1e` have no history.
//!
//! A polynomial's degree `n` is truncated to a whole number, and a negative one gives zero. A degree
//! above 2²⁰ gives NaN, except for a Chebyshev polynomial, where the limit is 2⁵³.
//!
//! ```
//! let x = aten::tensor([0.0, 0.5], aten::ScalarType::Double)?;
//! assert_eq!(aten::special::legendre_polynomial_p(&x, 2)?.to_vec::<f64>()?, [-0.5, -0.125]);
//! # Ok::<(), aten::Error>(())
//! ```

/// The CPU's loops of a function that is computed in `f64`, whatever its operands are.
macro_rules! doubles {
    (|$($operand:ident),+| $body:expr) => {
        $crate::iter::floats!(|$($operand: T),+| {
            $(let $operand = $crate::ops::pointwise::special::widen($operand);)+
            let result: f64 = $body;
            result as T
        })
    };
}

mod bessel;
mod error;
mod gamma;
mod incomplete;
mod polynomials;

use self::polynomials::Family;
use super::{logarithms, map};
use crate::base::op::Op;
use crate::{IntoOperand, Result, Tensor};

#[cfg(feature = "cuda")]
pub(super) static FILES: [&[&crate::tensor::Elementwise]; 5] = [
    bessel::FUNCTIONS,
    error::FUNCTIONS,
    gamma::FUNCTIONS,
    incomplete::FUNCTIONS,
    polynomials::FUNCTIONS,
];

#[inline(always)]
fn widen(x: impl Into<f64>) -> f64 {
    x.into()
}

/// Defines functions and their `_out` forms, from entries `name(operands) [name_out] => callee`. One
/// operand is a tensor, and each of two is a tensor or a scalar.
macro_rules! functions {
    ($($(#[$doc:meta])+ $name:ident $operands:tt [$to_out:ident] => $callee:expr;)+) => {
        $(functions!(@one $(#[$doc])+ $name $operands $to_out $callee);)+
    };
    (@one $(#[$doc:meta])+ $name:ident ($x:ident) $to_out:ident $callee:expr) => {
        $(#[$doc])+
        #[track_caller]
        pub fn $name($x: &Tensor) -> Result<Tensor> {
            $callee.call(Op::new(stringify!($name)), None, [$x.input()])
        }

        #[doc = concat!("[`", stringify!($name), "`] into `out`.")]
        #[track_caller]
        pub fn $to_out<'o>($x: &Tensor, out: &'o Tensor) -> Result<&'o Tensor> {
            let op = Op::new(stringify!($to_out));
            op.check_result_sizes($x.sizes(), out.array())?;
            $callee.call(op, Some(out), [$x.input()]).and(Ok(out))
        }
    };
    (@one $(#[$doc:meta])+ $name:ident ($a:ident, $b:ident) $to_out:ident $callee:expr) => {
        $(#[$doc])+
        #[track_caller]
        pub fn $name<'a>($a: impl IntoOperand<'a>, $b: impl IntoOperand<'a>) -> Result<Tensor> {
            $callee.call(Op::new(stringify!($name)), None, [$a.into().input()?, $b.into().input()?])
        }

        #[doc = concat!("[`", stringify!($name), "`] into `out`.")]
        #[track_caller]
        pub fn $to_out<'o, 'a>(
            $a: impl IntoOperand<'a>,
            $b: impl IntoOperand<'a>,
            out: &'o Tensor,
        ) -> Result<&'o Tensor> {
            map::write_to(
                Op::new(stringify!($to_out)),
                out,
                [$a.into().input()?, $b.into().input()?],
                |op, out, inputs| $callee.call(op, out, inputs),
            )
        }
    };
}

functions! {
    /// `exp(x²) * erfc(x)`, which stays in range for large `x`.
    erfcx(x) [erfcx_out] => error::ERFCX;
    /// The chance that a standard normal number is below `x`.
    ndtr(x) [ndtr_out] => error::NDTR;
    /// The logarithm of [`ndtr`], accurate far into both tails.
    log_ndtr(x) [log_ndtr_out] => error::LOG_NDTR;
    /// The inverse of [`ndtr`]: the quantile of the standard normal distribution.
    ndtri(p) [ndtri_out] => error::NDTRI;
    /// `-x * log(x)`, which is zero at zero and negative infinity below.
    entr(x) [entr_out] => logarithms::ENTR;
    /// `x * log1p(y)`, which is zero where `x` is, unless `y` is NaN.
    xlog1py(x, y) [xlog1py_out] => logarithms::XLOG1PY;
    /// Hurwitz's zeta function: the sum of `(q + k)` to the power of `-s` for `k` from 0, where `s` is
    /// above 1. As in PyTorch, it has a derivative only for `q`.
    zeta(s, q) [zeta_out] => gamma::ZETA;
    /// `exp(-abs(x)) * i0(x)`, which stays in range for large `x`.
    i0e(x) [i0e_out] => bessel::I0E;
    /// The modified Bessel function of the first kind, of order 1.
    #[doc(alias = "modified_bessel_i1")]
    i1(x) [i1_out] => bessel::I1;
    /// `exp(-abs(x)) * i1(x)`, which stays in range for large `x`.
    i1e(x) [i1e_out] => bessel::I1E;
    /// The Bessel function of the first kind, of order 0.
    bessel_j0(x) [bessel_j0_out] => bessel::J0;
    /// The Bessel function of the first kind, of order 1.
    bessel_j1(x) [bessel_j1_out] => bessel::J1;
    /// The Bessel function of the second kind, of order 0.
    bessel_y0(x) [bessel_y0_out] => bessel::Y0;
    /// The Bessel function of the second kind, of order 1.
    bessel_y1(x) [bessel_y1_out] => bessel::Y1;
    /// The modified Bessel function of the second kind, of order 0.
    modified_bessel_k0(x) [modified_bessel_k0_out] => bessel::K0;
    /// The modified Bessel function of the second kind, of order 1.
    modified_bessel_k1(x) [modified_bessel_k1_out] => bessel::K1;
    /// `exp(x) * modified_bessel_k0(x)`, which stays in range for large `x`.
    scaled_modified_bessel_k0(x) [scaled_modified_bessel_k0_out] => bessel::K0E;
    /// `exp(x) * modified_bessel_k1(x)`, which stays in range for large `x`.
    scaled_modified_bessel_k1(x) [scaled_modified_bessel_k1_out] => bessel::K1E;
    /// `sin(x) / x`, the spherical Bessel function of the first kind, of order 0.
    spherical_bessel_j0(x) [spherical_bessel_j0_out] => bessel::SPHERICAL_J0;
    /// The Airy function Ai.
    airy_ai(x) [airy_ai_out] => bessel::AIRY_AI;
    /// The Chebyshev polynomial of the first kind, of degree `n`.
    chebyshev_polynomial_t(x, n) [chebyshev_polynomial_t_out] => Family::T;
    /// The Chebyshev polynomial of the second kind, of degree `n`.
    chebyshev_polynomial_u(x, n) [chebyshev_polynomial_u_out] => Family::U;
    /// The Chebyshev polynomial of the third kind, of degree `n`.
    chebyshev_polynomial_v(x, n) [chebyshev_polynomial_v_out] => Family::V;
    /// The Chebyshev polynomial of the fourth kind, of degree `n`.
    chebyshev_polynomial_w(x, n) [chebyshev_polynomial_w_out] => Family::W;
    /// [`chebyshev_polynomial_t`] of `2 * x - 1`.
    shifted_chebyshev_polynomial_t(x, n) [shifted_chebyshev_polynomial_t_out] => Family::ShiftedT;
    /// [`chebyshev_polynomial_u`] of `2 * x - 1`.
    shifted_chebyshev_polynomial_u(x, n) [shifted_chebyshev_polynomial_u_out] => Family::ShiftedU;
    /// [`chebyshev_polynomial_v`] of `2 * x - 1`.
    shifted_chebyshev_polynomial_v(x, n) [shifted_chebyshev_polynomial_v_out] => Family::ShiftedV;
    /// [`chebyshev_polynomial_w`] of `2 * x - 1`.
    shifted_chebyshev_polynomial_w(x, n) [shifted_chebyshev_polynomial_w_out] => Family::ShiftedW;
    /// The physicists' Hermite polynomial of degree `n`.
    hermite_polynomial_h(x, n) [hermite_polynomial_h_out] => Family::HermiteH;
    /// The probabilists' Hermite polynomial of degree `n`.
    hermite_polynomial_he(x, n) [hermite_polynomial_he_out] => Family::HermiteHe;
    /// The Laguerre polynomial of degree `n`.
    laguerre_polynomial_l(x, n) [laguerre_polynomial_l_out] => Family::Laguerre;
    /// The Legendre polynomial of degree `n`.
    legendre_polynomial_p(x, n) [legendre_polynomial_p_out] => Family::Legendre;
}
