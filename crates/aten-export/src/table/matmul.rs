//! Products, contractions and distances, and the linear algebra that needs no feature.

use aten::linalg::{self, NormOptions, Order};
use aten::{
    AddmmOptions, BilinearOptions, CdistMode, CdistOptions, CosineSimilarityOptions, Error,
    ErrorKind, LinearOptions, PairwiseDistanceOptions, Result, Scalar, ScalarType, ScaledMmOptions,
    Tensor, VanderOptions,
};

use super::Table;
use crate::Value;
use crate::argument::Argument;

/// The entries of an op that adds a product to a tensor, and of its in-place form.
macro_rules! added {
    ($($name:literal $in_place:literal $method:ident($a:ident, $b:ident);)+) => {
        overloads! {$(
            $name (this: &Tensor, $a: &Tensor, $b: &Tensor, beta: Scalar = 1, alpha: Scalar = 1) =>
                this.$method($a, $b, factors(beta, alpha));
            $in_place (this: &Tensor, $a: &Tensor, $b: &Tensor, beta: Scalar = 1, alpha: Scalar = 1) =>
                this.$method($a, $b, factors(beta, alpha)).and_then(|sum| this.copy_(&sum));
        )+}
    };
}

pub(super) const TABLE: Table = &[
    methods!(["default"] (mat2: &Tensor): mm bmm),
    methods!(["default"] (other: &Tensor): matmul vdot inner kron),
    added! {
        "addmm" "addmm_" addmm_with(mat1, mat2);
        "addmv" "addmv_" addmv_with(mat, vec);
        "addr" "addr_" addr_with(vec1, vec2);
        "addbmm" "addbmm_" addbmm_with(batch1, batch2);
        "baddbmm" "baddbmm_" baddbmm_with(batch1, batch2);
    },
    overloads! {
        "linalg_matmul" (this: &Tensor, other: &Tensor) => this.matmul(other);
        "mm.dtype" (this: &Tensor, mat2: &Tensor, out_dtype: ScalarType) =>
            this.to(out_dtype)?.mm(&mat2.to(out_dtype)?);
        "bmm.dtype" (this: &Tensor, mat2: &Tensor, out_dtype: ScalarType) =>
            this.to(out_dtype)?.bmm(&mat2.to(out_dtype)?);
        "addmm.dtype" (
            this: &Tensor, mat1: &Tensor, mat2: &Tensor, out_dtype: ScalarType, beta: Scalar = 1,
            alpha: Scalar = 1,
        ) => this.to(out_dtype)?.addmm_with(&mat1.to(out_dtype)?, &mat2.to(out_dtype)?, factors(beta, alpha));
        "baddbmm.dtype" (
            this: &Tensor, batch1: &Tensor, batch2: &Tensor, out_dtype: ScalarType, beta: Scalar = 1,
            alpha: Scalar = 1,
        ) => this.to(out_dtype)?.baddbmm_with(&batch1.to(out_dtype)?, &batch2.to(out_dtype)?, factors(beta, alpha));
        // Sums of products of bytes are exact in float64.
        "_int_mm" (this: &Tensor, mat2: &Tensor) =>
            this.to(ScalarType::Double)?.mm(&mat2.to(ScalarType::Double)?)?.to(ScalarType::Int);
        "_weight_int8pack_mm" (this: &Tensor, mat2: &Tensor, scales: &Tensor) =>
            this.linear(&mat2.to(this.dtype())?)? * scales;
        "_trilinear" (
            i1: &Tensor, i2: &Tensor, i3: &Tensor, expand1: Vec<i64>, expand2: Vec<i64>,
            expand3: Vec<i64>, sumdim: Vec<i64>, _unroll_dim: &Value,
        ) => trilinear([i1, i2, i3], [&expand1, &expand2, &expand3, &sumdim]);
        "mv" (this: &Tensor, vec: &Tensor) => this.mv(vec);
        "dot" (this: &Tensor, tensor: &Tensor) => this.dot(tensor);
        "outer" "ger" (this: &Tensor, vec2: &Tensor) => this.outer(vec2);
        "linear" (input: &Tensor, weight: &Tensor, bias: Option<&Tensor>) =>
            input.linear_with(weight, LinearOptions::new().with_bias(bias));
        "bilinear" (input1: &Tensor, input2: &Tensor, weight: &Tensor, bias: Option<&Tensor>) =>
            input1.bilinear_with(input2, weight, BilinearOptions::new().with_bias(bias));
        "einsum" (equation: &str, tensors: Vec<&Tensor>, _path: &Value) =>
            aten::einsum(equation, &tensors);
        "tensordot" (this: &Tensor, other: &Tensor, dims_self: Vec<i64>, dims_other: Vec<i64>) =>
            this.tensordot(other, dims_self, dims_other);
        "linalg_multi_dot" (tensors: Vec<&Tensor>) => aten::multi_dot(&tensors);
        "chain_matmul" (matrices: Vec<&Tensor>) => match matrices[..] {
            _ if matrices.iter().any(|matrix| matrix.dim() != 2) => refuse("expected only matrices"),
            [only] => only.deep_clone(),
            _ => aten::multi_dot(&matrices),
        };
        "linalg_vecdot" (x: &Tensor, y: &Tensor, dim: i64 = -1) => x.vecdot(y, dim);
        "linalg_cross" (this: &Tensor, other: &Tensor, dim: i64 = -1) => this.cross(other, dim);
        "cross" (this: &Tensor, other: &Tensor, dim: Option<i64>) => {
            let first = this.sizes().iter().position(|&size| size == 3);
            this.cross(other, dim.unwrap_or(first.map_or(-1, |dim| dim as i64)))
        };
        "vander" (x: &Tensor, n: Option<i64>, increasing: bool = false) => match x.dim() {
            1 => x.vander_with(with!(VanderOptions::new().with_increasing(increasing), with_columns(n))),
            _ => refuse(format!("expected a vector, got sizes {:?}", x.sizes())),
        };
        "linalg_vander" (x: &Tensor, n: Option<i64>) => {
            let x = if x.dim() == 0 { x.unsqueeze(0)? } else { x.clone() };
            match n.unwrap_or(x.size(-1)?) {
                n @ ..=1 => refuse(format!("expected more than one column, got {n}")),
                n => x.vander_with(VanderOptions::new().with_columns(n).with_increasing(true)),
            }
        };
        "_scaled_mm" (
            this: &Tensor, mat2: &Tensor, scale_a: &Tensor, scale_b: &Tensor, bias: Option<&Tensor>,
            scale_result: Option<&Tensor>, out_dtype: Option<ScalarType>, _use_fast_accum: &Value,
        ) => match out_dtype.unwrap_or(this.dtype()) {
            dtype if dtype.is_float8() && scale_result.is_some() =>
                Err(Error::new(ErrorKind::Unsupported, "the result cannot have a scale")),
            dtype => {
                let options = ScaledMmOptions::from(dtype).with_bias(bias);
                this.scaled_mm_with(mat2, scale_a, scale_b, options)
            }
        };

        "cdist" "_cdist_forward" (x1: &Tensor, x2: &Tensor, p: f64 = 2, compute_mode: i64 = 0) => {
            let mode = match compute_mode {
                0 => CdistMode::Auto,
                1 => CdistMode::Product,
                2 => CdistMode::Direct,
                _ => refuse(format!("there is no compute mode {compute_mode}"))?,
            };
            x1.cdist_with(x2, CdistOptions::from(p).with_mode(mode))
        };
        "_euclidean_dist" (x1: &Tensor, x2: &Tensor) =>
            x1.cdist_with(x2, CdistOptions::new().with_mode(CdistMode::Product));
        "pdist" "_pdist_forward" (this: &Tensor, p: f64 = 2) => this.pdist_with(p);
        "pairwise_distance" (
            x1: &Tensor, x2: &Tensor, p: f64 = 2, eps: f64 = 1e-6, keepdim: bool = false,
        ) => {
            let options = PairwiseDistanceOptions::new().with_p(p).with_eps(eps);
            x1.pairwise_distance_with(x2, options.with_keepdim(keepdim))
        };
        "cosine_similarity" (x1: &Tensor, x2: &Tensor, dim: i64 = 1, eps: f64 = 1e-8) =>
            x1.cosine_similarity_with(x2, CosineSimilarityOptions::from(dim).with_eps(eps));
    },
    overloads! {
        "matrix_power" "linalg_matrix_power" (this: &Tensor, n: i64) => linalg::matrix_power(this, n);
        "matrix_exp" "linalg_matrix_exp" (this: &Tensor) => linalg::matrix_exp(this);
        "linalg_norm" "linalg_norm.ord_str" (
            this: &Tensor, ord: Option<Order>, dim: Option<Vec<i64>>, keepdim: bool = false,
            dtype: Option<ScalarType>,
        ) => linalg::norm_with(this, norm(ord, dim, keepdim, dtype));
        "linalg_matrix_norm" "linalg_matrix_norm.str_ord" (
            this: &Tensor, ord: Option<Order>, dim: Option<Vec<i64>>, keepdim: bool = false,
            dtype: Option<ScalarType>,
        ) => linalg::matrix_norm_with(this, norm(ord, dim, keepdim, dtype));
        "nuclear_norm" (this: &Tensor, keepdim: bool = false) =>
            linalg::norm_with(this, norm(Some(Order::Nuclear), None, keepdim, None));
        "nuclear_norm.dim" (this: &Tensor, dim: Vec<i64>, keepdim: bool = false) =>
            linalg::norm_with(this, norm(Some(Order::Nuclear), Some(dim), keepdim, None));
    },
];

