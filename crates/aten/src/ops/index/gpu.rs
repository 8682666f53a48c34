//! Reading and writing a selection on the GPU: the launch of `selection.hip`.

use bytemuck::{NoUninit, Pod, Zeroable};
use hip_rt::Kernel;

use super::selection::{Combination, Direction, Lookup, Plan};
use super::sums::{NO_KEY, NO_SUM, SPREAD, Table};
use crate::array::{Array, Axis, Walk};
use crate::base::dispatch::{BITS, FLOATING};
use crate::base::op::{Op, ensure};
use crate::gpu::{Divider, Kernels, Launch, Launcher, Offsets, VECTOR_BYTES, blocks, constants};
use crate::ir::{Element, Extent, Kind, Loop, Store};
use crate::{MAX_RANK, Result, ScalarType};

const BLOCK: usize = 256;
/// The words that a thread keeps in flight.
const UNROLL: usize = 4;
/// The same in `gather_near`, and the fewest words that fill a GPU that way.
const NEAR_UNROLL: usize = 8;
const MANY_WORDS: usize = 1 << 18;

/// See Note [Adding to few places]. The slots of a block's table, and the fewest terms that repay one.
const SLOTS: usize = 2048;
const MANY_TERMS: usize = 1 << 14;
/// The threads that add a row together, and the most columns that they take.
const TEAM: usize = 32;
const SLAB: usize = 4 * TEAM;
/// The blocks that add at once on a multiprocessor.
const RESIDENT: usize = 4;
/// The fewest rows that a block groups.
const LEAST_BATCH: usize = 64;

const fn kernels(entries: &'static [&'static str]) -> Kernels {
    Kernels::new("selection.hip", include_str!("selection.hip"), entries)
        .with_headers(&[
            ("selection.h", include_str!("selection.h")),
            ("adding.h", include_str!("adding.h")),
        ])
        .with_constants(constants![
            BLOCK,
            UNROLL,
            NEAR_UNROLL,
            NO_SUM,
            NO_KEY,
            SPREAD,
            SLOTS,
            MANY_TERMS,
            TEAM,
            SLAB,
            RESIDENT
        ])
}

/// A variant for each size of word, from 1 byte to 16.
pub(super) static MOVE: Kernels = kernels(&["gather", "gather_near", "scatter"]).with_variants(&[
    &[("WORD", "uint8_t")],
    &[("WORD", "uint16_t")],
    &[("WORD", "uint32_t")],
    &[("WORD", "uint64_t")],
    &[("WORD", "aten::Vector<uint32_t>")],
]);

pub(super) static ADD: Kernels = kernels(&["add_terms", "add_rows"])
    .with_dtypes(&[ScalarType::Int, ScalarType::Long, ScalarType::Float, ScalarType::Double])
    .with_defines(&[("ADDS", "1")]);

pub(super) static ADD_BOOLS: Kernels = kernels(&["add_bools"]);

pub(super) static COMBINE: Kernels = kernels(&["combine"])
    .with_dtypes(&[ScalarType::Int, ScalarType::Long, ScalarType::Float, ScalarType::Double])
    .with_defines(&[("COMBINE", "1")]);

/// The dtypes whose sums are gathered apart. See Note [Sums on the side].
const NARROW: &[ScalarType] = &[
    ScalarType::Byte,
    ScalarType::Char,
    ScalarType::Short,
    ScalarType::Half,
    ScalarType::BFloat16,
];

pub(super) static ADD_NARROW: Kernels =
    kernels(&["claim_slots", "add_terms", "add_rows", "finish_sums"])
        .with_dtypes(NARROW)
        .with_defines(&[("NARROW", "1"), ("ADDS", "1")]);

/// These two are for deterministic mode. See Note [Sums in any order].
pub(super) static ADD_EXACTLY: Kernels =
    kernels(&["claim_slots", "find_tops", "add_scaled", "finish_cells"])
        .with_dtypes(FLOATING)
        .with_defines(&[("EXACT", "1")]);

pub(super) static WRITE_LAST: Kernels = kernels(&["claim_slots", "find_last", "write_last"])
    .with_dtypes(BITS)
    .with_defines(&[("LAST", "1")]);

/// The source's struct of this name.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Lookups {
    count: u32,
    wraps: u32,
    /// The address of the indices, the size of their dimension, and its stride in bytes.
    each: [[u64; 3]; MAX_RANK],
}

/// The source's struct of this name.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Sums {
    keys: u64,
    sums: u64,
    slots: u64,
    span: u64,
    width: Divider,
}

impl Sums {
    fn new(Table { span, width, slots }: Table, keys: u64, sums: u64) -> Self {
        Self {
            keys,
            sums,
            slots: slots as u64,
            span: span as u64,
            width: Divider::new(width as u64),
        }
    }
}

