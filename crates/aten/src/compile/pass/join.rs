//! Joins a loop to an earlier one over the same positions, whose result it reads or whose input it shares.
//!
//! The joined loop has the stores of both. This is what fuses a value that has several readers, such as a
//! residual sum and its normalisation.

use std::mem;

use super::is_manageable;
use super::users::HORIZON;
use crate::compile::program::{Program, Role, Step};
use crate::ir::{Element, Found, Kind, Loop, Store};

/// How many steps back a loop may move. Further on, its result would take memory for too long.
pub(super) const WINDOW: usize = 16;

pub(in crate::compile) fn neighbours(program: &mut Program) {
    let mut done = Vec::<Step>::new();
    for mut step in mem::take(&mut program.steps) {
        let (count, mut loops) = (step.loops.len(), Vec::<Loop>::new());
        for body in mem::take(&mut step.loops) {
            let mut siblings = loops.iter_mut();
            match siblings.find_map(|first| Some((joined(first, &body, true)?, first))) {
                Some((both, first)) => *first = both,
                None => loops.push(body),
            }
        }
        loops.retain(|body| step.role == Role::Late || !move_back(&mut done, body));
        if loops.len() == count {
            step.loops = loops
        } else {
            step.rewrite(loops)
        }
        done.extend((count == 0 || !step.loops.is_empty()).then_some(step));
    }
    program.steps = done;
}

/// Joins `body` to a loop of one of the last steps, if it can.
fn move_back(steps: &mut [Step], body: &Loop) -> bool {
    let (uses, mut seen) = (Vec::from_iter(body.uses()), 0);
    for step in steps.iter_mut().rev().take(WINDOW).take_while(|step| !step.is_barrier()) {
        let may_conflict =
            step.uses().iter().any(|own| uses.iter().any(|other| own.conflicts_with(other)));
        let conflicts = |at: &usize| may_conflict && conflict(&step.loops[*at], body, |_, _| false);
        let before = Vec::from_iter((0..step.loops.len()).filter(conflicts));
        let candidates = match before[..] {
            [] => 0..step.loops.len(),
            [only] => only..only + 1,
            _ => return body.parts().is_some() && join_all(step, &before, body),
        };
        for at in candidates {
            if let Some(both) = joined(&step.loops[at], body, false) {
                (step.loops[at], step.work) = (both, None);
                return true;
            }
        }
        seen += step.loops.len();
        if !before.is_empty() || (may_conflict && step.loops.is_empty()) || seen >= HORIZON {
            return false;
        }
    }
    false
}

/// Whether one of the two may store what the other uses, apart from the pairs of elements that are `excused`.
fn conflict(first: &Loop, second: &Loop, excused: impl Fn(&Element, &Element) -> bool) -> bool {
    [(first, second), (second, first)].into_iter().any(|(writer, other)| {
        writer.stores.iter().any(|store| {
            let written = store.element.use_as(true);
            other.elements().any(|(element, _)| {
                let locate = || Some(writer.footprint(store)?.locate(element, other.count));
                written.overlaps(&element.use_as(false))
                    && !excused(&store.element, element)
                    && !matches!(locate(), Some(Found::Outside))
            })
        })
    })
}

/// One loop that does what `first` and then `second` do. The loops of one step are `independent`.
fn joined(first: &Loop, second: &Loop, independent: bool) -> Option<Loop> {
    if let (Some(length), None) = (first.row, second.row)
        && second.count == first.count / length
        && first.has(Kind::spans_row)
    {
        return joined(first, &second.widened(length), independent);
    }
    if second.parts().is_some() && second.count > first.count && !independent {
        return joined(first, &side_by_side(first, second)?, false);
    }
    fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.zip(b).is_none_or(|(a, b)| a == b)
    }
    let is_same = |a: &Element, b: &Element| a == b && a.reach.is_none();
    // Interleaved parts of one tensor would otherwise be written in turn.
    let shares_storage =
        |own: &Store| second.stores.iter().any(|other| own.element.base == other.element.base);
    let fits = first.count == second.count
        && agree(first.row, second.row)
        && agree(first.checks, second.checks)
        && agree(first.parts(), second.parts())
        && (first
            .elements()
            .any(|(own, _)| second.elements().any(|(other, _)| is_same(own, other)))
            || (!independent && first.stores.iter().any(shares_storage)));
    if !fits || (!independent && conflict(first, second, is_same)) {
        return None;
    }
    let mut both = Loop { row: first.row.or(second.row), ..first.clone() };
    both.append(second, None, |_, _, load| {
        first.stores.iter().find(|store| is_same(&store.element, load)).map(|store| store.value)
    });
    both.prune();
    is_manageable(&both).then_some(both)
}

/// Joins a sum down columns to the loops of one step that each write some of them.
fn join_all(step: &mut Step, numbers: &[usize], sum: &Loop) -> bool {
    let mut all = Loop::new(step.loops[numbers[0]].count);
    for part in numbers.iter().map(|&at| &step.loops[at]) {
        if (part.count, part.row, part.checks) != (all.count, None, None) {
            return false;
        }
        all.append(part, None, |_, _, _| None);
    }
    let Some(both) = joined(&all, sum, false) else { return false };
    numbers.iter().rev().for_each(|&at| _ = step.loops.remove(at));
    step.loops.push(both);
    step.work = None;
    true
}

/// A sum down the columns of what `first` concatenates, as one loop with a sum for each part.
fn side_by_side(first: &Loop, sum: &Loop) -> Option<Loop> {
    let footprints = Vec::from_iter(first.stores.iter().filter_map(|store| first.footprint(store)));
    let (mut uncut, mut all) = (vec![sum.clone()], Loop::new(first.count));
    while let Some(part) = uncut.pop() {
        if part.count == first.count {
            all.row = part.row;
            all.append(&part, None, |_, _, _| None);
            continue;
        }
        let mut places = footprints
            .iter()
            .flat_map(|own| part.loads().map(|(_, load)| own.locate(load, part.count)));
        let sides = places.find_map(|place| {
            if let Found::Across(cut) = place { part.split_columns(cut) } else { None }
        });
        uncut.extend(sides?);
    }
    Some(all)
}
