//! Reductions and scans.

use aten::{
    CloseOptions, CovOptions, DiffOptions, DistOptions, Error, ErrorKind, GradientOptions,
    NormOptions, ReduceOptions, ScalarType, ScanOptions, Tensor, TrapezoidOptions, VarOptions,
};

use super::{Ints, Table};

/// ATen's `int[1]?`, which also takes its `int` and `int?`.
type Dims = Option<Ints>;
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

fn estimate(dim: Dims, edge_order: i64) -> GradientOptions {
    with!(GradientOptions::new().with_edge_order(edge_order), with_dims(dim))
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
    methods!(["default"] (): max min corrcoef),
    methods!(["default"] (dim: i64): cummax cummin logcumsumexp),
    methods!(["default"] (p: f64, dim: i64, maxnorm: f64): renorm renorm_),
    methods!(["default"] (other: &Tensor): equal),
    reductions! {
        "sum.dim_IntList": sum_with;
        "mean.dim": mean_with;
        "prod.dim_int": prod_with;
        "nansum": nansum_with;
        "nanmean": nanmean_with;
        "aminmax": aminmax_with;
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
        "var_mean": var_mean_with;
        "std_mean": std_mean_with;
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
        "linalg__powsum" (this: &Tensor, ord: f64 = 2, dim: Dims, keepdim: bool = false, dtype: Dtype) =>
            this.to(dtype.unwrap_or(this.dtype()))?.abs()?.pow(ord)?.sum_with(over(dim, keepdim, None));
        "_logcumsumexp" (this: &Tensor, dim: i64) => this.logcumsumexp(dim);
        "dist" (this: &Tensor, other: &Tensor, p: f64 = 2) =>
            this.dist_with(other, DistOptions::new().with_ord(p));
        "cov" (this: &Tensor, correction: f64 = 1, fweights: Option<&Tensor>, aweights: Option<&Tensor>) => {
            let options = CovOptions::new().with_correction(correction);
            this.cov_with(options.with_fweights(fweights).with_aweights(aweights))
        };
        "hash_tensor" (this: &Tensor, dim: Dims, keepdim: bool = false, mode: i64 = 0) => match mode {
            0 => this.hash_tensor_with(over(dim, keepdim, None)),
            _ => Err(Error::new(ErrorKind::InvalidArgument, format!("there is no mode {mode}"))),
        };

        "cumsum" (this: &Tensor, dim: i64, dtype: Dtype) => this.cumsum_with(dim, running(dtype));
        "cumprod" (this: &Tensor, dim: i64, dtype: Dtype) => this.cumprod_with(dim, running(dtype));
        "cumsum_" (this: &Tensor, dim: i64, dtype: Dtype) =>
            this.cumsum_out(dim, dtype.unwrap_or(this.dtype()), this);
        "cumprod_" (this: &Tensor, dim: i64, dtype: Dtype) =>
            this.cumprod_out(dim, dtype.unwrap_or(this.dtype()), this);

        "diff" (this: &Tensor, n: i64 = 1, dim: i64 = -1, prepend: Option<&Tensor>, append: Option<&Tensor>) => {
            let options = DiffOptions::new().with_order(n).with_dim(dim);
            this.diff_with(options.with_prepend(prepend).with_append(append))
        };
        "gradient.array" (this: &Tensor, dim: Dims, edge_order: i64 = 1) =>
            this.gradient_with(estimate(dim, edge_order));
        "gradient.scalarint" "gradient.scalararray"
        (this: &Tensor, spacing: f64 = 1, dim: Dims, edge_order: i64 = 1) =>
            this.gradient_with(estimate(dim, edge_order).with_spacing(spacing));
        "gradient.scalarrayint" "gradient.scalarrayarray"
        (this: &Tensor, spacing: Vec<f64>, dim: Dims, edge_order: i64 = 1) =>
            this.gradient_with(estimate(dim, edge_order).with_spacings(spacing));
        "gradient.tensorarrayint" "gradient.tensorarray"
        (this: &Tensor, spacing: Vec<&Tensor>, dim: Dims, edge_order: i64 = 1) =>
            this.gradient_with(estimate(dim, edge_order).with_coordinates(&spacing));
        "trapezoid.x" "trapz.x" (y: &Tensor, x: &Tensor, dim: i64 = -1) =>
            y.trapezoid_with(TrapezoidOptions::from(dim).with_x(x));
        "trapezoid.dx" "trapz.dx" (y: &Tensor, dx: f64 = 1, dim: i64 = -1) =>
            y.trapezoid_with(TrapezoidOptions::from(dim).with_dx(dx));
        "cumulative_trapezoid.x" (y: &Tensor, x: &Tensor, dim: i64 = -1) =>
            y.cumulative_trapezoid_with(TrapezoidOptions::from(dim).with_x(x));
        "cumulative_trapezoid.dx" (y: &Tensor, dx: f64 = 1, dim: i64 = -1) =>
            y.cumulative_trapezoid_with(TrapezoidOptions::from(dim).with_dx(dx));

        "_assert_async" "_assert_async.msg" (this: &Tensor, assert_msg: &str = "an assertion failed") =>
            this.assert_async(assert_msg).and(Ok(crate::Value::None));
        "isclose" (this: &Tensor, other: &Tensor, rtol: f64 = 1e-5, atol: f64 = 1e-8, equal_nan: bool = false) =>
            this.isclose_with(other, close(rtol, atol, equal_nan));
        "allclose" (this: &Tensor, other: &Tensor, rtol: f64 = 1e-5, atol: f64 = 1e-8, equal_nan: bool = false) =>
            this.allclose_with(other, close(rtol, atol, equal_nan));
    },
];
