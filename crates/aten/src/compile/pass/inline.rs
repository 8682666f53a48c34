//! Moves a loop into the loops that read its result, so that the result is never stored.
//!
//! This is what sees through views, broadcasts and concatenations. It follows one store down the program
//! until others have overwritten it. Each reader on the way takes the computation in. The part that some
//! reader cannot take, or that is seen after the graph, is still stored.

use std::mem;

use super::substitute::{Piece, Reader};
use super::users::{HORIZON, Users};
use crate::compile::program::{Program, Reason, Step, is_temporary};
use crate::ir::{Element, Footprint, Found, Loop, Use};

/// The most pieces that one loop is cut into.
const PIECES: usize = 8;
/// Up to this many positions, computing a value again takes less time than a launch.
const FEW: i64 = 1 << 14;
/// Inputs of more bytes than this, and than their result, are not kept for a reader that is this far on.
const LARGE: u64 = 1 << 20;
const FAR: usize = 32;

/// Goes through the loops in order. Those that have rows are left alone unless `with_rows`.
pub(in crate::compile) fn producers(program: &mut Program, with_rows: bool) {
    let mut users = Users::of(program);
    for at in 0..program.steps.len() {
        // A reader of a long concatenation would fall into too many pieces.
        let splits = if program.steps[at].loops.len() <= PIECES / 2 { PIECES } else { 0 };
        for number in (0..program.steps[at].loops.len()).rev() {
            let producer = &program.steps[at].loops[number];
            if producer.row.is_some() && !with_rows {
                continue;
            }
            let node = producer.nodes.last().copied().unwrap_or_default();
            match Trace::follow(program, &users, (at, producer), splits) {
                Ok((kept, edits)) => {
                    program.reasons.remove(&node);
                    if let Some(kept) = kept {
                        let mut loops = mem::take(&mut program.steps[at].loops);
                        loops.splice(number..=number, kept);
                        program.steps[at].rewrite(loops);
                    }
                    for (reader, loops) in edits {
                        program.steps[reader].rewrite(loops);
                        users.note(program, reader);
                    }
                }
                Err(reason) => _ = program.reasons.insert(node, reason),
            }
        }
    }
    program.tidy();
}

/// What is left of the producer, unless that is all of it, and the new loops of its readers.
type Outcome = (Option<Vec<Loop>>, Vec<(usize, Vec<Loop>)>);

/// One store's way down the program.
struct Trace<'a> {
    program: &'a Program,
    users: &'a Users,
    at: usize,
    producer: &'a Loop,
    /// The parts that memory would still hold, and that nothing has needed to find there.
    open: Vec<Piece>,
    /// The parts that must be stored, and the first reason.
    kept: Vec<Loop>,
    reason: Option<Reason>,
    edits: Vec<(usize, Vec<Loop>)>,
    /// How many of its positions the readers would compute.
    positions: i64,
    only_products: bool,
}

impl<'a> Trace<'a> {
    fn follow(
        program: &'a Program,
        users: &'a Users,
        (at, producer): (usize, &'a Loop),
        splits: usize,
    ) -> Result<Outcome, Reason> {
        if producer.checks.is_some() {
            return Err(Reason("it checks each of its indices", None));
        }
        let whole = Piece::new(producer.clone())
            .ok_or(Reason("it is a partial sum, or has no plain layout", None))?;
        let (base, open) = (producer.stores[0].element.base, vec![whole]);
        let (kept, edits) = (Vec::new(), Vec::new());
        let mut trace = Self {
            program,
            users,
            at,
            producer,
            open,
            kept,
            reason: None,
            edits,
            positions: 0,
            only_products: true,
        };
        let mut end = (!is_temporary(base)).then_some("it is seen outside the graph");
        let mut seen = 0;
        for later in users.since(program.regions.of(base), at + 1) {
            if trace.open.is_empty() || (end.is_some() && users.has_barrier(at..later + 1)) {
                break;
            } else if seen >= HORIZON {
                end = Some("it has very many readers");
                break;
            }
            seen += program.steps[later].loops.len().max(1);
            trace.read(later, splits);
            trace.overwrite(&program.steps[later]);
        }
        if let Some(why) = end {
            trace.keep(&producer.stores[0].element.use_as(false), Reason(why, None));
        }
        trace.judge()
    }

    /// Lets a step take the computation in, or else keeps what it reads.
    fn read(&mut self, at: usize, splits: usize) {
        let step = &self.program.steps[at];
        let mut reader = Reader::new(&self.open, splits.saturating_sub(step.loops.len()));
        let taken = match step.loops.is_empty() {
            true => Err("it is needed in memory by"),
            false => step.loops.iter().try_for_each(|body| reader.add(body)),
        };
        let (positions, loops) = (reader.positions(), reader.loops);
        match taken
            .and_then(|()| if positions == 0 { Ok(()) } else { self.check_inputs(at, &loops) })
        {
            Ok(()) if positions == 0 => {}
            Ok(()) => {
                self.positions += positions;
                self.only_products &=
                    loops.iter().all(|(body, has_changed)| !has_changed || body.is_product());
                self.edits.push((at, loops.into_iter().map(|(body, _)| body).collect()));
            }
            Err(why) => {
                let reads =
                    step.uses().into_iter().filter(|own| !own.writes || step.loops.is_empty());
                reads.for_each(|read| self.keep(&read, Reason(why, Some(step.node))));
            }
        }
    }

    /// Checks that the producer's inputs are the same for the new loops of step `at`, and worth keeping until then.
    fn check_inputs(&self, at: usize, loops: &[(Loop, bool)]) -> Result<(), &'static str> {
        let reads = Vec::from_iter(self.producer.uses().filter(|own| !own.writes));
        let is_input = |element: &Element| reads.iter().any(|read| read.base == element.base);
        let stores = Vec::from_iter(
            loops.iter().flat_map(|(body, _)| &body.stores).map(|store| store.element.use_as(true)),
        );
        let is_safe = |body: &Loop, load: &Element| {
            body.stores.iter().any(|store| store.element == *load && load.reach.is_none())
                || !stores.iter().any(|store| store.overlaps(&load.use_as(false)))
        };
        let mut changed = loops.iter().filter(|(_, has_changed)| *has_changed);
        if !reads.iter().all(|read| self.users.leave_alone(self.program, read, self.at + 1..at))
            || !changed.all(|(body, _)| {
                body.loads().all(|(_, load)| !is_input(load) || is_safe(body, load))
            })
        {
            return Err("its inputs change before the end of");
        }
        let is_dear = self.input_bytes(is_temporary) > self.result_bytes().max(LARGE);
        if at - self.at > FAR && is_dear {
            Err("it is smaller than its inputs, and is kept for")
        } else {
            Ok(())
        }
    }

