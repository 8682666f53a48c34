//! How time and memory grow with ten times the elements, live blocks, graph nodes or streams.

use std::{any::Any, time::Instant};

use anyhow::Result;
use aten::cuda::hip_rt::{BackendKind, Config, Runtime};
use aten::{Device, ScalarType, Tensor, cuda};
use aten_tests::scaling::{self, PROGRAMS};

use super::{timing::middle, work::finish};

/// "About ten times": a larger working set also falls out of a cache or two.
pub(super) const MOST: f64 = 13.0;

/// The same for streams, forks and slices, whose bookkeeping is a tree.
pub(super) const MOST_FOR_STREAMS: f64 = 15.0;

/// Does work of some size, and returns what keeps its memory in use.
type Work = fn(i64, Device) -> Result<Box<dyn Any>>;

/// Each kind of growth, and the factors by which time and memory grew.
pub(super) fn measure(device: Device) -> Result<Vec<(String, [f64; 2])>> {
    let rows = if device.is_cuda() { 1 << 14 } else { 1 << 11 };
    let mut kinds =
        vec![("rows of 2048", rows, elements as Work), ("live blocks", 20_000, live_blocks)];
    kinds.extend(device.is_cuda().then_some(("graph nodes", 2_000, graph_nodes as Work)));
    let growth = |(name, size, work)| {
        let (small, large) = (cost(work, size, device)?, cost(work, 10 * size, device)?);
        Ok((format!("{size} to {} {name}", 10 * size), [0, 1].map(|i| large[i] / small[i])))
    };
    kinds.into_iter().map(growth).collect()
}

/// Each program of many streams, and the factor by which its processor time grew. For the CPU, the
/// emulated device runs them.
///
/// The sizes take turns that are equally long, so that a busy machine slows both alike.
pub(super) fn measure_streams(device: Device) -> Result<Vec<(String, f64)>> {
    const SIZE: i64 = 400;
    if device.is_cpu() {
        let config = Config::from_env()?.with_backend(BackendKind::Emulated);
        Runtime::set_global(&config.with_emulated_memory(16 << 30))?;
    }
    let _current = device.index().map(cuda::DeviceGuard::new).transpose()?;
    let growth = |(name, program)| {
        let cost = |size| -> Result<f64> {
            Ok(scaling::cost(program, size, libc::CLOCK_PROCESS_CPUTIME_ID)?.as_secs_f64())
        };
        cost(10 * SIZE)?;
        let turn = |_| {
            let small = (0..10).map(|_| cost(SIZE)).sum::<Result<f64>>()? / 10.0;
            Ok(cost(10 * SIZE)? / small)
        };
        let factor = middle((0..5).map(turn).collect::<Result<_>>()?);
        Ok((format!("{SIZE} to {} {name}", 10 * SIZE), factor))
    };
    PROGRAMS.into_iter().map(growth).collect()
}

/// Seconds, release included, and bytes.
fn cost(work: Work, size: i64, device: Device) -> Result<[f64; 2]> {
    drop(work(size, device)?);
    aten::empty_host_cache();
    cuda::empty_cache()?;
    let before = bytes_in_use(device)?;
    let held = work(size, device)?;
    let bytes = bytes_in_use(device)? - before;
    drop(held);
    let seconds = |_| {
        let start = Instant::now();
        drop(work(size, device)?);
        finish(device)?;
        Ok(start.elapsed().as_secs_f64())
    };
    finish(device)?;
    Ok([middle((0..7).map(seconds).collect::<Result<_>>()?), bytes])
}

/// On the host's heap, and reserved on the device.
fn bytes_in_use(device: Device) -> Result<f64> {
    // SAFETY: it only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    let reserved = match device.is_cuda() {
        true => cuda::memory_stats(device.index())?.reserved_bytes.current,
        false => 0,
    };
    Ok((heap.uordblks + heap.hblkhd + reserved) as f64)
}

fn elements(rows: i64, device: Device) -> Result<Box<dyn Any>> {
    let x = aten::rand([rows, 2048], (ScalarType::Float, device))?;
    let y = x.mul_(2)?.softmax(1)?;
    Ok(Box::new((y.sum()?, x, y)))
}

/// Blocks of mixed sizes. Every other one is freed and taken again, which fragments the cache.
fn live_blocks(count: i64, device: Device) -> Result<Box<dyn Any>> {
    // glibc keeps a heap of up to 64 MiB, which would spare only the smaller size its page faults.
    // SAFETY: it only returns free pages to the system.
    unsafe { libc::malloc_trim(0) };
    let block = |i: i64| aten::empty([64 << (i % 5)], (ScalarType::Float, device));
    let mut blocks = (0..count).map(block).collect::<aten::Result<Vec<Tensor>>>()?;
    blocks = blocks.into_iter().step_by(2).collect();
    for i in 0..count / 2 {
        blocks.push(block(3 * i)?);
    }
    Ok(Box::new(blocks))
}

/// A capture, its instantiation and one replay.
fn graph_nodes(count: i64, device: Device) -> Result<Box<dyn Any>> {
    let x = aten::zeros([16], (ScalarType::Float, device))?;
    let (graph, y) = cuda::Graph::capture(|| (0..count).try_fold(x, |x, _| x.add(1)))?;
    graph.replay()?;
    Ok(Box::new((graph, y)))
}
