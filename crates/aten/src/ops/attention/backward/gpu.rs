//! Attention's backward pass on a GPU, in memory that does not grow with `L * S`.
//!
//! Two kernels compute the scores again, a tile at a time. In the first a block owns some queries, and
//! finds their gradient with a running softmax. It leaves two numbers for each query: the logarithm of the
//! sum of its exponentials, and the product of its result with that result's gradient. In the second a
//! block owns some keys and values. No two blocks add to one element, so the bits are the same every run.
//!
//! That product comes from the rounded result, as in FlashAttention. Its error shows most in the gradient of
//! a query that sees few keys, so a block whose keys fit one tile finds it from the weights instead.

use hip_rt::Capability;

use super::super::problem::problem_constants;
use super::super::tensor_cores::{DTYPES, LIMIT, PADDING, THREADS};
use super::super::{Attention, HEADERS, dropout};
use crate::Result;
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::gpu::{Kernels, Launcher, TILE, blocks};

const ENTRIES: [&str; 2] = ["of_queries", "of_keys"];

pub(crate) static TILED: Kernels =
    Kernels::new("attention_backward.hip", include_str!("tiled.hip"), &ENTRIES)
        .with_dtypes(FLOATING)
        .with_constants(problem_constants![TILE])
        .with_headers(HEADERS);

/// The widest rows of each variant.
const WIDTHS: [usize; 2] = [64, 128];

pub(crate) static TENSOR_CORES: Kernels =
    Kernels::new("attention_backward_tensor_cores.hip", include_str!("tensor_cores.hip"), &ENTRIES)
        .with_dtypes(DTYPES)
        .with_variants(&[&[("WIDTH", "64")], &[("WIDTH", "128")]])
        .with_constants(problem_constants![TILE, THREADS, PADDING])
        .with_headers(HEADERS);

pub(in super::super) fn gradients(
    op: Op,
    p: &Attention,
    [out, grad, _]: [&Array; 3],
) -> Result<[Array; 3]> {
    let [of_query, of_key, of_value] = [&p.query, &p.key, &p.value].map(|input| {
        op.empty(&[&out.sizes()[..2], &input.sizes()[2..]].concat(), out.dtype(), out.device())
    });
    let found = [of_query?, of_key?, of_value?];
    launch(&op.launcher(out.device())?, p, [out, grad], &found)?;
    Ok(found)
}

/// The variant for tensor cores and its bytes of shared memory, if they take the problem.
fn variant(gpu: &Launcher, p: &Attention, grad: &Array) -> Option<(usize, usize)> {
    let ([_, _, queries, width], [_, _, keys, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let variant = WIDTHS.iter().position(|&widest| widest >= width.max(value_width))?;
    let (device, bytes) =
        (gpu.properties(), 6 * TILE * (WIDTHS[variant] + PADDING) * size_of::<u16>());
    let is_possible = device.supports(Capability::WarpMatrixProducts)
        && DTYPES.contains(&grad.dtype())
        && (p.mask.is_none() && p.start.is_none())
        && (p.is_aligned() && grad.has_whole_pieces(3))
        && queries.max(keys) < LIMIT
        && bytes <= device.max_shared_memory_per_block();
    is_possible.then_some((variant, bytes))
}

fn launch(
    gpu: &Launcher,
    p: &Attention,
    [out, grad]: [&Array; 2],
    found: &[Array; 3],
) -> Result<()> {
    let ([batches, _, queries, width], [_, _, keys, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let (matrices, dtype, variant) = (batches * p.heads, out.dtype(), variant(gpu, p, grad));
    let notes = gpu.op().empty(&[(matrices * queries) as i64, 2], dtype.op_math(), out.device())?;
    for (entry, (rows, columns)) in
        ENTRIES.into_iter().zip([(queries, width), (keys, width.max(value_width))])
    {
        let (tasks, is_first) = (blocks(matrices * rows.div_ceil(TILE), 1), entry == ENTRIES[0]);
        let (kernel, shape) = match variant {
            Some((variant, _)) => {
                (gpu.variant(&TENSOR_CORES, variant, entry, dtype)?, [tasks.into(), THREADS.into()])
            }
            None => (
                gpu.kernel(&TILED, entry, dtype)?,
                [[tasks, blocks(columns, TILE)].into(), [16, 16].into()],
            ),
        };
        let mut launch = p.launch(gpu, kernel, shape, [Some(&found[usize::from(!is_first)]), None]);
        launch.reading(grad).arg(p.layout(grad));
        match is_first {
            true => launch.writing(&notes).reading(out),
            false => launch.reading(&notes).writing(&found[2]),
        };
        match variant {
            Some((_, bytes)) => launch.shared_memory(bytes),
            None => dropout::pass(&mut launch, p.start.as_ref(), p.dropout),
        };
        // SAFETY: the sizes and strides are the tensors' own, `out` and the results are contiguous, and
        // tensor cores get only aligned rows.
        unsafe { launch.run()? };
    }
    Ok(())
}
