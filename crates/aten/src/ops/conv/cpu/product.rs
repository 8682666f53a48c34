//! The product of two [`Matrix`]es, on several threads.
//!
//! A task packs a block of `b` into panels as wide as the micro-kernel, which stay in the level 2
//! cache while it goes down the rows of `a`. Those are never packed. The terms of a sum are cut by
//! their number alone, so no result depends on the threads or on the instruction set.

use std::ops::Range;

use super::patches::Matrix;
use super::simd::{Kernel, MOST_COLUMNS, Number, ROWS, Tile, prefetch};
use super::with_scratch;
use crate::cpu::{GRAIN, Shared, has_helpers, num_threads, parallel_for};

/// The most terms that one call of the micro-kernel adds up.
const DEPTH: usize = 256;
/// The size of a packed block, and the most columns in one.
const BLOCK_BYTES: usize = 192 << 10;
const BLOCK_COLUMNS: usize = 512;
/// The lines of `b` that are fetched at once.
const LINES: usize = 64;
/// The multiply-adds that make it worth waking a thread.
const WORK: usize = 8 * GRAIN;

pub(super) struct Product<'a, T> {
    pub(super) groups: usize,
    /// The rows, the columns, and the terms of each sum.
    pub(super) sizes: [usize; 3],
    pub(super) a: &'a dyn Matrix<T>,
    pub(super) b: &'a dyn Matrix<T>,
    /// Whether the lines of `b` are its columns.
    pub(super) b_is_transposed: bool,
}

/// How the result lies in memory.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// As `[columns / n, groups, rows, n]`, with a bias for each row.
    Planes(usize),
    /// As `[rows, groups, columns]`, with a bias for each column.
    Interleaved,
}

struct Task {
    group: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

/// `range` in pieces of `len`.
pub(super) fn pieces(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(len).map(move |start| start..range.end.min(start + len))
}

impl<T: Number> Product<'_, T> {
    /// The bias is empty if there is none.
    pub(super) fn write(&self, out: &mut [T], order: Order, bias: &[T]) {
        let ([m, n, k], groups, kernel) = (self.sizes, self.groups, T::kernel());
        assert!(out.len() == groups * m * n && !matches!(order, Order::Planes(run) if n % run > 0));
        let depth = k.div_ceil(k.div_ceil(DEPTH)).next_multiple_of(4);
        let widest = (BLOCK_BYTES / size_of::<T>() / depth).min(BLOCK_COLUMNS);
        let (bands, panels) = (m.div_ceil(ROWS), n.div_ceil(kernel.columns));
        let (mut down, mut across) = (1, panels.div_ceil(widest / kernel.columns));
        let most = if has_helpers() { num_threads() } else { 1 };
        let threads = most.min(out.len().saturating_mul(k) / WORK).max(1);
        // Each cut makes a matrix be read once more, so there are only enough to share out evenly.
        while (groups * down * across) % threads > 0 && groups * down * across < 8 * threads {
            match (down < bands, across < panels) {
                (false, false) => break,
                (true, more) if !more || m / down > 2 * n / across => down += 1,
                _ => across += 1,
            }
        }
        let (tasks, out) = (groups * down * across, Shared(out.as_mut_ptr().cast()));
        parallel_for(tasks, if threads > 1 { 1 } else { tasks }, |tasks| {
            for task in tasks {
                let (band, strip) = (task / across % down, task % across);
                let row = |band: usize| m.min(band * bands / down * ROWS);
                let column = |strip: usize| n.min(strip * panels / across * kernel.columns);
                let (rows, columns) = (row(band)..row(band + 1), column(strip)..column(strip + 1));
                let task = Task { group: task / across / down, rows, columns };
                // SAFETY: `out` has the whole result, and the tasks have distinct parts of it.
                unsafe { self.run(&task, kernel, depth, (out.at(0).cast(), order), bias) };
            }
        });
    }

