//! Sorting, and the ops that are built on order.

use aten::{SortOptions, Tensor, TopkOptions};

use super::Table;
use crate::Value;

fn order(dim: i64, descending: bool) -> SortOptions {
    SortOptions::from(dim).with_descending(descending)
}

pub(super) const TABLE: Table = &[overloads! {
    "sort" (this: &Tensor, dim: i64 = -1, descending: bool = false) =>
        this.sort_with(order(dim, descending));
    "sort.stable" (this: &Tensor, _stable: &Value, dim: i64 = -1, descending: bool = false) =>
        this.sort_with(order(dim, descending));
    "argsort" (this: &Tensor, dim: i64 = -1, descending: bool = false) =>
        this.argsort_with(order(dim, descending));
    "argsort.stable" (this: &Tensor, _stable: &Value, dim: i64 = -1, descending: bool = false) =>
        this.argsort_with(order(dim, descending));
    "msort" (this: &Tensor) => this.sort_with(0).map(|(values, _)| values);
    "topk" (this: &Tensor, k: i64, dim: i64 = -1, largest: bool = true, _sorted: &Value) =>
        this.topk_with(k, TopkOptions::from(dim).with_largest(largest));
}];
