//! Scaled products of 8-bit floats, by the vendor's library on GPUs that multiply them.

use hip_rt::routine::{Routine, ScaledProduct};

use crate::MemoryFormat::Contiguous;
use crate::array::Array;
use crate::base::op::Op;
use crate::gpu::number;
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType};

/// The product in this dtype, or nothing if the library does not take it. Its arguments have been
/// checked, and need no gradient. Any bias has that dtype too.
pub(super) struct Scaled(pub(super) ScalarType);

impl Primitive for Scaled {
    type Inputs<'a> = ([&'a Array; 4], Option<&'a Array>);
    type Output = Option<Array>;

    fn run(&self, op: Op, inputs: Self::Inputs<'_>) -> Result<Option<Array>> {
        let (all @ [a, b, of_rows, of_columns], bias) = inputs;
        let (m, k, n, device) = (a.sizes()[0], a.sizes()[1], b.sizes()[1], a.device());
        let is_together = all.into_iter().chain(bias).all(|array| array.device() == device);
        // The tensor cores take whole pieces of 16.
        let fits = is_together && k == b.sizes()[0] && m.min(n).min(k) > 0 && (n | k) % 16 == 0;
        let (true, [Some(left), Some(right), Some(result)]) =
            (fits, [a.dtype(), b.dtype(), self.0].map(number))
        else {
            return Ok(None);
        };
        let (gpu, scales_rows) =
            (op.launcher(device)?, of_rows.numel().max(of_columns.numel()) > 1);
        let (numbers, has_bias) = ([left, right, result], bias.is_some());
        let product = ScaledProduct { numbers, sizes: [m, n, k], scales_rows, has_bias };
        let Some(plan) = gpu.plan(Routine::ScaledProduct(product)) else { return Ok(None) };

        let packed = |array: &Array| gpu.packed(array, Contiguous);
        let scales = |scale: &Array, sizes: [i64; 2]| match scales_rows {
            true => packed(&op.expand(scale, &sizes)?),
            false => packed(scale),
        };
        let (a, b, out) =
            (packed(a)?, packed(&b.transposed(0, 1))?, op.empty(&[m, n], self.0, device)?);
        let (of_rows, of_columns) = (scales(of_rows, [m, 1])?, scales(of_columns, [1, n])?);
        let bias = bias.map(packed).transpose()?;
        let mut operands =
            vec![(&a, false), (&b, false), (&out, true), (&of_rows, false), (&of_columns, false)];
        operands.extend(bias.iter().map(|bias| (bias, false)));
        // SAFETY: all are packed, with the plan's sizes, and the result is new.
        Ok(unsafe { gpu.run_plan(&plan, &operands) }?.then_some(out))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}
