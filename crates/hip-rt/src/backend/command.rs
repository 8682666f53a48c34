//! The checked commands that the core hands to a back end.

use std::{ffi::c_void, sync::Arc};

use smallvec::SmallVec;

use super::{
    DeviceProperties, GemmCall, NativeEvent, NativeGraph, NativeKernel, NativePlan, NativeRecording,
};
use crate::{
    base::Dim3,
    error::{Result, ensure},
};

/// One piece of work for a stream. Addresses are plain numbers: the core keeps memory alive.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a launch is the hot path, and must not allocate")]
pub(crate) enum Command {
    Kernel(KernelCall),
    Copy(CopyCall),
    Fill(FillCall),
    /// Only for a back end that has a BLAS.
    Gemm(GemmCall),
    /// Only for the back end that planned it, unless it is a call of a [`Channel`](crate::Channel).
    Routine(RoutineCall),
    /// Runs on some other thread, and holds up the stream until it returns. It does not unwind.
    Host(Arc<dyn Fn() + Send + Sync>),
    /// Marks the event pending at once, and complete when the stream gets here.
    Record(Arc<dyn NativeEvent>),
    /// Waits for the latest record of the event that was submitted before this, if there is one.
    Wait(Arc<dyn NativeEvent>),
    /// Runs a whole graph. Never a step of another graph, and never overlaps with itself.
    Graph(Arc<dyn NativeGraph>),
    /// Only as a step of a graph, on the back end that recorded it.
    Foreign(Arc<dyn NativeRecording>),
    /// Only for the sanitizer: the buffer at this address counts as freed from here on.
    Free(u64),
    /// Only as a step of a graph, where it joins its dependencies.
    Empty,
}

/// A command in a graph. A graph's steps come after all that they depend on.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) command: Command,
    /// Indices of earlier steps, without repeats.
    pub(crate) after: SmallVec<[usize; 2]>,
    /// Steps on one chain never run together. Chains are numbered from 0.
    pub(crate) chain: usize,
}

#[derive(Clone)]
pub(crate) struct KernelCall {
    pub(crate) kernel: Arc<dyn NativeKernel>,
    pub(crate) grid: Dim3,
    pub(crate) block: Dim3,
    /// Dynamic shared memory.
    pub(crate) shared_bytes: usize,
    pub(crate) args: Args,
    /// See [`Launch::start_early`](crate::Launch::start_early).
    pub(crate) early: bool,
    /// Whether all blocks run at once. Only the emulated device is given such a call.
    pub(crate) cooperative: bool,
}

impl KernelCall {
    /// Checks the launch against the device's limits and the kernel's parameters.
    #[inline]
    pub(crate) fn check(&self, device: &DeviceProperties) -> Result<()> {
        let Self { kernel, grid, block, shared_bytes, args, .. } = self;
        let info = kernel.info();
        let name = &info.name;
        let (max_grid, max_block) = (device.max_grid, device.max_block);
        ensure!(
            grid.fits(max_grid),
            InvalidConfiguration,
            "{name}: the grid {grid} is empty or larger than {max_grid}"
        );
        ensure!(
            block.fits(max_block),
            InvalidConfiguration,
            "{name}: the block {block} is empty or larger than {max_block}"
        );
        let threads = device.max_threads_per_block.min(info.max_threads_per_block);
        ensure!(
            block.count() <= threads.into(),
            InvalidConfiguration,
            "{name}: the block {block} has more than {threads} threads"
        );
        let (shared, most) = (
            shared_bytes.saturating_add(info.static_shared_bytes),
            device.max_shared_memory_per_block,
        );
        ensure!(
            shared <= most,
            InvalidValue,
            "{name}: it needs {shared} bytes of shared memory, and a block has {most}"
        );
        if let Some(sizes) = &info.parameters {
            let (wanted, given) = (sizes.len(), args.sizes().len());
            ensure!(
                wanted == given,
                InvalidValue,
                "{name} takes {wanted} arguments, and got {given}"
            );
            for (at, (&wanted, &given)) in sizes.iter().zip(args.sizes()).enumerate() {
                ensure!(
                    wanted == given as usize,
                    InvalidValue,
                    "{name}: argument {at} has {given} bytes, and its parameter {wanted}"
                );
            }
        }
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct RoutineCall {
    pub(crate) plan: Arc<dyn NativePlan>,
    pub(crate) operands: SmallVec<[u64; 6]>,
    pub(crate) workspace: u64,
}

impl RoutineCall {
    pub(crate) fn addresses_mut(&mut self) -> impl Iterator<Item = &mut u64> {
        self.operands.iter_mut().chain([&mut self.workspace])
    }
}

/// A kernel's arguments, each at a multiple of 16 bytes.
#[derive(Clone, Default)]
pub(crate) struct Args {
    words: SmallVec<[u128; 16]>,
    sizes: SmallVec<[u32; 16]>,
}

impl Args {
    #[inline(always)]
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (whole, rest) = bytes.as_chunks();
        whole.iter().for_each(|&word| self.words.push(u128::from_ne_bytes(word)));
        if !rest.is_empty() {
            let mut word = [0; 16];
            word[..rest.len()].copy_from_slice(rest);
            self.words.push(u128::from_ne_bytes(word));
        }
        self.sizes.push(u32::try_from(bytes.len()).unwrap_or(u32::MAX));
    }

    /// All the bytes, with zeros between the arguments.
    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        bytemuck::cast_slice_mut(&mut self.words)
    }

    /// Each argument's size.
    #[inline]
    pub(crate) fn sizes(&self) -> &[u32] {
        &self.sizes
    }

    /// Each argument's bytes.
    #[inline]
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let mut rest: &[u8] = bytemuck::cast_slice(&self.words);
        self.sizes.iter().map(move |&size| {
            let padded;
            (padded, rest) = rest.split_at((size as usize).next_multiple_of(16));
            &padded[..size as usize]
        })
    }

    /// A pointer to each argument, as drivers take them. They only read through these.
    #[inline]
    pub(crate) fn pointers(&self) -> SmallVec<[*mut c_void; 16]> {
        let (mut pointers, mut next) = (SmallVec::new(), self.words.as_ptr());
        for &size in &self.sizes {
            pointers.push(next.cast_mut().cast());
            next = next.wrapping_add(size.div_ceil(16) as usize);
        }
        pointers
    }
}

/// Copies `rows` rows of `width` bytes, neither of them zero, between any two kinds of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CopyCall {
    pub(crate) to: u64,
    pub(crate) to_pitch: usize,
    pub(crate) from: u64,
    pub(crate) from_pitch: usize,
    pub(crate) width: usize,
    pub(crate) rows: usize,
    /// Both ends are in host memory, pinned or not.
    pub(crate) on_host: bool,
}

/// Sets `rows` rows of `width` elements, neither of them zero, to the low bytes of `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FillCall {
    pub(crate) to: u64,
    /// Bytes from one row to the next.
    pub(crate) pitch: usize,
    pub(crate) value: u32,
    /// 1, 2 or 4. The address and the pitch are multiples of it.
    pub(crate) element_size: usize,
    pub(crate) width: usize,
    pub(crate) rows: usize,
}

impl FillCall {
    pub(crate) fn checked(self) -> Result<Self> {
        let size = self.element_size;
        let aligned = self.to.is_multiple_of(size as u64)
            && (self.rows == 1 || self.pitch.is_multiple_of(size));
        ensure!(
            aligned,
            InvalidValue,
            "the address and pitch of a fill must be multiples of its {size} bytes"
        );
        Ok(self)
    }
}
