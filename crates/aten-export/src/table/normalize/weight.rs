//! Weight normalisation, which learns a weight's direction and its length apart.

use aten::{NormOptions, ReduceOptions, Result, Tensor};

use crate::table::Entry;

pub(super) const ENTRIES: &[Entry] = overloads! {
    "norm_except_dim" (v: &Tensor, pow: f64 = 2, dim: i64 = 0) => lengths(v, pow, dim);
    "_weight_norm" (v: &Tensor, g: &Tensor, dim: i64 = 0) => v * (g / lengths(v, 2.0, dim)?)?;
    "_weight_norm_interface" (v: &Tensor, g: &Tensor, dim: i64 = 0) => {
        let lengths = lengths(v, 2.0, dim)?;
        Ok(((v * (g / &lengths)?)?, lengths.to(g.dtype().op_math())?))
    };
};

/// The norm of each entry of a dimension. Here -1 is no dimension, and asks for the norm of the whole.
fn lengths(v: &Tensor, ord: f64, dim: i64) -> Result<Tensor> {
    if dim == -1 {
        return v.vector_norm_with(NormOptions::new().with_ord(ord));
    }
    v.size(dim)?;
    let others = Vec::from_iter((0..v.dim()).filter(|&other| other != dim.rem_euclid(v.dim())));
    if others.is_empty() {
        return v.abs();
    }
    let over = ReduceOptions::new().with_dims(others).with_keepdim(true);
    v.vector_norm_with(NormOptions::from(over).with_ord(ord))
}
