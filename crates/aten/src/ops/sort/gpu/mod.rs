//! sort, topk and kthvalue on a GPU. See Note [Sorting by keys].
//!
//! Note [Sorting by digits]
//!
//! A short row is sorted in registers, by a network. A longer one is sorted stably by each byte of its
//! keys, from the lowest: in shared memory if it is one tile, and else in a pass over memory for each
//! byte. A pass counts the digits of each tile, adds up the counts, and moves each tile's entries.
//! Those are separate kernels, so no block waits for another, and none can hang on counts that were
//! never written. The first count also notes the bytes in which any keys differ, and the kernels of
//! the other passes return at once. So small int64s cost as little as narrow ones.
//!
//! A selection goes from the highest byte, and moves nothing: each count of the keys that are still
//! candidates gives one more digit of the `k`th. The elements up to that one are then written in the
//! row's order, so a stable sort of them is the start of the row's.

use bytemuck::NoUninit;
use hip_rt::Dim3;

use super::Order;
use crate::ScalarType::{Int, Long};
use crate::array::Array;
use crate::base::dispatch::BITS;
use crate::base::op::{Op, ensure};
use crate::gpu::{Kernels, Launch, Launcher, blocks, constants};
use crate::{MemoryFormat, Result};

const THREADS: usize = 256;
/// The longest row for the network, and the entries that each of its threads holds.
const SHORT: usize = 1024;
const HELD: usize = 8;
/// The entries that a block sorts by a digit.
const TILE: usize = 4096;
/// With no more tiles in a row, each block adds up their counts for itself.
const FEW_TILES: usize = 64;
/// The digits whose counts one block adds up.
const ADDED_TOGETHER: usize = 8;
/// The greatest `k` that is selected by comparing entries, and how many of those a block compares.
const FEW: usize = 128;
const COMPARED: usize = 2048;

const fn kernels(
    name: &'static str,
    text: &'static str,
    entries: &'static [&'static str],
) -> Kernels {
    Kernels::new(name, text, entries)
        .with_dtypes(BITS)
        .with_headers(&[("rows.h", include_str!("rows.h")), ("digits.h", include_str!("digits.h"))])
        .with_constants(constants![THREADS, HELD, TILE, ADDED_TOGETHER])
}

pub(super) static NETWORK: Kernels =
    kernels("network.hip", include_str!("network.hip"), &["sort_short", "pick_middle"]);

pub(super) static RADIX: Kernels = kernels(
    "radix.hip",
    include_str!("radix.hip"),
    &["sort_tiles", "count_digits", "add_counts", "move_by_digit"],
);

pub(super) static SELECT: Kernels = kernels(
    "select.hip",
    include_str!("select.hip"),
    &["count_candidates", "count_kept", "write_kept"],
);

pub(super) static LEAST: Kernels =
    kernels("least.hip", include_str!("least.hip"), &["select_least"]).with_constants(constants![
        THREADS,
        FEW,
        TILE = COMPARED
    ]);

/// Fills each row of `values` and `indices` with the first elements of that row of `input`.
pub(super) fn sort_rows(
    op: Op,
    outputs: [&Array; 2],
    input: &Array,
    [length, k]: [usize; 2],
    order: Order,
) -> Result<()> {
    let gpu = &op.launcher(input.device())?;
    let rows = Rows::new(gpu, outputs, input, [length, k], order)?;
    if k <= FEW && length > THREADS {
        return rows.select_few();
    }
    if length <= TILE || k > length / 2 {
        return rows.sort();
    }
    let [values, indices] = outputs.map(|like| op.empty(like.sizes(), like.dtype(), like.device()));
    let (values, indices) = (&values?, &indices?);
    Rows { outputs: [values, indices], ..rows }.select(k)?;
    Rows { input: values, origins: Some(indices), length: k, ..rows }.sort()
}

/// The index of the `k`th element of each sorted row.
pub(super) fn kth(op: Op, rows: &Array, k: usize) -> Result<Array> {
    let order = Order::new(op, rows.dtype(), false)?;
    let (gpu, input) = (&op.launcher(rows.device())?, &op.contiguous(rows)?);
    let (length, last) = (rows.row_length(), rows.rank() - 1);
    let written = if length > TILE { 1 } else { k };
    let sizes = [&rows.sizes()[..last], &[written as i64]].concat();
    let [values, indices] = [rows.dtype(), Long].map(|dtype| op.empty(&sizes, dtype, gpu.device()));
    let outputs @ [_, indices] = [&values?, &indices?];
    match length > TILE {
        _ if indices.is_empty() => {}
        true => Rows::new(gpu, outputs, input, [length, 1], order)?.select(k)?,
        false => sort_rows(op, outputs, input, [length, k], order)?,
    }
    match written {
        1 => Ok(indices.clone()),
        _ => op.deep_clone(&indices.part(last, k as i64 - 1, 1, 1), MemoryFormat::Contiguous),
    }
}

