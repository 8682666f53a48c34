//! Attention on the CPU, a tile of queries and keys at a time. The products read the keys and values in
//! their own dtype. A few queries would read them often, so the heads that share them are stacked.

mod backward;
mod forward;

use std::ops::Range;

pub(super) use self::backward::gradients;
pub(super) use self::forward::attend;
use super::Attention;
use crate::array::Array;
use crate::base::shape::dims;
use crate::cpu::gemm::Matrix;
use crate::cpu::lanes::{self, Float, Wide};
use crate::cpu::{Input, vectorize};
use crate::{Element, ScalarType};

/// The queries and the keys whose scores exist at one time.
const TILE: [usize; 2] = [96, 512];

/// A query: the number of its matrix among the result's batches and heads, and its row there.
type Query = [usize; 2];

impl Attention {
    /// Where a row starts in one of the tensors.
    fn start(&self, tensor: &Array, [matrix, row]: Query) -> usize {
        let (group, strides) =
            (self.heads / tensor.sizes()[1] as usize, dims::<3>(tensor.strides()));
        matrix / self.heads * strides[0]
            + matrix % self.heads / group * strides[1]
            + row * strides[2]
    }

    fn matrix<'a, T: Float>(
        &self,
        (tensor, elements): (&Array, &'a [T]),
        matrix: usize,
    ) -> Matrix<'a, T::Wide> {
        let ([_, _, rows, columns], [_, _, step]) = (dims(tensor.sizes()), dims(tensor.strides()));
        Matrix::new(&elements[self.start(tensor, [matrix, 0])..], [rows, columns], [step, 1])
    }

    /// How many neighbouring heads have the same keys and values.
    fn sharing_heads(&self) -> usize {
        let shared = self.key.sizes()[1];
        if shared == self.value.sizes()[1] { self.heads / shared as usize } else { 1 }
    }

    /// The most queries in a tile. Smaller tiles waste less where a causal mask hides half of each.
    fn tile_height(&self) -> usize {
        if self.is_causal() && self.key.sizes()[2] as usize <= TILE[1] {
            TILE[0] / 2
        } else {
            TILE[0]
        }
    }

    /// The keys that a query sees if there is no mask.
    fn band(&self, row: usize) -> Range<usize> {
        let within = |key: i64| key.clamp(0, self.key.sizes()[2]) as usize;
        within(row as i64 + self.lower)..within(row as i64 + self.diagonal + 1)
    }

    /// The keys from the first that any of the queries sees to the last.
    fn seen_by<A: Wide>(
        &self,
        queries: impl Iterator<Item = Query>,
        mask: Input<'_>,
    ) -> Range<usize> {
        const STRETCH: usize = 64;
        let (mut start, mut end, mut biases) = (usize::MAX, 0, [A::zero(); STRETCH]);
        for query in queries {
            let mut own = self.band(query[1]);
            let mut hides = |keys: Range<usize>| {
                self.mask.is_some() && {
                    self.biases(&mut biases[..keys.len()], mask, query, keys.start);
                    biases[..keys.len()].iter().all(|&bias| bias == A::neg_infinity())
                }
            };
            while own.start < start.min(own.end)
                && hides(own.start..own.end.min(own.start + STRETCH))
            {
                own.start += STRETCH;
            }
            while own.end > end.max(own.start)
                && hides(own.end.saturating_sub(STRETCH).max(own.start)..own.end)
            {
                own.end = own.end.saturating_sub(STRETCH);
            }
            if !own.is_empty() {
                (start, end) = (start.min(own.start), end.max(own.end));
            }
        }
        start.min(end)..end
    }

    /// Sets `biases` to the mask's for one query, from key `first` on.
    fn biases<A: Wide>(&self, biases: &mut [A], mask: Input<'_>, query: Query, first: usize) {
        let Some(tensor) = &self.mask else { return };
        let stride = tensor.strides()[3] as usize;
        let at = (self.start(tensor, query) + first * stride, stride);
        match tensor.dtype() {
            ScalarType::Bool => {
                read(
                    biases,
                    mask,
                    at,
                    |seen: bool| if seen { A::zero() } else { A::neg_infinity() },
                )
            }
            ScalarType::Half => read(biases, mask, at, |x: half::f16| x.widen().cast()),
            ScalarType::BFloat16 => read(biases, mask, at, |x: half::bf16| x.widen().cast()),
            ScalarType::Float => read(biases, mask, at, f32::cast),
            _ => read(biases, mask, at, f64::cast),
        }
    }

    /// Turns a query's products with the keys from `first` on into scores. A hidden key scores minus infinity,
    /// whatever it holds, and so does what is past `count`. `biases` is scratch memory of the same length.
    #[inline(always)]
    fn score<A: Wide>(
        &self,
        [products, biases]: [&mut [A]; 2],
        mask: Input<'_>,
        query: Query,
        [first, count]: [usize; 2],
    ) {
        let (band, scale, hidden) =
            (self.band(query[1]), self.scale.cast::<A>(), A::neg_infinity());
        let [start, end] = [band.start, band.end].map(|key| key.saturating_sub(first).min(count));
        let (start, end, biases) = (start as u32, end as u32, &mut biases[..products.len()]);
        if self.mask.is_none() {
            for (at, product) in products.iter_mut().enumerate() {
                *product =
                    if (start..end).contains(&(at as u32)) { *product * scale } else { hidden };
            }
            return;
        }
        self.biases(&mut biases[..count], mask, query, first);
        for (at, (product, &bias)) in products.iter_mut().zip(&*biases).enumerate() {
            let is_seen = (start..end).contains(&(at as u32)) & (bias != hidden);
            *product = if is_seen { *product * scale + bias } else { hidden };
        }
    }
}

/// The length of a row of scores. Whole vectors leave no scalar work at its end.
fn padded(count: usize) -> usize {
    count.next_multiple_of(32)
}

fn read<A, M: Element>(
    to: &mut [A],
    mask: Input<'_>,
    (start, stride): (usize, usize),
    convert: impl Fn(M) -> A,
) {
    let from = &mask.slice::<M>()[start..];
    match stride {
        1 => vectorize(
            #[inline(always)]
            || lanes::map(to, from, convert),
        ),
        _ => to.iter_mut().enumerate().for_each(|(i, to)| *to = convert(from[i * stride])),
    }
}