pub(super) fn run(op: Op, plan: &Plan<'_>) -> Result<()> {
    let Plan { direction, plain, indexed, chunk, ref walk, .. } = *plan;
    let (gpu, dtype, size) = (op.launcher(plain.device())?, plain.dtype(), plain.element_size());
    match direction {
        _ if !super::is_deterministic() => {}
        Direction::Add(factor) if FLOATING.contains(&dtype) => {
            return add_exactly(&gpu, plan, factor);
        }
        // One value is the same whoever writes it.
        Direction::Write if plain.numel() > 1 => return write_last(&gpu, plan),
        _ => {}
    }
    let steps = walk.axes().iter().flat_map(|axis| [axis.steps[0], axis.steps[1]]);
    let strides = plan.lookups.iter().map(|lookup| lookup.stride as usize * size);
    let addresses = [plain, indexed].map(|tensor| tensor.address() as usize);
    let alignment =
        steps.chain(strides).chain(addresses).fold(VECTOR_BYTES | chunk, |all, one| all | one);
    let widest = alignment.trailing_zeros() as usize;
    if let (Direction::Read, [lookup], ..=2) = (direction, plan.lookups, widest)
        && plain.numel() as usize >= MANY_WORDS
        && [plain, indexed, &lookup.index].iter().all(|array| array.byte_range().len() < 1 << 31)
    {
        let (kernel, walk) =
            (gpu.variant(&MOVE, widest, "gather_near", dtype)?, words(plan, 1 << widest));
        let launch = gpu.launch(kernel, blocks(walk.len(), BLOCK * NEAR_UNROLL), BLOCK as u32);
        // SAFETY: as below, and there is a thread for every few words.
        return unsafe { with_parameters(launch, plan, &walk).describe(|| describe(plan)).run() };
    }
    let (kernel, word) = match direction {
        Direction::Read => (gpu.variant(&MOVE, widest, "gather", dtype)?, 1 << widest),
        Direction::Write => (gpu.variant(&MOVE, widest, "scatter", dtype)?, 1 << widest),
        Direction::Add(factor) if NARROW.contains(&dtype) => return add_narrow(&gpu, plan, factor),
        Direction::Add(_) if dtype == ScalarType::Bool => {
            (gpu.kernel(&ADD_BOOLS, "add_bools", dtype)?, size)
        }
        // SAFETY: as below.
        Direction::Add(_) => return unsafe { adding(&gpu, &ADD, plan)?.run() },
        Direction::Combine(how) => return combine(&gpu, plan, how),
    };
    // SAFETY: the walk stays inside the tensors, the kernel follows only indices that are in range,
    // and every address that it can form is aligned for its word. It first awaits the one before.
    unsafe { over(&gpu, kernel, plan, &words(plan, word)).describe(|| describe(plan)).run() }
}

/// A plain read or write, as the compiler takes it.
fn describe(plan: &Plan<'_>) -> Option<Loop> {
    let (size, reads) = (plan.plain.element_size(), plan.direction == Direction::Read);
    if size > 8 || !(reads || plan.direction == Direction::Write) {
        return None;
    }
    let (plain, walk) = (plan.plain.as_bits(), words(plan, size));
    let mut body = Loop::new(walk.len() as i64);
    let [in_plain, in_indexed, in_indices] =
        [(0, size), (1, size), (2, 8)].map(|(of, width)| body.position().in_walk(&walk, of, width));
    let (mut lookup, mut reach) = (None, 0);
    for &Lookup { ref index, size, stride } in plan.lookups {
        let index = body.load(index, in_indices.clone(), ScalarType::Long);
        let (kind, inputs) =
            (Kind::Lookup { size, stride, wraps: plan.wraps }, [index].into_iter().chain(lookup));
        lookup = Some(body.push(kind, ScalarType::Long, &Vec::from_iter(inputs)));
        reach += (size - 1) * stride;
    }
    let element = Element { reach: Some(reach), ..Element::of(plan.indexed, in_indexed) };
    if reads {
        let value = body.push(Kind::Load(element), plain.dtype(), &[lookup?]);
        body.store(&plain, in_plain, value, Extent::Each);
    } else {
        let value = body.load(&plain, in_plain, plain.dtype());
        body.stores.push(Store { element, value, lookup: Some(lookup?), extent: Extent::Each });
    }
    Some(body)
}

