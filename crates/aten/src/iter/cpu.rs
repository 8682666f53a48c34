//! Element-wise ops on the CPU.

use std::array;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Arg, Constants, Function, OPERANDS, Plan, loops};
use crate::array::{Array, Axis, Walk};
use crate::base::op::Op;
use crate::cpu::cast::{Buffer, Run, cast, cast_via, gather_rows};
use crate::cpu::{GRAIN, Locks, Shared, parallel_for, pieces};
use crate::{Result, ScalarType};

/// The fewest elements that any op gives a thread.
const LEAST_GRAIN: usize = GRAIN / 8;

/// The longest row that counts as short.
const SHORT_ROW: usize = 128;

/// Where an operand's elements are, and what the inner loop wants them to be.
#[derive(Clone, Copy)]
struct Operand {
    base: Shared,
    stored: ScalarType,
    /// The promoted dtype, which the values pass through even if the loop's is wider.
    rounded: ScalarType,
    /// The loop's dtype.
    computed: ScalarType,
    /// Whether the loop can use the elements where they are.
    direct: bool,
    /// Whether the loop takes one element for a whole run.
    is_held: bool,
    /// The distance between its short rows, if the loop takes several at once and it has them unevenly spaced.
    row_step: Option<usize>,
}

/// Runs a loop that is too short for threads, if the inputs can be read without a wait. It takes no
/// lock on the output, and needs no lock order. The result is the loop's.
///
/// # Safety
///
/// Nothing else has the output's storage. The inputs are tensors, and they and the output are
/// packed, with the loop's types and one number of elements.
#[inline]
pub(super) unsafe fn try_short(
    inner: loops::Run,
    out: &mut Array,
    inputs: &[Arg<'_>],
    constants: &Constants,
) -> Option<bool> {
    let len = Some(out.numel() as usize).filter(|&len| len < 2 * LEAST_GRAIN)?;
    let mut pointers = [out.data_ptr().cast(); OPERANDS];
    let mut guards = [const { None }; OPERANDS - 1];
    for ((input, pointer), guard) in inputs.iter().zip(&mut pointers[1..]).zip(&mut guards) {
        let tensor = input.array()?;
        (*pointer, *guard) = (tensor.data_ptr().cast(), Some(tensor.storage().try_read()?));
    }
    // SAFETY: the caller's promise, and the inputs are locked.
    Some(unsafe { inner(pointers, &constants.parameters, len) })
}

/// Whether a large input on the CPU is a transposition of the output. Reading it in the output's order would
/// use one element of each cache line, which is slower than to copy it first, tile by tile.
#[inline]
pub(super) fn lies_across(input: &Array, out: &Array) -> bool {
    let packed = |array: &Array| {
        (0..array.rank()).find(|&dim| array.strides()[dim] == 1 && array.sizes()[dim] >= 32)
    };
    out.is_cpu()
        && out.numel() as usize >= GRAIN
        && input.sizes() == out.sizes()
        && out.is_dense()
        && packed(input)
            .zip(packed(out))
            .is_some_and(|(own, wanted)| own != wanted && input.strides()[wanted] >= 32)
}

pub(super) fn run(
    op: Op,
    inner: loops::Run,
    function: &Function,
    common: ScalarType,
    constants: &Constants,
    plan: &Plan<'_>,
) -> Result<()> {
    let Plan { out, inputs, ref walk, .. } = *plan;
    let ([_, tensors @ ..], signature) = (plan.arrays(), function.signature);
    let locks = Locks::new(op, &[out], &tensors)?;

    let Axis { size, steps } = walk.inner();
    // Short rows go several at a time, if the output has them evenly spaced.
    let is_even = |rows: &Axis<OPERANDS>, i: usize| rows.steps[i] == steps[i].wrapping_mul(size);
    let rows = walk.axes().get(1).filter(|rows| size <= SHORT_ROW && is_even(rows, 0));
    let row_step = |i: usize| rows.filter(|rows| !is_even(rows, i)).map(|rows| rows.steps[i]);

    let repeats = |&i: &usize| steps[i] == 0 && row_step(i).is_none();
    let held = (2..=inputs.len()).rev().take_while(repeats).count();
    // A scalar keeps its full precision, so it must be held if the loop is for a narrower type.
    let fits =
        common == ScalarType::Float || tensors[..inputs.len() - held].iter().all(Option::is_some);
    let quick = function.quick.get(common, held).filter(|_| fits);
    let inner = quick.unwrap_or(inner);
    let operand = |i: usize, base, stored: ScalarType, rounded: ScalarType| {
        let (row_step, is_held) = (row_step(i), quick.is_some() && i + held > inputs.len());
        let packed = (size == 1 || steps[i] == stored.element_size()) && row_step.is_none();
        let computed = match quick {
            Some(_) if is_held => ScalarType::Float,
            Some(_) => common,
            None => function.computed(rounded),
        };
        let direct = (packed || is_held) && stored == rounded && stored == computed;
        Operand { base: Shared(base), stored, rounded, computed, direct, is_held, row_step }
    };
    let mut operands =
        [operand(0, locks.first(out), out.dtype(), signature.result_dtype(common)); OPERANDS];
    for i in 0..inputs.len() {
        let dtype = signature.input_dtype(i, common);
        operands[i + 1] = match tensors[i] {
            Some(tensor) => operand(i + 1, locks.first(tensor), tensor.dtype(), dtype),
            None => operand(i + 1, constants.inputs[i].as_ptr(), dtype.op_math(), dtype.op_math()),
        };
        // The vectorised loop falls back to scalar code if an input is also the output.
        operands[i + 1].direct &= operands[i + 1].base.0 != operands[0].base.0;
    }
    let operands = &operands[..=inputs.len()];

    let stopped = AtomicBool::new(false);
    let inner = |pointers, len| {
        // SAFETY: the plan's runs lie inside the locked tensors, those that do not have the loop's
        // types have been staged, and threads write to distinct elements.
        let finished = unsafe { inner(pointers, &constants.parameters, len) };
        if !finished {
            stopped.store(true, Ordering::Relaxed);
        }
        finished
    };
    // The functions that take only floats are the ones with much work in each element.
    let grain =
        if function.loop_for(ScalarType::Long).is_none() { LEAST_GRAIN } else { 4 * LEAST_GRAIN };
    let (outer, row) = match rows {
        Some(_) => (&Walk::new(walk.axes()[1..].iter().copied()), size),
        None => (walk, 1),
    };
    parallel_for(outer.len(), grain / row, |positions| {
        if rows.is_none() && operands.iter().all(|operand| operand.direct) {
            walk.for_each_run(positions, |offsets, len| {
                let at = |i: usize| operands[i.min(operands.len() - 1)].base.at(offsets[i]);
                inner(array::from_fn(at), len);
            });
        } else {
            let mut staging = Staging::new(operands, steps, row, common);
            // SAFETY: as above.
            outer.for_each_run(positions, |offsets, len| unsafe {
                staging.run(inner, offsets, len * row)
            });
        }
    });
    if stopped.into_inner() { Err(op.divided_by_zero()) } else { Ok(()) }
}

/// One thread's buffers for the operands that the inner loop cannot use in place.
struct Staging<'a> {
    operands: &'a [Operand],
    steps: [usize; OPERANDS],
    buffers: [Buffer; OPERANDS],
    /// The length of the short rows, or else 1.
    row: usize,
    /// How many elements fit a buffer, in whole rows.
    capacity: usize,
    /// The address and length of what each buffer holds, if that is one repeated element or row.
    repeated: [(*mut u8, usize); OPERANDS],
}

