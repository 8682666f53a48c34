//! Captures beside other threads, and forked children.

use std::panic::{AssertUnwindSafe, catch_unwind};

use aten::cuda::{self, Graph, Stream};
use aten::{Device, ErrorKind, Result, ScalarType, Tensor};
use rayon::prelude::*;

use super::{alone, assert_all, elsewhere, full, stall};

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Capture && error.to_string().contains(words), "{error}");
}

#[test]
fn a_pooled_fork_runs_the_work_of_other_threads() -> Result<()> {
    let (ours, theirs, pooled) = (full(4, 0.0)?, full(4, 0.0)?, Stream::pooled()?);
    let fork_and_add = |x: &Tensor| {
        pooled.wait_stream(&cuda::current_stream(None)?)?;
        pooled.scope(|| x.add_(1.0).map(drop))
    };
    let (graph, ()) = Graph::capture(|| {
        fork_and_add(&ours)?;
        elsewhere(|| {
            assert!(!pooled.is_capturing()?);
            fork_and_add(&theirs)?;
            pooled.synchronize()?;
            assert_all(&pooled.scope(|| theirs.neg())?, -1.0);
            Graph::capture(|| fork_and_add(&theirs))?.0.replay()
        })?;
        fork_and_add(&ours)
    })?;
    assert_all(&ours, 0.0);
    (0..3).try_for_each(|_| graph.replay())?;
    assert_all(&ours, 6.0);
    assert_all(&theirs, 2.0);
    Ok(())
}

#[test]
fn a_thread_cannot_use_what_an_open_capture_writes() -> Result<()> {
    let x = full(8, 1.0)?;
    let (low, high) = (x.narrow(0, 0, 4)?, x.narrow(0, 4, 4)?);
    let (graph, ()) = Graph::capture(|| {
        low.add_(1.0)?;
        assert_refused(elsewhere(|| x.neg()), "`add_` at ");
        assert_refused(elsewhere(|| low.to_vec::<f32>()), "another thread is capturing");
        elsewhere(|| high.add_(5.0).map(drop))?;
        low.add_(1.0).map(drop)
    })?;
    graph.replay()?;
    assert_all(&low, 3.0);
    assert_all(&high, 6.0);
    Ok(())
}

#[test]
fn a_par_iter_in_a_capture_is_captured_or_refused() {
    alone(|| {
        let inputs = [full(4, 1.0)?, full(4, 2.0)?];
        let negate = || inputs.par_iter().map(Tensor::neg).collect::<Result<Vec<_>>>();
        assert_refused(Graph::capture(negate), "nothing was captured");
        assert_refused(Graph::capture(|| negate()?[0].exp()), "wrote on another thread");
        let in_place = || inputs.par_iter().try_for_each(|x| x.mul_(1.0).map(drop));
        assert_refused(Graph::capture(|| in_place().and_then(|()| inputs[1].exp())), "`mul_` at ");

        let (graph, sum) = Graph::capture(|| {
            let stream = cuda::current_stream(None)?;
            let parts = inputs.par_iter().map(|x| stream.scope(|| x.neg()));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            parts[0].add(&parts[1])
        })?;
        inputs[0].fill_(5.0)?;
        graph.replay()?;
        assert_all(&sum, -7.0);
        Ok(())
    });
}

/// Runs `work` in a forked child, which must then exit in good time.
fn in_child(work: impl FnOnce()) {
    // SAFETY: the test has its process to itself, and the child leaves only through `exit`.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            libc::exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        let mut status = 0;
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
}

#[test]
fn a_forked_child_is_refused_the_gpu_and_keeps_the_cpu() {
    alone(|| {
        let large = || aten::ones([1 << 19], ScalarType::Float)?.sum()?.item::<f32>();
        let (side, x) = (Stream::new()?, full(4, 1.0)?);
        let (graph, _) = Graph::capture(|| x.neg())?;
        large()?;
        stall(&side)?;
        let (copy, event) = (side.scope(|| x.to_host_async())?, side.record_event()?);
        let y = side.scope(|| x.add(1.0))?;
        let mut held = Some((side, x, graph, copy, event));
        in_child(|| {
            let (side, x, graph, copy, event) = held.take().unwrap();
            let results = [
                x.neg().map(drop),
                side.scope(|| x.fill_(2.0).map(drop)),
                x.to(Device::CPU).map(drop),
                graph.replay(),
                pollster::block_on(copy).map(drop),
                event.synchronize().map_err(Into::into),
                side.synchronize().map_err(Into::into),
                cuda::synchronize(None).map_err(Into::into),
            ];
            for error in results.map(Result::unwrap_err) {
                assert_eq!(error.kind(), ErrorKind::Device);
                assert!(error.to_string().contains("forked"), "{error}");
            }
            assert!(!cuda::is_available());
            assert_eq!((large().unwrap(), aten::num_threads()), (524_288.0, 1));
        });
        assert_all(&y, 2.0);
        Ok(())
    });
}
