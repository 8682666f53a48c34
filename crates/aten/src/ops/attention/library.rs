//! Attention by the vendor's library, whose kernels use the newest tensor cores.

use std::collections::HashMap;

use hip_rt::routine::{self, Pass, Plan, Routine};
use parking_lot::Mutex;

use super::Attention;
use crate::array::Array;
use crate::base::shape::dims;
use crate::gpu::{Kernels, Launcher, Offsets, blocks, number};
use crate::{MemoryFormat, Result, ScalarType, is_deterministic};

const DTYPES: &[ScalarType] = &[ScalarType::Half, ScalarType::BFloat16];

pub(super) static KERNELS: Kernels =
    Kernels::new("attention_library.hip", include_str!("library.hip"), &["terms", "make_finite"])
        .with_dtypes(DTYPES);

const THREADS: usize = 256;

/// The library's kernels take at least this many queries at a time, and never split the keys.
const QUERIES: usize = 64;

/// Below this many multiplications, our own kernels should end in about the time that the host takes to call
/// the library.
const SMALL: u64 = 1 << 30;

/// Writes `out`, which is new, and any `logsumexp`. It gives `false` if our own kernels must.
pub(super) fn attend(
    gpu: &Launcher,
    out: &Array,
    logsumexp: Option<&Array>,
    p: &Attention,
) -> Result<bool> {
    let [batches, heads, queries] = dims(p.query.sizes());
    let tasks = batches * heads * queries.div_ceil(QUERIES);
    if !suits(p) || 2 * tasks < gpu.properties().multiprocessors() as usize {
        return Ok(false);
    }
    let out = gpu.op().view(out, &[&p.query.sizes()[..3], &[-1]].concat())?;
    let pass = if logsumexp.is_some() { Pass::ForwardWithLogsumexp } else { Pass::Forward };
    let Some(plan) = plan(gpu, p, pass, &[&out])? else { return Ok(false) };
    let terms = terms(gpu, p)?;
    let mut operands = vec![(&p.query, false), (&p.key, false), (&p.value, false), (&out, true)];
    operands.extend(logsumexp.map(|logsumexp| (logsumexp, true)));
    operands.extend(terms.as_ref().map(|terms| (terms, false)));
    // SAFETY: the plan has these sizes and strides, and what it writes is new.
    unsafe { gpu.run_plan(&plan, &operands) }
}

/// The gradients of the query, the key and the value, unless our own kernels must find them.
pub(super) fn gradients(
    gpu: &Launcher,
    p: &Attention,
    [out, grad, logsumexp]: [&Array; 3],
) -> Result<Option<[Array; 3]>> {
    // Nothing says that the library writes the gradient of a key that no query sees.
    let sees_all = p.lower <= 0 && p.query.sizes()[2] + p.diagonal >= p.key.sizes()[2];
    if !suits(p) || !sees_all {
        return Ok(None);
    }
    let packed = |array| gpu.packed(array, MemoryFormat::Contiguous);
    let [out, grad] = [out, grad].map(|x| if is_plain(x) { Ok(x.clone()) } else { packed(x) });
    let [of_query, of_key, of_value] = [&p.query, &p.key, &p.value]
        .map(|input| p.room_for_gradient(gpu.op(), input, input.sizes()[1] as usize));
    let (out, grad, found) = (out?, grad?, [of_query?, of_key?, of_value?]);
    let others = [&out, &grad, &found[0], &found[1], &found[2]];
    let Some(plan) = plan(gpu, p, Pass::Backward, &others)? else { return Ok(None) };

    let (terms, mut logsumexp) = (terms(gpu, p)?, packed(logsumexp)?);
    if terms.is_some() {
        logsumexp = made_finite(gpu, &logsumexp, out.dtype())?;
    }
    let read = [&p.query, &p.key, &p.value, &out, &logsumexp, &grad];
    let mut operands = Vec::from(read.map(|array| (array, false)));
    operands.extend(found.iter().map(|gradient| (gradient, true)));
    operands.extend(terms.as_ref().map(|terms| (terms, false)));
    // SAFETY: the plan has these sizes and strides, and what it writes is new.
    Ok(unsafe { gpu.run_plan(&plan, &operands) }?.then_some(found))
}