impl<'a> Staging<'a> {
    #[inline(always)]
    fn new(
        operands: &'a [Operand],
        steps: [usize; OPERANDS],
        row: usize,
        common: ScalarType,
    ) -> Self {
        let capacity = match operands.iter().all(|operand| operand.direct || operand.is_held) {
            true => usize::MAX / 2,
            false => (Buffer::LEN >> usize::from(common == ScalarType::ComplexDouble)) / row * row,
        };
        let repeated = [(std::ptr::null_mut(), 0); OPERANDS];
        Self {
            operands,
            steps,
            buffers: [const { Buffer::new() }; OPERANDS],
            row,
            capacity,
            repeated,
        }
    }

    /// # Safety
    ///
    /// The run must lie inside each operand, and its part of the output be this thread's alone.
    unsafe fn run(
        &mut self,
        inner: impl Fn([*mut u8; OPERANDS], usize) -> bool,
        offsets: [usize; OPERANDS],
        len: usize,
    ) {
        for Range { start, end } in pieces(0..len, self.capacity) {
            let len = end - start;
            let skipped = |i: usize| {
                self.operands[i]
                    .row_step
                    .map_or(start * self.steps[i], |step| start / self.row * step)
            };
            let memory = |i: usize| Run {
                first: self.operands[i].base.at(offsets[i] + skipped(i)),
                step: self.steps[i],
                dtype: self.operands[i].stored,
            };
            let mut pointers = [std::ptr::null_mut(); OPERANDS];
            for (i, operand) in self.operands.iter().enumerate() {
                let (memory, buffer) = (memory(i), self.buffers[i].run(operand.computed));
                pointers[i] = if operand.direct { memory.first } else { buffer.first };
                let ((held, held_len), len) =
                    (self.repeated[i], if operand.is_held { 1 } else { len });
                if i > 0 && !operand.direct && (held != memory.first || held_len < len) {
                    // SAFETY: the caller vouches for the memory, and the buffer has room.
                    unsafe {
                        match operand.row_step {
                            None => round_via(buffer, operand.rounded, memory, len),
                            Some(step) => stage_rows(
                                buffer,
                                operand.rounded,
                                memory,
                                self.row,
                                (len / self.row, step),
                            ),
                        }
                    }
                    if operand.row_step.unwrap_or(memory.step) == 0 {
                        self.repeated[i] = (memory.first, len);
                    }
                }
            }
            let out = self.operands[0];
            if inner(pointers, len) && !out.direct {
                let buffer = self.buffers[0].run(out.computed);
                // SAFETY: the loop has filled the buffer.
                unsafe { round_via(memory(0), out.rounded, buffer, len) };
            }
        }
    }
}

/// [`round_via`] for so many rows of `len`, which start so far apart.
///
/// # Safety
///
/// As for [`cast`], and the rows fit a [`Buffer`].
#[inline(never)]
unsafe fn stage_rows(to: Run, via: ScalarType, from: Run, len: usize, rows: (usize, usize)) {
    let mut buffer = Buffer::new();
    let gathered = if [to.dtype, via] == [from.dtype; 2] { to } else { buffer.run(from.dtype) };
    // SAFETY: the caller's.
    unsafe {
        gather_rows(gathered.first, from, len, rows);
        if gathered.first != to.first {
            round_via(to, via, gathered, rows.0 * len);
        }
    }
}

/// Like [`cast`], but rounds to `via` on the way.
///
/// # Safety
///
/// As for [`cast`].
#[inline]
unsafe fn round_via(to: Run, via: ScalarType, from: Run, len: usize) {
    // SAFETY: the caller vouches for the runs.
    unsafe {
        match via == to.dtype || via == from.dtype {
            true => cast(to, from, len),
            false => cast_via(to, via, from, len),
        }
    }
}
