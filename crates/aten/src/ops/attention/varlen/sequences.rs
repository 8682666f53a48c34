//! [`Sequences`], and the checks of its tensors.

use crate::ScalarType::{Int, Long, UInt32};
use crate::base::op::{Op, ensure};
use crate::{Result, Tensor};

/// Which queries and keys belong to each of the `N` sequences of [`varlen_attention`](crate::varlen_attention).
///
/// Its tensors are of int32, uint32 or int64, on the query's device. Sequence `n` has the rows from `offsets[n]`
/// up to `offsets[n + 1]`, so the `N + 1` offsets go from 0 to the number of rows, and never fall. A
/// sequence may be empty, and one with no keys gives zeros, which is how a batch is padded.
///
/// ```
/// use aten::{ScalarType, Sequences, Tensor};
///
/// // Two sequences decode a token each. The first has three keys in pages 2 and 0, and the second has one.
/// let query = aten::zeros([2, 1, 8], ScalarType::Float)?;
/// let keys = aten::zeros([3, 2, 1, 8], ScalarType::Float)?;
/// let values = Tensor::from_slice(&[6.0_f32, 0.0, 7.0, 0.0, 1.0, 2.0], [3, 2, 1, 1])?;
/// let offsets = Tensor::from_slice(&[0, 1, 2], [3])?;
/// let table = Tensor::from_slice(&[2, 0, 1, -1], [2, 2])?;
/// let lengths = Tensor::from_slice(&[3, 1], [2])?;
/// let sequences = Sequences::packed(&offsets, 1).with_pages(&table, &lengths);
/// let y = aten::varlen_attention(&query, &keys, &values, sequences)?;
/// assert_eq!(y.to_vec::<f32>()?, [3.0, 7.0]);
/// # Ok::<(), aten::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Sequences<'a> {
    pub(super) queries: Runs<'a>,
    pub(super) keys: Keys<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Runs<'a> {
    pub(super) offsets: &'a Tensor,
    pub(super) longest: i64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Keys<'a> {
    Packed(Runs<'a>),
    Paged { table: &'a Tensor, lengths: &'a Tensor },
}

impl<'a> Sequences<'a> {
    /// Sequences whose queries and keys both have these offsets. None is longer than `longest`. A GPU chooses
    /// its kernel by that, so it is best not loose.
    #[doc(alias = "cu_seq_q", alias = "cu_seqlens", alias = "max_q")]
    pub fn packed(offsets: &'a Tensor, longest: i64) -> Self {
        let runs = Runs { offsets, longest };
        Self { queries: runs, keys: Keys::Packed(runs) }
    }

    /// Gives the keys and values offsets of their own.
    #[must_use]
    #[doc(alias = "cu_seq_k", alias = "max_k")]
    pub fn with_keys(self, offsets: &'a Tensor, longest: i64) -> Self {
        Self { keys: Keys::Packed(Runs { offsets, longest }), ..self }
    }

    /// Takes the keys and values from pages, for inference. Sequence `n` has `lengths[n]` of them, in the
    /// pages that row `n` of the `table` lists in turn.
    ///
    /// A page may have any size, and be in several sequences. Nothing is read past a sequence's length or
    /// before its window, so those entries of the table and rows of the pages may hold anything.
    #[must_use]
    #[doc(alias = "block_table", alias = "cache_seqlens")]
    pub fn with_pages(self, table: &'a Tensor, lengths: &'a Tensor) -> Self {
        Self { keys: Keys::Paged { table, lengths }, ..self }
    }

    pub(super) fn table(self) -> Option<&'a Tensor> {
        match self.keys {
            Keys::Packed(_) => None,
            Keys::Paged { table, .. } => Some(table),
        }
    }

    /// The queries' offsets, the keys' offsets or lengths, and any table.
    pub(super) fn tensors(self) -> ([&'a Tensor; 2], Option<&'a Tensor>) {
        let (Keys::Packed(Runs { offsets: keys, .. }) | Keys::Paged { lengths: keys, .. }) =
            self.keys;
        ([self.queries.offsets, keys], self.table())
    }

    /// Checks all but the contents, and returns the most queries and keys that a sequence can have.
    pub(super) fn check(self, op: Op, query: &Tensor, key: &Tensor) -> Result<[i64; 2]> {
        let (vectors, table) = self.tensors();
        for tensor in vectors.into_iter().chain(table) {
            let dtype = tensor.dtype();
            op.check_same_device(query.array(), tensor.array())?;
            let is_index = [Int, UInt32, Long].contains(&dtype);
            ensure!(
                op,
                is_index,
                Dtype,
                "expected offsets, lengths and pages of int32 or int64, got {dtype}"
            );
        }
        let count = self.queries.offsets.numel().max(1) - 1;
        let queries = self.queries.check(op, "queries", count, query.sizes()[0])?;
        let keys = match self.keys {
            Keys::Packed(runs) => runs.check(op, "keys", count, key.sizes()[0])?,
            Keys::Paged { table, lengths } => {
                let (table, lengths) = (table.sizes(), lengths.sizes());
                ensure!(
                    op,
                    table.len() == 2 && table[0] == count && lengths == [count],
                    Shape,
                    "expected a table [{count}, _] and lengths [{count}], got {table:?} and {lengths:?}"
                );
                // Kernels add a few such numbers.
                table[1].saturating_mul(key.sizes()[1]).min(i64::MAX / 8)
            }
        };
        Ok([queries, keys])
    }
}

impl Runs<'_> {
    fn check(self, op: Op, what: &str, count: i64, rows: i64) -> Result<i64> {
        let (sizes, longest) = (self.offsets.sizes(), self.longest);
        ensure!(
            op,
            sizes == [count + 1],
            Shape,
            "expected offsets [{}] for the {what}, got {sizes:?}",
            count + 1
        );
        let fits = longest >= 0 && count.saturating_mul(longest) >= rows;
        ensure!(
            op,
            fits,
            InvalidArgument,
            "{count} sequences of at most {longest} cannot have {rows} {what}"
        );
        Ok(longest.min(rows))
    }

    /// Reads the offsets into so many `rows`, and returns the length of each run. The messages are those of sequence.h.
    pub(super) fn lengths(self, op: Op, what: &str, rows: i64) -> Result<Vec<i64>> {
        let (offsets, longest) = (self.offsets.to(Long)?.to_vec::<i64>()?, self.longest);
        let length = |(at, pair): (usize, &[i64])| {
            let (begin, end) = (pair[0], pair[1]);
            let is_whole = (at > 0 || begin == 0) && (at + 2 < offsets.len() || end == rows);
            ensure!(
                op,
                is_whole && (begin..=rows).contains(&end),
                InvalidArgument,
                "the {what}' offsets must rise from 0 to the number of {what}, and have {begin} and then {end}"
            );
            let length = end - begin;
            ensure!(
                op,
                length <= longest,
                InvalidArgument,
                "a sequence has {length} {what}, and the longest was given as {longest}"
            );
            Ok(length)
        };
        offsets.windows(2).enumerate().map(length).collect()
    }
}
