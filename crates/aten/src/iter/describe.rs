//! Element-wise work as the compiler takes it.

use super::{Constants, Function, Plan, Signature};
use crate::ScalarType;
use crate::ir::{Extent, Id, Kind, Loop};

impl Plan<'_> {
    /// A loop that stores what `value` makes of the inputs, which it loads by their numbers.
    fn describe(&self, value: impl FnOnce(&mut Loop) -> Id) -> Loop {
        let mut body = Loop::new(self.walk.len() as i64);
        let (index, value) =
            (body.position().in_walk(&self.walk, 0, self.out.element_size()), value(&mut body));
        body.store(self.out, index, value, Extent::Each);
        body
    }

    fn load(&self, body: &mut Loop, input: usize, dtype: ScalarType) -> Option<Id> {
        let array = self.inputs.get(input)?.array()?;
        let start = if input == 0 { self.source_start / array.element_size() } else { 0 };
        let index = body.position().in_walk(&self.walk, input + 1, array.element_size());
        Some(body.load(array, index + start as i64, dtype))
    }

    /// A copy or a cast of the one input, or with no input a fill with these bits.
    pub(super) fn describe_copy(&self, bits: u64) -> Loop {
        let dtype = self.out.dtype();
        self.describe(|body| {
            self.load(body, 0, dtype).unwrap_or_else(|| body.push(Kind::Constant(bits), dtype, &[]))
        })
    }

    /// Gives `None` where the kernel must watch for a divisor of zero, or the function is not to be fused.
    pub(super) fn describe_call(
        &self,
        function: &Function,
        common: ScalarType,
        constants: &Constants,
    ) -> Option<Loop> {
        let signature = function.signature;
        let is_watched = signature == Signature::Division && !common.is_floating_point();
        if !function.is_fusable || (is_watched && self.inputs[1].array().is_some()) {
            return None;
        }
        Some(self.describe(|body| {
            let mut inputs = Vec::new();
            for (input, constant) in constants.inputs.iter().enumerate().take(self.inputs.len()) {
                let dtype = signature.input_dtype(input, common);
                inputs.push(match self.load(body, input, dtype) {
                    Some(loaded) => body.cast(loaded, dtype.op_math()),
                    None => body.push(Kind::Constant(constant.words()[0]), dtype.op_math(), &[]),
                });
            }
            for parameter in &constants.parameters[..function.parameters] {
                inputs.push(body.push(Kind::Constant(parameter.words()[0]), common.op_math(), &[]));
            }
            body.push(Kind::Call(function.callee()), signature.result_dtype(common), &inputs)
        }))
    }
}
