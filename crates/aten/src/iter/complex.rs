//! Element-wise ops on complex numbers on the GPU, where one kernel takes any strides and dtypes.

use bytemuck::{Pod, Zeroable};

use super::{Constants, OPERANDS, PARAMETERS, Plan};
use crate::base::op::Op;
use crate::gpu::{Kernels, Offsets, blocks, constants};
use crate::{Result, ScalarType};

const THREADS: usize = 256;

pub(crate) const HEADER: (&str, &str) = ("aten/complex.h", include_str!("complex.h"));

/// The kernels for one op, by the dtype of the parts. The caller adds [`HEADER`] and `function.h`.
pub(super) const fn kernels(defines: &'static [(&'static str, &'static str)]) -> Kernels {
    Kernels::new("complex.hip", include_str!("complex.hip"), &["pointwise"])
        .with_defines(defines)
        .with_constants(constants![THREADS, OPERANDS, MOST_PARAMETERS = PARAMETERS])
        .with_dtypes(&[ScalarType::Float, ScalarType::Double])
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    count: u64,
    /// The address of each input, or zero for a constant.
    inputs: [u64; OPERANDS - 1],
    constants: [[u64; 2]; OPERANDS - 1],
    parameters: [[u64; 2]; PARAMETERS],
    /// Those of the parts of the output, then of the inputs.
    dtypes: [u8; OPERANDS],
    is_pair: [u8; OPERANDS],
}

pub(super) fn run(
    op: Op,
    kernels: &Kernels,
    common: ScalarType,
    constants: &Constants,
    plan: &Plan<'_>,
) -> Result<()> {
    let arrays @ [_, inputs @ ..] = plan.arrays();
    let dtypes = arrays.map(|array| array.map_or(common, |array| array.dtype()));
    let arguments = Arguments {
        count: plan.walk.len() as u64,
        inputs: inputs.map(|input| input.map_or(0, |input| input.address())),
        constants: constants.inputs.map(|value| value.words()),
        parameters: constants.parameters.map(|value| value.words()),
        dtypes: dtypes.map(|dtype| dtype.to_real() as u8),
        is_pair: dtypes.map(|dtype| dtype.is_complex().into()),
    };
    let gpu = op.launcher(plan.out.device())?;
    let kernel = gpu.kernel(kernels, "pointwise", common.op_math().to_real())?;
    let mut launch = gpu.launch(kernel, blocks(plan.walk.len(), THREADS), THREADS as u32);
    launch.overwriting(plan.out).arg(arguments).arg(Offsets::new(&plan.walk));
    for input in inputs {
        launch.also_reading(input);
    }
    // SAFETY: the walk stays inside the plan's tensors, which are declared with their dtypes.
    unsafe { launch.run() }
}
