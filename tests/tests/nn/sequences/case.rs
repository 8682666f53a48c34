//! A case of attention over sequences, with its inputs and its reference.

use aten::ScalarType::{self, BFloat16, Double, Half, Int, Long, UInt32};
use aten::autograd::{self, BackwardOptions};
use aten::{AttentionOptions, Causal, Device, Result, Sequences, Tensor};
use aten::{scaled_dot_product_attention_with, varlen_attention_with};

use crate::{random, values};

/// Which keys a query sees.
#[derive(Clone, Copy, Debug)]
pub(super) struct Band(pub(super) Option<Causal>, pub(super) Option<[i64; 2]>);

pub(super) const ALL: Band = Band(None, None);
pub(super) const UPPER: Band = Band(Some(Causal::UpperLeft), None);
pub(super) const LOWER: Band = Band(Some(Causal::LowerRight), None);

impl Band {
    pub(super) fn within(self, before: i64, after: i64) -> Self {
        Self(self.0, Some([before, after]))
    }

    pub(super) fn options(self) -> AttentionOptions<'static> {
        let options = AttentionOptions::new().with_grouped_heads(true);
        let options = self.0.map_or(options, |causal| options.with_causal(causal));
        self.1.map_or(options, |[before, after]| options.with_window(before, after))
    }

    pub(super) fn shows(self, [queries, keys]: [i64; 2], query: i64, key: i64) -> bool {
        let ahead = key - query - if self.0 == UPPER.0 { 0 } else { keys - queries };
        let is_near = self.1.is_none_or(|[before, after]| (-before..=after).contains(&ahead));
        is_near && (self.0.is_none() || ahead <= 0)
    }
}

/// Sequences with these numbers of queries and keys. Tensors are `[rows, heads, columns]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Case<'a> {
    pub(super) lengths: &'a [[i64; 2]],
    pub(super) band: Band,
    /// Of the query, and of the other two.
    pub(super) heads: [i64; 2],
    pub(super) widths: [i64; 2],
    pub(super) dtype: ScalarType,
}

pub(super) type Function<'a> = &'a dyn Fn(&[Tensor; 3]) -> Result<Tensor>;

impl<'a> Case<'a> {
    pub(super) fn new(lengths: &'a [[i64; 2]], band: Band, dtype: ScalarType) -> Self {
        Self { lengths, band, heads: [4, 2], widths: [16, 8], dtype }
    }

    pub(super) fn offsets(self, side: usize) -> Vec<i64> {
        let ends = (0..=self.lengths.len()).map(|count| &self.lengths[..count]);
        ends.map(|lengths| lengths.iter().map(|pair| pair[side]).sum()).collect()
    }

    pub(super) fn longest(self, side: usize) -> i64 {
        self.lengths.iter().map(|pair| pair[side]).max().unwrap_or(0)
    }

    pub(super) fn inputs(self, device: Device) -> [Tensor; 3] {
        [(0, 0, 1), (1, 0, 2), (1, 1, 3)].map(|(side, width, seed)| {
            let sizes =
                [self.offsets(side)[self.lengths.len()], self.heads[side], self.widths[width]];
            (random(&sizes, seed, self.dtype, device) * 2.0).unwrap()
        })
    }

    pub(super) fn by_mask(self, inputs: &[Tensor; 3]) -> Result<Tensor> {
        let (tops, lefts) = (self.offsets(0), self.offsets(1));
        let sizes = [0, 1].map(|side| inputs[side].sizes()[0]);
        let mut mask = vec![false; (sizes[0] * sizes[1]) as usize];
        for (at, &pair @ [queries, keys]) in self.lengths.iter().enumerate() {
            for (query, key) in (0..queries * keys).map(|score| (score / keys, score % keys)) {
                let place = (tops[at] + query) * sizes[1] + lefts[at] + key;
                mask[place as usize] = self.band.shows(pair, query, key);
            }
        }
        plain(
            inputs,
            ALL.options().with_mask(&Tensor::from_slice(&mask, sizes)?.to(inputs[0].device())?),
        )
    }

    pub(super) fn packed(
        self,
        [query, key, value]: &[Tensor; 3],
        options: AttentionOptions<'_>,
    ) -> Result<Tensor> {
        let of_queries = indices(&self.offsets(0), Int, query.device());
        let of_keys = indices(&self.offsets(1), Long, query.device());
        let sequences = Sequences::packed(&of_queries, self.longest(0))
            .with_keys(&of_keys, self.longest(1) + 3);
        varlen_attention_with(query, key, value, sequences, options)
    }

