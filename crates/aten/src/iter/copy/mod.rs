//! Copies, casts and fills, within a device and between devices.

mod cpu;
#[cfg(feature = "cuda")]
mod gpu;
mod read;
#[cfg(feature = "cuda")]
mod transfer;

#[cfg(feature = "cuda")]
pub(crate) use self::gpu::KERNELS;
use super::{Arg, Plan};
use crate::array::Array;
use crate::base::op::Op;
use crate::{Device, MemoryFormat, Result, Scalar, ScalarType, TensorOptions};

impl Op {
    /// `array` itself if it has `dtype`, else a cast copy.
    pub(crate) fn cast(self, array: &Array, dtype: ScalarType) -> Result<Array> {
        if array.dtype() == dtype {
            return Ok(array.clone());
        }
        self.copy_to(array, dtype.into(), false)
    }

    /// A copy with whatever `options` has, and otherwise like `array`.
    pub(crate) fn copy_to(
        self,
        array: &Array,
        options: TensorOptions,
        non_blocking: bool,
    ) -> Result<Array> {
        let out = self.empty_like(array, options)?;
        self.copy_with(&out, array, non_blocking)?;
        Ok(out)
    }

    /// A view with these sizes, of `array` or else of a copy.
    pub(crate) fn reshape(self, array: &Array, sizes: &[i64]) -> Result<Array> {
        match self.can_view(array, sizes)? {
            true => self.view(array, sizes),
            false => self.view(&self.contiguous(array)?, sizes),
        }
    }

    #[inline]
    pub(crate) fn contiguous(self, array: &Array) -> Result<Array> {
        if array.is_contiguous() {
            return Ok(array.clone());
        }
        self.deep_clone(array, MemoryFormat::Contiguous)
    }

    pub(crate) fn deep_clone(self, array: &Array, format: MemoryFormat) -> Result<Array> {
        self.copy_to(array, format.into(), false)
    }

    pub(crate) fn copy(self, out: &Array, source: &Array) -> Result<()> {
        self.copy_with(out, source, false)
    }

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub(crate) fn copy_with(self, out: &Array, source: &Array, non_blocking: bool) -> Result<()> {
        self.check_destination(out, &[Arg::Array(source)])?;
        if out.is_same_view(source) {
            return Ok(());
        }
        if out.device() == source.device() {
            return self.plan(out, &[source.arg()], &|plan| self.run_copy(plan));
        }
        on_gpu!(self, transfer::copy(self, out, source, non_blocking))
    }

    pub(crate) fn fill(self, out: &Array, value: Scalar) -> Result<()> {
        self.check_fits(value, out.dtype())?;
        // Elements that an expansion repeats are filled once.
        let out = out.keep_dims(|dim| out.strides()[dim] != 0 || out.sizes()[dim] == 0);
        self.check_writable(&out)?;
        if out.is_cpu() {
            return self.plan(&out, &[Arg::Scalar(value)], &|plan| cpu::copy(self, plan));
        }
        on_gpu!(self, gpu::fill(self, &out, value))
    }

    /// A new array with `value` everywhere.
    pub(crate) fn full(
        self,
        sizes: &[i64],
        value: Scalar,
        options: TensorOptions,
    ) -> Result<Array> {
        // Read once: another thread may change the default.
        let dtype = options.dtype();
        self.check_fits(value, dtype)?;
        let out = self.empty_with(sizes, options.with_dtype(dtype))?;
        self.fill(&out, value)?;
        Ok(out)
    }

    /// The result of an op whose kernel needs a contiguous array that overlaps no input. `compute`
    /// fills `out` itself if that is such an array, and otherwise a new one, which is then copied to
    /// `out` if there is one, and else returned.
    #[inline]
    pub(crate) fn produce<'a>(
        self,
        out: Option<&Array>,
        (sizes, dtype, device): (&[i64], ScalarType, Device),
        inputs: impl IntoIterator<Item = &'a Array>,
        compute: impl FnOnce(&Array) -> Result<()>,
    ) -> Result<Option<Array>> {
        if let Some(out) = out {
            self.check_result(out, (sizes, dtype, device))?;
            if out.is_contiguous() && !inputs.into_iter().any(|input| input.overlaps(out)) {
                return compute(out).and(Ok(None));
            }
        }
        let new = self.empty(sizes, dtype, device)?;
        compute(&new)?;
        match out {
            Some(out) => self.copy(out, &new).and(Ok(None)),
            None => Ok(Some(new)),
        }
    }

    /// Copies the plan's one input, which is an array.
    pub(crate) fn run_copy(self, plan: &Plan<'_>) -> Result<()> {
        if plan.out.is_cpu() {
            return cpu::copy(self, plan);
        }
        on_gpu!(self, gpu::copy(self, plan))
    }
}
