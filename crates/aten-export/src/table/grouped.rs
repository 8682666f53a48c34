//! The products of a mixture of experts, where each run of rows has a matrix of its own.

use aten::{Result, ScalarType, SearchOptions, Tensor};

use super::Table;
use super::matmul::refuse;

pub(super) const TABLE: Table = &[overloads! {
    "_grouped_mm" (
        this: &Tensor, mat2: &Tensor, offs: Option<&Tensor>, bias: Option<&Tensor>,
        out_dtype: Option<ScalarType>,
    ) => match (this.dim(), mat2.dim(), offs) {
        _ if bias.is_some() => refuse("it takes no bias"),
        (3, 3, None) => this.bmm(mat2),
        (2, 3, Some(ends)) => by_rows(this, mat2, ends),
        (3, 2, Some(ends)) => by_rows(&mat2.t()?, &this.mt()?, ends)?.t(),
        (2, 2, Some(ends)) => {
            let product = |(start, length)| this.narrow(1, start, length)?.mm(&mat2.narrow(0, start, length)?);
            aten::stack(&runs(ends)?.into_iter().map(product).collect::<Result<Vec<_>>>()?, 0)
        }
        _ => refuse("expected two batches of matrices, or else a matrix and the ends of its groups"),
    }?.to(out_dtype.unwrap_or(this.dtype()));
    // What transformers exports in its place for every dtype but bfloat16.
    "transformers.grouped_mm_fallback" (input: &Tensor, weight: &Tensor, offs: &Tensor) =>
        by_rows(input, weight, offs);
}];

/// The start and the length of each group.
fn runs(ends: &Tensor) -> Result<Vec<(i64, i64)>> {
    let ends = ends.to(ScalarType::Long)?.to_vec::<i64>()?;
    let starts = [0].into_iter().chain(ends.iter().copied());
    Ok(starts.zip(&ends).map(|(start, end)| (start, end.saturating_sub(start))).collect())
}

/// Multiplies each group of rows by its matrix. Rows after the last group give zeros.
fn by_rows(rows: &Tensor, matrices: &Tensor, ends: &Tensor) -> Result<Tensor> {
    let ([count, _], [groups, _, width]) = (rows.shape()?, matrices.shape()?);
    if ends.sizes() != [groups] || !ends.dtype().is_integral() || groups == 0 {
        return Err(super::view::unfit(&format!("the ends of {groups} groups"), ends));
    }
    if !rows.is_cpu() && count > 0 {
        return in_tiles(rows, matrices, &ends.to(ScalarType::Long)?);
    }
    let (mut products, mut done) = (Vec::new(), 0);
    for ((start, length), matrix) in runs(ends)?.into_iter().zip(matrices.unbind(0)?) {
        if length != 0 || products.is_empty() {
            products.push(rows.narrow(0, start, length)?.mm(&matrix)?);
            done += length;
        }
    }
    products.push(aten::zeros([count - done, width], products[0].options())?);
    aten::cat(&products, 0)
}

/// The same with no size that depends on `ends`, so that the host need not wait for them and a graph can
/// hold the op. Each group is padded to whole tiles of rows, and one batched product serves all tiles.
/// A tile is as high as the mean group, which at most doubles the arithmetic.
fn in_tiles(rows: &Tensor, matrices: &Tensor, ends: &Tensor) -> Result<Tensor> {
    let ([count, depth], groups) = (rows.shape()?, ends.numel());
    let height = (count + groups - 1) / groups;
    let tiles = count.min(groups + count / height);
    let owners = |ends: &Tensor, places: &Tensor| {
        ends.searchsorted_with(places, SearchOptions::new().with_right(true))?.clamp_max(groups - 1)
    };

    let starts = ends.constant_pad_nd([1, -1], 0)?;
    let needed = ((ends - &starts)? + (height - 1))?.floor_divide(height)?;
    let last_tiles = needed.cumsum(0)?;
    let shifts = (((&last_tiles - &needed)? * height)? - &starts)?;
    let numbers = aten::arange(count, ends.options())?;
    let places = (&numbers + shifts.index_select(0, &owners(ends, &numbers)?)?)?;
    // The rows of no group share one place after the tiles.
    let places = places.masked_fill(&numbers.ge(ends.select(0, -1)?)?, tiles * height)?;

    let padded = aten::zeros([tiles * height + 1, depth], rows.options())?;
    let padded = padded.index_copy_(0, &places, rows)?.narrow(0, 0, tiles * height)?;
    let owners = owners(&last_tiles, &numbers.narrow(0, 0, tiles)?)?;
    // Weights are usually stored transposed, and are copied fastest as they lie.
    let chosen = match matrices.stride(1)? {
        1 => matrices.mt()?.index_select(0, &owners)?.mt()?,
        _ => matrices.index_select(0, &owners)?,
    };
    let products = padded.view([tiles, height, depth])?.bmm(&chosen)?.flatten(0, 1)?;
    products.constant_pad_nd([0, 0, 0, 1], 0)?.index_select(0, &places)
}
