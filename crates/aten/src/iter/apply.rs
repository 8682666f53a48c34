//! Applying a [`Function`] to arrays: broadcasting, promotion and the strides of the result.

use c10_core::{can_cast, default_dtype};
use smallvec::SmallVec;

use super::layout::{all_alike, device, is_host_scalar, layout, one_run};
use super::loops::Run;
use super::plan::arrays;
use super::{Arg, Constants, Function, OPERANDS, Plan, Signature, cpu, result_type};
use crate::array::Array;
use crate::base::dispatch::COMPUTE;
use crate::base::op::{Op, ensure};
use crate::base::shape::Dims;
use crate::cpu::cast::{self, Value};
use crate::{Result, Scalar, ScalarType};

impl Function {
    /// Computes the function into a new array.
    pub(crate) fn apply(&self, op: Op, inputs: &[Arg<'_>], parameters: &[Scalar]) -> Result<Array> {
        if let Some(inputs) = self.unwrap_factor(op, inputs)? {
            return self.apply(op, &inputs, parameters);
        }
        let common = self.common_dtype(op, inputs)?;
        let dtype = self.signature.result_dtype(common);
        let Some(first) = all_alike(inputs).filter(|first| first.dtype() == common) else {
            let (sizes, strides) = layout(op, inputs)?;
            let out = op.allocate(sizes, strides, dtype, device(inputs))?;
            return self.run(op, &out, inputs, parameters, common).map(|()| out);
        };

        // The usual call has nothing to broadcast, cast or check, and is one run.
        let inner = self.inner_loop(op, common)?;
        let (sizes, strides) = (Dims::from_slice(first.sizes()), Dims::from_slice(first.strides()));
        let mut out = op.allocate(sizes, strides, dtype, first.device())?;
        if out.is_cpu() && common == common.op_math() {
            let constants = self.constants(&[], parameters, common);
            // SAFETY: the output is new, and it and the inputs are packed, with the loop's types.
            match unsafe { cpu::try_short(inner, &mut out, inputs, &constants) } {
                Some(true) => return Ok(out),
                Some(false) => return Err(op.divided_by_zero()),
                None => {}
            }
        }
        let plan = Plan { out: &out, inputs, walk: one_run(&out, inputs), source_start: 0 };
        self.execute(op, inner, &plan, parameters, common)?;
        Ok(out)
    }

    /// Computes the function into `out`, which may be one of the inputs.
    pub(crate) fn apply_into(
        &self,
        op: Op,
        out: &Array,
        inputs: &[Arg<'_>],
        parameters: &[Scalar],
    ) -> Result<()> {
        if let Some(inputs) = self.unwrap_factor(op, inputs)? {
            return self.apply_into(op, out, &inputs, parameters);
        }
        let common = self.common_dtype(op, inputs)?;
        let (result, dtype) = (self.signature.result_dtype(common), out.dtype());
        ensure!(op, can_cast(result, dtype), Dtype, "cannot store a {result} result in {dtype}");
        op.check_destination(out, inputs)?;
        self.run(op, out, inputs, parameters, common)
    }

    /// The inputs with the second as a scalar, where [`Function::with_exact_factor`] asks for it.
    #[inline]
    fn unwrap_factor<'a>(&self, op: Op, inputs: &[Arg<'a>]) -> Result<Option<[Arg<'a>; 2]>> {
        if self.exact_factor
            && let [Arg::Array(array), Arg::Array(factor)] = *inputs
            && (is_host_scalar(factor) && !factor.dtype().is_complex())
            && (array.rank() > 0 && array.dtype().is_reduced_floating_point())
        {
            return Ok(Some([inputs[0], Arg::Scalar(op.item(factor)?)]));
        }
        Ok(None)
    }

    #[inline]
    fn common_dtype(&self, op: Op, inputs: &[Arg<'_>]) -> Result<ScalarType> {
        // The loops read as many inputs as they were written for.
        assert_eq!(inputs.len(), self.inputs);
        let values = match self.signature {
            Signature::Selection => {
                let dtype = inputs[0].dtype();
                ensure!(op, dtype == ScalarType::Bool, Dtype, "expected a bool mask, got {dtype}");
                &inputs[1..]
            }
            _ => inputs,
        };
        let dtype = result_type(op, values)?;
        let widens = self.signature == Signature::Floating && can_cast(dtype, ScalarType::Long);
        Ok(if widens { default_dtype() } else { dtype })
    }

    /// As in ATen, arithmetic on 16-bit floats sees a scalar in full precision, and a comparison
    /// sees it rounded.
    #[inline]
    fn constants(
        &self,
        inputs: &[Arg<'_>],
        parameters: &[Scalar],
        common: ScalarType,
    ) -> Constants {
        let mut constants = Constants::default();
        for (index, input) in inputs.iter().enumerate() {
            let Arg::Scalar(mut value) = *input else { continue };
            if self.signature == Signature::Predicate {
                value = cast::rounded(value, common);
            }
            let dtype = self.signature.input_dtype(index, common);
            constants.inputs[index] = Value::new(value, dtype.op_math());
        }
        for (constant, &value) in constants.parameters.iter_mut().zip(parameters) {
            *constant = Value::new(value, common.op_math());
        }
        constants
    }

    fn run(
        &self,
        op: Op,
        out: &Array,
        inputs: &[Arg<'_>],
        parameters: &[Scalar],
        common: ScalarType,
    ) -> Result<()> {
        let inner = self.inner_loop(op, common)?;
        // Promotion can hide a dtype that ops do not compute on, such as a scalar tensor's.
        for array in arrays(inputs).chain([out]).filter(|array| array.dtype() != common) {
            let dtype = array.dtype();
            if !(COMPUTE.contains(&dtype) || dtype.is_complex() && common.is_complex()) {
                return Err(op.unsupported(dtype));
            }
        }
        if let Some(at) =
            inputs.iter().position(|input| input.array().is_some_and(|x| cpu::lies_across(x, out)))
        {
            let input = inputs[at].array().expect("it was found as one");
            let turned = op.empty_like(out, input.dtype().into())?;
            op.copy(&turned, input)?;
            let mut inputs = SmallVec::<[_; OPERANDS]>::from_slice(inputs);
            inputs[at] = Arg::Array(&turned);
            return self.run(op, out, &inputs, parameters, common);
        }
        op.plan(out, inputs, &|plan| self.execute(op, inner, plan, parameters, common))
    }

    #[inline]
    fn inner_loop(&self, op: Op, common: ScalarType) -> Result<Run> {
        let inner = self.loop_for(self.computed(common)).filter(|_| !common.is_float8());
        inner.ok_or_else(|| op.unsupported(common))
    }

    fn execute(
        &self,
        op: Op,
        inner: Run,
        plan: &Plan<'_>,
        parameters: &[Scalar],
        common: ScalarType,
    ) -> Result<()> {
        let (signature, constants) =
            (self.signature, self.constants(plan.inputs, parameters, common));
        if signature == Signature::Division
            && let Arg::Scalar(divisor) = plan.inputs[1]
            && common.is_integral()
            && !cast::rounded(divisor, common).cast::<bool>()
        {
            return Err(op.divided_by_zero());
        }
        if plan.out.is_cpu() {
            return cpu::run(op, inner, self, common, &constants, plan);
        }
        on_gpu!(op, {
            let kernels = self.kernels();
            match kernels.complex.filter(|_| common.is_complex()) {
                Some(kernels) => super::complex::run(op, kernels, common, &constants, plan),
                None => super::gpu::run(op, kernels, Some(self), common, &constants, plan),
            }
        })
    }
}