/// The index of the median of each row of floats, or of its first NaN, if the rows are short enough to sort at once.
pub(super) fn short_median(op: Op, rows: &Array) -> Result<Option<Array>> {
    let (length, last) = (rows.row_length(), rows.rank() - 1);
    if rows.is_empty() || length > TILE {
        return Ok(None);
    }
    let (gpu, order) = (&op.launcher(rows.device())?, Order::new(op, rows.dtype(), false)?);
    let pair = |length: usize| {
        let sizes = [&rows.sizes()[..last], &[length as i64]].concat();
        Result::<_>::Ok([
            op.empty(&sizes, rows.dtype(), gpu.device())?,
            op.empty(&sizes, Long, gpu.device())?,
        ])
    };
    let (sorted, chosen) = (pair(length)?, pair(1)?);
    sort_rows(op, sorted.each_ref(), &op.contiguous(rows)?, [length; 2], order)?;
    let rows = Rows::new(gpu, chosen.each_ref(), &sorted[0], [length, 1], order)?;
    let rows = Rows { origins: Some(&sorted[1]), ..rows };
    // SAFETY: the arrays have the rows' sizes.
    unsafe { rows.launch(&NETWORK, "pick_middle", blocks(rows.count, 64), 64)?.run()? };
    Ok(Some(chosen[1].clone()))
}

/// As in rows.h. The arrays are contiguous.
#[derive(Clone, Copy)]
struct Rows<'a> {
    gpu: &'a Launcher,
    outputs: [&'a Array; 2],
    input: &'a Array,
    origins: Option<&'a Array>,
    count: usize,
    length: usize,
    k: usize,
    order: Order,
}

/// As in radix.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Pass {
    addresses: [u64; 4],
    tiles: usize,
    number: u32,
    added: u32,
}

impl<'a> Rows<'a> {
    fn new(
        gpu: &'a Launcher,
        outputs: [&'a Array; 2],
        input: &'a Array,
        [length, k]: [usize; 2],
        order: Order,
    ) -> Result<Self> {
        let (op, fits) = (gpu.op(), length < u32::MAX as usize);
        ensure!(op, fits, Unsupported, "a GPU sorts fewer than 2^32 - 1 elements, not {length}");
        let count = input.numel() as usize / length;
        Ok(Self { gpu, outputs, input, origins: None, count, length, k, order })
    }

    /// A launch that has the rows as its first argument. Every kernel awaits the one before.
    fn launch(
        &self,
        kernels: &'static Kernels,
        entry: &str,
        grid: impl Into<Dim3>,
        block: impl Into<Dim3>,
    ) -> Result<Launch<'a>> {
        let Self { gpu, outputs: [values, indices], input, origins, .. } = *self;
        let kernel = gpu.kernel(kernels, entry, BITS[input.element_size().ilog2() as usize])?;
        let mut launch = gpu.launch(kernel, grid, block);
        launch.raw().start_early();
        launch.also_writing(values).also_writing(indices).also_reading(input).also_reading(origins);
        let [a, b, c] = [values, indices, input].map(Array::address);
        let [count, length, k] = [self.count, self.length, self.k].map(|n| n as u64);
        let (d, Order { sign, infinity, flip }) = (origins.map_or(0, Array::address), self.order);
        launch.arg([a, b, c, d, count, length, k, sign, infinity, flip]);
        Ok(launch)
    }

    /// A grid with this many blocks for a row. See `own_row` in digits.h.
    fn grid(&self, per_row: usize) -> [u32; 3] {
        let layers = self.count.div_ceil(u16::MAX.into());
        [per_row, self.count.div_ceil(layers), layers].map(|n| n as u32)
    }

