//! The product of two [`Matrix`]es, on several threads.
//!
//! A task packs a block of `b` into panels as wide as the micro-kernel, which stay in the level 2
//! cache while it goes down the rows of `a`. Those are never packed. The terms of a sum are cut by
//! their number alone, so no result depends on the threads or on the instruction set.

use std::ops::Range;
use std::slice;

use super::patches::Matrix;
use crate::cpu::gemm::{self, cover};
use crate::cpu::simd::{Kernels, Number, ROWS, Tile};
use crate::cpu::{GRAIN, Shared, free_threads, parallel_for, pieces, with_scratch};

/// The most terms that one call of the micro-kernel adds up.
const DEPTH: usize = 256;
/// The size of a packed block, and the most columns in one.
const BLOCK_BYTES: usize = 192 << 10;
const BLOCK_COLUMNS: usize = 512;
/// The lines of `b` that are fetched at once, and the rows of `a`.
const LINES: usize = 64;
const BAND: usize = 4 * ROWS;
/// The multiply-adds that make it worth waking a thread.
const WORK: usize = 16 * GRAIN;

pub(super) struct Product<'a, T: 'static> {
    pub(super) kernels: &'static Kernels<T>,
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

impl<T: Number> Product<'_, T> {
    /// Whether enough rows read `b` to repay packing it.
    fn packs(&self) -> bool {
        self.b_is_transposed || self.sizes[0] > 2 * BAND
    }

    /// The bias is empty if there is none.
    pub(super) fn write(&self, out: &mut [T], order: Order, bias: &[T]) {
        let ([m, n, k], groups, kernel) = (self.sizes, self.groups, self.kernels);
        assert!(out.len() == groups * m * n && !matches!(order, Order::Planes(run) if n % run > 0));
        let depth =
            k.div_ceil(k.div_ceil(if self.packs() { DEPTH } else { LINES })).next_multiple_of(16);
        let widest = (BLOCK_BYTES / size_of::<T>() / depth).min(BLOCK_COLUMNS);
        let (bands, panels) = (m.div_ceil(ROWS), n.div_ceil(kernel.columns));
        let (mut down, mut across) = (1, panels.div_ceil(widest / kernel.columns));
        let threads = free_threads().min(out.len().saturating_mul(k) / WORK).max(1);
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
                unsafe { self.run(&task, depth, (out.at(0).cast(), order), bias) };
            }
        });
    }

    /// # Safety
    ///
    /// `out` points to the whole result, and nothing else uses the task's part of it meanwhile.
    unsafe fn run(&self, task: &Task, depth: usize, (out, order): (*mut T, Order), bias: &[T]) {
        let ([m, n, _], groups, Task { group, rows, columns }) = (self.sizes, self.groups, task);
        let (row_step, run, first) = match order {
            Order::Planes(run) => (run, run, group * m * run),
            Order::Interleaved => (groups * n, n, group * n),
        };
        let place = |row: usize, column: usize| {
            out.wrapping_add(
                first + column / run * (groups * m - 1) * run + column + row * row_step,
            )
        };
        let compute = |(sums, step): (*mut T, usize)| {
            let start = |row: usize| {
                // SAFETY: the row is the task's, or scratch memory.
                let sums = unsafe {
                    slice::from_raw_parts_mut(sums.add((row - rows.start) * step), columns.len())
                };
                match order {
                    Order::Planes(_) => sums.fill(bias[group * m + row]),
                    Order::Interleaved => sums.copy_from_slice(&bias[group * n..][columns.clone()]),
                }
            };
            // SAFETY: as above.
            unsafe { self.sum(task, depth, (sums, step), (!bias.is_empty()).then_some(&start)) };
        };
        let planes = columns.start / run..columns.end.div_ceil(run);
        if planes.len() == 1 {
            return compute((place(rows.start, columns.start), row_step));
        }
        let step = columns.len().next_multiple_of(32) + 16;
        with_scratch(rows.len() * step, |sums: &mut [T]| {
            compute((sums.as_mut_ptr(), step));
            for plane in planes {
                let own = columns.start.max(plane * run)..columns.end.min((plane + 1) * run);
                let from = (sums[own.start - columns.start..].as_ptr().cast(), step);
                // SAFETY: the elements are the task's.
                unsafe {
                    self.kernels.copy.run(
                        (place(rows.start, own.start), row_step),
                        from,
                        [rows.len(), own.len()],
                    )
                };
            }
        });
    }

    /// Computes a task's part. `start` gives a row the values that its sums begin with, if they are not 0.
    ///
    /// # Safety
    ///
    /// `sums` points to rows `step` apart for that part, which nothing else uses meanwhile.
    unsafe fn sum(
        &self,
        Task { group, rows, columns }: &Task,
        depth: usize,
        (sums, step): (*mut T, usize),
        start: Option<&dyn Fn(usize)>,
    ) {
        // A line more keeps the panels out of each other's sets of the cache.
        let (width, panel_step) = (self.kernels.columns, depth * self.kernels.columns + 16);
        let panels = columns.len().div_ceil(width);
        with_scratch(panels * panel_step + LINES * depth.max(columns.len()), |scratch| {
            let (packed, scratch) = scratch.split_at_mut(panels * panel_step);
            let packs = self.packs();
            for terms in pieces(0..self.sizes[2], depth) {
                let (all, span) =
                    if self.b_is_transposed { (columns, &terms) } else { (&terms, columns) };
                for lines in pieces(all.clone(), LINES).filter(|_| packs) {
                    let (block, line_step) =
                        self.b.block(*group, lines.clone(), span.clone(), scratch);
                    let block = gemm::Matrix::new(block, [lines.len(), span.len()], [line_step, 1]);
                    let done = lines.start - all.start;
                    match self.b_is_transposed {
                        true => block.t().pack(
                            &mut packed[done / width * panel_step..],
                            width,
                            panel_step,
                        ),
                        false => block.pack(&mut packed[done * width..], width, panel_step),
                    }
                }
                let ((b, b_step), b_panel_step) = match packs {
                    true => ((&*packed, width), panel_step),
                    false => (self.b.block(*group, terms.clone(), columns.clone(), packed), width),
                };
                assert!(packs || (terms.len() - 1) * b_step + columns.len() <= b.len());
                for band in pieces(rows.clone(), BAND) {
                    let (a, a_step) = self.a.block(*group, band.clone(), terms.clone(), scratch);
                    assert!((band.len() - 1) * a_step + terms.len() <= a.len());
                    start
                        .filter(|_| terms.start == 0)
                        .inspect(|start| band.clone().for_each(start));
                    let block = Tile {
                        a: (a.as_ptr(), a_step),
                        b: (b.as_ptr().cast(), b_step),
                        c: (sums.wrapping_add((band.start - rows.start) * step), step),
                        rows: band.len(),
                        columns: columns.len(),
                        depth: terms.len(),
                        adds: terms.start > 0 || start.is_some(),
                    };
                    // SAFETY: both blocks were checked or filled, and the caller vouches
                    // for the sums.
                    unsafe { cover(block, self.kernels, b_panel_step * size_of::<T>()) };
                }
            }
        });
    }
}
