//! The calls that write to given tensors.

use aten::{Result, ScalarType, Tensor, is_grad_enabled};

use super::ProcessGroup;
use super::checking::Terms;
use super::staging::check_reduction;
use crate::base::{Site, call, ensure};
use crate::engine::{Ends, Part, Pattern, ReduceOp};

/// A tensor as blocks that follow each other in row-major order, each with its peer and its sizes.
type Blocks<'a> = Option<(&'a Tensor, Vec<(usize, Vec<i64>)>)>;

impl ProcessGroup {
    /// Replaces each rank's tensor by the reduction of all.
    #[track_caller]
    pub fn all_reduce_(&self, tensor: &Tensor, op: ReduceOp) -> Result<()> {
        call("all_reduce_", |site| self.reduce_at(site, untracked(tensor)?, op, None))
    }

    /// Replaces the tensor of rank `root` by the reduction of all. The others stay as they are.
    #[track_caller]
    pub fn reduce_(&self, tensor: &Tensor, op: ReduceOp, root: usize) -> Result<()> {
        call("reduce_", |site| self.reduce_at(site, untracked(tensor)?, op, Some(root)))
    }

    /// Replaces each rank's tensor by that of rank `root`.
    #[track_caller]
    pub fn broadcast_(&self, tensor: &Tensor, root: usize) -> Result<()> {
        call("broadcast_", |site| self.broadcast_at(site, untracked(tensor)?, root))
    }

    /// Writes the ranks' tensors one after another to `out`, which has as many elements as all of them.
    /// `tensor` may be this rank's part of `out`.
    #[track_caller]
    #[doc(alias = "all_gather_into_tensor")]
    pub fn all_gather_out(&self, tensor: &Tensor, out: &Tensor) -> Result<()> {
        call("all_gather_out", |site| self.all_gather_at(site, untracked(tensor)?, untracked(out)?))
    }

    /// Reduces the ranks' tensors, cuts the result into as many parts as there are ranks, and writes this
    /// rank's part to `out`.
    #[track_caller]
    #[doc(alias = "reduce_scatter_tensor")]
    pub fn reduce_scatter_out(&self, tensor: &Tensor, op: ReduceOp, out: &Tensor) -> Result<()> {
        call("reduce_scatter_out", |site| {
            self.reduce_scatter_at(site, untracked(tensor)?, op, untracked(out)?)
        })
    }

    /// Sends a tensor to another rank, which must [receive](Self::recv_) it. It may wait for that, so two ranks
    /// that both send first can time out: [`send_recv_`](Self::send_recv_) does both at once.
    #[track_caller]
    pub fn send(&self, tensor: &Tensor, to: usize) -> Result<()> {
        call("send", |site| self.exchange(site, whole(tensor, to), None))
    }

    /// Fills a tensor with what another rank [sends](Self::send).
    #[track_caller]
    pub fn recv_(&self, tensor: &Tensor, from: usize) -> Result<()> {
        call("recv_", |site| self.exchange(site, None, whole(untracked(tensor)?, from)))
    }

    /// Sends one tensor while it receives another, as each rank of a ring does. Where `to` is `from`, that rank
    /// must make this call too.
    #[track_caller]
    #[doc(alias = "batch_isend_irecv")]
    pub fn send_recv_(
        &self,
        sent: &Tensor,
        to: usize,
        received: &Tensor,
        from: usize,
    ) -> Result<()> {
        call("send_recv_", |site| {
            self.exchange(site, whole(sent, to), whole(untracked(received)?, from))
        })
    }

    /// Returns once every rank has called it. On a GPU it also waits for the work on the current stream.
    #[track_caller]
    pub fn barrier(&self) -> Result<()> {
        call("barrier", |site| {
            let nothing = aten::zeros([], ScalarType::Int)?;
            let ends = Ends { input: None, output: Some(&nothing) };
            self.collect(site, Pattern::AllReduce(ReduceOp::Sum), ends, &|| "no tensor".into())
        })
    }
}

/// The calls themselves, for `site`. They take no notice of history.
impl ProcessGroup {
    pub(crate) fn reduce_at(
        &self,
        site: Site,
        tensor: &Tensor,
        op: ReduceOp,
        root: Option<usize>,
    ) -> Result<()> {
        check_reduction(op, tensor.dtype())?;
        root.map_or(Ok(()), |root| self.check_rank(root))?;
        let pattern = root.map_or(Pattern::AllReduce(op), |root| Pattern::Reduce(op, root));
        let ends = one_end(tensor, root.is_none_or(|root| root == self.rank()));
        let to = || root.map_or("all".into(), |root| format!("rank {root}"));
        self.collect(site, pattern, ends, &|| format!("{op:?} of {} to {}", describe(tensor), to()))
    }

