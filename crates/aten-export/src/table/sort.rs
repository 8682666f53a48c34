//! Sorting, and the ops that are built on order.

use aten::{
    BincountOptions, Error, ErrorKind, HistogramOptions, Operand, OrderOptions,
    QuantileInterpolation, QuantileOptions, Result, Scalar, SearchOptions, SortOptions, Tensor,
    TopkOptions, UniqueOptions,
};

use super::Table;
use crate::Value;

fn order(dim: i64, descending: bool) -> SortOptions {
    SortOptions::from(dim).with_descending(descending)
}

fn along(dim: i64, keepdim: bool) -> OrderOptions {
    OrderOptions::from(dim).with_keepdim(keepdim)
}

fn refuse<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

fn between(dim: Option<i64>, keepdim: bool, interpolation: &str) -> Result<QuantileOptions> {
    let interpolation = match interpolation {
        "linear" => QuantileInterpolation::Linear,
        "lower" => QuantileInterpolation::Lower,
        "higher" => QuantileInterpolation::Higher,
        "midpoint" => QuantileInterpolation::Midpoint,
        "nearest" => QuantileInterpolation::Nearest,
        other => return refuse(format!("there is no interpolation `{other}`")),
    };
    Ok(with!(QuantileOptions::from(interpolation).with_keepdim(keepdim), with_dim(dim)))
}

fn places<'a>(out_int32: bool, right: bool, side: Option<&str>) -> Result<SearchOptions<'a>> {
    let right = match (side, right) {
        (None, _) | (Some("left"), false) => right,
        (Some("right"), _) => true,
        (Some(side), _) => return refuse(format!("side cannot be `{side}` if right is {right}")),
    };
    Ok(SearchOptions::new().with_out_int32(out_int32).with_right(right))
}

/// A number as a tensor of rank 0, in the dtype that it has in arithmetic with `other`.
fn beside(number: Scalar, other: &Tensor) -> Result<Tensor> {
    let fits = other.dtype().is_floating_point();
    aten::full([], number, (if fits { other.dtype() } else { number.dtype() }, other.device()))
}

fn isin(elements: &Tensor, test_elements: &Tensor, invert: bool) -> Result<Tensor> {
    let found = elements.isin(test_elements)?;
    if invert { found.logical_not() } else { Ok(found) }
}

fn entries(dim: Option<i64>) -> UniqueOptions {
    with!(UniqueOptions::new(), with_dim(dim))
}

fn counted(
    range: Option<Vec<f64>>,
    weight: Option<&Tensor>,
    density: bool,
) -> HistogramOptions<'_> {
    with!(HistogramOptions::new().with_weights(weight).with_density(density), with_range(range))
}

