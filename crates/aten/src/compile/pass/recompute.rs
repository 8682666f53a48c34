//! Computes a large element-wise result again for its late readers, so that it takes no memory meanwhile.
//!
//! It does so only where a loop beside those readers loads the same inputs, as an activation's derivative
//! does. The two then join, and all that it costs is one more write.

use c10_cuda::Draft;
use hip_rt::Result;
use rustc_hash::FxHashMap;

use super::join::WINDOW;
use super::users::{HORIZON, Users};
use crate::compile::program::{Program, Role, Step, is_temporary};
use crate::ir::Loop;

/// The fewest steps for which a result must lie unused.
const PAUSE: usize = 4;

pub(in crate::compile) fn large_values(
    program: &mut Program,
    draft: &mut Draft<'_>,
    least_bytes: usize,
) -> Result<()> {
    let (users, mut again) = (Users::of(program), Vec::new());
    for at in (0..program.steps.len()).rev() {
        let [body] = &program.steps[at].loops[..] else { continue };
        let Some(late) = place(program, &users, (at, body), least_bytes) else { continue };
        let (mut body, node) = (body.clone(), program.steps[at].node);
        let old = body.stores[0].element.base;
        let new = draft.placeholder(program.regions.placeholder(old).len())?;
        program.regions.add(new.clone());
        body.stores[0].element.base = new.address();
        let homes = FxHashMap::from_iter([(old, new)]);
        users.since(old, late).for_each(|reader| program.steps[reader].relocate(&homes));
        again.push((late, Step { node, work: None, loops: vec![body], role: Role::Late }));
    }
    let old = program.steps.drain(..).enumerate();
    let mut all = Vec::from_iter(again.into_iter().rev().chain(old));
    all.sort_by_key(|(at, _)| *at);
    program.steps = all.into_iter().map(|(_, step)| step).collect();
    Ok(())
}

/// The step before which the loop of step `at` should run again.
fn place(
    program: &Program,
    users: &Users,
    (at, body): (usize, &Loop),
    least_bytes: usize,
) -> Option<usize> {
    let [store] = &body.stores[..] else { return None };
    let (base, bytes) = (store.element.base, body.bytes_of(&store.element));
    let is_plain = body.row.is_none() && body.checks.is_none() && is_temporary(base);
    if !is_plain || bytes < least_bytes as u64 || users.writers(base).len() > 1 {
        return None;
    }
    let readers = Vec::from_iter(users.since(base, at + 1).take(HORIZON));
    let &[early, late] = readers.array_windows().max_by_key(|[early, late]| late - early)?;
    // Inputs far smaller than the result are as good as free.
    let inputs = Vec::from_iter(body.loads().filter(|(_, input)| body.bytes_of(input) > bytes / 8));
    let loads_all = |other: &Loop| {
        other.count == body.count
            && inputs.iter().all(|(_, input)| other.loads().any(|(_, own)| own == *input))
    };
    let mut near =
        late.saturating_sub(WINDOW / 2).max(early + 1)..program.steps.len().min(late + WINDOW / 2);
    let late = near.find(|&other| program.steps[other].loops.iter().any(loads_all))?.min(late);
    let is_unchanged =
        body.uses().all(|own| own.writes || users.leave_alone(program, &own, at + 1..late));
    (late - early > PAUSE && is_unchanged).then_some(late)
}
