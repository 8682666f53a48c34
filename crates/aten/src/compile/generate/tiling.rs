//! [`Tiling`], how a loop's positions are dealt out to threads.

use hip_rt::DeviceProperties;

use crate::gpu::VECTOR_BYTES;
use crate::ir::{Element, Extent, Id, Index, Kind, Loop, Variable};

/// The threads of a block, unless a row needs more. A block that sums down columns has more, and so fewer parts.
const THREADS: i64 = 256;
const SUMMING_THREADS: i64 = 512;
const MOST_THREADS: i64 = 1024;
/// A product has few rows, which spread more evenly over the multiprocessors in smaller blocks.
const PRODUCT_THREADS: i64 = 128;
/// The elements of each value that a thread keeps in its registers: with no rows, of a row, and of a row whose
/// threads do several sums, one of them down the columns.
const HELD_OF_RUN: i64 = 16;
const HELD_OF_ROW: i64 = 24;
const HELD_WITH_SUMS: i64 = 12;
/// From so many elements in its matrix, a product's threads each take two rows.
const LARGE_PRODUCT: i64 = 1 << 22;

/// As the parameters of `Run` and `Rows` in fused.h.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub(super) lanes: i64,
    pub(super) pieces: i64,
    /// The threads that hold a row, if there are rows.
    pub(super) width: Option<i64>,
    pub(super) rows: i64,
    pub(super) columns: i64,
    /// The fewest that a block can have.
    pub(super) threads: i64,
}

impl Tiling {
    pub(super) fn new(body: &Loop, device: &DeviceProperties) -> Self {
        let length = body.row.unwrap_or(body.count);
        let rows = body.count / length;
        let with = |lanes| Self {
            lanes,
            pieces: 1,
            width: None,
            rows,
            columns: length / lanes,
            threads: THREADS,
        };
        let fits = |tiling: &Self| length % tiling.lanes == 0 && tiling.suits(body);
        let tiling @ Self { lanes, columns, .. } =
            [8, 4, 2].map(with).into_iter().find(fits).unwrap_or(with(1));
        let enough = i64::from(device.multiprocessors()) * 2 * THREADS;
        if body.row.is_none() {
            // More loads in flight hide the wait for memory, once there are threads enough.
            let pieces = (columns / (2 * enough)).clamp(1, (HELD_OF_RUN / lanes).min(8));
            return Self { pieces, ..tiling };
        }

        let sums = body
            .stores
            .iter()
            .filter(|store| matches!(store.extent, Extent::Columns { .. }))
            .count();
        let has_sums = sums > 0;
        let is_crowded = sums + usize::from(body.has(Kind::spans_row)) > 1;
        let held = if is_crowded { HELD_WITH_SUMS } else { HELD_OF_ROW };
        let most = if has_sums { SUMMING_THREADS } else { MOST_THREADS };
        let at_least = |threads: i64| (threads as u64).next_power_of_two() as i64;
        let pieces = |width: i64| (columns + width - 1) / width;
        let mut width = at_least(pieces((held / lanes).max(1))).min(most);
        // A few rows are done sooner by more threads. Up to 32 of them need no barrier.
        let widest = if body.is_product() { 32 } else { THREADS };
        while pieces(width) > 1 && (width < 8 || (rows * width < enough && width < widest)) {
            width *= 2;
        }
        let threads = if has_sums {
            SUMMING_THREADS
        } else if body.is_product() {
            width.max(PRODUCT_THREADS)
        } else {
            width.max(THREADS)
        };
        Self { pieces: pieces(width), width: Some(width), threads, ..tiling }
    }

    /// Whether every store is made of vectors, and no vector is wider than a load.
    fn suits(&self, body: &Loop) -> bool {
        let is_narrow = |element: &Element, loads: usize| {
            self.lanes as usize * element.width <= loads * VECTOR_BYTES
        };
        let loads = body.loads().all(|(id, element)| {
            let lookup = body.values[id].inputs.first().copied();
            !self.is_vector(body, element, lookup) || is_narrow(element, 1)
        });
        loads
            && body.stores.iter().all(|store| match store.extent {
                Extent::Each => {
                    self.is_vector(body, &store.element, store.lookup)
                        && is_narrow(&store.element, 1)
                }
                Extent::Row => true,
                Extent::Columns { .. } => is_narrow(&store.element, 2),
            })
    }

    /// An index in terms of the thread's row, column and lane.
    pub(super) fn locate(&self, index: &Index) -> Index {
        let piece = Index::of(Variable::Row, self.rows) * self.columns
            + Index::of(Variable::Column, self.columns);
        index.at(&(piece * self.lanes + Index::of(Variable::Lane, self.lanes)))
    }

    /// Whether the lanes of each piece are one aligned vector.
    pub(super) fn is_vector(&self, body: &Loop, element: &Element, lookup: Option<Id>) -> bool {
        let index = self.locate(&element.index);
        let is_scattered =
            lookup.is_some_and(|lookup| self.dependence(body, Variable::Lane)[lookup]);
        let first = index
            + Index::of(Variable::Lane, self.lanes) * -1
            + (element.base / element.width as u64 % 16) as i64;
        let mut lookups =
            std::iter::successors(lookup, |&later| body.values[later].inputs.get(1).copied());
        let is_aligned = first.is_multiple_of(self.lanes)
            && lookups.all(|id| matches!(body.values[id].kind, Kind::Lookup { stride, .. } if stride % self.lanes == 0));
        self.lanes > 1 && is_aligned && !first.has(Variable::Lane) && !is_scattered
    }

    /// Whether each value may differ along a variable within a row.
    pub(super) fn dependence(&self, body: &Loop, variable: Variable) -> Vec<bool> {
        let mut depends = Vec::<bool>::new();
        for value in &body.values {
            let through_inputs = value.inputs.iter().any(|&input| depends[input]);
            depends.push(match &value.kind {
                Kind::Reduce(_) | Kind::Dot => false,
                Kind::Normalize { .. } => true,
                Kind::Load(Element { index, .. }) | Kind::Number(index) => {
                    through_inputs || self.locate(index).has(variable)
                }
                _ => through_inputs,
            });
        }
        depends
    }

    pub(super) fn blocks(&self, body: &Loop, threads: i64) -> i64 {
        let (items, per_block) = match self.width {
            Some(width) => (self.rows, threads / width),
            None => (self.columns, threads * self.pieces),
        };
        body.parts().unwrap_or((items + per_block - 1) / per_block)
    }
}

/// A large product with two rows for each thread, which then share the work on their vector.
pub(super) fn unrolled(body: &Loop) -> Option<Loop> {
    let length = body.row.filter(|_| body.is_product() && body.parts().is_none())?;
    let products = body.values.iter().filter(|value| value.kind == Kind::Dot).count();
    if products > 1 || body.count < LARGE_PRODUCT || body.count / length % 2 != 0 {
        return None;
    }
    let mut new = Loop::of_rows(body.count / 2, length);
    let [row, column] = new.position().div_mod(length);
    for offset in 0..2 {
        new.append(
            body,
            Some(&((row.clone() * 2 + offset) * length + column.clone())),
            |_, _, _| None,
        );
    }
    Some(new)
}
