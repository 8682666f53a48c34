//! The calls that return a tensor.
//!
//! Note [Gradients of collectives]
//!
//! Each is a linear map from all the ranks' inputs to all their outputs, and its derivative is its adjoint,
//! which is another of them. So the gradients are those of the sum of the ranks' losses, to any order. A map
//! that has a block for each rank has them along a new first dimension, and views do the rest.

use aten::autograd::{Context, Function};
use aten::{Error, Result, Tensor, is_grad_enabled};

use crate::base::{Site, call, ensure};
use crate::engine::ReduceOp;
use crate::group::ProcessGroup;

/// See Note [Gradients of collectives].
#[derive(Clone)]
pub(crate) enum Map {
    /// To one rank, or to all.
    Reduce(ReduceOp, Option<usize>),
    Broadcast(usize),
    AllGather,
    ReduceScatter(ReduceOp),
    Gather(usize),
    Scatter(usize),
    /// With the rows that go to each rank, and those that come from it.
    AllToAll([Vec<i64>; 2]),
    /// The four of [`tensor_parallel`](crate::tensor_parallel), where the ranks' equal tensors count as one.
    Copy,
    Total,
    Join,
    Own,
}

impl Map {
    fn op(&self) -> Option<ReduceOp> {
        if let Self::Reduce(op, _) | Self::ReduceScatter(op) = self { Some(*op) } else { None }
    }

    /// That of a mean is that of a sum.
    fn adjoint(&self) -> Self {
        match self.clone() {
            Self::Reduce(_, None) => Self::Reduce(ReduceOp::Sum, None),
            Self::Reduce(_, Some(root)) => Self::Broadcast(root),
            Self::Broadcast(root) => Self::Reduce(ReduceOp::Sum, Some(root)),
            Self::AllGather => Self::ReduceScatter(ReduceOp::Sum),
            Self::ReduceScatter(_) => Self::AllGather,
            Self::Gather(root) => Self::Scatter(root),
            Self::Scatter(root) => Self::Gather(root),
            Self::AllToAll([sent, received]) => Self::AllToAll([received, sent]),
            Self::Copy => Self::Total,
            Self::Total => Self::Copy,
            Self::Join => Self::Own,
            Self::Own => Self::Join,
        }
    }

    fn run(&self, group: &ProcessGroup, site: Site, x: &Tensor) -> Result<Tensor> {
        let (rank, size, inner) =
            (group.rank(), group.size(), x.sizes().get(1..).unwrap_or_default());
        let new = |sizes: &[i64]| aten::empty(sizes, (x.dtype(), x.device()));
        let zeros = |sizes: &[i64]| aten::zeros([], (x.dtype(), x.device()))?.expand(sizes);
        let copy = || new(x.sizes())?.copy_(x).cloned();
        let stacked = [&[size as i64], x.sizes()].concat();
        let from_each =
            |sizes: &[i64]| Vec::from_iter((0..size).map(|peer| (peer, sizes.to_vec())));
        let filled = |out: Tensor, fill: &dyn Fn(&Tensor) -> Result<()>| fill(&out).and(Ok(out));
        match *self {
            Self::Reduce(op, Some(root)) if root != rank => {
                group.reduce_at(site, x, op, Some(root)).and(zeros(x.sizes()))
            }
            Self::Reduce(op, root) => filled(copy()?, &|out| group.reduce_at(site, out, op, root)),
            Self::Total => Self::Reduce(ReduceOp::Sum, None).run(group, site, x),
            Self::Broadcast(root) => {
                filled(if root == rank { copy()? } else { new(x.sizes())? }, &|out| {
                    group.broadcast_at(site, out, root)
                })
            }
            Self::AllGather | Self::Join => {
                filled(new(&stacked)?, &|out| group.all_gather_at(site, x, out))
            }
            Self::ReduceScatter(op) => {
                filled(new(inner)?, &|out| group.reduce_scatter_at(site, x, op, out))
            }
            Self::Gather(root) => {
                filled(if root == rank { new(&stacked)? } else { zeros(&stacked)? }, &|out| {
                    let received = (root == rank).then(|| (out, from_each(x.sizes())));
                    group.exchange(site, Some((x, vec![(root, x.sizes().into())])), received)
                })
            }
            Self::Scatter(root) => filled(new(inner)?, &|out| {
                let sent = (root == rank).then(|| (x, from_each(inner)));
                group.exchange(site, sent, Some((out, vec![(root, inner.into())])))
            }),
            Self::AllToAll(ref rows) => {
                let with_rows = |rows: i64| [&[rows], inner].concat();
                let [sent, received] = rows.each_ref().map(|rows| {
                    Vec::from_iter(rows.iter().map(|&rows| with_rows(rows)).enumerate())
                });
                let out =
                    new(&with_rows(rows[1].iter().fold(0, |all, &rows| rows.saturating_add(all))))?;
                group.exchange(site, Some((x, sent)), Some((&out, received))).and(Ok(out))
            }
            Self::Copy => Ok(x.detach()),
            Self::Own => x.select(0, rank as i64)?.deep_clone(),
        }
    }
}