impl<'a> Argument<'a> for Order {
    fn read(value: &'a Value) -> Result<Self, &'a Value> {
        match value {
            Value::Text(name) if name == "fro" => Ok(Self::Frobenius),
            Value::Text(name) if name == "nuc" => Ok(Self::Nuclear),
            Value::Scalar(p) if !p.is_complex() => Ok(Self::P(p.cast())),
            _ => Err(value),
        }
    }
}

fn norm(
    ord: Option<Order>,
    dims: Option<Vec<i64>>,
    keepdim: bool,
    dtype: Option<ScalarType>,
) -> NormOptions {
    with!(
        NormOptions::new().with_keepdim(keepdim),
        with_ord(ord),
        with_dims(dims),
        with_dtype(dtype)
    )
}

/// A sum of products of three tensors. The lists have the dimensions that each lacks, and then the result.
fn trilinear(tensors: [&Tensor; 3], lacking: [&[i64]; 4]) -> Result<Tensor> {
    let rank = tensors[0].dim() + lacking[0].len() as i64;
    let [a, b, c, result] = lacking.map(|dims| {
        let kept = |dim: &i64| !dims.contains(dim) && !dims.contains(&(dim - rank));
        String::from_iter(
            (0..rank).zip('a'..='z').filter(|(dim, _)| kept(dim)).map(|(_, name)| name),
        )
    });
    aten::einsum(&format!("{a},{b},{c}->{result}"), &tensors)
}

fn factors(beta: Scalar, alpha: Scalar) -> AddmmOptions {
    AddmmOptions::new().with_beta(beta).with_alpha(alpha)
}

pub(super) fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidArgument, message.into()))
}
