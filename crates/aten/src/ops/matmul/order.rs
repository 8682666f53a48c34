//! The order in which the operands of a contraction are multiplied.

/// Names a dimension that several operands may share. It is less than [`LABELS`].
pub(super) type Label = u8;

/// A set of labels, with one bit for each.
pub(super) type Labels = u128;

pub(super) const LABELS: usize = Labels::BITS as usize;

/// Up to this many operands, every order is considered. That takes time in 3ⁿ.
const EXHAUSTIVE: usize = 8;

/// How many operands the greedy search chooses among, so that it takes linear time for very many.
const WINDOW: usize = 32;

pub(super) fn set_of(labels: &[Label]) -> Labels {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

/// One product. Its result gets the next number after those of the operands and the earlier
/// results.
pub(super) struct Step {
    pub(super) factors: [usize; 2],
    /// The labels of the result.
    pub(super) kept: Labels,
}

/// A contraction as far as its cost goes.
pub(super) struct Network<'a> {
    pub(super) operands: &'a [Labels],
    pub(super) output: Labels,
    pub(super) sizes: &'a [i64; LABELS],
}

impl Network<'_> {
    /// Steps that take few multiplications: the fewest, if there are few operands.
    pub(super) fn order(&self) -> Vec<Step> {
        if (3..=EXHAUSTIVE).contains(&self.operands.len()) { self.best() } else { self.greedy() }
    }

    fn volume(&self, mut labels: Labels) -> f64 {
        let mut volume = 1.0;
        while labels != 0 {
            volume *= self.sizes[labels.trailing_zeros() as usize] as f64;
            labels &= labels - 1;
        }
        volume
    }

    /// Finds the best split of each subset of the operands, from the smaller subsets up.
    fn best(&self) -> Vec<Step> {
        let all = (1_usize << self.operands.len()) - 1;
        let mut within = vec![0; all + 1];
        for set in 1..=all {
            within[set] = within[set & (set - 1)] | self.operands[set.trailing_zeros() as usize];
        }
        let kept = |set: usize| within[set] & (within[all ^ set] | self.output);
        // The cost of each subset, and its left part.
        let mut best = vec![(0.0, 0); all + 1];
        for set in (1..=all).filter(|set| !set.is_power_of_two()) {
            let first = 1 << set.trailing_zeros();
            let lefts = (first..set).filter(|left| left & set == *left && left & first != 0);
            let splits = lefts.map(|left| {
                let right = set ^ left;
                (best[left].0 + best[right].0 + self.volume(kept(left) | kept(right)), left)
            });
            best[set] = splits.min_by(|a, b| a.0.total_cmp(&b.0)).expect("two operands split");
        }

        // A subset is greater than its parts, so in increasing order they come before it.
        let (mut products, mut unseen) = (Vec::new(), vec![all]);
        while let Some(set) = unseen.pop() {
            if !set.is_power_of_two() {
                products.push(set);
                unseen.extend([best[set].1, set ^ best[set].1]);
            }
        }
        products.sort_unstable();
        let number = |set: usize| match products.binary_search(&set) {
            Ok(step) => self.operands.len() + step,
            Err(_) => set.trailing_zeros() as usize,
        };
        let step = |&set: &usize| Step {
            factors: [best[set].1, set ^ best[set].1].map(number),
            kept: kept(set),
        };
        products.iter().map(step).collect()
    }

    /// Takes the pair that frees the most memory each time, and outer products last.
    fn greedy(&self) -> Vec<Step> {
        let mut live = Vec::from_iter(self.operands.iter().copied().enumerate());
        let mut steps = Vec::new();
        while live.len() > 1 {
            // The labels that occur at least so often, counting the output.
            let (mut once, mut twice, mut thrice) = (self.output, 0, 0);
            for &(_, labels) in &live {
                thrice |= twice & labels;
                twice |= once & labels;
                once |= labels;
            }
            let pairs = (1..live.len().min(WINDOW)).flat_map(|j| (0..j).map(move |i| (i, j)));
            let rated = pairs.map(|(i, j)| {
                let (a, b) = (live[i].1, live[j].1);
                let kept = (a & b & thrice) | ((a ^ b) & twice);
                (a & b == 0, self.volume(kept) - self.volume(a) - self.volume(b), i, j, kept)
            });
            let best = rated.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let (.., i, j, kept) = best.expect("there are two operands");
            let factors = [live[i].0, live.remove(j).0];
            live[i] = (self.operands.len() + steps.len(), kept);
            steps.push(Step { factors, kept });
        }
        steps
    }
}