pub(super) const TABLE: Table = &[
    methods!(["default"] (): median nanmedian),
    overloads! {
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

        "kthvalue" (this: &Tensor, k: i64, dim: i64 = -1, keepdim: bool = false) =>
            this.kthvalue_with(k, along(dim, keepdim));
        "median.dim" (this: &Tensor, dim: i64, keepdim: bool = false) => this.median_dim(along(dim, keepdim));
        "nanmedian.dim" (this: &Tensor, dim: i64, keepdim: bool = false) =>
            this.nanmedian_dim(along(dim, keepdim));
        "mode" (this: &Tensor, dim: i64 = -1, keepdim: bool = false) => this.mode_with(along(dim, keepdim));
        "quantile" "quantile.scalar"
        (this: &Tensor, q: Operand, dim: Option<i64>, keepdim: bool = false, interpolation: &str = "linear") =>
            this.quantile_with(q, between(dim, keepdim, interpolation)?);
        "nanquantile" "nanquantile.scalar"
        (this: &Tensor, q: Operand, dim: Option<i64>, keepdim: bool = false, interpolation: &str = "linear") =>
            this.nanquantile_with(q, between(dim, keepdim, interpolation)?);

        "searchsorted.Tensor" "searchsorted.Scalar" (
            sorted_sequence: &Tensor, this: Operand, out_int32: bool = false, right: bool = false,
            side: Option<&str>, sorter: Option<&Tensor>,
        ) => sorted_sequence.searchsorted_with(this, places(out_int32, right, side)?.with_sorter(sorter));
        "bucketize.Tensor" (this: &Tensor, boundaries: &Tensor, out_int32: bool = false, right: bool = false) =>
            this.bucketize_with(boundaries, places(out_int32, right, None)?);
        "bucketize.Scalar" (this: Scalar, boundaries: &Tensor, out_int32: bool = false, right: bool = false) =>
            beside(this, boundaries)?.bucketize_with(boundaries, places(out_int32, right, None)?);
        "isin.Tensor_Tensor"
        (elements: &Tensor, test_elements: &Tensor, _assume_unique: &Value, invert: bool = false) =>
            isin(elements, test_elements, invert);
        "isin.Tensor_Scalar"
        (elements: &Tensor, test_element: Scalar, _assume_unique: &Value, invert: bool = false) =>
            if invert { elements.ne(test_element) } else { elements.eq(test_element) };
        "isin.Scalar_Tensor"
        (element: Scalar, test_elements: &Tensor, _assume_unique: &Value, invert: bool = false) =>
            isin(&beside(element, test_elements)?, test_elements, invert);

        // These always sort, and give the inverse and the counts whether or not they are asked for.
        "_unique" (this: &Tensor, _sorted: &Value, _return_inverse: &Value) =>
            this.unique_with(entries(None)).map(|(values, inverse, _)| (values, inverse));
        "_unique2" (this: &Tensor, _sorted: &Value, _return_inverse: &Value, _return_counts: &Value) =>
            this.unique_with(entries(None));
        "unique_dim" (this: &Tensor, dim: i64, _sorted: &Value, _return_inverse: &Value, _return_counts: &Value) =>
            this.unique_with(dim);
        "unique_consecutive" (this: &Tensor, _return_inverse: &Value, _return_counts: &Value, dim: Option<i64>) =>
            this.unique_consecutive_with(entries(dim));
        "unique_dim_consecutive" (this: &Tensor, dim: i64, _return_inverse: &Value, _return_counts: &Value) =>
            this.unique_consecutive_with(dim);

        "bincount" (this: &Tensor, weights: Option<&Tensor>, minlength: i64 = 0) =>
            this.bincount_with(BincountOptions::new().with_weights(weights).with_minlength(minlength));
        "histc" (this: &Tensor, bins: i64 = 100, min: f64 = 0, max: f64 = 0) =>
            this.histc_with(bins, HistogramOptions::new().with_range([min, max]));
        "histogram.bin_ct"
        (this: &Tensor, bins: i64 = 100, range: Option<Vec<f64>>, weight: Option<&Tensor>, density: bool = false) =>
            this.histogram_with(bins, counted(range, weight, density));
        "histogram.bins_tensor" (this: &Tensor, bins: &Tensor, weight: Option<&Tensor>, density: bool = false) =>
            this.histogram_with(bins, counted(None, weight, density));
        "_histogramdd_from_bin_tensors"
        (this: &Tensor, bins: Vec<&Tensor>, weight: Option<&Tensor>, density: bool = false) =>
            this.histogramdd_with(bins, counted(None, weight, density)).map(|(counts, _)| counts);
        "_histogramdd_bin_edges"
        (this: &Tensor, bins: Vec<i64>, range: Option<Vec<f64>>, weight: Option<&Tensor>, density: bool = false) =>
            this.histogramdd_with(bins, counted(range, weight, density)).map(|(_, edges)| edges);
        "histogramdd"
        (this: &Tensor, bins: Vec<i64>, range: Option<Vec<f64>>, weight: Option<&Tensor>, density: bool = false) =>
            this.histogramdd_with(bins, counted(range, weight, density));
        "histogramdd.int_bins"
        (this: &Tensor, bins: i64, range: Option<Vec<f64>>, weight: Option<&Tensor>, density: bool = false) => {
            let axes = this.size(-1)?.min(aten::MAX_RANK as i64);
            this.histogramdd_with((0..axes).map(|_| bins), counted(range, weight, density))
        };
        "histogramdd.TensorList_bins"
        (this: &Tensor, bins: Vec<&Tensor>, _range: &Value, weight: Option<&Tensor>, density: bool = false) => {
            // ATen gives back the very edges that it was given.
            let (counts, _) = this.histogramdd_with(bins.clone(), counted(None, weight, density))?;
            Ok((counts, bins))
        };
    },
];
