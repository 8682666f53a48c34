//! Makes one launch of loops that do not depend on each other: of small ones, and of products.
//!
//! Such a step waits until some other needs it. It then takes along those that are waiting too, and those a
//! little further on that could already run. Steps that wait for different collectives stay apart, so that work
//! which needs none can run beside them.

use std::collections::BTreeMap;
use std::mem;

use hip_rt::Work;
use rustc_hash::FxHashMap;

use crate::compile::program::{Program, Role, Step};
use crate::ir::{Loop, Use};

/// A step that moves more bytes takes longer than its launch does.
const SMALL: u64 = 4 << 20;
/// The most steps in a bundle, and how far on it looks for them.
const MOST: usize = 32;
const AHEAD: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    Waiting,
    Done,
}

pub(in crate::compile) fn small_steps(program: &mut Program) {
    let (after, count) = (dependencies(program), program.steps.len());
    let can_wait = Vec::from_iter(program.steps.iter().map(can_wait));
    // For each step, the last call of a channel that it is or comes after.
    let mut awaited = Vec::<Option<usize>>::new();
    for (at, step) in program.steps.iter().enumerate() {
        let own = step.work.as_ref().is_some_and(Work::is_channel_call).then_some(at);
        awaited
            .push(own.or_else(|| after[at].iter().filter_map(|&earlier| awaited[earlier]).max()));
    }
    let mut steps = Vec::from_iter(mem::take(&mut program.steps).into_iter().map(Some));
    let (mut states, mut waiting) = (vec![State::Unseen; count], Vec::new());
    for at in 0..=count {
        if states.get(at).is_some_and(|&state| state != State::Unseen) {
            continue;
        }
        let is_needed = after
            .get(at)
            .is_none_or(|all| all.iter().any(|&earlier| states[earlier] == State::Waiting));
        if is_needed || waiting.len() == MOST {
            let is_ready = |&later: &usize| {
                can_wait[later]
                    && states[later] == State::Unseen
                    && after[later].iter().all(|&own| states[own] == State::Done)
            };
            let room = MOST - waiting.len();
            waiting.extend((at + 1..count.min(at + AHEAD)).filter(is_ready).take(room));
            waiting.iter().for_each(|&own| states[own] = State::Done);
            let mut bundles = BTreeMap::<_, Vec<Step>>::new();
            for (own, step) in waiting.drain(..).filter_map(|own| Some((own, steps[own].take()?))) {
                bundles
                    .entry((awaited[own], step.loops.iter().any(Loop::is_product)))
                    .or_default()
                    .push(step);
            }
            program.steps.extend(bundles.into_values().filter_map(merged));
        }
        if at < count && can_wait[at] {
            states[at] = State::Waiting;
            waiting.push(at);
        } else if at < count {
            states[at] = State::Done;
            program.steps.extend(steps[at].take());
        }
    }
}

fn can_wait(step: &Step) -> bool {
    let bytes = step
        .loops
        .iter()
        .flat_map(|body| body.elements().map(|(element, _)| body.bytes_of(element)));
    step.role == Role::Loops
        && (step.loops.iter().all(Loop::is_product) || bytes.sum::<u64>() <= SMALL)
}

fn merged(steps: Vec<Step>) -> Option<Step> {
    steps.into_iter().reduce(|mut first, next| {
        first.work = None;
        first.loops.extend(next.loops);
        first
    })
}

/// For each step, enough of the earlier ones to come after all that it conflicts with.
fn dependencies(program: &Program) -> Vec<Vec<usize>> {
    /// A write to a region with more uses than this comes after them all, and stands for them from then on.
    const MANY: usize = 16;
    let (mut histories, mut barrier) = (FxHashMap::<u64, [Vec<(Use, usize)>; 2]>::default(), None);
    let of_step = |(at, step): (usize, &Step)| {
        let mut after = Vec::from_iter(barrier);
        if step.is_barrier() {
            after.extend(barrier.replace(at).unwrap_or(0)..at);
        }
        for mut own in step.uses() {
            let [reads, writes] = histories.entry(program.regions.of(own.base)).or_default();
            if own.writes && reads.len() + writes.len() > MANY {
                after.extend(reads.drain(..).chain(writes.drain(..)).map(|(_, earlier)| earlier));
                own.bytes = 0..u64::MAX;
            }
            let earlier = writes.iter().chain(reads.iter().take_while(|_| own.writes));
            after.extend(
                earlier.filter(|(other, _)| other.overlaps(&own)).map(|(_, earlier)| earlier),
            );
            if own.writes { writes } else { reads }.push((own, at));
        }
        after.retain(|&earlier| earlier != at);
        after
    };
    program.steps.iter().enumerate().map(of_step).collect()
}
