//! The tensors that a program has, and how its steps choose among them.

use aten::cuda::{self, Stream};
use aten::{Device, ErrorKind, Generator, Result, ScalarType, Tensor};
use fastrand::Rng;

/// The most tensors that are kept, and the most elements in one.
const KEPT: usize = 6;
const LARGEST: i64 = 20_000;

pub(super) struct Pool<'a> {
    pub(super) rng: Rng,
    pub(super) generator: &'a Generator,
    /// Whether results may differ in their last digits, so that no op may jump.
    pub(super) is_smooth: bool,
    /// Whether the ops are recorded, for a backward pass.
    pub(super) is_recorded: bool,
    /// The newest comes last.
    pub(super) tensors: Vec<Tensor>,
    seed: u64,
    forks: &'a [Stream],
    log: Vec<String>,
}

impl<'a> Pool<'a> {
    pub(super) fn is_smooth(seed: u64) -> bool {
        seed % 7 < 2
    }

    /// The tensors that a program starts with, and may change.
    pub(super) fn inputs(seed: u64) -> Result<Vec<Tensor>> {
        use ScalarType::{BFloat16, Double, Float, Half};
        let (mut rng, generator) = (Rng::with_seed(!seed), Generator::with_seed(Device::CPU, seed));
        let length = [1, 3, 4, 8, 12, 16, 32, 33, 40, 96][rng.usize(..10)];
        let sizes = [rng.i64(1..5), [1, 2, 5, 8, 16][rng.usize(..5)], length];
        let dtype = if Self::is_smooth(seed) {
            Double
        } else {
            [Float, Float, BFloat16, Half, Double][rng.usize(..5)]
        };
        (0..3)
            .map(|_| aten::randn_with(sizes, Double, &generator)?.to((dtype, Device::CUDA)))
            .collect()
    }

    pub(super) fn new(
        seed: u64,
        inputs: &[Tensor],
        generator: &'a Generator,
        forks: &'a [Stream],
    ) -> Self {
        let (rng, is_smooth, tensors) =
            (Rng::with_seed(seed), Self::is_smooth(seed), inputs.to_vec());
        Self {
            rng,
            generator,
            is_smooth,
            is_recorded: false,
            tensors,
            seed,
            forks,
            log: Vec::new(),
        }
    }

    /// Runs a step, on the current stream or on a fork. One that an op refuses has no result.
    pub(super) fn step(&mut self, seed: u64) -> Result<()> {
        self.rng.seed(seed);
        let (x, fork) = (self.any(), self.forks.get(self.rng.usize(..10)));
        let outcome = match fork {
            Some(fork) => {
                fork.wait_stream(&cuda::current_stream(None)?)?;
                fork.scope(|| self.apply(&x))
            }
            None => self.apply(&x),
        };
        use ErrorKind::{Dtype, InvalidArgument, Overlap, Shape};
        let (name, result) = match outcome {
            Ok((name, result)) => (name.into(), Some(result)),
            Err(error) if [Dtype, InvalidArgument, Overlap, Shape].contains(&error.kind()) => {
                (error.to_string(), None)
            }
            Err(error) => return Err(error),
        };
        let layout = |x: &Tensor| {
            format!("{} {:?} {:?} +{}", x.dtype(), x.sizes(), x.strides(), x.storage_offset())
        };
        let result =
            result.filter(|result| (1..=LARGEST).contains(&result.numel()) && result.dim() > 0);
        self.log.push(format!(
            "{name} of {}: {}",
            layout(&x),
            result.as_ref().map(layout).unwrap_or_default()
        ));
        self.tensors.extend(result);
        if self.tensors.len() > KEPT {
            self.tensors.remove(self.rng.usize(..KEPT));
        }
        Ok(())
    }

    /// Drops all but the newest tensor and some others, and gives those and what the steps were.
    pub(super) fn finish(mut self) -> (Vec<Tensor>, Vec<String>) {
        let (newest, mut rng) = (self.tensors.pop(), Rng::with_seed(self.seed));
        self.tensors.retain(|_| rng.bool());
        self.tensors.extend(newest);
        (self.tensors, self.log)
    }

    /// A tensor, which is the newest as often as not.
    pub(super) fn any(&mut self) -> Tensor {
        let count = self.tensors.len();
        self.tensors[self.rng.usize(..2 * count).min(count - 1)].clone()
    }

    /// A tensor with the sizes of `x`: one that has them, or a view of the elements of one that has enough.
    pub(super) fn like(&mut self, x: &Tensor) -> Result<Tensor> {
        let other = self.tensors[self.rng.usize(..self.tensors.len())].clone();
        match other.numel() - x.numel() {
            _ if other.sizes() == x.sizes() => Ok(other),
            spare @ 0.. => {
                let start = if self.rng.bool() { 0 } else { self.rng.i64(0..=spare) };
                other.reshape([-1])?.narrow(0, start, x.numel())?.view(x.sizes())
            }
            _ => x.flip([self.dim(x)]),
        }
    }

    /// A tensor that broadcasts to `x`. It has all the sizes where a backward pass would add up inexactly.
    pub(super) fn operand(&mut self, x: &Tensor) -> Result<Tensor> {
        let other = self.like(x)?;
        if self.rng.u32(..3) == 0 && self.may_repeat() {
            other.narrow(self.dim(x), 0, 1)
        } else {
            Ok(other)
        }
    }

    /// Whether one element may be used several times by one op.
    pub(super) fn may_repeat(&self) -> bool {
        self.is_smooth || !self.is_recorded
    }

    /// A dimension, which is the last as often as not.
    pub(super) fn dim(&mut self, x: &Tensor) -> i64 {
        self.rng.i64(0..2 * x.dim()).min(x.dim() - 1)
    }
}
