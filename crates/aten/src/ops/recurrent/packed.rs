//! Sequences of different lengths, without their padding.

use std::cmp::Reverse;

use crate::base::op::{Op, bail, composite, ensure};
use crate::{Result, Scalar, Tensor, cat};

/// A batch of sequences, with the rows of each step in turn. The longest sequence comes first in every
/// step, so that those which go on are always the leading ones.
#[derive(Clone, Debug)]
pub struct PackedSequence {
    data: Tensor,
    batch_sizes: Vec<i64>,
    order: Option<Order>,
}

/// How the sequences were sorted.
#[derive(Clone, Debug)]
struct Order {
    sorted: Tensor,
    unsorted: Tensor,
    /// `unsorted` on the host.
    places: Vec<i64>,
}

impl PackedSequence {
    /// Sequences that are already sorted and packed. Step `t` has the next `batch_sizes[t]` rows of `data`.
    #[track_caller]
    pub fn new(data: Tensor, batch_sizes: impl Into<Vec<i64>>) -> Result<Self> {
        Self { data: data.clone(), batch_sizes: batch_sizes.into(), order: None }.with_data(data)
    }

    /// The same sequences with other rows, such as a layer's outputs.
    #[track_caller]
    pub fn with_data(&self, data: Tensor) -> Result<Self> {
        let op = Op::new("PackedSequence");
        check_batch_sizes(op, &self.batch_sizes, data.sizes()[op.axis(0, data.rank())?])?;
        Ok(Self { data, ..self.clone() })
    }

    /// The rows of all steps.
    pub fn data(&self) -> &Tensor {
        &self.data
    }

    /// The number of sequences that have each step.
    pub fn batch_sizes(&self) -> &[i64] {
        &self.batch_sizes
    }

    /// For each sequence here, its place in the padded batch, unless that was sorted already.
    pub fn sorted_indices(&self) -> Option<&Tensor> {
        self.order.as_ref().map(|order| &order.sorted)
    }

    /// For each sequence of the padded batch, its place here, unless that was sorted already.
    pub fn unsorted_indices(&self) -> Option<&Tensor> {
        self.order.as_ref().map(|order| &order.unsorted)
    }
}

/// The optional arguments of [`pack_padded_sequence_with`] and [`pad_packed_sequence_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct PackOptions {
    batch_first: bool,
    padding_value: Option<Scalar>,
    total_length: Option<i64>,
}

impl PackOptions {
    /// Time comes first, and zeros pad to the longest sequence.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets the padded tensor be `[batch, steps, ..]`.
    #[must_use]
    pub fn with_batch_first(mut self, batch_first: bool) -> Self {
        self.batch_first = batch_first;
        self
    }

    /// Sets what padding is made of. Packing ignores it.
    #[must_use]
    pub fn with_padding_value(mut self, value: impl Into<Scalar>) -> Self {
        self.padding_value = Some(value.into());
        self
    }

    /// Pads to so many steps. Packing ignores it.
    #[must_use]
    pub fn with_total_length(mut self, steps: i64) -> Self {
        self.total_length = Some(steps);
        self
    }
}

/// Packs the first `lengths[b]` steps of each sequence of `padded`, which is `[steps, batch, ..]`.
///
/// Lengths that do not descend are sorted. That uploads their order to a GPU, so it cannot be captured.
#[track_caller]
pub fn pack_padded_sequence(padded: &Tensor, lengths: impl AsRef<[i64]>) -> Result<PackedSequence> {
    pack_padded_sequence_with(padded, lengths, PackOptions::new())
}

