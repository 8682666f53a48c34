//! Indexing by tensors.

use aten::{
    BagMode, EmbeddingBagOptions, EmbeddingOptions, Error, ErrorKind, IndexAddOptions,
    IndexPutOptions, Indices, NonzeroStaticOptions, Operand, RepeatInterleaveOptions, Result,
    Scalar, ScalarType, ScatterReduceOptions, ScatterReduction, SegmentReduceOptions, Segments,
    Tensor,
};

use super::Table;

type List<'a> = Vec<Option<&'a Tensor>>;

pub(super) const TABLE: Table = &[
    methods!(["default"] (): nonzero),
    methods!(["default"] (index: &Tensor): take),
    methods!(["default"] (mask: &Tensor): masked_select),
    methods!(["default"] (mask: &Tensor, source: &Tensor): masked_scatter masked_scatter_),
    methods!(["default"] (dim: i64, index: &Tensor): index_select),
    methods!(["default"] (dim: i64, index: &Tensor, source: &Tensor): index_copy index_copy_),
    methods!(["default"] (dim: i64, index: &Tensor, src: &Tensor): scatter_add scatter_add_),
    methods!(["src"] (dim: i64, index: &Tensor, src: &Tensor): scatter scatter_),
    methods!(["value"] (dim: i64, index: &Tensor, value: Scalar): scatter scatter_),
    methods!(["int_Scalar"] (dim: i64, index: &Tensor, value: Scalar): index_fill index_fill_),
    overloads! {
        "index.Tensor" "_unsafe_index.Tensor" (this: &Tensor, indices: List) =>
            this.index(listed(indices)?);
        "index_put" "_unsafe_index_put" "_index_put_impl" (
            this: &Tensor, indices: List, values: &Tensor, accumulate: bool = false,
            _unsafe: bool = false,
        ) => this.index_put_with(listed(indices)?, values, adding(accumulate));
        "index_put_" "_index_put_impl_" (
            this: &Tensor, indices: List, values: &Tensor, accumulate: bool = false,
            _unsafe: bool = false,
        ) => this.index_put_with_(listed(indices)?, values, adding(accumulate));
        "_unsafe_masked_index" (this: &Tensor, mask: &Tensor, indices: List, fill: Scalar) => {
            let (padded, indices) = within_range(this, &indices)?;
            padded.index(indices)?.masked_fill(&mask.logical_not()?, fill)
        };
        "_unsafe_masked_index_put_accumulate" (
            this: &Tensor, mask: &Tensor, indices: List, values: &Tensor,
        ) => {
            let (padded, indices) = within_range(this, &indices)?;
            let values = values.masked_fill(&mask.logical_not()?, 0)?;
            let sums = padded.index_put_with(indices, values, adding(true))?;
            (0..).zip(this.sizes()).try_fold(sums, |sums, (dim, &size)| sums.narrow(dim, 0, size))
        };

        "gather" (this: &Tensor, dim: i64, index: &Tensor, _sparse_grad: bool = false) =>
            this.gather(dim, index);
        "take_along_dim" (this: &Tensor, indices: &Tensor, dim: Option<i64>) => match dim {
            Some(dim) => this.take_along_dim(indices, dim),
            None => this.flatten(0, -1)?.take_along_dim(&indices.flatten(0, -1)?, 0),
        };
        "put" (this: &Tensor, index: &Tensor, source: &Tensor, accumulate: bool = false) =>
            this.put_with(index, source, adding(accumulate));
        "put_" (this: &Tensor, index: &Tensor, source: &Tensor, accumulate: bool = false) =>
            this.put_with_(index, source, adding(accumulate));

        "index_add" (this: &Tensor, dim: i64, index: &Tensor, source: &Tensor, alpha: Option<Scalar>) =>
            this.index_add_with(dim, index, source, with!(IndexAddOptions::new(), with_alpha(alpha)));
        "index_add_" (this: &Tensor, dim: i64, index: &Tensor, source: &Tensor, alpha: Option<Scalar>) =>
            this.index_add_with_(dim, index, source, with!(IndexAddOptions::new(), with_alpha(alpha)));
        "index_fill.int_Tensor" (this: &Tensor, dim: i64, index: &Tensor, value: &Tensor) =>
            filled(this, dim, index, value);
        "index_fill_.int_Tensor" (this: &Tensor, dim: i64, index: &Tensor, value: &Tensor) =>
            this.copy_(&filled(this, dim, index, value)?);

        "scatter_reduce.two" (
            this: &Tensor, dim: i64, index: &Tensor, src: &Tensor, reduce: &str, include_self: bool = true,
        ) => this.scatter_reduce_with(dim, index, src, reduction(reduce)?, including(include_self));
        "scatter_reduce_.two" (
            this: &Tensor, dim: i64, index: &Tensor, src: &Tensor, reduce: &str, include_self: bool = true,
        ) => this.scatter_reduce_with_(dim, index, src, reduction(reduce)?, including(include_self));
        "scatter.reduce" (this: &Tensor, dim: i64, index: &Tensor, src: &Tensor, reduce: &str) =>
            this.scatter_reduce(dim, index, src, operation(reduce)?);
        "scatter_.reduce" (this: &Tensor, dim: i64, index: &Tensor, src: &Tensor, reduce: &str) =>
            this.scatter_reduce_(dim, index, src, operation(reduce)?);
        "scatter.value_reduce" (this: &Tensor, dim: i64, index: &Tensor, value: Scalar, reduce: &str) =>
            this.scatter_reduce(dim, index, &each(this, index, value)?, operation(reduce)?);
        "scatter_.value_reduce" (this: &Tensor, dim: i64, index: &Tensor, value: Scalar, reduce: &str) =>
            this.scatter_reduce_(dim, index, &each(this, index, value)?, operation(reduce)?);
        "index_reduce" (
            this: &Tensor, dim: i64, index: &Tensor, source: &Tensor, reduce: &str,
            include_self: bool = true,
        ) => this.index_reduce_with(dim, index, source, reduction(reduce)?, including(include_self));
        "index_reduce_" (
            this: &Tensor, dim: i64, index: &Tensor, source: &Tensor, reduce: &str,
            include_self: bool = true,
        ) => this.index_reduce_with_(dim, index, source, reduction(reduce)?, including(include_self));

        "argwhere" (this: &Tensor) => this.nonzero();
        "nonzero_numpy" (this: &Tensor) => this.atleast_1d()?.nonzero()?.unbind(1);
        "where" (condition: &Tensor) => condition.atleast_1d()?.nonzero()?.unbind(1);
        "nonzero_static" (this: &Tensor, size: i64, fill_value: i64 = -1) =>
            this.nonzero_static_with(size, NonzeroStaticOptions::new().with_fill_value(fill_value));

        "repeat_interleave.self_Tensor" "repeat_interleave.self_int" (
            this: &Tensor, repeats: Operand, dim: Option<i64>, output_size: Option<i64>,
        ) => this.repeat_interleave_with(repeats, repeating(dim, output_size));
        "repeat_interleave.Tensor" (repeats: &Tensor, output_size: Option<i64>) => {
            let owners = aten::arange(repeats.size(0)?, repeats.options())?;
            owners.repeat_interleave_with(repeats, repeating(None, output_size))
        };

        // A gradient is dense, even where a sparse one is asked for.
        "embedding" (
            weight: &Tensor, indices: &Tensor, padding_idx: i64 = -1, scale_grad_by_freq: bool = false,
            _sparse: bool = false,
        ) => aten::embedding_with(weight, indices, looking_up(padding_idx, scale_grad_by_freq));
        "embedding_dense_backward" (
            grad_output: &Tensor, indices: &Tensor, num_weights: i64, padding_idx: i64,
            scale_grad_by_freq: bool,
        ) => {
            let options = looking_up(padding_idx, scale_grad_by_freq);
            aten::embedding_backward(grad_output, indices, num_weights, options)
        };
        "embedding_renorm_" (this: &Tensor, indices: &Tensor, max_norm: f64, norm_type: f64) =>
            aten::embedding_renorm_(this, indices, max_norm, norm_type);
        "embedding_renorm" (this: &Tensor, indices: &Tensor, max_norm: f64, norm_type: f64) => {
            let copy = this.deep_clone()?;
            aten::no_grad(|| aten::embedding_renorm_(&copy, indices, max_norm, norm_type).map(drop)).and(Ok(copy))
        };
        "_embedding_bag" "_embedding_bag_forward_only" (
            weight: &Tensor, indices: &Tensor, offsets: &Tensor, scale_grad_by_freq: bool = false,
            mode: i64 = 0, _sparse: bool = false, per_sample_weights: Option<&Tensor>,
            include_last_offset: bool = false, padding_idx: i64 = -1,
        ) => {
            let lookup = looking_up(padding_idx, scale_grad_by_freq);
            let options = bags(lookup, mode, offsets, per_sample_weights, include_last_offset)?;
            aten::native_embedding_bag(weight, indices, options)
        };
        "embedding_bag" "embedding_bag.padding_idx" (
            weight: &Tensor, indices: &Tensor, offsets: &Tensor, scale_grad_by_freq: bool = false,
            mode: i64 = 0, _sparse: bool = false, per_sample_weights: Option<&Tensor>,
            include_last_offset: bool = false, padding_idx: Option<i64>,
        ) => {
            let lookup = looking_up(-1, scale_grad_by_freq).with_padding_idx(padding_idx);
            let options = bags(lookup, mode, offsets, per_sample_weights, include_last_offset)?;
            aten::native_embedding_bag(weight, indices, options)
        };

        "segment_reduce" (
            data: &Tensor, reduce: &str, lengths: Option<&Tensor>, indices: Option<&Tensor>,
            offsets: Option<&Tensor>, axis: i64 = 0, r#unsafe: bool = false, initial: Option<f64>,
        ) => {
            let options = with!(SegmentReduceOptions::new(), with_initial(initial));
            let segments = segments(data, axis, [lengths, indices, offsets])?;
            data.segment_reduce_with(reduction(reduce)?, segments, options.with_unchecked(r#unsafe))
        };
    },
];

fn listed(indices: List) -> Result<Indices> {
    match indices.iter().any(Option::is_some) {
        true => Ok(Indices::from_tensors(indices)),
        false => Err(Error::new(ErrorKind::Index, "expected at least one index tensor")),
    }
}

/// The tensor, with an entry in each indexed dimension that has none, and the nearest valid indices.
fn within_range(tensor: &Tensor, indices: &[Option<&Tensor>]) -> Result<(Tensor, Indices)> {
    let (mut padded, mut clamped) = (tensor.clone(), Vec::new());
    for (dim, index) in (0..).zip(indices) {
        if index.is_some() && padded.size(dim)? == 0 {
            let mut widths = vec![0; 2 * (padded.dim() - dim) as usize - 1];
            widths.push(1);
            padded = padded.constant_pad_nd(widths, 0)?;
        }
        let size = padded.size(dim)?;
        clamped.push(index.map(|index| index.clamp(-size, size - 1)).transpose()?);
    }
    Ok((padded, listed(clamped.iter().map(Option::as_ref).collect())?))
}

/// `index_fill` with a value that may have history, and stays on its device.
fn filled(tensor: &Tensor, dim: i64, index: &Tensor, value: &Tensor) -> Result<Tensor> {
    if value.dim() != 0 {
        let message = format!("expected a value of rank 0, got sizes {:?}", value.sizes());
        return Err(Error::new(ErrorKind::Shape, message));
    }
    let mask = aten::zeros_like(tensor, ScalarType::Bool)?;
    aten::r#where(mask.index_fill_(dim, index, true)?, value.to(tensor.dtype())?, tensor)
}

/// A source with `value` for each index.
fn each(tensor: &Tensor, index: &Tensor, value: Scalar) -> Result<Tensor> {
    aten::full([], value, tensor.options())?.expand(index.sizes())
}

/// `scatter` has names of its own for its reductions.
fn operation(name: &str) -> Result<ScatterReduction> {
    match name {
        "add" => Ok(ScatterReduction::Sum),
        "multiply" => Ok(ScatterReduction::Prod),
        _ => {
            let message = format!("expected add or multiply, got `{name}`");
            Err(Error::new(ErrorKind::InvalidArgument, message))
        }
    }
}

fn reduction(name: &str) -> Result<ScatterReduction> {
    Ok(match name {
        "sum" => ScatterReduction::Sum,
        "prod" => ScatterReduction::Prod,
        "mean" => ScatterReduction::Mean,
        "amax" | "max" => ScatterReduction::Amax,
        "amin" | "min" => ScatterReduction::Amin,
        _ => {
            let message = format!("expected sum, prod, mean, amax or amin, got `{name}`");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
    })
}

fn bags<'a>(
    lookup: EmbeddingOptions,
    mode: i64,
    offsets: &'a Tensor,
    weights: Option<&'a Tensor>,
    include_last_offset: bool,
) -> Result<EmbeddingBagOptions<'a>> {
    let mode = match mode {
        0 => BagMode::Sum,
        1 => BagMode::Mean,
        2 => BagMode::Max,
        _ => {
            return Err(Error::new(ErrorKind::InvalidArgument, format!("there is no mode {mode}")));
        }
    };
    let options = EmbeddingBagOptions::from(lookup).with_mode(mode).with_offsets(offsets);
    Ok(options.with_per_sample_weights(weights).with_include_last_offset(include_last_offset))
}

/// From the lengths, the indices and the offsets, whose last dimension must be `axis`.
fn segments<'a>(data: &Tensor, axis: i64, given: [Option<&'a Tensor>; 3]) -> Result<Segments<'a>> {
    let refuse = |message: String| Err(Error::new(ErrorKind::InvalidArgument, message));
    let (segments, last) = match given {
        [_, None, Some(offsets)] => (Segments::Offsets(offsets), offsets.dim() - 1),
        [Some(lengths), None, None] => (Segments::Lengths(lengths), lengths.dim() - 1),
        _ => return refuse("expected lengths or offsets, and no indices".into()),
    };
    match axis == last || axis == last - data.dim() {
        true => Ok(segments),
        false => refuse(format!("the segments are for axis {last}, not {axis}")),
    }
}

fn adding(accumulate: bool) -> IndexPutOptions {
    IndexPutOptions::new().with_accumulate(accumulate)
}

fn including(include_self: bool) -> ScatterReduceOptions {
    ScatterReduceOptions::new().with_include_self(include_self)
}

fn repeating(dim: Option<i64>, output_size: Option<i64>) -> RepeatInterleaveOptions {
    with!(RepeatInterleaveOptions::new(), with_dim(dim), with_output_size(output_size))
}

/// For ATen, a negative row of padding means that there is none.
fn looking_up(padding_idx: i64, scale_grad_by_freq: bool) -> EmbeddingOptions {
    let padding_idx = (padding_idx >= 0).then_some(padding_idx);
    EmbeddingOptions::new()
        .with_padding_idx(padding_idx)
        .with_scale_grad_by_freq(scale_grad_by_freq)
}
