//! Programs with very many streams, whose cost must grow no faster than their size. The tests and
//! the benchmark both run them.

use std::time::Duration;

use aten::cuda::{self, Graph, Stream};
use aten::{Device, Result, ScalarType, Tensor};

/// Does work of some size on the current GPU, drops it, and gives a result that is all `size`.
pub type Program = fn(i64) -> Result<Tensor>;

/// Each program, under the name of what it has many of.
pub const PROGRAMS: [(&str, Program); 9] = [
    ("streams that each make a tensor and end", |size| makers(size, false)),
    ("streams that each make a tensor and live on", |size| makers(size, true)),
    ("streams that pass one tensor along twice", relay),
    ("streams that read one tensor", readers),
    ("streams that are forked and joined twice", |size| forks(size, 2)),
    ("forks of a graph", |size| replayed(|| forks(size, 1))),
    ("forks of a graph, each joined at once", |size| replayed(|| brief_forks(size))),
    ("slices that a graph writes", |size| slices(size, false)),
    ("slices that a graph writes and reads back", |size| slices(size, true)),
];

/// The processor time, on one of the system's clocks, of a run of `program` to its end.
///
/// Unlike the time on the wall, it does not count what the machine gives to other programs.
pub fn cost(program: Program, size: i64, clock: libc::clockid_t) -> Result<Duration> {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it writes only `time`.
        assert_eq!(unsafe { libc::clock_gettime(clock, &mut time) }, 0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    // Each run then asks the driver for memory in proportion to its size.
    cuda::empty_cache()?;
    let start = now();
    let result = program(size)?;
    cuda::synchronize(None)?;
    let cost = now() - start;
    assert!(result.to_vec::<f32>()?.iter().all(|&value| value == size as f32));
    Ok(cost)
}

fn full(len: i64, value: i64) -> Result<Tensor> {
    aten::full([len], value, (ScalarType::Float, Device::CUDA))
}

fn streams(count: i64) -> Result<Vec<Stream>> {
    (0..count).map(|_| Ok(Stream::new()?)).collect()
}

fn makers(size: i64, live_on: bool) -> Result<Tensor> {
    let make = |_| {
        let stream = Stream::new()?;
        Ok((stream.scope(|| full(4, size))?, live_on.then_some(stream)))
    };
    Ok((0..size).map(make).collect::<Result<Vec<_>>>()?.swap_remove(0).0)
}

fn relay(size: i64) -> Result<Tensor> {
    let (x, streams) = (full(4, 0)?, streams(size)?);
    for stream in streams.iter().chain(&streams) {
        stream.scope(|| x.add_(0.5))?;
    }
    Ok(x)
}

/// The tensor is dropped with all its readers unfinished.
fn readers(size: i64) -> Result<Tensor> {
    let (x, copies) = (full(1, size)?, full(size, 0)?);
    for (at, stream) in (0..).zip(streams(size)?) {
        stream.scope(|| copies.narrow(0, at, 1)?.add_(&x).map(drop))?;
        x.record_stream(&stream)?;
    }
    Ok(copies)
}

fn forks(size: i64, rounds: usize) -> Result<Tensor> {
    let (main, forks) = (cuda::current_stream(None)?, streams(size)?);
    let (x, out) = (full(1, size)?, full(size, 0)?);
    for _ in 0..rounds {
        for (at, fork) in (0..).zip(&forks) {
            fork.wait_stream(&main)?;
            fork.scope(|| out.narrow(0, at, 1)?.copy_(&x).map(drop))?;
        }
        forks.iter().try_for_each(|fork| main.wait_stream(fork))?;
        x.fill_(size)?;
    }
    Ok(out)
}

fn brief_forks(size: i64) -> Result<Tensor> {
    let main = cuda::current_stream(None)?;
    streams(size)?.iter().try_fold(full(4, 0)?, |x, fork| {
        fork.wait_stream(&main)?;
        let next = fork.scope(|| x.add(1))?;
        main.wait_stream(fork)?;
        Ok(next)
    })
}

/// Reading back takes the two ends of the cache so far, which counts as all the bytes between.
fn slices(size: i64, read_back: bool) -> Result<Tensor> {
    let (cache, entry, ends) = (full(size + 1, size)?, full(1, size)?, full(2, 0)?);
    replayed(|| {
        for at in 1..=size {
            cache.narrow(0, at, 1)?.copy_(&entry)?;
            if read_back {
                ends.copy_(&cache.as_strided([2], [at], 0)?)?;
            }
        }
        Ok(cache.clone())
    })
}

fn replayed(work: impl FnOnce() -> Result<Tensor>) -> Result<Tensor> {
    let (graph, result) = Graph::capture(work)?;
    graph.replay()?;
    Ok(result)
}
