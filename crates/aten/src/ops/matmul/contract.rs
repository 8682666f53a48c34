//! Sums of products over labelled dimensions, as batched matrix products.

use smallvec::SmallVec;

use super::order::{LABELS, Label, Labels, Network, set_of};
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, ensure};
use crate::base::shape::Dims;
use crate::{Result, ScalarType, Tensor};

pub(super) type LabelList = SmallVec<[Label; 16]>;

/// A tensor with a label for each dimension.
pub(super) struct Term {
    tensor: Tensor,
    labels: LabelList,
}

/// The product of at least one term, summed over the labels that `output` lacks. Each of its labels
/// is in some term, and in it once. Where a term has a size of 1, it is broadcast. Integers give
/// int64 if a term is summed alone, as they do in `sum`.
pub(super) fn contract(op: Op, terms: Vec<Term>, output: &[Label]) -> Result<Tensor> {
    let mut terms = terms.into_iter().map(|term| term.diagonals(op)).collect::<Result<Vec<_>>>()?;
    let (mut sizes, wanted) = ([1; LABELS], set_of(output));
    for (number, term) in terms.iter().enumerate() {
        for (&label, &size) in term.labels.iter().zip(term.tensor.sizes()) {
            let known = &mut sizes[usize::from(label)];
            ensure!(
                op,
                size == 1 || *known == 1 || size == *known,
                Shape,
                "operand {number} has a size of {size} where an earlier one has {known}"
            );
            *known = if size == 1 { *known } else { size };
        }
    }
    if let [term] = &terms[..] {
        return term.summed(wanted)?.permuted(output);
    }

    let (mut once, mut twice) = (wanted, 0);
    for term in &mut terms {
        term.drop_broadcasts(|label| sizes[usize::from(label)] == 1 && has(wanted, label))?;
        twice |= once & term.set();
        once |= term.set();
    }
    let is_exact = |term: &Term| !is_continuous(term.tensor.dtype());
    let widens = terms.iter().any(|term| is_exact(term) && term.set() & !twice != 0);
    for term in &mut terms {
        *term = term.summed(twice)?;
        if widens && is_exact(term) {
            term.tensor = term.tensor.to(ScalarType::Long)?;
        }
    }
    let operands = Vec::from_iter(terms.iter().map(Term::set));
    let mut terms = Vec::from_iter(terms.into_iter().map(Some));
    for step in (Network { operands: &operands, output: wanted, sizes: &sizes }).order() {
        let [a, b] = step.factors.map(|at| terms[at].take().expect("a term is used once"));
        terms.push(Some(a.times(&b, step.kept, &sizes)?));
    }
    terms.pop().flatten().expect("the last product is left").permuted(output)
}

fn has(set: Labels, label: Label) -> bool {
    set >> label & 1 == 1
}

impl Term {
    pub(super) fn new(tensor: &Tensor, labels: impl IntoIterator<Item = Label>) -> Self {
        Self { tensor: tensor.clone(), labels: labels.into_iter().collect() }
    }

    fn set(&self) -> Labels {
        set_of(&self.labels)
    }

    /// Its labels that are in `set`, in its own order.
    fn among(&self, set: Labels) -> LabelList {
        self.labels.iter().copied().filter(|&label| has(set, label)).collect()
    }

    fn dims(&self, labels: &[Label]) -> Dims {
        let dim = |label| self.labels.iter().position(|own| own == label).map(|dim| dim as i64);
        labels.iter().filter_map(dim).collect()
    }

    fn permuted(&self, labels: &[Label]) -> Result<Tensor> {
        self.tensor.permute(self.dims(labels))
    }

    /// Takes the diagonal wherever a label is repeated.
    fn diagonals(mut self, op: Op) -> Result<Self> {
        while let Some((first, second)) = (0..self.labels.len())
            .flat_map(|second| (0..second).map(move |first| (first, second)))
            .find(|&(first, second)| self.labels[first] == self.labels[second])
        {
            let sizes = self.tensor.sizes();
            let fit = sizes[first] == sizes[second];
            ensure!(op, fit, Shape, "a subscript is repeated on unequal ones of sizes {sizes:?}");
            self.tensor = self.tensor.diagonal(0, first as i64, second as i64)?;
            self.labels.remove(second);
            let label = self.labels.remove(first);
            self.labels.push(label);
        }
        Ok(self)
    }

    /// Removes the dimensions of size 1, but for those that it `needs`.
    fn drop_broadcasts(&mut self, needs: impl Fn(Label) -> bool) -> Result<()> {
        for dim in (0..self.labels.len()).rev() {
            if self.tensor.sizes()[dim] == 1 && !needs(self.labels[dim]) {
                self.tensor = self.tensor.squeeze(dim as i64)?;
                self.labels.remove(dim);
            }
        }
        Ok(())
    }

    fn summed(&self, kept: Labels) -> Result<Self> {
        let tensor = match self.dims(&self.among(!kept)) {
            dims if dims.is_empty() => self.tensor.clone(),
            dims => self.tensor.sum_with(&dims[..])?,
        };
        Ok(Self { tensor, labels: self.among(kept) })
    }

    /// The product with the labels `kept`. Both terms have all the others.
    fn times(&self, other: &Self, kept: Labels, sizes: &[i64; LABELS]) -> Result<Self> {
        let shared = self.set() & other.set();
        let (batch, inner) = (self.among(shared & kept), self.among(!kept));
        let (rows, columns) = (self.among(!shared), other.among(!shared));
        let labels: LabelList = [&batch[..], &rows, &columns].concat().into();
        let size = |label: &Label| sizes[usize::from(*label)];
        if inner.is_empty() {
            let aligned = |term: &Self| {
                let own = labels.iter().map(|l| if term.labels.contains(l) { size(l) } else { 1 });
                term.permuted(&labels)?.reshape(Dims::from_iter(own))
            };
            return Ok(Self { tensor: (aligned(self)? * aligned(other)?)?, labels });
        }
        let matrices = |term: &Self, groups: [&[Label]; 3]| {
            let merged = groups.map(|group| group.iter().map(size).product::<i64>());
            term.permuted(&groups.concat())?.reshape(merged)
        };
        let left = matrices(self, [&batch, &rows, &inner])?;
        let product = left.matmul(&matrices(other, [&batch, &inner, &columns])?)?;
        Ok(Self { tensor: product.view(Dims::from_iter(labels.iter().map(size)))?, labels })
    }
}
