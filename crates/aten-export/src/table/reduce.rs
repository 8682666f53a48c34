//! Reductions and scans.

use aten::{CloseOptions, NormOptions, ReduceOptions, ScalarType, ScanOptions, Tensor, VarOptions};

use super::Table;

/// ATen's `int[1]?`, which also takes its `int` and `int?`.
type Dims = Option<Vec<i64>>;
type Dtype = Option<ScalarType>;

fn over(dim: Dims, keepdim: bool, dtype: Dtype) -> ReduceOptions {
    with!(ReduceOptions::new().with_keepdim(keepdim), with_dims(dim), with_dtype(dtype))
}

fn spread(dim: Dims, correction: f64, keepdim: bool) -> VarOptions {
    VarOptions::from(over(dim, keepdim, None)).with_correction(correction)
}

fn norm(this: &Tensor, ord: f64, options: ReduceOptions) -> aten::Result<Tensor> {
    this.vector_norm_with(NormOptions::from(options).with_ord(ord))
}

fn running(dtype: Dtype) -> ScanOptions {
    with!(ScanOptions::new(), with_dtype(dtype))
}

fn close(rtol: f64, atol: f64, equal_nan: bool) -> CloseOptions {
    CloseOptions::new().with_rtol(rtol).with_atol(atol).with_equal_nan(equal_nan)
}

/// Entries for `"overload" ..: method;`, where the method takes `ReduceOptions`.
macro_rules! reductions {
    ($($($name:literal)+: $method:ident;)+) => {
        overloads! {$(
            $($name)+ (this: &Tensor, dim: Dims, keepdim: bool = false, dtype: Dtype) =>
                this.$method(over(dim, keepdim, dtype));
        )+}
    };
}

/// The three overloads of each `name: method`, where the method takes `VarOptions`.
macro_rules! spreads {
    ($($name:literal: $method:ident;)+) => {
        &[$(
            entry!(&[$name], (this: &Tensor, unbiased: bool = true) =>
                this.$method(spread(None, u8::from(unbiased).into(), false))),
            entry!(
                &[concat!($name, ".dim")],
                (this: &Tensor, dim: Dims, unbiased: bool = true, keepdim: bool = false) =>
                    this.$method(spread(dim, u8::from(unbiased).into(), keepdim))
            ),
            entry!(
                &[concat!($name, ".correction")],
                (this: &Tensor, dim: Dims, correction: f64 = 1, keepdim: bool = false) =>
                    this.$method(spread(dim, correction, keepdim))
            ),
        )+]
    };
}

pub(super) const TABLE: Table = &[
    methods!(["default"] (): max min),
    methods!(["default"] (other: &Tensor): equal),
    reductions! {
        "sum.dim_IntList": sum_with;
        "mean.dim": mean_with;
        "prod.dim_int": prod_with;
        "amax": amax_with;
        "amin": amin_with;
        "max.dim": max_dim;
        "min.dim": min_dim;
        "argmax": argmax_with;
        "argmin": argmin_with;
        "any" "any.dim" "any.dims" "_is_any_true": any_with;
        "all" "all.dim" "all.dims" "_is_all_true": all_with;
        "count_nonzero" "count_nonzero.dim_IntList": count_nonzero_with;
        "logsumexp" "special_logsumexp": logsumexp_with;
        "frobenius_norm.dim": vector_norm_with;
    },
    spreads! {
        "var": var_with;
        "std": std_with;
    },
    overloads! {
        "sum" (this: &Tensor, dtype: Dtype) => this.sum_with(over(None, false, dtype));
        "mean" (this: &Tensor, dtype: Dtype) => this.mean_with(over(None, false, dtype));
        "prod" (this: &Tensor, dtype: Dtype) => this.prod_with(over(None, false, dtype));
        "linalg_vector_norm" (this: &Tensor, ord: f64 = 2, dim: Dims, keepdim: bool = false, dtype: Dtype) =>
            norm(this, ord, over(dim, keepdim, dtype));
        "norm.Scalar" "norm.ScalarOpt_dtype" (this: &Tensor, p: f64 = 2, dtype: Dtype) =>
            norm(this, p, over(None, false, dtype));
        "norm.ScalarOpt_dim" "norm.ScalarOpt_dim_dtype"
        (this: &Tensor, p: f64 = 2, dim: Dims, keepdim: bool = false, dtype: Dtype) =>
            norm(this, p, over(dim, keepdim, dtype));

        "cumsum" (this: &Tensor, dim: i64, dtype: Dtype) => this.cumsum_with(dim, running(dtype));
        "cumprod" (this: &Tensor, dim: i64, dtype: Dtype) => this.cumprod_with(dim, running(dtype));

        "isclose" (this: &Tensor, other: &Tensor, rtol: f64 = 1e-5, atol: f64 = 1e-8, equal_nan: bool = false) =>
            this.isclose_with(other, close(rtol, atol, equal_nan));
        "allclose" (this: &Tensor, other: &Tensor, rtol: f64 = 1e-5, atol: f64 = 1e-8, equal_nan: bool = false) =>
            this.allclose_with(other, close(rtol, atol, equal_nan));
    },
];