    /// Forgets what a step's stores set anew.
    fn overwrite(&mut self, step: &Step) {
        for (body, store) in
            step.loops.iter().flat_map(|body| body.stores.iter().map(move |store| (body, store)))
        {
            let footprint = body.footprint(store);
            footprint.iter().for_each(|footprint| _ = self.take(footprint));
            // What is not known to lie apart from it may be mixed with its elements.
            let is_apart = |piece: &Piece| match &footprint {
                Some(footprint) => matches!(piece.lies_in(footprint), Found::Outside),
                None => !piece.overlaps(&store.element.use_as(true)),
            };
            self.keep_unless(is_apart, Reason("it is partly overwritten by", Some(step.node)));
        }
    }

    /// Takes out the open parts that are known to lie inside a footprint.
    fn take(&mut self, footprint: &Footprint) -> Vec<Piece> {
        let (mut unsorted, mut inside) = (mem::take(&mut self.open), Vec::new());
        while let Some(piece) = unsorted.pop() {
            match piece.lies_in(footprint) {
                Found::Inside(_) => inside.push(piece),
                Found::Across(cut)
                    if unsorted.len() + self.open.len() + self.kept.len() < PIECES =>
                {
                    match piece.body.split(cut).map(|sides| sides.map(Piece::new)) {
                        Some([Some(first), Some(second)]) => unsorted.extend([first, second]),
                        _ => self.open.push(piece),
                    }
                }
                _ => self.open.push(piece),
            }
        }
        inside
    }

    /// Keeps the parts that a use may touch. Only a product is cut for that, as the rest costs it as much again.
    fn keep(&mut self, used: &Use, reason: Reason) {
        if self.producer.is_product()
            && let Some(footprint) =
                Footprint::of_bytes(&used.bytes, &self.producer.stores[0].element)
        {
            for piece in self.take(&footprint) {
                self.kept.push(piece.body);
                self.reason.get_or_insert(reason);
            }
        }
        self.keep_unless(|piece| !piece.overlaps(used), reason);
    }

    fn keep_unless(&mut self, is_apart: impl Fn(&Piece) -> bool, reason: Reason) {
        for piece in self.open.extract_if(.., |piece| !is_apart(piece)) {
            self.kept.push(piece.body);
            self.reason.get_or_insert(reason);
        }
    }

    fn input_bytes(&self, counts: impl Fn(u64) -> bool) -> u64 {
        let inputs = self.producer.loads().filter(|(_, element)| counts(element.base));
        inputs.map(|(_, element)| self.producer.bytes_of(element)).sum()
    }

    fn result_bytes(&self) -> u64 {
        self.producer.bytes_of(&self.producer.stores[0].element)
    }

    /// Whether the edits are right, and save more than they cost.
    fn judge(self) -> Result<Outcome, Reason> {
        let (producer, kept) =
            (self.producer, self.kept.iter().map(|body| body.count).sum::<i64>());
        if let Some(reason) = self.reason {
            let is_constant = producer.loads().next().is_none() && producer.cost() == 0;
            let result = producer.stores[0].element.use_as(true);
            let is_in_place = producer.uses().any(|own| !own.writes && own.overlaps(&result));
            if self.edits.is_empty() || is_in_place || (kept == producer.count && !is_constant) {
                return Err(reason);
            }
        }
        let is_free = producer.cost() <= 2 && self.input_bytes(|_| true) <= self.result_bytes();
        let is_small = self.positions <= FEW
            && self.edits.len() == 1
            && producer.row.is_none()
            && !self.only_products;
        // Each row of a product can normalize the one vector while it waits for its weights.
        let is_prologue =
            self.only_products && producer.row == Some(producer.count) && !producer.is_product();
        if self.positions + kept <= producer.count || is_free || is_small || is_prologue {
            Ok(((kept < producer.count).then_some(self.kept), self.edits))
        } else {
            Err(Reason("its readers would compute it several times", None))
        }
    }
}

impl Piece {
    fn lies_in(&self, footprint: &Footprint) -> Found {
        footprint.locate(&self.body.stores[0].element, self.body.count)
    }

    fn overlaps(&self, used: &Use) -> bool {
        self.body.stores[0].element.use_as(true).overlaps(used)
    }
}
