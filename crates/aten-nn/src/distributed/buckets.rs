//! Averaging gradients in buckets, while the backward pass still runs.
//!
//! Note [Buckets]
//!
//! A bucket is one vector, made once, and each of its parameters' gradients becomes a view of it when that is
//! complete. The buckets go from the last parameter to the first, which is about the order of a backward pass. One
//! is sent when it is full and all before it have gone, and those that are left go when the pass ends. So the ranks
//! make the same calls in the same order, whichever parameters each has used.

use aten::{Device, Result, ScalarType, Tensor, TensorOptions, no_grad};
use c10d::{Pending, ProcessGroup, ReduceOp};
use parking_lot::Mutex;

use crate::base::ensure;

/// The first bucket is small, so that sending starts soon.
const FIRST_BYTES: usize = 1 << 20;
/// A gradient starts at a multiple of this many elements, so that kernels can load it in vectors.
const ALIGNMENT: u64 = 16;

pub(super) struct Buckets {
    group: ProcessGroup,
    /// Each with the number of its slots.
    vectors: Vec<(Tensor, usize)>,
    /// One for each parameter, in the order that they were given.
    slots: Vec<Slot>,
    /// Ones on the device, which say that this rank has used every parameter.
    all_used: Tensor,
    /// `None` outside a [`Running`] one.
    pass: Mutex<Option<Pass>>,
}

struct Slot {
    parameter: Tensor,
    bucket: usize,
    gradient: Tensor,
}

struct Pass {
    has_arrived: Vec<bool>,
    /// The gradients that each bucket waits for.
    missing: Vec<usize>,
    /// Of the buckets that have gone.
    sent: Vec<Pending<()>>,
}

/// A backward pass that is being averaged. Dropping it abandons that.
pub(super) struct Running<'a>(&'a Buckets);

impl Running<'_> {
    /// Sends the buckets that are left, and waits for all.
    pub(super) fn finish(self) -> Result<()> {
        let pass = self.0.pass.lock().take();
        self.0.finish(pass.expect("it is there until now"))
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        drop(self.0.pass.lock().take());
    }
}

impl Buckets {
    pub(super) fn new(
        parameters: &[Tensor],
        group: &ProcessGroup,
        bucket_bytes: usize,
    ) -> Result<Self> {
        let (mut plans, mut places) = (Vec::<(ScalarType, i64, usize)>::new(), Vec::new());
        for parameter in parameters.iter().rev() {
            let dtype = parameter.dtype();
            let has_room = |&at: &usize| {
                let limit = if at == 0 { bucket_bytes.min(FIRST_BYTES) } else { bucket_bytes };
                (plans[at].1 as usize) * dtype.element_size() < limit
            };
            let bucket =
                plans.iter().rposition(|plan| plan.0 == dtype).filter(has_room).unwrap_or_else(
                    || {
                        plans.push((dtype, 0, 0));
                        plans.len() - 1
                    },
                );
            let (_, len, slots) = &mut plans[bucket];
            places.push((bucket, *len));
            (*len, *slots) =
                (*len + (parameter.numel() as u64).next_multiple_of(ALIGNMENT) as i64, *slots + 1);
        }
        let vector =
            |(dtype, len, slots)| Ok((aten::zeros([len], (dtype, group.device()))?, slots));
        let vectors = plans.into_iter().map(vector).collect::<Result<Vec<_>>>()?;
        let slot = |(parameter, (bucket, offset)): (&Tensor, (usize, i64))| {
            let layout = aten::empty_like(&parameter.detach(), TensorOptions::new())?;
            let gradient =
                vectors[bucket].0.as_strided(layout.sizes(), layout.strides(), offset)?.detach();
            Ok(Slot { parameter: parameter.clone(), bucket, gradient })
        };
        Ok(Self {
            group: group.clone(),
            slots: parameters
                .iter()
                .zip(places.into_iter().rev())
                .map(slot)
                .collect::<Result<_>>()?,
            all_used: aten::ones([parameters.len() as i64], (ScalarType::Int, group.device()))?,
            vectors,
            pass: Mutex::default(),
        })
    }

    /// Averages the gradients that arrive from now on.
    pub(super) fn begin(&self) -> Result<Running<'_>> {
        let (missing, mut pass) =
            (self.vectors.iter().map(|vector| vector.1).collect(), self.pass.lock());
        ensure!(pass.is_none(), Autograd, "another backward pass of this model is running");
        *pass =
            Some(Pass { has_arrived: vec![false; self.slots.len()], missing, sent: Vec::new() });
        Ok(Running(self))
    }

    /// Takes the gradient of the parameter with this number, if a pass is being averaged.
    pub(super) fn arrive(&self, number: usize) -> Result<()> {
        self.pass.lock().as_mut().map_or(Ok(()), |pass| no_grad(|| self.place(pass, number)))
    }

    fn place(&self, pass: &mut Pass, number: usize) -> Result<()> {
        let Slot { parameter, bucket, gradient } = &self.slots[number];
        let is_again = std::mem::replace(&mut pass.has_arrived[number], true);
        ensure!(
            !is_again,
            Autograd,
            "a parameter got a second gradient, from a backward pass inside this one"
        );
        match parameter.grad() {
            Some(own) if own.id() == gradient.id() => {}
            Some(own) => parameter.set_grad(gradient.copy_(&own)?.clone())?,
            None => _ = gradient.zero_()?,
        }
        pass.missing[*bucket] -= 1;
        while pass.missing.get(pass.sent.len()) == Some(&0) {
            let vector = self.vectors[pass.sent.len()].0.clone();
            pass.sent
                .push(self.group.spawn(move |group| group.all_reduce_(&vector, ReduceOp::Avg))?);
        }
        Ok(())
    }

    fn finish(&self, mut pass: Pass) -> Result<()> {
        for number in (0..self.slots.len()).rev() {
            if !pass.has_arrived[number] {
                self.place(&mut pass, number)?;
            }
        }
        pass.sent.into_iter().try_for_each(Pending::wait)?;

        // A parameter that no rank has used keeps no gradient, so that an optimiser leaves it alone. Only a rank
        // that lacks one waits to find out. A graph always uses the same ones, so it asks once, through the host.
        let used = Vec::from_iter(
            self.slots.iter().map(|slot| i32::from(slot.parameter.grad().is_some())),
        );
        let device =
            if is_capturing(self.group.device())? { Device::CPU } else { self.group.device() };
        let own = match used.contains(&0) || device.is_cpu() {
            true => Tensor::from_slice(&used, self.all_used.sizes())?.to(device)?,
            false => self.all_used.clone(),
        };
        let anywhere = self.group.all_reduce(&own, ReduceOp::Max)?;
        if used.contains(&0) {
            let slots =
                self.slots.iter().zip(anywhere.to_vec::<i32>()?).filter(|(_, used)| *used != 0);
            slots
                .into_iter()
                .try_for_each(|(slot, _)| slot.parameter.set_grad(slot.gradient.clone()))?;
        }
        Ok(())
    }
}

fn is_capturing(_device: Device) -> Result<bool> {
    #[cfg(feature = "cuda")]
    if _device.is_cuda() {
        return Ok(aten::cuda::current_stream(_device.index())?.is_capturing()?);
    }
    Ok(false)
}
