//! The arguments that all the GPU kernels take.

use bytemuck::{NoUninit, Pod, Zeroable};
use hip_rt::{Dim3, Kernel};

use super::Attention;
use crate::ScalarType;
use crate::array::Array;
use crate::base::shape::dims;
use crate::gpu::{Divider, Launch, Launcher};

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

/// Sequences of different lengths. See Note [Sequences and pages].
///
/// The query is one batch with the rows of them all. So are the key and the value, unless there is a
/// `table`, and their batches are pages. The result has its heads inside its rows. The problem's
/// diagonals count from each query's own position.
#[derive(Clone)]
pub(super) struct Packing {
    /// Offsets. These three are contiguous, and of int32 or int64.
    pub(super) of_queries: Array,
    /// Offsets, or lengths if there is a table.
    pub(super) of_keys: Array,
    pub(super) table: Option<Array>,
    /// The most queries and keys in a sequence.
    pub(super) longest: [usize; 2],
    pub(super) is_lower_right: bool,
}

/// `Packing` in problem.h.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RawPacking {
    indices: [[u64; 2]; 3],
    sequences: i64,
    queries: i64,
    keys: i64,
    table_width: i64,
    page_size: Divider,
    is_lower_right: i64,
    fault: u64,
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
    lower: i64,
    diagonal: i64,
    scale: f64,
    layouts: [Layout; 4],
    rows: Layout,
    mask_kind: MaskKind,
    packing: RawPacking,
}

impl Attention {
    /// The batches or sequences, and the most queries and keys in one.
    pub(super) fn extents(&self) -> [usize; 3] {
        let [batches, _, queries] = dims(self.query.sizes());
        match &self.packing {
            Some(Packing { of_queries, longest: [queries, keys], .. }) => {
                [of_queries.numel() as usize - 1, *queries, *keys]
            }
            None => [batches, queries, self.key.sizes()[2] as usize],
        }
    }

    /// The widths of a key and of a value.
    pub(super) fn widths(&self) -> [usize; 2] {
        [&self.key, &self.value].map(Array::row_length)
    }

    pub(super) fn is_paged(&self) -> bool {
        self.packing.as_ref().is_some_and(|packing| packing.table.is_some())
    }

    /// How a kernel finds the elements of a tensor of `[batches, heads, rows, columns]`.
    pub(super) fn layout(&self, tensor: &Array) -> Layout {
        let stride = |dim: usize| {
            if tensor.sizes()[dim] == 1 && dim == 0 { 0 } else { tensor.strides()[dim] }
        };
        Layout {
            strides: [0, 1, 2, 3].map(stride),
            group: Divider::new(self.heads as u64 / tensor.sizes()[1] as u64),
        }
    }

    /// A launch with the arguments that all kernels start with.
    pub(super) fn launch<'a>(
        &'a self,
        gpu: &'a Launcher,
        kernel: &'static Kernel,
        [grid, block]: [Dim3; 2],
    ) -> Launch<'a> {
        let Self { query, key, value, mask, .. } = self;
        let ([batches, queries, keys], heads) = (self.extents(), self.heads as i64);
        let strides = match self.packing {
            Some(_) => [0, 1, heads, 0],
            None => [heads * queries as i64, queries as i64, 1, 0],
        };
        let mut launch = gpu.launch(kernel, grid, block);
        let problem = Problem {
            matrices: batches as i64 * heads,
            heads: Divider::new(heads as u64),
            queries: Divider::new(queries as u64),
            keys: keys as i64,
            width: key.sizes()[3],
            value_width: value.sizes()[3],
            lower: self.lower,
            diagonal: self.diagonal,
            scale: self.scale,
            rows: Layout { strides, group: Divider::new(1) },
            layouts: [query, key, value, mask.as_ref().unwrap_or(query)].map(|x| self.layout(x)),
            mask_kind: match mask.as_ref().map(Array::dtype) {
                None => MaskKind::NoMask,
                Some(ScalarType::Bool) => MaskKind::Bools,
                Some(ScalarType::Float) => MaskKind::Floats,
                Some(_) => MaskKind::Elements,
            },
            packing: self.declare_packing(&mut launch),
        };
        launch.reading(query).reading(key).reading(value).reading(mask.as_ref()).arg(problem);
        launch
    }

    fn declare_packing<'a>(&'a self, launch: &mut Launch<'a>) -> RawPacking {
        let Some(Packing { of_queries, of_keys, table, is_lower_right, .. }) = &self.packing else {
            return RawPacking::zeroed();
        };
        let indices = [Some(of_queries), Some(of_keys), table.as_ref()].map(|array| {
            launch.also_reading(array);
            array.map_or([0; 2], |array| {
                [array.address(), (array.dtype() == ScalarType::Long).into()]
            })
        });
        RawPacking {
            indices,
            sequences: of_queries.numel() - 1,
            queries: self.query.sizes()[2],
            keys: self.key.sizes()[if table.is_some() { 0 } else { 2 }],
            table_width: table.as_ref().map_or(0, |table| table.sizes()[1]),
            page_size: Divider::new(self.key.sizes()[2] as u64),
            is_lower_right: (*is_lower_right).into(),
            fault: launch.fault_cell(),
        }
    }

    /// How many keys the queries of one batch can see between them, but at least one.
    pub(super) fn visible_keys(&self) -> usize {
        let [_, queries, keys] = self.extents().map(|size| size as i64);
        let first = if self.packing.is_some() { self.lower } else { self.lower.max(0) };
        let end = queries + self.diagonal;
        let end = if self.packing.is_some() { end } else { end.min(keys) };
        (end - first).clamp(1, keys) as usize
    }

    pub(super) fn is_aligned(&self) -> bool {
        [&self.query, &self.key, &self.value].into_iter().all(|tensor| tensor.has_whole_pieces(3))
    }
}