/// [`pack_padded_sequence`] with optional arguments.
#[track_caller]
pub fn pack_padded_sequence_with(
    padded: &Tensor,
    lengths: impl AsRef<[i64]>,
    options: impl Into<PackOptions>,
) -> Result<PackedSequence> {
    let (lengths, batch_first) = (lengths.as_ref(), options.into().batch_first);
    composite("pack_padded_sequence", |op| {
        let (sizes, count) = (padded.sizes(), lengths.len() as i64);
        let fits =
            !padded.is_empty() && sizes.len() >= 2 && sizes[usize::from(!batch_first)] == count;
        ensure!(op, fits, Shape, "cannot pack {count} sequences from a tensor of sizes {sizes:?}");
        let mut padded = if batch_first { padded.transpose(0, 1)? } else { padded.clone() };
        let steps = padded.sizes()[0];
        if let Some(bad) = lengths.iter().find(|length| !(1..=steps).contains(length)) {
            bail!(op, InvalidArgument, "a length must be from 1 to {steps}, and one is {bad}");
        }

        let mut sorted = Vec::from_iter(0..count);
        sorted.sort_by_key(|&at| Reverse(lengths[at as usize]));
        let order = (!sorted.is_sorted()).then(|| Order::new(&sorted, &padded)).transpose()?;
        if let Some(order) = &order {
            padded = padded.index_select(1, &order.sorted)?;
        }
        // From the shortest sequence on, each adds the steps that it has beyond the one before.
        let mut batch_sizes = op.reserve(lengths[sorted[0] as usize] as usize)?;
        let mut blocks = Vec::new();
        for batch in (1..=count).rev() {
            let (start, end) =
                (batch_sizes.len() as i64, lengths[sorted[batch as usize - 1] as usize]);
            if end > start {
                blocks.push(padded.slice(0, start..end)?.slice(1, ..batch)?.flatten(0, 1)?);
                batch_sizes.resize(end as usize, batch);
            }
        }
        Ok(PackedSequence { data: cat(&blocks, 0)?, batch_sizes, order })
    })
}

/// The reverse of [`pack_padded_sequence`]: the padded tensor, and the length of each sequence.
#[track_caller]
pub fn pad_packed_sequence(packed: &PackedSequence) -> Result<(Tensor, Vec<i64>)> {
    pad_packed_sequence_with(packed, PackOptions::new())
}

/// [`pad_packed_sequence`] with optional arguments.
#[track_caller]
pub fn pad_packed_sequence_with(
    packed: &PackedSequence,
    options: impl Into<PackOptions>,
) -> Result<(Tensor, Vec<i64>)> {
    let PackOptions { batch_first, padding_value, total_length } = options.into();
    let PackedSequence { data, batch_sizes, order } = packed;
    composite("pad_packed_sequence", |op| {
        let (longest, count, rest) = (batch_sizes.len() as i64, batch_sizes[0], &data.sizes()[1..]);
        let steps = total_length.unwrap_or(longest);
        ensure!(op, steps >= longest, InvalidArgument, "cannot pad {longest} steps to {steps}");
        let value = padding_value.unwrap_or(0.into());
        let mut padded = crate::full([&[steps, count], rest].concat(), value, data.options())?;
        let mut lengths = op.reserve(count as usize)?;
        lengths.resize(count as usize, 0);
        let (mut step, mut row) = (0, 0);
        for run in batch_sizes.chunk_by(|a, b| a == b) {
            let (length, batch) = (run.len() as i64, run[0]);
            let rows = data.narrow(0, row, length * batch)?.unflatten(0, [length, batch])?;
            padded.narrow(0, step, length)?.narrow(1, 0, batch)?.copy_(&rows)?;
            (step, row) = (step + length, row + length * batch);
            lengths[..batch as usize].fill(step);
        }
        if let Some(Order { unsorted, places, .. }) = order {
            padded = padded.index_select(1, &unsorted.to(data.device())?)?;
            lengths = places.iter().map(|&at| lengths[at as usize]).collect();
        }
        Ok((if batch_first { padded.transpose(0, 1)? } else { padded }, lengths))
    })
}

impl Order {
    fn new(sorted: &[i64], near: &Tensor) -> Result<Self> {
        let mut places = Vec::from_iter(0..sorted.len() as i64);
        places.sort_by_key(|&place| sorted[place as usize]);
        let upload =
            |list: &[i64]| Tensor::from_slice(list, [list.len() as i64])?.to(near.device());
        Ok(Self { sorted: upload(sorted)?, unsorted: upload(&places)?, places })
    }
}

pub(super) fn check_batch_sizes(op: Op, sizes: &[i64], rows: i64) -> Result<()> {
    let descend = sizes.is_sorted_by(|a, b| a >= b) && sizes.last().is_some_and(|&last| last > 0);
    ensure!(
        op,
        descend,
        InvalidArgument,
        "batch sizes must be positive and descend, got {sizes:?}"
    );
    let total = sizes.iter().try_fold(0_i64, |total, &size| total.checked_add(size));
    ensure!(
        op,
        total == Some(rows),
        Shape,
        "the batch sizes {sizes:?} do not add up to {rows} rows"
    );
    Ok(())
}