fn combine(gpu: &Launcher, plan: &Plan<'_>, how: Combination) -> Result<()> {
    let (dtype, elements) = (plan.indexed.dtype(), words(plan, plan.indexed.element_size()));
    let kernel = gpu.kernel(&COMBINE, "combine", dtype)?;
    let order_matters = how == Combination::Product && dtype.is_floating_point();
    let mut launch = if order_matters && super::is_deterministic() {
        // With exactly one thread for each position along the axes that the indices do not move
        // along, all the factors of an element come to one thread, in order.
        let (free, indexed): (Vec<Axis<3>>, Vec<_>) =
            elements.axes().iter().partition(|axis| axis.steps[1] != 0);
        let threads: usize = free.iter().map(|axis| axis.size).product();
        let block = (1..=BLOCK).rev().find(|&block| threads.is_multiple_of(block)).unwrap_or(1);
        let grid = u32::try_from(threads / block).unwrap_or(1);
        let walk = Walk::new(free.into_iter().chain(indexed));
        with_parameters(gpu.launch(kernel, grid, block as u32), plan, &walk)
    } else {
        over(gpu, kernel, plan, &elements)
    };
    // SAFETY: as in `run`.
    unsafe { launch.arg(how as i32).run() }
}

/// Whether the plan's chunks are added as rows. See Note [Adding to few places].
fn has_rows(plan: &Plan<'_>) -> bool {
    plan.chunk / plan.indexed.element_size() >= TEAM && plan.walk.len() >= LEAST_BATCH
}

/// The launch of `add_rows` or `add_terms`, with the arguments that all their forms have.
fn adding<'a>(gpu: &'a Launcher, kernels: &'a Kernels, plan: &Plan<'a>) -> Result<Launch<'a>> {
    let (dtype, size) = (plan.indexed.dtype(), plan.indexed.element_size());
    // The more that a block adds up, the less goes to device memory. So the blocks just fill the GPU.
    let resident = RESIDENT * gpu.properties().multiprocessors() as usize;
    if !has_rows(plan) {
        let (kernel, elements) = (gpu.kernel(kernels, "add_terms", dtype)?, words(plan, size));
        let grid = blocks(elements.len(), BLOCK).min(resident as u32);
        return Ok(with_parameters(gpu.launch(kernel, grid, BLOCK as u32), plan, &elements));
    }
    let (kernel, rows, width) =
        (gpu.kernel(kernels, "add_rows", dtype)?, plan.walk.len(), plan.chunk / size);
    let slabs = width.div_ceil(SLAB);
    let batch = rows.div_ceil((resident / slabs).max(1)).clamp(LEAST_BATCH, BLOCK * UNROLL);
    let launch = gpu.launch(kernel, blocks(rows.div_ceil(batch) * slabs, 1), BLOCK as u32);
    let mut launch = with_parameters(launch, plan, &plan.walk);
    launch.arg(width).arg(batch as u32);
    Ok(launch)
}

/// See Note [Sums on the side].
fn add_narrow(gpu: &Launcher, plan: &Plan<'_>, factor: f32) -> Result<()> {
    let (op, indexed, table) = (gpu.op(), plan.indexed, Table::new(plan));
    let kernel = |entry| gpu.kernel(&ADD_NARROW, entry, indexed.dtype());
    let len = table.slots + table.sums().div_ceil(2);
    let scratch = op.empty(&[len as i64], ScalarType::Long, indexed.device())?;
    op.fill(&scratch, (NO_KEY as i64).into())?;
    let sums = Sums::new(table, scratch.address(), scratch.address() + 8 * table.slots as u64);

    // SAFETY: as in `run`. The scratch memory has the table's keys and then its sums, and a key is
    // followed only if it lies within the tensor.
    unsafe {
        // Otherwise all the threads of a chunk would contend for its slot.
        if table.slots > 0 && table.width > 1 && !has_rows(plan) {
            let mut claim = over(gpu, kernel("claim_slots")?, plan, &plan.walk);
            claim.also_writing(&scratch).arg(sums).run()?;
        }
        let mut add = adding(gpu, &ADD_NARROW, plan)?;
        add.also_writing(&scratch).arg(sums).arg(factor).run()?;
        let grid = blocks(table.sums(), BLOCK * UNROLL);
        let mut finish = gpu.launch(kernel("finish_sums")?, grid, BLOCK as u32);
        finish.raw().start_early();
        finish.writing(indexed).also_reading(&scratch).arg(sums).arg(table.sums()).run()
    }
}

/// The scratch memory of Note [Sums in any order].
struct Cells {
    keys: Array,
    cells: Array,
    table: Sums,
}

