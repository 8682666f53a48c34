//! Where the greatest and the least elements are.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use super::ReduceOptions;
use super::cpu::{self, Ordered, Reducer, compared_in, extreme_of};
#[cfg(feature = "cuda")]
use super::gpu::{Reducers, reducers};
use super::plan::{Groups, Plan};
use super::reduced::Reduced;
use super::reduction::{Reduction, compute, reduce};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::tensor::{Derivatives, Keep, Primitive};
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// The row-major index of the first NaN, or else of the first greatest element, as int64. It is
    /// an error if there are no elements.
    #[track_caller]
    pub fn argmax(&self) -> Result<Tensor> {
        self.argmax_with(ReduceOptions::new())
    }

    /// [`argmax`](Self::argmax) over some dimensions, or with other optional arguments. An index
    /// counts through the reduced dimensions only.
    #[track_caller]
    pub fn argmax_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        reduce(Op::new("argmax"), &Position::<true>, self, &options.into(), None)
    }

    /// [`argmax_with`](Self::argmax_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn argmax_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        reduce(Op::new("argmax_out"), &Position::<true>, self, &options.into(), Some(out))
            .and(Ok(out))
    }

    /// The row-major index of the first NaN, or else of the first least element, as int64. It is an
    /// error if there are no elements.
    #[track_caller]
    pub fn argmin(&self) -> Result<Tensor> {
        self.argmin_with(ReduceOptions::new())
    }

    /// [`argmin`](Self::argmin) over some dimensions, or with other optional arguments. An index
    /// counts through the reduced dimensions only.
    #[track_caller]
    pub fn argmin_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        reduce(Op::new("argmin"), &Position::<false>, self, &options.into(), None)
    }

    /// [`argmin_with`](Self::argmin_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn argmin_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        reduce(Op::new("argmin_out"), &Position::<false>, self, &options.into(), Some(out))
            .and(Ok(out))
    }

    /// The results of [`amax_with`](Self::amax_with) and [`argmax_with`](Self::argmax_with), from
    /// one pass. This is PyTorch's `max(dim)`.
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[1, 7, 7, 4, 2, 0], [2, 3])?;
    /// let (values, indices) = x.max_dim(1)?;
    /// assert_eq!(values.to_vec::<i32>()?, [7, 4]);
    /// assert_eq!(indices.to_vec::<i64>()?, [1, 0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn max_dim(&self, options: impl Into<ReduceOptions>) -> Result<(Tensor, Tensor)> {
        Op::new("max").call(ValueAndPosition::<true>(options.into()), self)
    }

    /// The results of [`amin_with`](Self::amin_with) and [`argmin_with`](Self::argmin_with), from
    /// one pass. This is PyTorch's `min(dim)`.
    #[track_caller]
    pub fn min_dim(&self, options: impl Into<ReduceOptions>) -> Result<(Tensor, Tensor)> {
        Op::new("min").call(ValueAndPosition::<false>(options.into()), self)
    }
}

pub(super) struct Position<const GREATEST: bool>;

impl<const GREATEST: bool> Reduction for Position<GREATEST> {
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)> {
        let groups = Groups::new(op, input, options)?;
        if groups.dtype() == ScalarType::Bool {
            return Err(op.unsupported(ScalarType::Bool));
        }
        Ok((ScalarType::Long, groups))
    }

    fn of_no_elements(&self) -> Option<f64> {
        None
    }

    fn derive(&self, d: &mut Derivatives<'_>, _: Reduced) {
        d.constant();
    }

    fn gives_indices(&self) -> bool {
        true
    }

    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        dispatch!(op, compared_in(plan.input.dtype()), [Int, Long, Float, Double], T => {
            cpu::run(op, plan, Best::<T, GREATEST>::default())
        })
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        use crate::ir::Combine::{Max, Min};
        let (class, combine) = if GREATEST { ("Best<true>", Max) } else { ("Best<false>", Min) };
        GPU.run_as(op, plan, class, 0.0, Some(combine))
    }
}