    fn sort(&self) -> Result<()> {
        let mut launch;
        if self.length > TILE {
            return self.sort_in_passes();
        } else if self.length > SHORT {
            launch = self.launch(&RADIX, "sort_tiles", self.grid(1), THREADS as u32)?;
        } else {
            let run = self.length.next_power_of_two().max(HELD);
            let threads = (self.count * run / HELD).next_power_of_two().clamp(64, THREADS);
            let grid = blocks(self.count * run, threads * HELD);
            launch = self.launch(&NETWORK, "sort_short", grid, threads as u32)?;
            launch.arg(run as u32);
        }
        // SAFETY: a block has room for a row.
        unsafe { launch.run() }
    }

    fn sort_in_passes(&self) -> Result<()> {
        let (op, device, digits) = (self.gpu.op(), self.gpu.device(), self.input.element_size());
        let (tiles, rows) = (self.length.div_ceil(TILE), self.count as i64);
        let copies = [2, rows, self.length as i64];
        let scratch = [
            op.empty(&copies, self.input.dtype(), device)?,
            op.empty(&copies, Int, device)?,
            op.empty(&[rows, tiles as i64 + 1, THREADS as i64], Int, device)?,
            op.full(&[], 0.into(), (Long, device).into())?,
        ];
        let (addresses, added) = (scratch.each_ref().map(Array::address), tiles > FEW_TILES);
        let stretches = (tiles / 8).next_power_of_two().clamp(8, 1024 / ADDED_TOGETHER);
        let steps = [
            Some(("count_digits", tiles, [THREADS, 1])),
            added.then_some(("add_counts", THREADS / ADDED_TOGETHER, [ADDED_TOGETHER, stretches])),
            Some(("move_by_digit", tiles, [THREADS, 1])),
        ];
        for number in 0..digits as u32 {
            for &(entry, per_row, [x, y]) in steps.iter().flatten() {
                let block = [x as u32, y as u32];
                let mut launch = self.launch(&RADIX, entry, self.grid(per_row), block)?;
                scratch.iter().for_each(|array| _ = launch.also_writing(array));
                // SAFETY: the scratch memory has the sizes that the source describes.
                unsafe {
                    launch.arg(Pass { addresses, tiles, number, added: added.into() }).run()?
                };
            }
        }
        Ok(())
    }

    /// Finds the first `kept` elements of each sorted row. The results are the last `k` of them, in an
    /// order in which the greatest is last and equal ones are as in the row.
    fn select(&self, kept: usize) -> Result<()> {
        let (op, device, digits) = (self.gpu.op(), self.gpu.device(), self.input.element_size());
        let resident = 8 * self.gpu.properties().multiprocessors() as usize;
        let span = self.length.div_ceil(resident.div_ceil(self.count)).next_multiple_of(TILE);
        let (parts, rows) = (self.length.div_ceil(span), self.count as i64);
        let rounds = [rows, digits as i64 + 1, 2 + THREADS as i64 / 2];
        let rounds = op.full(&rounds, 0.into(), (Long, device).into())?;
        let tallies = op.empty(&[rows, parts as i64], Long, device)?;
        let counts = (0..digits as u32).map(|known| ("count_candidates", Some(known)));
        for (entry, known) in counts.chain([("count_kept", None), ("write_kept", None)]) {
            let mut launch = self.launch(&SELECT, entry, self.grid(parts), THREADS as u32)?;
            launch.also_writing(&rounds).also_writing(&tallies);
            launch.arg([rounds.address(), tallies.address(), span as u64, kept as u64]);
            known.into_iter().for_each(|known| _ = launch.arg(known));
            // SAFETY: the scratch memory has the sizes that the source describes.
            unsafe { launch.run()? };
        }
        Ok(())
    }

    /// Each pass keeps `k` entries of each tile, until one tile is left.
    fn select_few(&self) -> Result<()> {
        let Self { gpu, count, k, length: mut left, .. } = *self;
        let (words, mut from) = (if self.input.element_size() == 8 { 2 } else { 1 }, None);
        loop {
            let (tiles, kept) =
                (left.div_ceil(COMPARED), left / COMPARED * k + k.min(left % COMPARED));
            let scratch = || gpu.op().empty(&[(count * kept) as i64, words], Long, gpu.device());
            let to = (tiles > 1).then(scratch).transpose()?;
            // SAFETY: each row of the scratch memory has as many entries as the kernel is told.
            unsafe {
                self.launch(&LEAST, "select_least", blocks(count * tiles, 1), THREADS as u32)?
                    .writing(to.as_ref())
                    .arg(kept)
                    .reading(from.as_ref())
                    .arg(left)
                    .run()?;
            }
            if to.is_none() {
                return Ok(());
            }
            (from, left) = (to, kept);
        }
    }
}
