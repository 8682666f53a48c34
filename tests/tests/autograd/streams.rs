//! Backward passes on several streams and threads, and in graphs.

use std::sync::{Arc, Mutex};

use aten::cuda::{self, Graph, Stream};
use aten::{Result, Tensor};
use aten_tests::{devices, gpu, isolated};

use super::{grad, leaf};

/// `2x + x²`, whose first term is computed on `fork`.
fn forked(x: &Tensor, fork: &Stream) -> Result<Tensor> {
    let main = cuda::current_stream(None)?;
    fork.wait_stream(&main)?;
    let (aside, square) = (fork.scope(|| x * 2)?, x.square()?);
    main.wait_stream(fork)?;
    (aside + square)?.sum()
}

#[test]
fn each_node_runs_on_the_stream_of_its_op() -> Result<()> {
    let (x, fork, seen) = (leaf(&[1.0], gpu()), Stream::new()?, Arc::new(Mutex::new(None)));
    let (y, log) = (fork.scope(|| x.neg())?, seen.clone());
    y.register_hook(move |_| {
        *log.lock().unwrap() = Some(cuda::current_stream(None)?);
        Ok(None)
    })?;
    y.neg()?.backward()?;
    assert_eq!(*seen.lock().unwrap(), Some(fork));
    Ok(())
}

#[test]
fn checking_mode_finds_no_race_in_a_pass_across_streams() {
    isolated(|| -> Result<()> {
        let (x, fork) = (leaf(&[1.0, 2.0], gpu()), Stream::new()?);
        cuda::set_checking(true)?;
        for _ in 0..3 {
            forked(&x, &fork)?.backward()?;
        }
        assert_eq!(grad(&x), [12.0, 18.0]);
        Ok(())
    });
}

#[test]
fn a_graph_takes_both_passes_with_their_forks() -> Result<()> {
    let (x, fork) = (leaf(&[1.0, 2.0], gpu()), Stream::new()?);
    // The leaf's node is older than the capture.
    forked(&x, &fork)?.backward()?;
    let (graph, ()) = Graph::capture(|| forked(&x, &fork)?.backward())?;
    x.detach().fill_(0)?;
    graph.replay()?;
    graph.replay()?;
    assert_eq!(grad(&x), [8.0, 10.0]);
    Ok(())
}

#[test]
fn threads_add_to_one_leaf() {
    for device in devices() {
        let x = leaf(&[1.0; 3], device);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let passes = || (0..25).try_for_each(|_| x.square()?.sum()?.backward());
                    if device.is_cpu() { passes() } else { Stream::new().unwrap().scope(passes) }
                        .unwrap();
                });
            }
        });
        assert_eq!(grad(&x), [200.0; 3]);
    }
}
