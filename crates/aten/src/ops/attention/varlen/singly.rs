//! Sequences one at a time, where the host can read their lengths.

use super::sequences::{Keys, Sequences};
use crate::ScalarType::Long;
use crate::base::op::{Op, ensure};
use crate::ops::attention::{AttentionOptions, scaled_dot_product_attention_with};
use crate::{Result, Tensor};

pub(super) fn attend(
    op: Op,
    [query, key, value]: [&Tensor; 3],
    sequences: Sequences<'_>,
    options: AttentionOptions<'_>,
) -> Result<Tensor> {
    let attend = |query: &Tensor, key: &Tensor, value: &Tensor| {
        let [query, key, value] = [query, key, value].map(|input| input.transpose(0, 1));
        scaled_dot_product_attention_with(&query?, &key?, &value?, options)?.transpose(0, 1)
    };
    let counts = sequences.queries.lengths(op, "queries", query.sizes()[0])?;
    let (queries, mut results) = (query.split_with_sizes(&counts, 0)?, Vec::new());
    match sequences.keys {
        Keys::Packed(runs) => {
            let lengths = runs.lengths(op, "keys", key.sizes()[0])?;
            let (keys, values) =
                (key.split_with_sizes(&lengths, 0)?, value.split_with_sizes(&lengths, 0)?);
            for ((query, key), value) in queries.iter().zip(&keys).zip(&values) {
                results.push(attend(query, key, value)?);
            }
        }
        Keys::Paged { table, lengths } => {
            let (width, [pages, size]) = (table.sizes()[1], [key.sizes()[0], key.sizes()[1]]);
            let (table, room) = (table.to(Long)?.to_vec::<i64>()?, width.saturating_mul(size));
            for ((at, query), length) in (0..).zip(&queries).zip(lengths.to(Long)?.to_vec::<i64>()?)
            {
                let fits = (0..=room).contains(&length);
                ensure!(
                    op,
                    fits,
                    InvalidArgument,
                    "a sequence cannot have {length} keys in pages that hold {room}"
                );
                // Leaving out the keys that no query sees moves no query's position among the rest.
                let count = query.sizes()[0];
                let [lower, diagonal] = options.band.diagonals(count, length);
                let [begin, end] =
                    if count == 0 { [0, 0] } else { [lower.max(0), length.min(count + diagonal)] };
                let entries = if begin < end { begin / size..(end - 1) / size + 1 } else { 0..0 };
                let used = &table
                    [(at * width + entries.start) as usize..(at * width + entries.end) as usize];
                for page in used {
                    ensure!(
                        op,
                        (0..pages).contains(page),
                        Index,
                        "page {page} is out of range for {pages} pages"
                    );
                }
                let used = Tensor::from_slice(used, [used.len() as i64])?.to(key.device())?;
                let gather = |pool: &Tensor| {
                    pool.index_select(0, &used)?.flatten(0, 1)?.narrow(
                        0,
                        begin - entries.start * size,
                        end - begin,
                    )
                };
                results.push(attend(query, &gather(key)?, &gather(value)?)?);
            }
        }
    }
    match results.is_empty() {
        true => attend(query, &key.flatten(0, -3)?, &value.flatten(0, -3)?)?.contiguous(),
        false => crate::cat(&results, 0)?.contiguous(),
    }
}
