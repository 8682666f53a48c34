//! A transfer as MPI's requests.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr;

use aten::Result;

use super::abi::{Api, Handle};
use crate::engine::{Pattern, Seat, Transfer};

/// The bytes of one request, since MPI counts in 32 bits.
const PIECE: usize = 1 << 30;

/// Bytes that are aligned for any dtype.
#[derive(Default)]
pub(super) struct Buffer {
    words: Vec<u64>,
    len: usize,
}

impl Buffer {
    pub(super) fn zeros(len: usize) -> Result<Self> {
        let words = bytemuck::try_zeroed_vec(len.div_ceil(8)).map_err(|()| {
            aten::Error::new(
                aten::ErrorKind::OutOfMemory,
                format!("cannot allocate {len} bytes for MPI"),
            )
        })?;
        Ok(Self { words, len })
    }

    pub(super) fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::zeros(bytes.len())?;
        buffer.bytes().copy_from_slice(bytes);
        Ok(buffer)
    }

    pub(super) fn bytes(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }
}

/// A transfer with copies of its ends.
pub(super) struct Load {
    pub(super) transfer: Transfer,
    pub(super) seat: Seat,
    pub(super) input: Buffer,
    pub(super) output: Buffer,
}

/// The start and the length of each piece of a range.
fn pieces(bytes: Range<usize>) -> impl Iterator<Item = (usize, c_int)> {
    bytes.clone().step_by(PIECE).map(move |start| (start, PIECE.min(bytes.end - start) as c_int))
}

impl Load {
    /// Starts the transfer. One with a block for each rank is a broadcast or a reduction for each, so that
    /// every request can be cut into pieces.
    ///
    /// # Safety
    ///
    /// `comm` is live. The buffers are kept, and left alone, until all the requests have finished. After an
    /// error that is for ever.
    pub(super) unsafe fn post<H: Handle>(&mut self, api: &Api<H>, comm: H) -> Result<Vec<H>> {
        let Self { transfer, seat: Seat { rank, size }, .. } = &*self;
        let (transfer, rank, size) = (transfer.clone(), *rank, *size);
        if let Pattern::AllGather = transfer.pattern {
            self.output.bytes()[rank * transfer.input..][..transfer.input]
                .copy_from_slice(self.input.bytes());
        }
        let [input, output] =
            [&mut self.input, &mut self.output].map(|end| end.bytes().as_mut_ptr());
        let (byte, width) = (api.byte()?, transfer.dtype.element_size() as c_int);
        let (one_end, nowhere) = (transfer.input.max(transfer.output), ptr::null_mut());

        let mut requests = Vec::new();
        let mut post = |bytes, start: &dyn Fn(usize, c_int, *mut H) -> c_int| {
            pieces(bytes)
                .try_for_each(|(at, len)| api.check(start(at, len, requests.push_mut(H::UNSET))))
        };
        // SAFETY: the caller's promise, and each piece lies within its end.
        unsafe {
            match transfer.pattern {
                Pattern::AllReduce(op) => {
                    let [dtype, op] = api.reduction(transfer.dtype, op)?;
                    post(0..one_end, &|at, len, request| {
                        (api.all_reduce)(
                            H::IN_PLACE,
                            output.add(at),
                            len / width,
                            dtype,
                            op,
                            comm,
                            request,
                        )
                    })?;
                }
                Pattern::Reduce(op, root) => {
                    let [dtype, op] = api.reduction(transfer.dtype, op)?;
                    post(0..one_end, &|at, len, request| {
                        let (from, to) = match root == rank {
                            true => (H::IN_PLACE, output.add(at)),
                            false => (input.add(at).cast_const(), nowhere),
                        };
                        (api.reduce)(from, to, len / width, dtype, op, root as c_int, comm, request)
                    })?;
                }
                Pattern::ReduceScatter(op) => {
                    let [dtype, op] = api.reduction(transfer.dtype, op)?;
                    for root in 0..size {
                        post(0..transfer.output, &|at, len, request| {
                            let from = input.add(root * transfer.output + at);
                            let to = if root == rank { output.add(at) } else { nowhere };
                            (api.reduce)(
                                from,
                                to,
                                len / width,
                                dtype,
                                op,
                                root as c_int,
                                comm,
                                request,
                            )
                        })?;
                    }
                }
                Pattern::Broadcast(root) => post(0..one_end, &|at, len, request| {
                    let end = if root == rank { input } else { output };
                    (api.broadcast)(end.add(at), len, byte, root as c_int, comm, request)
                })?,
                Pattern::AllGather => {
                    for root in 0..size {
                        post(
                            root * transfer.input..(root + 1) * transfer.input,
                            &|at, len, request| {
                                (api.broadcast)(
                                    output.add(at),
                                    len,
                                    byte,
                                    root as c_int,
                                    comm,
                                    request,
                                )
                            },
                        )?;
                    }
                }
                Pattern::Exchange { sends, receives } => {
                    for part in receives {
                        post(part.bytes, &|at, len, request| {
                            (api.recv)(
                                output.add(at),
                                len,
                                byte,
                                part.peer as c_int,
                                0,
                                comm,
                                request,
                            )
                        })?;
                    }
                    for part in sends {
                        post(part.bytes, &|at, len, request| {
                            (api.send)(
                                input.add(at),
                                len,
                                byte,
                                part.peer as c_int,
                                0,
                                comm,
                                request,
                            )
                        })?;
                    }
                }
            }
        }
        Ok(requests)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_a_range_past_32_bits() {
        let all = Vec::from_iter(pieces(8..(1 << 32) + 16));
        assert_eq!((all.len(), all[0], all[4]), (5, (8, 1 << 30), ((1 << 32) + 8, 8)));
        assert_eq!(pieces(3..3).count(), 0);
    }
}
