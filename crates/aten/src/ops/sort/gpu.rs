//! sort and topk on a GPU, as a series of passes over the entries. See Note [Sorting by keys].

use bytemuck::NoUninit;

use super::Order;
use crate::array::Array;
use crate::base::dispatch::BITS;
use crate::base::op::{Op, ensure};
use crate::gpu::{Kernels, blocks, constants};
use crate::{Result, ScalarType};

pub(super) static SORT: Kernels = Kernels::new(
    "sort.hip",
    include_str!("sort.hip"),
    &["sort_runs", "merge_runs", "select_least"],
)
.with_dtypes(BITS)
.with_constants(constants![TILE, MERGED, THREADS, MOST_SELECTED]);

/// The entries that a block sorts, or selects from.
const TILE: usize = 2048;
/// The entries that a block makes of a merge.
const MERGED: usize = 1024;
const THREADS: usize = 256;
/// The greatest `k` that is selected with no full sort.
const MOST_SELECTED: usize = 128;

/// As in sort.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Pass {
    rows: usize,
    length: usize,
    k: usize,
    read: usize,
    written: usize,
    run: usize,
    order: Order,
}

/// Fills each row of `values` and `indices` with the first elements of that row of `input`.
pub(super) fn sort_rows(
    op: Op,
    [values, indices]: [&Array; 2],
    input: &Array,
    [length, k]: [usize; 2],
    order: Order,
) -> Result<()> {
    let fits = length < u32::MAX as usize;
    ensure!(op, fits, Unsupported, "a GPU sorts fewer than 2^32 - 1 elements, not {length}");
    let (gpu, rows) = (op.launcher(input.device())?, input.numel() as usize / length);
    let (dtype, words) = (input.as_bits().dtype(), if input.element_size() == 8 { 2 } else { 1 });

    // Runs one pass on the entries of the one before. A pass that writes no entries is the last.
    let mut entries: Option<Array> = None;
    let mut pass = |entry, tasks: usize, read: usize, written: Option<usize>, run: usize| {
        let scratch =
            |count| op.empty(&[(rows * count) as i64, words], ScalarType::Long, input.device());
        let (from, to) = (entries.take(), written.map(scratch).transpose()?);
        let last = to.is_none();
        let pass = Pass { rows, length, k, read, written: written.unwrap_or(k), run, order };
        {
            let kernel = gpu.kernel(&SORT, entry, dtype)?;
            let mut launch = gpu.launch(kernel, blocks(tasks, 1), THREADS as u32);
            launch.writing(last.then_some(values)).writing(last.then_some(indices));
            launch
                .writing(to.as_ref())
                .reading(input)
                .reading(from.as_ref())
                .arg(pass)
                .raw()
                .start_early();
            // SAFETY: the tensors are contiguous, with `rows` rows of the lengths in `pass`.
            unsafe { launch.run() }?;
        }
        entries = to;
        Result::<()>::Ok(())
    };

    if k <= MOST_SELECTED && length > THREADS {
        let mut left = length;
        while left > TILE {
            let kept = left / TILE * k + k.min(left % TILE);
            pass("select_least", rows * left.div_ceil(TILE), left, Some(kept), 0)?;
            left = kept;
        }
        return pass("select_least", rows, left, None, 0);
    }

    let mut run = length.next_power_of_two().min(TILE);
    let tiles = (rows * length.next_multiple_of(run)).div_ceil(TILE);
    pass("sort_runs", tiles, length, (run < length).then_some(length), run)?;
    while run < length {
        let written = (2 * run < length).then_some(length);
        pass("merge_runs", rows * written.unwrap_or(k).div_ceil(MERGED), length, written, run)?;
        run *= 2;
    }
    Ok(())
}
