//! What a reducer is on the CPU, and the parts that it can be built from.

use std::hint::black_box;

use super::number::Ordered;
use crate::cpu::simd::prefetch;
use crate::{Element, bf16};

/// A reduction as a state that each element gives, and an associative way to merge two states.
///
/// Every method is inlined into the loops, which are compiled for each instruction set.
pub(crate) trait Reducer: Sync {
    type In: Element;
    type State: Copy + Send + Sync;
    type Out: Element;

    /// Whether it has the default [`fold`](Self::fold), which takes less time than widening the elements first.
    const IS_CHEAP: bool = false;

    fn identity(&self) -> Self::State;

    fn lift(&self, x: Self::In, position: usize) -> Self::State;

    /// The elements of `a` come before those of `b`.
    fn merge(&self, a: Self::State, b: Self::State) -> Self::State;

    fn finish(&self, state: Self::State) -> Self::Out;

    fn index(&self, _state: Self::State) -> i64 {
        0
    }

    /// The state of a few thousand neighbours at most, and at least one, from position `first`. The
    /// default is for reducers to which order and position do not matter.
    #[inline(always)]
    fn fold(&self, xs: &[Self::In], first: usize) -> Self::State {
        in_lanes(
            xs,
            self.identity(),
            #[inline(always)]
            |x| self.lift(x, first),
            #[inline(always)]
            |a, b| self.merge(a, b),
        )
    }

    /// [`fold`](Self::fold) for elements that are widened in registers. It is only for a reducer that
    /// [`IS_CHEAP`](Self::IS_CHEAP).
    #[inline(always)]
    fn fold_narrow(&self, xs: &[bf16], first: usize) -> Self::State {
        in_lanes(
            xs,
            self.identity(),
            #[inline(always)]
            |x| self.lift(x.cast(), first),
            #[inline(always)]
            |a, b| self.merge(a, b),
        )
    }

    /// Merges one column of so many rows into each state. The first row has position `first`.
    #[inline(always)]
    fn fold_columns<'a>(
        &self,
        states: &mut [Self::State],
        row: impl Fn(usize) -> &'a [Self::In],
        rows: usize,
        first: usize,
    ) where
        Self::In: 'a,
    {
        let whole = rows / 4 * 4;
        // Four rows at a time keep four streams of memory busy, and spare the states.
        for top in (0..whole).step_by(4) {
            let ([a, b, c, d], at) =
                ([row(top), row(top + 1), row(top + 2), row(top + 3)], first + top);
            let columns = a.iter().zip(b).zip(c.iter().zip(d));
            for (state, ((&a, &b), (&c, &d))) in states.iter_mut().zip(columns) {
                let upper = self.merge(self.lift(a, at), self.lift(b, at + 1));
                let lower = self.merge(self.lift(c, at + 2), self.lift(d, at + 3));
                *state = self.merge(*state, self.merge(upper, lower));
            }
        }
        for at in whole..rows {
            for (state, &x) in states.iter_mut().zip(row(at)) {
                *state = self.merge(*state, self.lift(x, first + at));
            }
        }
    }
}

/// Folds `xs` in independent lanes, which become SIMD registers. The number of lanes does not
/// depend on the instruction set, so neither does the result.
#[inline(always)]
pub(crate) fn in_lanes<T: Copy, S: Copy>(
    xs: &[T],
    identity: S,
    lift: impl Fn(T) -> S,
    merge: impl Fn(S, S) -> S,
) -> S {
    let (chunks, rest) = xs.as_chunks::<8>();
    // Short streams hide from some processors that memory is read in order, so what follows is fetched so.
    let quarter = chunks.len() / 4;
    let (wide, narrow) = chunks.split_at(4 * quarter);
    let streams = [0, 1, 2, 3].map(|stream| &wide[stream * quarter..][..quarter]);
    let mut all = [[identity; 8]; 4];
    #[expect(clippy::needless_range_loop, reason = "it walks all four streams")]
    for at in 0..quarter {
        prefetch(xs.as_ptr_range().end.wrapping_add(32 * at), 32);
        for stream in 0..4 {
            for i in 0..8 {
                all[stream][i] = merge(all[stream][i], lift(streams[stream][at][i]));
            }
        }
    }
    let mut lanes = [identity; 8];
    for i in 0..8 {
        lanes[i] = merge(merge(all[0][i], all[1][i]), merge(all[2][i], all[3][i]));
    }
    for chunk in narrow {
        for i in 0..8 {
            lanes[i] = merge(lanes[i], lift(chunk[i]));
        }
    }
    // Seeing the merges below, the compiler would make every vector above as narrow as the last.
    let mut lanes = black_box(lanes);
    for half in [4, 2, 1] {
        for i in 0..half {
            lanes[i] = merge(lanes[i], lanes[i + half]);
        }
    }
    let mut tail = identity;
    for &x in rest {
        tail = merge(tail, lift(x));
    }
    merge(lanes[0], tail)
}

/// A reduction whose state is one number.
pub(crate) struct Fold<T, L, M, F, const IS_CHEAP: bool> {
    pub(crate) identity: T,
    pub(crate) lift: L,
    pub(crate) merge: M,
    pub(crate) finish: F,
}

impl<T, L, M, F, const IS_CHEAP: bool> Reducer for Fold<T, L, M, F, IS_CHEAP>
where
    T: Element,
    L: Fn(T) -> T + Sync,
    M: Fn(T, T) -> T + Sync,
    F: Fn(T) -> T + Sync,
{
    type In = T;
    type State = T;
    type Out = T;

    const IS_CHEAP: bool = IS_CHEAP;

    #[inline(always)]
    fn identity(&self) -> T {
        self.identity
    }

    #[inline(always)]
    fn lift(&self, x: T, _: usize) -> T {
        (self.lift)(x)
    }

    #[inline(always)]
    fn merge(&self, a: T, b: T) -> T {
        (self.merge)(a, b)
    }

    #[inline(always)]
    fn finish(&self, state: T) -> T {
        (self.finish)(state)
    }
}

/// The greatest or the least of `xs`.
#[inline(always)]
pub(crate) fn extreme_of<T: Ordered, const GREATEST: bool>(xs: &[T]) -> T {
    in_lanes(xs, T::worst::<GREATEST>(), |x| x, T::better::<GREATEST>)
}
