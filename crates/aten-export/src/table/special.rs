//! `torch.special`, and the methods that it has other names for.

use aten::{LogitOptions, Operand, Scalar, Tensor, special};

use super::Table;
use super::pointwise::{aliases, beside};

/// Entries for functions of `aten::special`, whose names in ATen start with `special_`.
macro_rules! functions {
    ($overloads:tt $parameters:tt: $($function:ident)+) => {
        &[$(functions!(@one $function $overloads $parameters)),+]
    };
    (@one $function:ident [$($overload:literal),+] ($($name:ident: $type:ty),+)) => {
        entry!(
            &[$(concat!("special_", stringify!($function), ".", $overload)),+],
            ($($name: $type),+) => special::$function($($name),+)
        )
    };
}

pub(super) const TABLE: Table = &[
    methods!(["default"] (): erfc erfc_ erfinv erfinv_ lgamma lgamma_ digamma digamma_ i0 i0_),
    methods!(["default"] (other: Operand): igamma igamma_ igammac igammac_),
    methods!(["Tensor", "Scalar_Other"] (other: Operand): xlogy xlogy_),
    functions!(["default"] (this: &Tensor):
        entr erfcx ndtr ndtri log_ndtr i0e i1 i1e bessel_j0 bessel_j1 bessel_y0 bessel_y1
        modified_bessel_k0 modified_bessel_k1
    ),
    functions!(["default"] (x: &Tensor):
        airy_ai scaled_modified_bessel_k0 scaled_modified_bessel_k1 spherical_bessel_j0
    ),
    functions!(["default", "self_scalar", "other_scalar"] (this: Operand, other: Operand):
        xlog1py zeta
    ),
    functions!(["default", "x_scalar", "n_scalar"] (x: Operand, n: Operand):
        chebyshev_polynomial_t chebyshev_polynomial_u chebyshev_polynomial_v chebyshev_polynomial_w
        shifted_chebyshev_polynomial_t shifted_chebyshev_polynomial_u shifted_chebyshev_polynomial_v
        shifted_chebyshev_polynomial_w hermite_polynomial_h hermite_polynomial_he
        laguerre_polynomial_l legendre_polynomial_p
    ),
    overloads! {
        "xlogy.Scalar_Self" "special_xlogy.self_scalar" (this: Scalar, other: &Tensor) =>
            beside(this, other)?.xlogy(other);
        "logit" "special_logit" (this: &Tensor, eps: Option<f64>) =>
            this.logit_with(with!(LogitOptions::new(), with_eps(eps)));
        "logit_" (this: &Tensor, eps: Option<f64>) =>
            this.logit_with_(with!(LogitOptions::new(), with_eps(eps)));
        "polygamma" "special_polygamma" (n: i64, this: &Tensor) => this.polygamma(n);
        "polygamma_" (this: &Tensor, n: i64) => this.polygamma_(n);
        "mvlgamma" "special_multigammaln" (this: &Tensor, p: i64) => this.mvlgamma(p);
        "mvlgamma_" (this: &Tensor, p: i64) => this.copy_(&this.deep_clone()?.mvlgamma(p)?);
        "special_modified_bessel_i1" (this: &Tensor) => special::i1(this);
    },
    aliases!(():
        erf = "special_erf"; erfc = "special_erfc"; erfinv = "special_erfinv";
        exp2 = "special_exp2"; expm1 = "special_expm1"; log1p = "special_log1p";
        sigmoid = "special_expit"; sinc = "special_sinc"; lgamma = "special_gammaln";
        digamma = "special_digamma" "special_psi"; i0 = "special_i0" "special_modified_bessel_i0";
    ),
    aliases!((other: Operand):
        igamma = "special_gammainc"; igammac = "special_gammaincc";
        xlogy = "special_xlogy" "special_xlogy.other_scalar";
    ),
];
