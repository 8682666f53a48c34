//! What the GPU kernels share: their arguments, and joining the results of split keys.

use bytemuck::{NoUninit, Pod, Zeroable};
use hip_rt::{Dim3, Kernel};

use super::Attention;
use crate::array::Array;
use crate::base::shape::dims;
use crate::gpu::{Divider, Launch, Launcher, blocks};
use crate::{Result, ScalarType};

/// The constants that problem.h needs, followed by a source's own.
macro_rules! problem_constants {
    ($($own:tt)*) => {
        $crate::gpu::constants![
            BOOLS = $crate::ops::attention::problem::MaskKind::Bools,
            FLOATS = $crate::ops::attention::problem::MaskKind::Floats,
            ELEMENTS = $crate::ops::attention::problem::MaskKind::Elements,
            NO_MASK = $crate::ops::attention::problem::MaskKind::NoMask,
            $($own)*
        ]
    };
}
pub(super) use problem_constants;

/// As in problem.h.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Layout {
    strides: [i64; 4],
    group: Divider,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(i64)]
pub(super) enum MaskKind {
    NoMask,
    Bools,
    Floats,
    Elements,
}

/// As in problem.h.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Problem {
    matrices: i64,
    heads: Divider,
    queries: Divider,
    keys: i64,
    width: i64,
    value_width: i64,
    diagonal: i64,
    scale: f64,
    layouts: [Layout; 4],
    mask_kind: MaskKind,
    logsumexp: u64,
}

impl Attention {
    /// How a kernel finds the elements of a tensor of `[batches, heads, rows, columns]`.
    pub(super) fn layout(&self, tensor: &Array) -> Layout {
        Layout {
            strides: [0, 1, 2, 3].map(|dim| tensor.strides()[dim]),
            group: Divider::new(self.heads as u64 / tensor.sizes()[1] as u64),
        }
    }

    /// A launch with the arguments that all kernels start with.
    pub(super) fn launch<'a>(
        &'a self,
        gpu: &'a Launcher,
        kernel: &'static Kernel,
        [grid, block]: [Dim3; 2],
        [out, logsumexp]: [Option<&'a Array>; 2],
    ) -> Launch<'a> {
        let Self { query, key, value, mask, .. } = self;

        let problem = Problem {
            matrices: query.sizes()[0] * self.heads as i64,
            heads: Divider::new(self.heads as u64),
            queries: Divider::new(query.sizes()[2] as u64),
            keys: key.sizes()[2],
            width: key.sizes()[3],
            value_width: value.sizes()[3],
            diagonal: self.diagonal,
            scale: self.scale,
            layouts: [query, key, value, mask.as_ref().unwrap_or(query)].map(|x| self.layout(x)),
            mask_kind: match mask.as_ref().map(Array::dtype) {
                None => MaskKind::NoMask,
                Some(ScalarType::Bool) => MaskKind::Bools,
                Some(ScalarType::Float) => MaskKind::Floats,
                Some(_) => MaskKind::Elements,
            },
            logsumexp: logsumexp.map_or(0, Array::address),
        };
        let mut launch = gpu.launch(kernel, grid, block);
        launch
            .writing(out)
            .reading(query)
            .reading(key)
            .reading(value)
            .reading(mask.as_ref())
            .also_writing(logsumexp)
            .arg(problem);
        launch
    }

    /// How many keys the last query sees, but at least one.
    pub(super) fn visible_keys(&self) -> usize {
        (self.query.sizes()[2] + self.diagonal).clamp(1, self.key.sizes()[2]) as usize
    }

    pub(super) fn is_aligned(&self) -> bool {
        [&self.query, &self.key, &self.value].into_iter().all(|tensor| tensor.has_whole_pieces(3))
    }
}

/// Room for the result of each of `splits` shares of the keys, as in join.h, if there are several.
pub(super) fn partials(gpu: &Launcher, out: &Array, splits: usize) -> Result<Option<Array>> {
    let width = out.sizes()[out.sizes().len() - 1];
    let sizes = [out.numel() / width, splits as i64, width + 2];
    (splits > 1).then(|| gpu.op().empty(&sizes, out.dtype().op_math(), out.device())).transpose()
}

/// Joins the [`partials`] of `out`, with the `kernel` of join.h for its dtype.
pub(super) fn join(
    gpu: &Launcher,
    kernel: &Kernel,
    out: &Array,
    logsumexp: Option<&Array>,
    partials: &Array,
) -> Result<()> {
    const THREADS: usize = 128;

    let [_, splits, row] = dims(partials.sizes());
    let count = out.numel() as usize;
    // Several threads share an element, as long as that leaves no more than the device can hold.
    let spare = gpu.properties().multiprocessors() as usize * 1024 / count;
    let across = splits.div_ceil(4).min(spare).next_power_of_two().min(32);
    let down = THREADS / across;
    let mut launch = gpu.launch(kernel, blocks(count, down), [across as u32, down as u32]);
    launch.raw().start_early();
    launch
        .writing(out)
        .writing(logsumexp)
        .reading(partials)
        .arg(count)
        .arg(Divider::new(row as u64 - 2));
    // SAFETY: `partials` has `splits` rows for each row of `out`.
    unsafe { launch.arg(splits as u32).run() }
}