impl Cells {
    /// Cells of `words` zeros, in which each of the plan's chunks has its slot.
    fn new(gpu: &Launcher, plan: &Plan<'_>, claim: &Kernel, words: i64) -> Result<Self> {
        let (op, table) = (gpu.op(), Table::new(plan));
        let options = (ScalarType::Long, gpu.device()).into();
        let keys = op.full(&[table.slots as i64], (NO_KEY as i64).into(), options)?;
        let cells = op.full(&[table.sums() as i64, words], 0.into(), options)?;
        let this = Self { table: Sums::new(table, keys.address(), cells.address()), keys, cells };
        if table.slots > 0 {
            // SAFETY: as in `add_narrow`.
            unsafe { this.given_to(&mut over(gpu, claim, plan, &plan.walk)).run()? };
        }
        Ok(this)
    }

    fn given_to<'l, 'a>(&'a self, launch: &'l mut Launch<'a>) -> &'l mut Launch<'a> {
        launch.also_writing(&self.keys).also_writing(&self.cells).arg(self.table)
    }
}

fn add_exactly(gpu: &Launcher, plan: &Plan<'_>, factor: f32) -> Result<()> {
    let (indexed, elements) = (plan.indexed, words(plan, plan.indexed.element_size()));
    let kernel = |entry| gpu.kernel(&ADD_EXACTLY, entry, indexed.dtype());
    let length = if indexed.dtype() == ScalarType::Double { 3 } else { 2 };
    let cells = Cells::new(gpu, plan, kernel("claim_slots")?, length)?;
    let (bits, count) = (62 - plan.walk.len().next_power_of_two().ilog2(), cells.cells.sizes()[0]);
    // SAFETY: as in `add_narrow`, with cells of the length that the dtype's kernels expect.
    unsafe {
        for entry in ["find_tops", "add_scaled"] {
            let mut pass = over(gpu, kernel(entry)?, plan, &elements);
            cells.given_to(&mut pass).arg(factor).arg(bits).run()?;
        }
        let grid = blocks(count as usize, BLOCK * UNROLL);
        let mut finish = gpu.launch(kernel("finish_cells")?, grid, BLOCK as u32);
        cells.given_to(finish.writing(indexed)).arg(count).arg(bits).run()
    }
}

fn write_last(gpu: &Launcher, plan: &Plan<'_>) -> Result<()> {
    let (dtype, size) = (plan.indexed.dtype(), plan.indexed.element_size());
    ensure!(gpu.op(), size <= 8, Unsupported, "it has no deterministic form for {dtype}");
    let kernel = |entry| gpu.kernel(&WRITE_LAST, entry, BITS[size.ilog2() as usize]);
    let (cells, elements) = (Cells::new(gpu, plan, kernel("claim_slots")?, 1)?, words(plan, size));
    // SAFETY: as in `add_narrow`, with cells of one word.
    ["find_last", "write_last"].into_iter().try_for_each(|entry| unsafe {
        cells.given_to(&mut over(gpu, kernel(entry)?, plan, &elements)).run()
    })
}

/// The walk over the plan's chunks in words of `word` bytes.
fn words(plan: &Plan<'_>, word: usize) -> Walk<3> {
    let within_chunk = Axis { size: plan.chunk / word, steps: [word, word, 0] };
    Walk::new([within_chunk].into_iter().chain(plan.walk.axes().iter().copied()))
}

/// A launch with enough threads for the positions of `walk`, and [`with_parameters`].
fn over<'a>(gpu: &'a Launcher, kernel: &'a Kernel, plan: &Plan<'a>, walk: &Walk<3>) -> Launch<'a> {
    // A small job is spread thinly, as it waits for memory twice whatever a thread has to do.
    let grid = blocks(walk.len(), BLOCK * UNROLL).max(blocks(walk.len(), BLOCK).min(512));
    with_parameters(gpu.launch(kernel, grid, BLOCK as u32), plan, walk)
}

/// Lets a launch start early, and gives it the source's `PARAMETERS` for each position of `walk`.
fn with_parameters<'a>(mut launch: Launch<'a>, plan: &Plan<'a>, walk: &Walk<3>) -> Launch<'a> {
    let Plan { direction, plain, indexed, .. } = *plan;
    let mut lookups = Lookups::zeroed();
    (lookups.count, lookups.wraps) = (plan.lookups.len() as u32, plan.wraps.into());
    for (each, lookup) in lookups.each.iter_mut().zip(plan.lookups) {
        let stride = lookup.stride as u64 * plain.element_size() as u64;
        *each = [lookup.index.address(), lookup.size as u64, stride];
    }
    launch.raw().start_early();
    match direction {
        Direction::Read => launch.writing(plain).reading(indexed),
        _ => launch.reading(plain).writing(indexed),
    };
    for lookup in plan.lookups {
        launch.also_reading(&lookup.index);
    }
    launch.arg(walk.len()).fault().arg(lookups).arg(Offsets::new(walk));
    launch
}
