//! Random numbers as the compiler takes them. Each element keeps its counter, wherever it is computed.

use philox::cuda::{Dropout, Transform};

use super::dropout::MASKED_SCALE;
use super::reserve::PhiloxReservation;
use crate::ScalarType::{self, Bool, Long};
use crate::array::Array;
use crate::gpu::cpp_type;
use crate::ir::{Element, Extent, Id, Index, Kind, Loop};

impl PhiloxReservation<'_> {
    /// A value from `distribution` of philox.h, at a subsequence, a block of it and a lane of that. The
    /// blocks start `ahead` words in.
    fn draw(
        &self,
        body: &mut Loop,
        (distribution, dtype, parameters): (&str, ScalarType, [u64; 3]),
        ahead: u64,
        counters: [Index; 3],
    ) -> Option<Id> {
        let (base, offset) = self.cell_and_offset()?;
        let word =
            |at| Kind::Load(Element { base, width: 8, index: Index::default() + at, reach: None });
        let constants =
            [offset.wrapping_add(ahead)].into_iter().chain(parameters).map(Kind::Constant);
        let kinds =
            [word(0), word(1)].into_iter().chain(constants).chain(counters.map(Kind::Number));
        let inputs = Vec::from_iter(kinds.map(|kind| body.push(kind, Long, &[])));
        let text = format!(
            "philox::lane_of(philox::{distribution}(philox::Parameters{{{{uint64_t($3), uint64_t($4), \
             uint64_t($5)}}}}), philox::block($0, $6, (uint64_t($1) + $2) / 4 + $7), $8)"
        );
        Some(body.push(Kind::Formula(text.into()), dtype, &inputs))
    }

    /// What fill.hip does to a contiguous array, on a grid of `threads`.
    pub(super) fn describe_fill(
        &self,
        out: &Array,
        transform: Transform,
        threads: u32,
        ahead: u64,
    ) -> Option<Loop> {
        let mut body = Loop::new(out.numel());
        let [turn, thread] = body.position().div_mod(threads.into());
        let [block, lane] = turn.div_mod(if transform.is_wide() { 2 } else { 4 });
        let name = format!("{}<{}>", transform.name(), cpp_type(out.dtype())?);
        let distribution = (&*name, out.dtype(), transform.parameters());
        let value = self.draw(&mut body, distribution, ahead, [thread, block, lane])?;
        body.store(out, body.position(), value, Extent::Each);
        Some(body)
    }

    /// What dropout.hip does to dense arrays.
    pub(super) fn describe_dropout(
        &self,
        plan: Dropout,
        width: i64,
        (out, mask): (&Array, Option<&Array>),
        x: &Array,
    ) -> Option<Vec<Loop>> {
        let (mut body, wide) = (Loop::new(x.numel()), x.dtype().op_math());
        let [piece, within] = body.position().div_mod(width);
        let [turn, thread] = piece.div_mod(plan.grid().threads().into());
        let [block, lane] = (turn * if width == 2 { 4 } else { width } + within).div_mod(4);
        let distribution = ("Bernoulli<bool>", Bool, [plan.threshold().into(), 0, 0]);
        let kept = self.draw(&mut body, distribution, 0, [thread, block, lane])?;
        let of_mask = mask.map(|mask| {
            let mut body = body.clone();
            body.store(mask, body.position(), kept, Extent::Each);
            body
        });
        let inputs = [kept, body.load(x, body.position(), wide), body.constant(plan.scale(), wide)];
        let value = body.push(Kind::Call(MASKED_SCALE.function.callee()), x.dtype(), &inputs);
        body.store(out, body.position(), value, Extent::Each);
        Some([body].into_iter().chain(of_mask).collect())
    }
}