struct Collective {
    group: ProcessGroup,
    site: Site,
    map: Map,
}

impl Function<1> for Collective {
    fn forward(&self, _: &mut Context, [x]: [&Tensor; 1]) -> Result<[Tensor; 1]> {
        Ok([self.map.run(&self.group, self.site, x)?])
    }

    fn backward(&self, _: &Context, [grad]: [&Tensor; 1]) -> Result<[Option<Tensor>; 1]> {
        let Self { group, site: site @ Site { name, location }, map } = self;
        let grad = group.map(*site, map.adjoint(), grad).map_err(|error| {
            Error::new(
                error.kind(),
                format!("in the gradient of `{name}` at {location}: {}", error.message()),
            )
        })?;
        Ok([Some(if map.op() == Some(ReduceOp::Avg) {
            (grad / group.size() as f64)?
        } else {
            grad
        })])
    }
}

/// # Calls with gradients
///
/// The gradients are those of the sum of all the ranks' losses, as in `torch.distributed.nn`. A backward pass through
/// such a call is a collective too. So if one rank's input requires a gradient, then every rank's must, and every
/// rank's backward pass must reach the call. Of the reductions, only sums and means have gradients.
/// [`tensor_parallel`](crate::tensor_parallel) is for ranks that compute one loss together.
impl ProcessGroup {
    /// The reduction of all the ranks' tensors.
    #[track_caller]
    pub fn all_reduce(&self, tensor: &Tensor, op: ReduceOp) -> Result<Tensor> {
        call("all_reduce", |site| self.map(site, Map::Reduce(op, None), tensor))
    }

    /// The reduction of all the ranks' tensors on rank `root`. The others get zeros, which take no memory.
    #[track_caller]
    pub fn reduce(&self, tensor: &Tensor, op: ReduceOp, root: usize) -> Result<Tensor> {
        call("reduce", |site| self.map(site, Map::Reduce(op, Some(root)), tensor))
    }

    /// The tensor of rank `root`. Those of the others give only the sizes and the dtype.
    #[track_caller]
    pub fn broadcast(&self, tensor: &Tensor, root: usize) -> Result<Tensor> {
        call("broadcast", |site| self.map(site, Map::Broadcast(root), tensor))
    }

    /// The ranks' tensors joined along `dim`. Those of no dimensions become a vector.
    #[track_caller]
    pub fn all_gather(&self, tensor: &Tensor, dim: i64) -> Result<Tensor> {
        call("all_gather", |site| self.map_and_join(site, Map::AllGather, tensor, dim))
    }

    /// Like [`all_gather`](Self::all_gather), on rank `root`. The others get zeros, which take no memory.
    #[track_caller]
    pub fn gather(&self, tensor: &Tensor, dim: i64, root: usize) -> Result<Tensor> {
        call("gather", |site| self.map_and_join(site, Map::Gather(root), tensor, dim))
    }

    /// This rank's part of the reduction of all the ranks' tensors, which is cut evenly along `dim`.
    #[track_caller]
    pub fn reduce_scatter(&self, tensor: &Tensor, op: ReduceOp, dim: i64) -> Result<Tensor> {
        call("reduce_scatter", |site| self.cut_and_map(site, Map::ReduceScatter(op), tensor, dim))
    }