    /// Checks the result and its gradients.
    #[track_caller]
    pub(super) fn check(self, function: Function<'_>, device: Device) -> Result<()> {
        let inputs = self.inputs(device);
        let wanted = with_gradients(&|x| self.by_mask(x), &widened(&inputs), true)?;
        for (got, wanted) in with_gradients(function, &inputs, false)?.iter().zip(&wanted) {
            self.assert_near(got, wanted);
        }
        Ok(())
    }

    #[track_caller]
    pub(super) fn assert_near(self, got: &Tensor, wanted: &Tensor) {
        assert_eq!((got.sizes(), got.dtype()), (wanted.sizes(), self.dtype), "{self:?}");
        let (got, wanted) = (values(&got.detach()), values(&wanted.detach()));
        let share = match self.dtype {
            BFloat16 => 2e-2,
            Half => 3e-3,
            _ => 1e-5,
        };
        let limit = share * wanted.iter().fold(0.1, |most, value| value.abs().max(most));
        let stray = got.iter().zip(&wanted).position(|(a, b)| a.is_nan() || (a - b).abs() > limit);
        assert_eq!(stray.map(|at| (at, got[at], wanted[at])), None, "{self:?}");
    }

    /// Pools with the keys and values that are seen in pages of `size`, and the table. All else is NaN or -1.
    pub(super) fn pages(self, inputs: &[Tensor; 3], size: i64, width: i64) -> Result<[Tensor; 3]> {
        let (count, device) = (self.lengths.len() as i64, inputs[0].device());
        let (mut table, mut rows, mut slots) = (vec![-1; (count * width) as usize], vec![], vec![]);
        for ((at, &pair), first) in (0..).zip(self.lengths).zip(self.offsets(1)) {
            for key in (0..pair[1])
                .filter(|&key| (0..pair[0]).any(|query| self.band.shows(pair, query, key)))
            {
                let page = (width - 1 - key / size) * count + at;
                table[(at * width + key / size) as usize] = page;
                rows.push(first + key);
                slots.push(page * size + key % size);
            }
        }
        let pool = |packed: &Tensor| {
            let row = &packed.sizes()[1..];
            let pool = aten::full(
                [&[count * width * size], row].concat(),
                f64::NAN,
                (self.dtype, device),
            )?;
            let seen = packed.index_select(0, &indices(&rows, Long, device))?;
            pool.index_copy_(0, &indices(&slots, Long, device), &seen)?
                .view([&[-1, size], row].concat())
        };
        Ok([
            pool(&inputs[1])?,
            pool(&inputs[2])?,
            indices(&table, Int, device).view([count, width])?,
        ])
    }

    pub(super) fn key_lengths(self, device: Device) -> Tensor {
        indices(&Vec::from_iter(self.lengths.iter().map(|pair| pair[1])), Int, device)
    }

    #[track_caller]
    pub(super) fn check_pages(self, size: i64, device: Device) -> Result<()> {
        let inputs = self.inputs(device);
        let [keys, values, table] = self.pages(&inputs, size, self.longest(1) / size + 2)?;
        let (offsets, lengths) =
            (indices(&self.offsets(0), UInt32, device), self.key_lengths(device));
        let sequences = Sequences::packed(&offsets, self.longest(0)).with_pages(&table, &lengths);
        let got =
            varlen_attention_with(&inputs[0], &keys, &values, sequences, self.band.options())?;
        self.assert_near(&got, &self.by_mask(&widened(&inputs))?);
        Ok(())
    }
}

pub(super) fn indices(values: &[i64], dtype: ScalarType, device: Device) -> Tensor {
    Tensor::from_slice(values, [values.len() as i64])
        .unwrap()
        .to(dtype)
        .unwrap()
        .to(device)
        .unwrap()
}

pub(super) fn widened(inputs: &[Tensor; 3]) -> [Tensor; 3] {
    inputs.each_ref().map(|input| input.to((Double, Device::CPU)).unwrap())
}

pub(super) fn plain(inputs: &[Tensor; 3], options: AttentionOptions<'_>) -> Result<Tensor> {
    let [query, key, value] = inputs.each_ref().map(|input| input.transpose(0, 1));
    scaled_dot_product_attention_with(&query?, &key?, &value?, options)?.transpose(0, 1)
}

/// The three gradients, and then the result. A pass that `records` is made of plain ops.
pub(super) fn with_gradients(
    function: Function<'_>,
    inputs: &[Tensor; 3],
    records: bool,
) -> Result<Vec<Tensor>> {
    let leaves = inputs.each_ref().map(|input| input.detach().with_requires_grad(true).unwrap());
    let y = function(&leaves)?;
    let seed = random(y.sizes(), 9, BFloat16, y.device()).to(y.dtype())?;
    let options = BackwardOptions::from(&seed).with_create_graph(records);
    Ok([autograd::grad_with(std::slice::from_ref(&y), &leaves, options)?, vec![y]].concat())
}
