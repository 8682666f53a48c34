//! From tensors of any dtype, strides and device to those that an engine takes, and back.

use aten::{Result, ScalarType, Tensor, no_grad};

use super::ProcessGroup;
use crate::base::{Site, ensure};
use crate::engine::{Ends, Engine, Pattern, ReduceOp, Transfer};

/// The form in which elements travel.
#[derive(Clone, Copy)]
struct Carrier {
    /// `None` leaves the dtype as it is.
    dtype: Option<ScalarType>,
    /// Whether the top bit is flipped, which makes a signed comparison an unsigned one.
    flips: bool,
    /// Whether the engine sums, and the mean is ours to take.
    divides: bool,
}

impl Carrier {
    /// Also turns the pattern's reduction into one that the engine has.
    fn new(engine: &dyn Engine, pattern: &mut Pattern, dtype: ScalarType) -> Self {
        use ScalarType::*;
        let Some(op) = pattern.op_mut() else {
            return Self { dtype: None, flips: false, divides: false };
        };
        let divides = *op == ReduceOp::Avg && !engine.averages();
        *op = match (*op, dtype) {
            (ReduceOp::Sum, Bool) => ReduceOp::Max,
            (ReduceOp::Product, Bool) => ReduceOp::Min,
            _ if divides => ReduceOp::Sum,
            (op, _) => op,
        };
        let wide = match dtype {
            _ if engine.reduces(dtype) => dtype,
            Bool if engine.reduces(Byte) => Byte,
            UInt32 | UInt64 => Long,
            _ if dtype.is_floating_point() => Float,
            _ => Int,
        };
        let flips = (dtype, wide) == (UInt64, Long) && matches!(op, ReduceOp::Min | ReduceOp::Max);
        Self { dtype: Some(wide), flips, divides }
    }

    /// Bools travel as bytes, so that whatever arrives becomes a valid one.
    fn dtype_of(self, tensor: &Tensor) -> ScalarType {
        self.dtype.unwrap_or(match tensor.dtype() {
            ScalarType::Bool => ScalarType::Byte,
            dtype => dtype,
        })
    }

    fn flip(self, packed: Tensor) -> Result<Tensor> {
        if self.flips { packed.bitwise_xor(i64::MIN) } else { Ok(packed) }
    }
}

pub(super) fn check_reduction(op: ReduceOp, dtype: ScalarType) -> Result<()> {
    let fits = match op {
        ReduceOp::Sum => true,
        ReduceOp::Avg => dtype.is_floating_point() || dtype.is_complex(),
        _ => !dtype.is_complex(),
    };
    ensure!(fits, Dtype, "there is no {op:?} of {dtype} tensors");
    Ok(())
}

impl ProcessGroup {
    /// Does a transfer whose arguments have been checked. Its tensors may be empty.
    pub(super) fn carry(
        &self,
        site: Site,
        mut pattern: Pattern,
        Ends { input, output }: Ends<'_>,
    ) -> Result<()> {
        let is_reduction = pattern.op_mut().is_some();
        let real = |end: Option<&Tensor>| match end
            .filter(|end| end.numel() > 0)
            .map(Tensor::detach)
        {
            Some(end) if is_reduction && end.dtype().is_complex() => end.view_as_real().map(Some),
            end => Ok(end),
        };
        let (input, output) = (real(input)?, real(output)?);
        let ends = Ends { input: input.as_ref(), output: output.as_ref() };
        let Some(engine) = self.0.engine.as_deref() else {
            let Some((input, output)) = ends.input.zip(ends.output) else { return Ok(()) };
            let input = if input.is_alias_of(output) { input.deep_clone()? } else { input.clone() };
            return output.copy_(&input.reshape(output.sizes())?).map(drop);
        };
        let work = || no_grad(|| self.stage(engine, site, pattern, ends));
        #[cfg(feature = "cuda")]
        if self.device().is_cuda() {
            let is_on_host = [ends.input, ends.output].iter().flatten().all(|end| end.is_cpu());
            if is_on_host && aten::cuda::current_stream(self.device().index())?.is_capturing()? {
                // Another thread is no part of the capture.
                let done = std::thread::scope(|scope| scope.spawn(work).join());
                return done.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
            return work();
        }
        self.0.turns.take(self.0.turns.ticket(), work)
    }

    fn stage(
        &self,
        engine: &dyn Engine,
        site: Site,
        mut pattern: Pattern,
        ends: Ends<'_>,
    ) -> Result<()> {
        let Some(either) = ends.output.or(ends.input) else { return Ok(()) };
        let carrier = Carrier::new(engine, &mut pattern, either.dtype());
        let options = |end: &Tensor| (carrier.dtype_of(end), self.device());
        let pack = |end: &Tensor| carrier.flip(end.to(options(end))?.contiguous()?);
        let make_room = |end: &Tensor| {
            let is_ready = end.is_contiguous() && (end.dtype(), end.device()) == options(end);
            if is_ready || pattern.is_in_place() {
                pack(end)
            } else {
                aten::empty(end.sizes(), options(end))
            }
        };
        let (mut input, output) =
            (ends.input.map(pack).transpose()?, ends.output.map(make_room).transpose()?);
        if let Some((input, output)) = input.as_mut().zip(output.as_ref()) {
            let own_block = output.storage_offset() + self.rank() as i64 * input.numel();
            let may_share =
                matches!(pattern, Pattern::AllGather) && input.storage_offset() == own_block;
            if input.is_alias_of(output) && !may_share {
                *input = input.deep_clone()?;
            }
        }

        let bytes = |end: &Option<Tensor>| {
            end.as_ref().map_or(0, |end| end.numel() as usize * end.element_size())
        };
        let (dtype, packed) =
            (carrier.dtype_of(either), Ends { input: input.as_ref(), output: output.as_ref() });
        engine.run(
            site,
            Transfer { pattern, dtype, input: bytes(&input), output: bytes(&output) },
            packed,
        )?;

        let Some((result, wanted)) = output.zip(ends.output) else { return Ok(()) };
        if carrier.divides {
            result.div_(self.size() as f64)?;
        }
        if result.is_alias_of(wanted) {
            Ok(())
        } else {
            wanted.copy_(&carrier.flip(result)?).map(drop)
        }
    }
}
