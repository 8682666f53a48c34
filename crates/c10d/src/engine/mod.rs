//! The libraries that move the bytes. The group has checked and packed all that they are given.

#[cfg(feature = "cuda")]
mod device;
#[cfg(feature = "mpi")]
pub(crate) mod mpi;
#[cfg(feature = "cuda")]
pub(crate) mod nccl;

use std::ops::Range;

use aten::{Result, ScalarType, Tensor};

use crate::base::Site;

/// How a reduction combines the ranks' elements. What `Min` and `Max` make of NaN is up to the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReduceOp {
    /// The sum. For bools it is "any".
    Sum,
    /// The mean, of floating-point or complex numbers.
    #[doc(alias = "mean")]
    Avg,
    /// The product. For bools it is "all".
    Product,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// The library that a group talks through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// None, since the group has one rank.
    Alone,
    /// NCCL on NVIDIA's GPUs, and RCCL on AMD's.
    Nccl,
    /// MPI, for the CPU and the emulated device.
    Mpi,
}

/// Where the elements go. The input and the output are contiguous, and either may be missing.
#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    /// In the output.
    AllReduce(ReduceOp),
    /// In the root's output, from the inputs of the others.
    Reduce(ReduceOp, usize),
    /// The input has a block for each rank.
    ReduceScatter(ReduceOp),
    /// From the root's input to the outputs of the others.
    Broadcast(usize),
    /// The output has a block for each rank. The input may be this rank's block of it.
    AllGather,
    /// Parts of the input go out while parts of the output come in. None is empty.
    Exchange { sends: Vec<Part>, receives: Vec<Part> },
}

#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub(crate) peer: usize,
    pub(crate) bytes: Range<usize>,
}

impl Pattern {
    pub(crate) fn op_mut(&mut self) -> Option<&mut ReduceOp> {
        match self {
            Self::AllReduce(op) | Self::Reduce(op, _) | Self::ReduceScatter(op) => Some(op),
            _ => None,
        }
    }

    /// Whether it reads its output too.
    pub(crate) fn is_in_place(&self) -> bool {
        matches!(self, Self::AllReduce(_) | Self::Reduce(..))
    }
}

/// A pattern, and what the libraries need to know of its tensors.
#[derive(Clone)]
pub(crate) struct Transfer {
    pub(crate) pattern: Pattern,
    /// It matters only to a reduction.
    pub(crate) dtype: ScalarType,
    /// The sizes in bytes, which are 0 for one that is missing.
    pub(crate) input: usize,
    pub(crate) output: usize,
}

/// The tensors of a transfer, on the group's device. Neither is empty, and one at least is there.
#[derive(Clone, Copy)]
pub(crate) struct Ends<'a> {
    pub(crate) input: Option<&'a Tensor>,
    pub(crate) output: Option<&'a Tensor>,
}

/// A rank's place in a group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Seat {
    pub(crate) rank: usize,
    pub(crate) size: usize,
}

/// A rank's place in a group of two or more that is being formed from another.
pub(crate) struct Admission<'a> {
    pub(crate) seat: Seat,
    /// The old rank of its first member, and that one's invitation.
    pub(crate) leader: usize,
    pub(crate) invitation: &'a [u8],
}

/// One communicator of a library.
pub(crate) trait Engine: Send + Sync {
    fn backend(&self) -> Backend;

    /// Whether it can reduce this dtype. All can for 32 and 64 bits, but for `UInt32`.
    fn reduces(&self, dtype: ScalarType) -> bool;

    /// Whether it has [`ReduceOp::Avg`].
    fn averages(&self) -> bool;

    /// Does the transfer on the CPU, or queues it on the current stream.
    fn run(&self, site: Site, transfer: Transfer, ends: Ends<'_>) -> Result<()>;

    /// What the first member of a new group sends the others. Its length is the same whether it `leads` or not.
    fn invitation(&self, leads: bool) -> Result<Vec<u8>>;

    /// Forms new groups. Every rank calls it, and gets an engine if it has an admission.
    fn split(&self, admission: Option<Admission<'_>>) -> Result<Option<Box<dyn Engine>>>;
}