/// The greatest or the least elements together with their indices.
struct ValueAndPosition<const GREATEST: bool>(ReduceOptions);

impl<const GREATEST: bool> Primitive for ValueAndPosition<GREATEST> {
    type Inputs<'a> = &'a Array;
    type Output = (Array, Array);

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<(Array, Array)> {
        let groups = Groups::new(op, input, &self.0)?;
        let sizes = groups.result_sizes();
        let values = op.empty(&sizes, groups.dtype(), input.device())?;
        let indices = op.empty(&sizes, ScalarType::Long, input.device())?;
        compute(op, &Position::<GREATEST>, &groups, Some(&values), Some(&indices))?;
        Ok((values, indices))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let reduced = Reduced::new(d.sizes(0), &self.0);
        d.of(0, [Keep::Output(1)], move |grad, [indices]| {
            let is_chosen = reduced.positions(grad.device())?.eq(reduced.restore(indices))?;
            crate::r#where(&is_chosen, reduced.restore(grad), 0)
        });
    }
}

/// The greatest or the least element, and its first position.
#[derive(Default)]
struct Best<T, const GREATEST: bool>(PhantomData<T>);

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

    /// The values and their rows are kept apart, so that each fills vectors.
    #[inline(always)]
    fn fold_columns<'a>(
        &self,
        states: &mut [Self::State],
        row: impl Fn(usize) -> &'a [T],
        rows: usize,
        first: usize,
    ) where
        T: 'a,
    {
        const WIDTH: usize = 256;
        for (left, states) in (0..).step_by(WIDTH).zip(states.chunks_mut(WIDTH)) {
            let (mut best, mut winners) = ([T::worst::<GREATEST>(); WIDTH], [0_u32; WIDTH]);
            for at in 0..rows {
                for ((best, winner), &x) in best.iter_mut().zip(&mut winners).zip(&row(at)[left..])
                {
                    let wins = x.beats::<GREATEST>(*best);
                    (*best, *winner) = (
                        select_unpredictable(wins, x, *best),
                        select_unpredictable(wins, at as u32, *winner),
                    );
                }
            }
            for (state, (best, winner)) in states.iter_mut().zip(best.into_iter().zip(winners)) {
                *state = self.merge(*state, (best, first + winner as usize));
            }
        }
    }
}

#[cfg(feature = "cuda")]
pub(super) static GPU: Reducers = reducers!(HIP, COMPUTE, ["Best<true>", "Best<false>"]);

#[cfg(feature = "cuda")]
const HIP: &str = r"
// Whether `a` is strictly better than `b`. NaN is both the greatest and the least.
template <bool Greatest> ATEN_INLINE bool beats(Wide a, Wide b) {
  return !(Greatest ? a <= b : a >= b) && !is_nan(b);
}

// The greatest or the least element, and its first position.
template <bool Greatest> struct Best {
  struct State {
    Wide value;
    int64_t position;
  };
  double parameter;

  // If no element beats this, they are all equal, and the first is the answer.
  static ATEN_INLINE State identity() { return {Greatest ? lowest<Wide>() : highest<Wide>(), 0}; }
  static ATEN_INLINE State merge(State a, State b) {
    if (beats<Greatest>(a.value, b.value)) return a;
    return beats<Greatest>(b.value, a.value) || b.position < a.position ? b : a;
  }
  template <int N> ATEN_INLINE State absorb(State state, const Batch<N>& batch) const {
    int winner = -1;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (beats<Greatest>(batch.values[i], state.value)) state.value = batch.values[i], winner = i;
    }
    if (winner >= 0) state.position = batch.first + winner * batch.step;
    return state;
  }
  ATEN_INLINE Wide finish(State state) const { return state.value; }
};

template <bool Greatest> constexpr bool has_position<Best<Greatest>> = true;
";
