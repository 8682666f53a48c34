//! Products, contractions and distances.

use aten::{AddmmOptions, LinearOptions, Scalar, Tensor};

use super::Table;

pub(super) const TABLE: Table = &[
    methods!(["default"] (mat2: &Tensor): mm bmm),
    overloads! {
        "matmul" "linalg_matmul" (this: &Tensor, other: &Tensor) => this.matmul(other);
        "mv" (this: &Tensor, vec: &Tensor) => this.mv(vec);
        "dot" (this: &Tensor, tensor: &Tensor) => this.dot(tensor);
        "addmm" (this: &Tensor, mat1: &Tensor, mat2: &Tensor, beta: Scalar = 1, alpha: Scalar = 1) =>
            this.addmm_with(mat1, mat2, factors(beta, alpha));
        "linear" (input: &Tensor, weight: &Tensor, bias: Option<&Tensor>) =>
            input.linear_with(weight, LinearOptions::new().with_bias(bias));
    },
];

fn factors(beta: Scalar, alpha: Scalar) -> AddmmOptions {
    AddmmOptions::new().with_beta(beta).with_alpha(alpha)
}