    /// # Safety
    ///
    /// `out` points to the whole result, and nothing else uses the task's part of it meanwhile.
    unsafe fn run(
        &self,
        task @ Task { group, rows, columns }: &Task,
        kernel: Kernel<T>,
        depth: usize,
        (out, order): (*mut T, Order),
        bias: &[T],
    ) {
        let ([m, n, k], groups, group, width) = (self.sizes, self.groups, *group, kernel.columns);
        let (row_step, run, first) = match order {
            Order::Planes(run) => (run, run, group * m * run),
            Order::Interleaved => (groups * n, n, group * n),
        };
        // Where each of the task's columns starts.
        let mut places = Vec::with_capacity(columns.len());
        for plane in columns.start / run..columns.end.div_ceil(run) {
            let own = columns.start.max(plane * run)..columns.end.min((plane + 1) * run);
            places.extend(own.map(|column| first + plane * (groups * m - 1) * run + column));
        }
        // A line more keeps the panels out of each other's sets of the cache.
        let panel_step = depth * width + 16;
        let panels = places.len().div_ceil(width);
        with_scratch(panels * panel_step + LINES * depth.max(places.len()), |scratch| {
            let (packed, scratch) = scratch.split_at_mut(panels * panel_step);
            let mut edge = [T::default(); ROWS * MOST_COLUMNS];
            for terms in pieces(0..k, depth) {
                self.pack(task, terms.clone(), (packed, panel_step, width), scratch);
                for band in pieces(rows.clone(), ROWS) {
                    let (a, a_step) = self.a.block(group, band.clone(), terms.clone(), scratch);
                    assert!((band.len() - 1) * a_step + terms.len() <= a.len());
                    if terms.start == 0 && !bias.is_empty() {
                        for row in band.clone() {
                            for (column, place) in columns.clone().zip(&places) {
                                let own = match order {
                                    Order::Planes(_) => group * m + row,
                                    Order::Interleaved => group * n + column,
                                };
                                // SAFETY: the element is the task's.
                                unsafe { *out.add(row * row_step + place) = bias[own] };
                            }
                        }
                    }
                    let out = out.wrapping_add(band.start * row_step);
                    let adds = terms.start > 0 || !bias.is_empty();
                    for (panel, places) in places.chunks(width).enumerate() {
                        // The next rows may have to come from memory, so each panel fetches a share.
                        for row in (panel..ROWS).step_by(panels) {
                            prefetch(a.as_ptr().wrapping_add((ROWS + row) * a_step), terms.len());
                        }
                        let count = places.len();
                        let vectors = count.div_ceil(kernel.lanes);
                        let is_whole = count == vectors * kernel.lanes
                            && places[count - 1] - places[0] == count - 1;
                        let tile = Tile {
                            a: (a.as_ptr(), a_step),
                            b: packed[panel * panel_step..].as_ptr(),
                            c: match is_whole {
                                true => (out.wrapping_add(places[0]), row_step),
                                false => (edge.as_mut_ptr(), MOST_COLUMNS),
                            },
                            rows: band.len(),
                            vectors,
                            depth: terms.len(),
                            adds: adds && is_whole,
                        };
                        // SAFETY: the rows of `a` were checked, the panel has room for `depth` lines,
                        // and the result goes to `edge` or to elements that are the task's.
                        unsafe { (kernel.multiply)(&tile) };
                        let left_over = if is_whole { 0 } else { band.len() };
                        for (row, sums) in edge.chunks(MOST_COLUMNS).take(left_over).enumerate() {
                            for (place, &sum) in places.iter().zip(sums) {
                                // SAFETY: the element is the task's.
                                let element = unsafe { &mut *out.add(row * row_step + place) };
                                *element = if adds { element.plus(sum) } else { sum };
                            }
                        }
                    }
                }
            }
        });
    }

    /// Copies `terms` of the task's columns into panels that are `step` apart, with lines of `width`.
    fn pack(
        &self,
        Task { group, columns, .. }: &Task,
        terms: Range<usize>,
        (packed, step, width): (&mut [T], usize, usize),
        scratch: &mut [T],
    ) {
        let (shift, mask) = (width.ilog2(), width - 1);
        let place =
            |term: usize, column: usize| (column >> shift) * step + term * width + (column & mask);
        if columns.len() & mask > 0 {
            packed[(columns.len() >> shift) * step..].fill(T::default());
        }
        if !self.b_is_transposed {
            for lines in pieces(terms.clone(), LINES) {
                let (block, line_step) =
                    self.b.block(*group, lines.clone(), columns.clone(), scratch);
                for (line, term) in (lines.start - terms.start..lines.end - terms.start).enumerate()
                {
                    prefetch(block.as_ptr().wrapping_add((line + 4) * line_step), columns.len());
                    let (eights, rest) =
                        block[line * line_step..][..columns.len()].as_chunks::<8>();
                    for (index, eight) in eights.iter().enumerate() {
                        packed[place(term, 8 * index)..][..8].copy_from_slice(eight);
                    }
                    if !rest.is_empty() {
                        packed[place(term, 8 * eights.len())..][..rest.len()].copy_from_slice(rest);
                    }
                }
            }
            return;
        }
        for lines in pieces(columns.clone(), LINES) {
            let (block, line_step) = self.b.block(*group, lines.clone(), terms.clone(), scratch);
            for top in (0..lines.len()).step_by(4) {
                let line = |at: usize| {
                    &block[(top + at).min(lines.len() - 1) * line_step..][..terms.len()]
                };
                let four = [line(0), line(1), line(2), line(3)];
                let [a, b, c, d] = four.map(|line| line.as_chunks::<4>().0);
                let out = &mut packed[place(0, lines.start - columns.start + top)..];
                for (index, ((a, b), (c, d))) in a.iter().zip(b).zip(c.iter().zip(d)).enumerate() {
                    let ahead = (top + 8 + index % 4) * line_step + index / 4 * 16;
                    prefetch(block.as_ptr().wrapping_add(ahead), 1);
                    for (term, turned) in (4 * index..).zip(T::transpose([*a, *b, *c, *d])) {
                        out[term * width..][..4].copy_from_slice(&turned);
                    }
                }
                for term in 4 * a.len()..terms.len() {
                    out[term * width..][..4].copy_from_slice(&four.map(|line| line[term]));
                }
            }
        }
    }
}