    pub(crate) fn broadcast_at(&self, site: Site, tensor: &Tensor, root: usize) -> Result<()> {
        self.check_rank(root)?;
        let ends = one_end(tensor, root != self.rank());
        self.collect(site, Pattern::Broadcast(root), ends, &|| {
            format!("{} from rank {root}", describe(tensor))
        })
    }

    pub(crate) fn all_gather_at(&self, site: Site, tensor: &Tensor, out: &Tensor) -> Result<()> {
        self.check_blocks(out, tensor)?;
        let ends = Ends { input: Some(tensor), output: Some(out) };
        self.collect(site, Pattern::AllGather, ends, &|| format!("{} from each", describe(tensor)))
    }

    pub(crate) fn reduce_scatter_at(
        &self,
        site: Site,
        tensor: &Tensor,
        op: ReduceOp,
        out: &Tensor,
    ) -> Result<()> {
        check_reduction(op, tensor.dtype()).and_then(|()| self.check_blocks(tensor, out))?;
        let ends = Ends { input: Some(tensor), output: Some(out) };
        self.collect(site, Pattern::ReduceScatter(op), ends, &|| {
            format!("{op:?} of {} for each", describe(out))
        })
    }

    /// Sends and receives blocks of two tensors. No peer has two blocks of one.
    pub(crate) fn exchange(
        &self,
        site: Site,
        sent: Blocks<'_>,
        received: Blocks<'_>,
    ) -> Result<()> {
        let sides = [&sent, &received];
        let peers =
            sides.into_iter().flatten().flat_map(|(_, blocks)| blocks).map(|&(peer, _)| peer);
        let peers = std::collections::BTreeSet::from_iter(peers);
        peers.iter().try_for_each(|&peer| self.check_rank(peer))?;
        let terms = |peer: usize| {
            let [gives, takes] = sides.map(|side| {
                let (tensor, blocks) = side.as_ref()?;
                let (_, sizes) = blocks.iter().find(|block| block.0 == peer)?;
                Some(format!("{} {sizes:?}", tensor.dtype()))
            });
            Terms { peer, gives: gives.unwrap_or_default(), takes: takes.unwrap_or_default() }
        };
        let Terms { gives, takes, peer } = terms(self.rank());
        let [gives, takes] =
            [&gives, &takes].map(|text| if text.is_empty() { "nothing" } else { text });
        ensure!(
            gives == takes,
            InvalidArgument,
            "rank {peer} sends itself {gives}, and receives {takes} from itself"
        );

        self.compare(site, || peers.into_iter().map(terms).collect())?;
        let [input, output] = sides.map(|side| side.as_ref().map(|&(tensor, _)| tensor));
        self.carry(
            site,
            Pattern::Exchange { sends: parts(&sent), receives: parts(&received) },
            Ends { input, output },
        )
    }

    fn collect(
        &self,
        site: Site,
        pattern: Pattern,
        ends: Ends<'_>,
        signature: &dyn Fn() -> String,
    ) -> Result<()> {
        let terms = |peer| Terms { peer, gives: signature(), takes: signature() };
        self.compare(site, || (0..self.size()).map(terms).collect())?;
        self.carry(site, pattern, ends)
    }

    /// Checks that `all` has room for one `block` from each rank.
    fn check_blocks(&self, all: &Tensor, block: &Tensor) -> Result<()> {
        let (size, [whole, part]) = (self.size(), [all, block].map(Tensor::dtype));
        ensure!(
            whole == part,
            Dtype,
            "the tensors are {whole} and {part}, and must have one dtype"
        );
        ensure!(
            block.numel().checked_mul(size as i64) == Some(all.numel()),
            Shape,
            "sizes {:?} are not {size} blocks of sizes {:?}",
            all.sizes(),
            block.sizes()
        );
        Ok(())
    }
}

fn untracked(tensor: &Tensor) -> Result<&Tensor> {
    ensure!(
        !(tensor.requires_grad() && is_grad_enabled()),
        Autograd,
        "the tensor requires a gradient, and this call has none: detach it, or use a call that returns a tensor"
    );
    Ok(tensor)
}

fn one_end(tensor: &Tensor, is_written: bool) -> Ends<'_> {
    Ends { input: (!is_written).then_some(tensor), output: is_written.then_some(tensor) }
}

fn describe(tensor: &Tensor) -> String {
    format!("{} {:?}", tensor.dtype(), tensor.sizes())
}

fn whole(tensor: &Tensor, peer: usize) -> Blocks<'_> {
    Some((tensor, vec![(peer, tensor.sizes().into())]))
}

fn parts(side: &Blocks<'_>) -> Vec<Part> {
    let (Some((tensor, blocks)), mut end) = (side, 0) else { return Vec::new() };
    let all = blocks.iter().map(|(peer, sizes)| {
        let start = end;
        end += sizes.iter().product::<i64>() as usize * tensor.element_size();
        Part { peer: *peer, bytes: start..end }
    });
    all.filter(|part| !part.bytes.is_empty()).collect()
}
