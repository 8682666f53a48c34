//! A small run with all that makes sharing one hard: tied, frozen and unused parameters, one of no dimensions, and
//! sizes that no number of ranks divides.

use aten::autograd::checkpoint;
use aten::{Device, Result, Tensor};
use aten_nn::distributed::{DataParallel, gather};
use aten_nn::optim::{AdamW, Optimizer, clip_grad_norm_};
use aten_nn::{Checkpoint, Linear, Module};
use c10d::{ProcessGroup, ReduceOp};

use super::{assert_close, random};

/// Two, three and four ranks can share it.
const BATCH: i64 = 12;

#[derive(Clone, Module)]
pub(super) struct Network {
    pub(super) ends: Ends,
    pub(super) blocks: Vec<Linear>,
    pub(super) unused: Linear,
}

#[derive(Clone, Module)]
pub(super) struct Ends {
    first: Linear,
    tied: Tensor,
    scale: Tensor,
}

impl Network {
    fn new() -> Result<Self> {
        let leaf = |seed, sizes: &[i64]| {
            (random(seed, sizes, Device::CPU)? * 0.4)?.with_requires_grad(true)
        };
        let linear = |seed, from, to| {
            Ok::<_, aten::Error>(Linear::from_parts(
                leaf(seed, &[to, from])?,
                Some(leaf(seed + 10, &[to])?),
            ))
        };
        let (first, blocks) =
            (linear(1, 3, 7)?, vec![linear(2, 7, 1)?, linear(3, 1, 5)?, linear(4, 5, 7)?]);
        blocks[2].weight.requires_grad_(false)?;
        let ends = Ends { tied: first.weight.clone(), first, scale: leaf(5, &[])? };
        Ok(Self { ends, blocks, unused: linear(6, 2, 2)? })
    }

    pub(super) fn loss(&self, x: &Tensor) -> Result<Tensor> {
        gather(&self.ends, |ends| {
            let mut hidden = ends.first.forward(x)?;
            for (number, block) in self.blocks.iter().enumerate() {
                let block = block.clone();
                let through = move || gather(&block, |block| block.forward(&hidden)?.tanh());
                hidden = if number == 1 { checkpoint(through) } else { through() }?;
            }
            ((hidden.matmul(&ends.tied)? * &ends.scale)? - x)?.square()?.mean()
        })
    }
}

pub(super) struct Run {
    pub(super) network: Network,
    pub(super) optimizer: Optimizer,
}

/// How a rank takes part in a job.
pub(super) type Sharing<'a> = Option<(&'a ProcessGroup, &'a DataParallel)>;

impl Run {
    pub(super) fn new(place: impl FnOnce(Network) -> Result<Network>) -> Result<Self> {
        let network = place(Network::new()?)?;
        Ok(Self {
            optimizer: Optimizer::new(
                network.parameters(),
                AdamW::new(0.02).with_weight_decay(0.3),
            )?,
            network,
        })
    }

    pub(super) fn alone(device: Device) -> Result<Self> {
        Self::new(|network| network.to(device))
    }

    pub(super) fn checkpoint(&self) -> Checkpoint<'_> {
        Checkpoint::new().with("model", &self.network).with("optimizer", &self.optimizer)
    }

    /// This rank's share of a step's two micro-batches.
    pub(super) fn batch(&self, step: u64, sharing: Sharing<'_>) -> Result<Tensor> {
        let (rank, size) =
            sharing.map_or((0, 1), |(group, _)| (group.rank() as i64, group.size() as i64));
        random(100 + step, &[2, BATCH, 3], self.network.unused.weight.device())?.narrow(
            1,
            rank * BATCH / size,
            BATCH / size,
        )
    }

    /// Gives the second loss of the whole batch, and the gradients' norm.
    pub(super) fn learn(&self, batch: &Tensor, sharing: Sharing<'_>) -> Result<Tensor> {
        self.optimizer.zero_grad();
        self.network.loss(&batch.select(0, 0)?)?.backward()?;
        let loss = self.network.loss(&batch.select(0, 1)?)?;
        let loss = match sharing {
            Some((group, parallel)) => {
                parallel.backward(&loss).and(group.all_reduce(&loss.detach(), ReduceOp::Avg))
            }
            None => loss.backward().map(|()| loss.detach()),
        }?;
        let norm = clip_grad_norm_(self.optimizer.parameters(), 0.1)?;
        self.optimizer.step()?;
        aten::stack(&[loss, norm], 0)
    }

    pub(super) fn step(&self, step: u64, sharing: Sharing<'_>) -> Result<Tensor> {
        self.learn(&self.batch(step, sharing)?, sharing)
    }

    pub(super) fn assert_like(&self, other: &Self) -> Result<()> {
        let [own, other] =
            [self, other].map(|run| gather(&run.network, |whole| Ok(whole.state_dict())));
        own?.iter().zip(other?).for_each(|((_, own), (_, other))| assert_close(own, &other, 1e-5));
        Ok(())
    }
}
