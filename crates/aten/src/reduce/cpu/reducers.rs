//! The arithmetic of each reduction on the CPU.

use std::hint::{black_box, select_unpredictable};
use std::marker::PhantomData;

use num_traits::Float;

use super::number::{Number, Ordered};
use crate::Element;
use crate::cpu::math::{Real, exp};

/// A reduction as a state that each element gives, and an associative way to merge two states.
///
/// Every method is inlined into the loops, which are compiled for each instruction set.
pub(super) trait Reducer: Sync {
    type In: Element;
    type State: Copy + Send + Sync;
    type Out: Element;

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
}

/// Folds `xs` in independent lanes, which become SIMD registers. The number of lanes does not
/// depend on the instruction set, so neither does the result.
#[inline(always)]
pub(super) fn in_lanes<T: Copy, S: Copy>(
    xs: &[T],
    identity: S,
    lift: impl Fn(T) -> S,
    merge: impl Fn(S, S) -> S,
) -> S {
    let (wide, rest) = xs.as_chunks::<32>();
    let (narrow, rest) = rest.as_chunks::<8>();
    let mut all = [identity; 32];
    for chunk in wide {
        for i in 0..32 {
            all[i] = merge(all[i], lift(chunk[i]));
        }
    }
    let mut lanes = [identity; 8];
    for i in 0..8 {
        lanes[i] = merge(merge(all[i], all[i + 16]), merge(all[i + 8], all[i + 24]));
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
pub(super) struct Fold<T, L, M, F> {
    pub(super) identity: T,
    pub(super) lift: L,
    pub(super) merge: M,
    pub(super) finish: F,
}

impl<T, L, M, F> Reducer for Fold<T, L, M, F>
where
    T: Element,
    L: Fn(T) -> T + Sync,
    M: Fn(T, T) -> T + Sync,
    F: Fn(T) -> T + Sync,
{
    type In = T;
    type State = T;
    type Out = T;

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

/// The greatest or the least element.
pub(super) fn extreme<T: Ordered, const GREATEST: bool>(
    lift: impl Fn(T) -> T + Sync,
) -> impl Reducer {
    Fold { identity: T::worst::<GREATEST>(), lift, merge: T::better::<GREATEST>, finish: |x| x }
}

#[inline(always)]
fn extreme_of<T: Ordered, const GREATEST: bool>(xs: &[T]) -> T {
    in_lanes(xs, T::worst::<GREATEST>(), |x| x, T::better::<GREATEST>)
}

/// The greatest or the least element, and its first position.
#[derive(Default)]
pub(super) struct Best<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Ordered, const GREATEST: bool> Reducer for Best<T, GREATEST> {
    type In = T;
    type State = (T, usize);
    type Out = T;

    /// If no element beats this, they are all equal, and the first is the answer.
    #[inline(always)]
    fn identity(&self) -> Self::State {
        (T::worst::<GREATEST>(), 0)
    }

    #[inline(always)]
    fn lift(&self, x: T, position: usize) -> Self::State {
        (x, position)
    }

    #[inline(always)]
    fn merge(&self, a: Self::State, b: Self::State) -> Self::State {
        select_unpredictable(b.0.beats::<GREATEST>(a.0), b, a)
    }

    #[inline(always)]
    fn finish(&self, (value, _): Self::State) -> T {
        value
    }

    fn index(&self, (_, position): Self::State) -> i64 {
        position as i64
    }

    /// Finds the value, and then, in the cache, where it is.
    #[inline(always)]
    fn fold(&self, xs: &[T], first: usize) -> Self::State {
        let best = extreme_of::<T, GREATEST>(xs);
        let mut at = 0;
        for chunk in xs.as_chunks::<32>().0 {
            let mut found = false;
            for &x in chunk {
                found |= (x == best) | x.is_unordered();
            }
            if found {
                break;
            }
            at += chunk.len();
        }
        while xs[at] != best && !xs[at].is_unordered() {
            at += 1;
        }
        (xs[at], first + at)
    }
}

/// The number of true elements or, for a positive threshold, whether they reach it.
pub(super) struct Count {
    pub(super) threshold: i64,
}

impl Reducer for Count {
    type In = bool;
    type State = i64;
    type Out = i64;

    #[inline(always)]
    fn identity(&self) -> i64 {
        0
    }

    #[inline(always)]
    fn lift(&self, x: bool, _: usize) -> i64 {
        x.into()
    }

    #[inline(always)]
    fn merge(&self, a: i64, b: i64) -> i64 {
        a + b
    }

    #[inline(always)]
    fn finish(&self, count: i64) -> i64 {
        if self.threshold > 0 { (count >= self.threshold).into() } else { count }
    }

    #[inline(always)]
    fn fold(&self, xs: &[bool], _: usize) -> i64 {
        in_lanes(xs, 0, u16::from, |a, b| a + b).into()
    }
}

/// The variance or its root, in float64 as in ATen. Merging the moments about each part's own mean
/// avoids the cancellation that a sum of squares suffers.
pub(super) struct Variance<T> {
    divisor: f64,
    root: bool,
    element: PhantomData<T>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl<T> Variance<T> {
    pub(super) fn new(divisor: f64, root: bool) -> Self {
        Self { divisor, root, element: PhantomData }
    }
}

impl<T: Element + Into<f64>> Reducer for Variance<T> {
    type In = T;
    type State = Moments;
    type Out = f64;

    #[inline(always)]
    fn identity(&self) -> Moments {
        Moments::default()
    }

    /// An infinity has no distance from the mean, and gives NaN.
    #[inline(always)]
    fn lift(&self, x: T, _: usize) -> Moments {
        Moments { count: 1.0, mean: x.into(), squares: x.into() * 0.0 }
    }

    #[inline(always)]
    fn merge(&self, a: Moments, b: Moments) -> Moments {
        let (count, gap) = (a.count + b.count, b.mean - a.mean);
        let shift = gap * (b.count / count);
        let squares = a.squares + b.squares + shift * a.count * gap;
        Moments { count, mean: a.mean + shift, squares }
    }

    #[inline(always)]
    fn finish(&self, moments: Moments) -> f64 {
        let variance = moments.squares / self.divisor;
        if self.root { variance.sqrt() } else { variance }
    }

    #[inline(always)]
    fn fold(&self, xs: &[T], _: usize) -> Moments {
        let (count, origin) = (xs.len() as f64, xs[0].into());
        let mean = origin + in_lanes(xs, 0.0, |x| x.into() - origin, f64::plus) / count;
        let squares = in_lanes(xs, 0.0, |x| (x.into() - mean) * (x.into() - mean), f64::plus);
        Moments { count, mean, squares }
    }
}

/// The state is the greatest element, and the sum of the exponentials relative to it.
#[derive(Default)]
pub(super) struct LogSumExp<T>(PhantomData<T>);

/// `exp(x - top)`, where an infinity is as good as itself.
#[inline(always)]
fn relative<T: Float + Real>(x: T, top: T) -> T {
    exp(if x == top { T::zero() } else { x - top })
}

impl<T: Ordered + Number + Float + Real> Reducer for LogSumExp<T> {
    type In = T;
    type State = (T, T);
    type Out = T;

    #[inline(always)]
    fn identity(&self) -> (T, T) {
        (T::LEAST, T::zero())
    }

    #[inline(always)]
    fn lift(&self, x: T, _: usize) -> (T, T) {
        (x, T::one())
    }

    #[inline(always)]
    fn merge(&self, a: (T, T), b: (T, T)) -> (T, T) {
        let (high, low) = if b.0 > a.0 { (b, a) } else { (a, b) };
        (high.0, high.1 + low.1 * relative(low.0, high.0))
    }

    #[inline(always)]
    fn finish(&self, (top, sum): (T, T)) -> T {
        top + sum.ln()
    }

    #[inline(always)]
    fn fold(&self, xs: &[T], _: usize) -> (T, T) {
        let top = extreme_of::<T, true>(xs);
        let sum = in_lanes(
            xs,
            T::zero(),
            #[inline(always)]
            |x| relative(x, top),
            T::plus,
        );
        (top, sum)
    }
}