/// Whether a library might take the problem, and be the faster for it.
///
/// Its dropout would draw other numbers than ours. A mask of floats may hide a whole row with the lowest finite
/// number, for which cuDNN's result is not known to be right. Deterministic mode needs the same kernel each time,
/// and a fixed order of sums in the backward pass.
fn suits(p: &Attention) -> bool {
    let [_, heads, queries] = dims(p.query.sizes());
    multiplications(p) >= SMALL
        && queries >= QUERIES
        && DTYPES.contains(&p.query.dtype())
        && (heads == p.heads && p.key.sizes()[1] == p.value.sizes()[1])
        && [&p.query, &p.key, &p.value].into_iter().all(is_plain)
        && p.mask.as_ref().is_none_or(|mask| mask.dtype() == ScalarType::Bool)
        && (p.is_causal() || !p.has_window())
        && p.start.is_none()
        && !is_deterministic()
}

/// Those of the forward pass, if each query saw as many keys as the band is wide.
fn multiplications(p: &Attention) -> u64 {
    let ([batches, _, queries, width], [_, _, keys, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let keys = keys.min((p.diagonal - p.lower + 1).max(0) as usize);
    let factors = [batches, p.heads, queries, keys, width + value_width];
    factors.into_iter().fold(1, |product, factor| product.saturating_mul(factor as u64))
}

/// Whether the rows are aligned, and no dimension is broadcast.
fn is_plain(array: &Array) -> bool {
    let mut axes = array.sizes().iter().zip(array.strides());
    array.has_whole_pieces(3) && axes.all(|(&size, &stride)| size == 1 || stride > 0)
}

/// `others` are the operands with strides that follow the value.
fn plan(gpu: &Launcher, p: &Attention, pass: Pass, others: &[&Array]) -> Result<Option<Plan>> {
    let mut strides = [[0; 3]; 8];
    for (strides, array) in
        strides.iter_mut().zip([&p.query, &p.key, &p.value].iter().chain(others))
    {
        // Only a dimension of one element can have a stride that a library would mind.
        let extent = (array.byte_range().len() / array.element_size()) as i64;
        *strides = [0, 1, 2].map(|dim| match array.strides()[dim] {
            stride @ 1.. if stride % 8 == 0 => stride,
            _ => extent,
        });
    }
    let (query, value) = (p.query.sizes(), p.value.sizes());
    let attention = routine::Attention {
        number: number(p.query.dtype()).expect("it is a float"),
        pass,
        batch: query[0],
        heads: [query[1], value[1]],
        lengths: [query[2], value[2]],
        widths: [query[3], value[3]],
        strides,
        mask: distinct_mask(p).map(|mask| {
            let stride = |dim: usize| sizes_of_terms(&mask)[dim + 1..].iter().product();
            [0, 1, 2].map(|dim| if mask.sizes()[dim] == 1 { 0 } else { stride(dim) })
        }),
        diagonal: p.is_causal().then_some(p.diagonal),
        window: p.has_window().then(|| p.diagonal - p.lower + 1),
        scale_bits: (p.scale as f32).to_bits(),
    };
    static LEDGER: Mutex<Option<Ledger>> = Mutex::new(None);
    let is_due = LEDGER.lock().get_or_insert_default().charge(attention, multiplications(p));
    // A graph is made to be replayed, and cannot change its kernels later.
    let is_wanted = is_due || gpu.is_capturing()?;
    Ok(is_wanted.then(|| gpu.plan(Routine::Attention(attention))).flatten())
}

/// Note [Plans are earned]
///
/// Each plan compiles a kernel, which takes as long as hundreds of calls. That is soon repaid in a program with
/// a few shapes, and never in one whose lengths change at every call. So the first few shapes of each kind of layer
/// get a plan at once. Any other gets one when our own kernels have done about as much work on it as the plan costs.
#[derive(Default)]
struct Ledger {
    /// The multiplications that each shape has yet to be asked for.
    debts: HashMap<routine::Attention, u64>,
    /// How many shapes each kind of layer has had.
    kinds: HashMap<routine::Attention, usize>,
}

impl Ledger {
    const FREE_SHAPES: usize = 4;
    /// The multiplications that an H100 does in about half a second.
    const PRICE: u64 = 1 << 46;
    /// It starts again after this many shapes, which is as many plans as a device keeps.
    const KEPT: usize = 4096;

    /// Notes a call, and tells whether its shape should have a plan.
    fn charge(&mut self, shape: routine::Attention, multiplications: u64) -> bool {
        if self.debts.len() == Self::KEPT && !self.debts.contains_key(&shape) {
            *self = Self::default();
        }
        let debt = self.debts.entry(shape).or_insert_with(|| {
            let kind = routine::Attention {
                batch: 0,
                lengths: [0; 2],
                strides: [[0; 3]; 8],
                mask: shape.mask.and(Some([0; 3])),
                diagonal: shape.diagonal.and(Some(0)),
                ..shape
            };
            let shapes = self.kinds.entry(kind).or_default();
            *shapes += 1;
            if *shapes <= Self::FREE_SHAPES { 0 } else { Self::PRICE }
        });
        *debt = debt.saturating_sub(multiplications);
        *debt == 0
    }
}

/// The mask without the samples, heads and rows that it only repeats.
fn distinct_mask(p: &Attention) -> Option<Array> {
    let first =
        |mask: Array, dim| if mask.strides()[dim] == 0 { mask.part(dim, 0, 1, 1) } else { mask };
    Some((0..3).fold(p.mask.clone()?, first))
}

/// The library has a faster kernel for aligned rows.
fn sizes_of_terms(mask: &Array) -> [i64; 4] {
    let [samples, heads, rows, keys] = dims(mask.sizes());
    [samples, heads, rows, keys.next_multiple_of(8)].map(|size| size as i64)
}

/// Any mask of bools as contiguous terms of the scores: zero, or minus infinity.
fn terms(gpu: &Launcher, p: &Attention) -> Result<Option<Array>> {
    let Some(mask) = distinct_mask(p) else { return Ok(None) };
    let terms = gpu.op().empty(&sizes_of_terms(&mask), p.query.dtype(), mask.device())?;
    let (kernel, count) = (gpu.kernel(&KERNELS, "terms", terms.dtype())?, terms.numel());
    let offsets = Offsets::of(terms.sizes(), [mask.strides(), &[0, 0, 0, 1]]);
    let mut launch = gpu.launch(kernel, blocks(count as usize, THREADS), THREADS as u32);
    launch.writing(&terms).reading(&mask).arg(count).arg(mask.sizes()[3]);
    // SAFETY: there are `count` terms, and the offsets are the mask's own in the columns that it has.
    unsafe { launch.arg(offsets).run() }?;
    drop(launch);
    Ok(Some(terms))
}

/// A copy of a contiguous log-sum-exp, with zero for each query that sees no key.
fn made_finite(gpu: &Launcher, logsumexp: &Array, dtype: ScalarType) -> Result<Array> {
    let finite = gpu.op().empty(logsumexp.sizes(), ScalarType::Float, logsumexp.device())?;
    let (kernel, count) = (gpu.kernel(&KERNELS, "make_finite", dtype)?, finite.numel());
    let mut launch = gpu.launch(kernel, blocks(count as usize, THREADS), THREADS as u32);
    // SAFETY: both have `count` floats.
    unsafe { launch.writing(&finite).reading(logsumexp).arg(count).run() }?;
    drop(launch);
    Ok(finite)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(heads: i64, length: i64) -> routine::Attention {
        routine::Attention {
            number: routine::Number::BF16,
            pass: Pass::Forward,
            batch: 1,
            heads: [heads; 2],
            lengths: [length; 2],
            widths: [64; 2],
            strides: [[heads * length * 64, length * 64, 64]; 8],
            mask: None,
            diagonal: Some(0),
            window: None,
            scale_bits: 1_f32.to_bits(),
        }
    }

    #[test]
    fn a_shape_gets_a_plan_if_it_is_among_the_first_or_has_earned_it() {
        let mut ledger = Ledger::default();
        let mut call = |heads, length| ledger.charge(shape(heads, length), Ledger::PRICE / 2);
        let first = [100, 101, 102, 103, 104].map(|length| call(8, length));
        assert_eq!(first, [true, true, true, true, false]);
        assert!(call(8, 100) && call(12, 104) && call(8, 104) && call(8, 104));
    }

    #[test]
    fn lengths_that_never_repeat_take_few_plans_and_little_memory() {
        let (mut ledger, calls) = (Ledger::default(), 3 * Ledger::KEPT as i64);
        let plans = (1..=calls).filter(|&length| ledger.charge(shape(8, length), SMALL)).count();
        assert_eq!((plans, ledger.debts.len()), (3 * Ledger::FREE_SHAPES, Ledger::KEPT));
    }
}