    /// This rank's part of the tensor of rank `root`, which is cut evenly along `dim`. Those of the others give
    /// only the sizes and the dtype.
    #[track_caller]
    pub fn scatter(&self, tensor: &Tensor, dim: i64, root: usize) -> Result<Tensor> {
        call("scatter", |site| self.cut_and_map(site, Map::Scatter(root), tensor, dim))
    }

    /// Cuts the tensor evenly along its first dimension and sends each rank its part. The result has the parts
    /// that arrive, in the order of the ranks.
    #[track_caller]
    #[doc(alias = "all_to_all_single")]
    pub fn all_to_all(&self, tensor: &Tensor) -> Result<Tensor> {
        call("all_to_all", |site| {
            let rows = vec![self.share_of(tensor, 0)?; self.size()];
            self.map(site, Map::AllToAll([rows.clone(), rows]), tensor)
        })
    }

    /// [`all_to_all`](Self::all_to_all), where `sent[r]` rows go to rank `r` and `received[r]` come from it.
    #[track_caller]
    #[doc(alias = "all_to_all_v")]
    pub fn all_to_all_uneven(
        &self,
        tensor: &Tensor,
        sent: &[i64],
        received: &[i64],
    ) -> Result<Tensor> {
        call("all_to_all_uneven", |site| {
            let (size, rows) = (self.size(), tensor.size(0)?);
            for counts in [sent, received] {
                let fits = counts.len() == size && counts.iter().all(|&count| count >= 0);
                ensure!(
                    fits,
                    InvalidArgument,
                    "{counts:?} is not a number of rows for each of {size} ranks"
                );
            }
            let total = sent.iter().try_fold(0_i64, |total, &count| total.checked_add(count));
            ensure!(
                total == Some(rows),
                Shape,
                "{sent:?} does not add up to the tensor's {rows} rows"
            );
            self.map(site, Map::AllToAll([sent.into(), received.into()]), tensor)
        })
    }
}

impl ProcessGroup {
    pub(crate) fn map(&self, site: Site, map: Map, tensor: &Tensor) -> Result<Tensor> {
        if let Some(op) = map.op().filter(|_| tensor.requires_grad() && is_grad_enabled()) {
            let is_linear = matches!(op, ReduceOp::Sum | ReduceOp::Avg);
            ensure!(
                is_linear,
                Autograd,
                "{op:?} has no gradient, and the tensor requires one; detach it"
            );
        }
        Collective { group: self.clone(), site, map }.apply([tensor]).map(|[result]| result)
    }

    /// For a map that stacks the ranks' tensors.
    pub(crate) fn map_and_join(
        &self,
        site: Site,
        map: Map,
        tensor: &Tensor,
        dim: i64,
    ) -> Result<Tensor> {
        let tensor = tensor.atleast_1d()?;
        let dim = wrap(&tensor, dim)?;
        self.map(site, map, &tensor)?.movedim(0, dim)?.flatten(dim, dim + 1)
    }

    /// For a map that takes a stack with a block for each rank.
    pub(crate) fn cut_and_map(
        &self,
        site: Site,
        map: Map,
        tensor: &Tensor,
        dim: i64,
    ) -> Result<Tensor> {
        let (share, dim) = (self.share_of(tensor, dim)?, wrap(tensor, dim)?);
        self.map(site, map, &tensor.unflatten(dim, [self.size() as i64, share])?.movedim(dim, 0)?)
    }

    fn share_of(&self, tensor: &Tensor, dim: i64) -> Result<i64> {
        let (len, size) = (tensor.size(dim)?, self.size() as i64);
        ensure!(
            len % size == 0,
            Shape,
            "{size} ranks cannot share the size {len} of dimension {dim} evenly"
        );
        Ok(len / size)
    }
}

fn wrap(tensor: &Tensor, dim: i64) -> Result<i64> {
    tensor.size(dim).map(|_| dim.rem_euclid(tensor.dim()))
}
