//! Element-wise ops on the GPU: choosing one of the kernels in `pointwise.hip`.

use bytemuck::{Pod, Zeroable};

use super::{Constants, Function, OPERANDS, PARAMETERS, Plan, Signature};
use crate::array::Array;
use crate::base::op::Op;
use crate::gpu::{Kernels, Offsets, VECTOR_BYTES, blocks, constants};
use crate::{Result, ScalarType};

const THREADS: usize = 256;
const VECTORS_PER_THREAD: usize = 2;
const ELEMENTS_PER_THREAD: usize = 4;

/// The kernels for one op. The macros name its scalar function and its signature, and the function
/// is in the header `function.h`, which the caller adds.
pub(super) const fn kernels(defines: &'static [(&'static str, &'static str)]) -> Kernels {
    Kernels::new("pointwise.hip", include_str!("pointwise.hip"), &["pointwise"])
        .with_defines(defines)
        .with_constants(constants![
            THREADS,
            VECTORS_PER_THREAD,
            ELEMENTS_PER_THREAD,
            OPERANDS,
            MOST_PARAMETERS = PARAMETERS,
        ])
        .with_variants(&[
            &[("PACKED", "1")],
            &[("ROWS", "1")],
            &[("PLANES", "1")],
            &[("STRIDED", "1")],
        ])
}

/// The variants of [`kernels`], from the fastest to the most general.
#[derive(Clone, Copy, PartialEq)]
enum Variant {
    /// Every tensor is one aligned run of the op's own dtype.
    Packed,
    /// The output is made of aligned vectors, and every tensor has the op's own dtype.
    Rows,
    /// Likewise, but a row is shorter than a vector.
    Planes,
    Strided,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    out: u64,
    fault: u64,
    count: u64,
    /// The address of each input, or zero for a constant.
    inputs: [u64; OPERANDS - 1],
    constants: [u64; OPERANDS - 1],
    parameters: [u64; PARAMETERS],
    /// Those of the output, then of the inputs.
    dtypes: [u8; OPERANDS],
    widths: [u8; OPERANDS],
    /// A bit for each input that is not made of aligned vectors.
    gathered: u64,
}

/// With no `function`, the kernels copy or fill.
pub(super) fn run(
    op: Op,
    kernels: &Kernels,
    function: Option<&Function>,
    common: ScalarType,
    constants: &Constants,
    plan: &Plan<'_>,
) -> Result<()> {
    let signature = function.map_or(Signature::Arithmetic, |function| function.signature);
    let mut arguments = Arguments {
        out: 0,
        fault: 0,
        count: plan.walk.len() as u64,
        inputs: [0; OPERANDS - 1],
        constants: constants.inputs.map(|value| value.words()[0]),
        parameters: constants.parameters.map(|value| value.words()[0]),
        gathered: 0,
        dtypes: [0; OPERANDS],
        widths: [0; OPERANDS],
    };
    (arguments.dtypes[0], arguments.widths[0]) =
        (plan.out.dtype() as u8, plan.out.element_size() as u8);

    let lanes = VECTOR_BYTES >> common.element_size().ilog2();
    let mut casts = plan.out.dtype() != signature.result_dtype(common);
    for (i, input) in plan.inputs.iter().enumerate().take(OPERANDS - 1) {
        let Some(tensor) = input.array() else { continue };
        let (address, width) = (plan.address(i + 1, tensor), tensor.element_size());
        casts |= tensor.dtype() != signature.input_dtype(i, common);
        arguments.inputs[i] = address;
        (arguments.dtypes[i + 1], arguments.widths[i + 1]) = (tensor.dtype() as u8, width as u8);
        arguments.gathered |= u64::from(!plan.is_vectors_at(i + 1, address, width, lanes)) << i;
    }
    let variant = match plan.walk.axes() {
        _ if casts || !plan.is_vectors(0, plan.out, lanes) => Variant::Strided,
        [_] if arguments.gathered == 0 => Variant::Packed,
        [inner, ..] if inner.size >= lanes => Variant::Rows,
        [inner, rows, ..] if inner.size * rows.size >= lanes => Variant::Planes,
        _ => Variant::Strided,
    };
    let per_thread = match variant {
        Variant::Strided => ELEMENTS_PER_THREAD,
        _ => VECTORS_PER_THREAD * lanes,
    };

    let gpu = op.launcher(plan.out.device())?;
    let kernel = gpu.variant(kernels, variant as usize, "pointwise", common)?;
    let grid = blocks(plan.walk.len(), THREADS * per_thread);
    let mut launch = gpu.launch(kernel, grid, THREADS as u32);
    launch.raw().start_early();
    arguments.out = launch.declare_overwritten(plan.out);
    for input in plan.inputs {
        launch.also_reading(input.array());
    }
    if signature == Signature::Division {
        arguments.fault = launch.fault_cell();
    }
    launch.arg(arguments).describe(|| match function {
        Some(function) => plan.describe_call(function, common, constants),
        None => Some(plan.describe_copy(arguments.parameters[0])),
    });
    if variant != Variant::Packed {
        launch.arg(Offsets::new(&plan.walk));
    }
    // SAFETY: the walk stays inside the plan's tensors, which are declared, and they are laid out
    // as the variant requires. The kernel awaits the previous one.
    unsafe { launch.run() }
}

impl Plan<'_> {
    /// Where the walk of an operand starts.
    #[inline]
    pub(super) fn address(&self, operand: usize, tensor: &Array) -> u64 {
        tensor.address() + if operand == 1 { self.source_start as u64 } else { 0 }
    }

    /// Whether each `lanes` positions, counted from the first, are an aligned vector of `tensor`.
    #[inline]
    pub(super) fn is_vectors(&self, operand: usize, tensor: &Array, lanes: usize) -> bool {
        self.is_vectors_at(operand, self.address(operand, tensor), tensor.element_size(), lanes)
    }

    #[inline(always)]
    fn is_vectors_at(&self, operand: usize, address: u64, width: usize, lanes: usize) -> bool {
        // Both are powers of two.
        let mask = lanes * width - 1;
        let (mut run, mut axes) = (width, self.walk.axes());
        while let [axis, outer @ ..] = axes
            && (axis.steps[operand] == run || axis.size == 1)
        {
            (run, axes) = (run * axis.size, outer);
        }
        address as usize & mask == 0
            && axes.iter().all(|axis| (run | axis.steps[operand]) & mask == 0)
    }
}
