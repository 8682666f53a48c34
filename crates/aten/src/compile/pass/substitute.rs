//! Computing a producer's values in the loop that would load them.

use rustc_hash::FxHashSet;

use super::is_manageable;
use crate::ir::{Extent, Footprint, Found, Id, Index, Loop};

/// From this many positions, how a loop goes through memory matters more than a launch does.
const MANY: i64 = 1 << 18;

/// A loop with one store, or a part of one, and the elements that it sets.
pub(super) struct Piece {
    pub(super) body: Loop,
    pub(super) footprint: Footprint,
}

impl Piece {
    pub(super) fn new(body: Loop) -> Option<Self> {
        let [store] = &body.stores[..] else { return None };
        Some(Self { footprint: body.footprint(store)?, body })
    }
}

/// The loops of one step, as they become.
pub(super) struct Reader<'a> {
    pieces: &'a [Piece],
    /// How many more times one may be split.
    splits: usize,
    /// Each with whether it has changed.
    pub(super) loops: Vec<(Loop, bool)>,
    /// The distinct ways in which they compute a piece: its number, and their own count and its position.
    evaluations: FxHashSet<(usize, i64, Index)>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(pieces: &'a [Piece], splits: usize) -> Self {
        Self { pieces, splits, loops: Vec::new(), evaluations: FxHashSet::default() }
    }

    /// How many of the producer's positions they compute in all.
    pub(super) fn positions(&self) -> i64 {
        self.evaluations.iter().map(|(_, count, _)| count).sum()
    }

    /// Adds `body` with no load of the pieces left in it, or says why it cannot be.
    pub(super) fn add(&mut self, body: &Loop) -> Result<(), &'static str> {
        const SCATTERED: &str = "it is read in a pattern that cannot be traced back, by";
        let (mut found, mut row) = (Vec::<(Id, usize, Index)>::new(), body.row);
        for (id, element) in body.loads() {
            for (number, Piece { body: producer, footprint }) in self.pieces.iter().enumerate() {
                let place = match footprint.locate(element, body.count) {
                    Found::Outside => continue,
                    Found::Inside(place) => place,
                    Found::Across(cut) if self.splits > 0 => {
                        self.splits -= 1;
                        return body
                            .split(cut)
                            .ok_or(SCATTERED)?
                            .iter()
                            .try_for_each(|side| self.add(side));
                    }
                    _ => return Err(SCATTERED),
                };
                let position = match (producer.row, producer.stores[0].extent) {
                    (None, _) if is_slow(producer, &place, body.count) => {
                        return Err("it is read across its rows, by");
                    }
                    (None, _) => Some(place),
                    (Some(length), _) if row.is_some_and(|own| own != length) => None,
                    (Some(length), Extent::Row) if place.is_even_along(body.count, length) => {
                        Some(place * length + body.position().remainder(length))
                    }
                    (Some(length), Extent::Row)
                        if row.is_none() && body.count < (1 << 40) / length =>
                    {
                        return self.add(&body.widened(length));
                    }
                    (Some(_), Extent::Row) => None,
                    (Some(length), _) => {
                        let [line, column] = place.div_mod(length);
                        let is_along = line.is_even_along(body.count, length);
                        (is_along && column == body.position().remainder(length)).then_some(place)
                    }
                };
                found.push((id, number, position.ok_or("its rows are not those of")?));
                row = row.or(producer.row);
            }
        }
        if found.is_empty() {
            self.loops.push((body.clone(), false));
            return Ok(());
        }
        let mut new = Loop { row, ..Loop::new(body.count) };
        new.append(body, None, |new, id, _| {
            let (_, number, position) = found.iter().find(|(load, ..)| *load == id)?;
            let producer = &self.pieces[*number].body;
            Some(new.import(producer, Some(position), |_, _, _| None)[producer.stores[0].value])
        });
        new.prune();
        self.evaluations
            .extend(found.into_iter().map(|(_, number, position)| (number, body.count, position)));
        let fits = is_manageable(&new);
        self.loops.push((new, true));
        fits.then_some(()).ok_or("one kernel would be too large with")
    }
}

/// Whether several loads would stride through memory, where only one does now.
fn is_slow(producer: &Loop, place: &Index, count: i64) -> bool {
    count > MANY && place.first_step().abs() > 1 && producer.loads().count() > 1
}
