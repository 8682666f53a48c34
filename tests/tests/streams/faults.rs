//! A kernel's fault reaches the results that it spoils and the thread that caused it, and no other.

use std::thread;

use aten::cuda::{self, Graph, Stream};
use aten::{CopyOptions, Device, ErrorKind, Result, Tensor};

use super::{alone, assert_all, elsewhere, full};

fn index(at: i64) -> Result<Tensor> {
    Tensor::from_slice(&[at], [1])?.to(aten_tests::gpu())
}

fn lookup(at: i64) -> Result<Tensor> {
    full(4, 1.0)?.index_select(0, &index(at)?)
}

#[track_caller]
fn assert_fault<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Fault && error.to_string().contains(words), "{error}");
}

#[track_caller]
fn assert_spoilt(tensor: &Tensor) {
    assert_fault(tensor.to(Device::CPU), "index 7");
}

#[test]
fn the_error_names_the_op_and_line_and_goes_to_its_own_thread() {
    alone(|| {
        let (bad, line) = (full(4, 1.0)?.index_select(0, &index(7)?)?, line!());
        let words = format!("`index_select` at {}:{line}:", file!());
        elsewhere(|| {
            cuda::synchronize(None)?;
            assert_all(&lookup(3)?, 1.0);
            assert_fault(bad.item::<f32>(), &words);
            assert_fault(bad.to_host_async()?.wait(), &words);
            assert_all(&lookup(3)?, 1.0);
            Ok(())
        })?;
        assert_fault(cuda::synchronize(None).map_err(Into::into), &words);
        cuda::synchronize(None)?;
        assert_fault(bad.item::<f32>(), &words);
        Ok(())
    });
}

#[test]
fn whatever_is_computed_from_a_fault_is_spoilt_until_it_is_overwritten() {
    alone(|| {
        let (bad, total, parts) = (lookup(7)?, full(4, 0.0)?, full(2, 0.0)?);
        let early = Stream::new()?.scope(|| bad.add(&lookup(0)?)?.exp()?.sum())?;
        total.add_(&bad)?;
        parts.narrow(0, 1, 1)?.copy_(&bad)?;
        let pinned = bad.to_with(Device::CPU, CopyOptions::new().with_non_blocking(true))?;
        for spoilt in [&bad, &bad, &early, &total, &parts, &bad.neg()?] {
            assert_spoilt(spoilt);
        }
        assert_fault(pinned.item::<f32>(), "index 7");
        assert_all(&parts.narrow(0, 0, 1)?, 0.0);
        assert_all(total.fill_(2.0)?, 2.0);
        assert_all(parts.copy_(&full(2, 3.0)?)?, 3.0);
        assert_all(pinned.fill_(4.0)?, 4.0);
        drop(bad);
        assert_all(&full(1, 5.0)?.sum()?, 5.0);
        Ok(())
    });
}

#[test]
fn each_of_many_faults_spoils_its_own_result() {
    alone(|| {
        let results = (0..1500).map(|at| lookup(at % 8)).collect::<Result<Vec<_>>>()?;
        assert_fault(cuda::synchronize(None).map_err(Into::into), "index 4");
        for (at, result) in (0..8).cycle().zip(&results) {
            match at {
                ..4 => assert_all(result, 1.0),
                _ => assert_fault(result.item::<f32>(), &format!("index {at}")),
            }
        }
        Ok(())
    });
}

#[test]
fn a_tensor_that_faulted_in_place_serves_again_once_its_thread_knows() {
    alone(|| {
        let x = full(4, 1.0)?;
        let doubled = x.index_put_(&index(7)?, 0)?.mul(2)?;
        elsewhere(|| Ok([&x, &x].map(assert_spoilt)))?;
        assert_spoilt(&x);
        assert_all(&x, 1.0);
        assert_spoilt(&doubled);
        Ok(())
    });
}

#[test]
fn a_check_of_its_own_spoils_a_random_ops_draws() {
    alone(|| {
        let negative = full(4, -1.0)?;
        let results = [aten::normal(0.0, &negative)?, negative.multinomial(2)?];
        assert_fault(cuda::synchronize(None).map_err(Into::into), "std must be");
        results.iter().for_each(|result| assert_fault(result.to(Device::CPU), "at least 0"));
        Ok(())
    });
}

#[test]
fn a_fault_that_its_thread_did_not_live_to_hear_goes_to_an_explicit_wait() {
    alone(|| {
        thread::spawn(|| lookup(7).map(drop)).join().unwrap()?;
        assert_all(&lookup(0)?, 1.0);
        assert_fault(cuda::synchronize(None).map_err(Into::into), "index 7");
        Ok(cuda::synchronize(None)?)
    });
}

#[test]
fn a_replay_spoils_only_what_its_fault_reaches_and_only_until_the_next() {
    alone(|| {
        let (x, at, steps, kept) = (full(4, 1.0)?, index(0)?, full(1, 0.0)?, full(1, 0.0)?);
        let (graph, y) = Graph::capture(|| {
            steps.add_(1)?;
            let y = x.index_select(0, &at)?.sum()?;
            kept.copy_(&y)?;
            Ok(y)
        })?;
        for round in 0..3 {
            at.fill_(7)?;
            graph.replay()?;
            let copy = y.neg()?;
            elsewhere(|| {
                assert_all(&steps, (2 * round + 1) as f32);
                assert_fault(y.item::<f32>(), "`index_select` at ");
                Ok(())
            })?;
            assert_spoilt(&kept);
            at.fill_(2)?;
            graph.replay()?;
            assert_all(&y, 1.0);
            assert_all(&kept, 1.0);
            assert_spoilt(&copy);
        }
        Ok(())
    });
}

#[test]
fn a_fault_passes_through_a_graph() {
    alone(|| {
        let (input, other) = (full(1, 0.0)?, full(1, 3.0)?);
        let (graph, [y, z]) = Graph::capture(|| Ok([input.neg()?, other.neg()?]))?;
        input.copy_(&lookup(7)?)?;
        graph.replay()?;
        assert_spoilt(&y);
        assert_all(&z, -3.0);
        input.fill_(2.0)?;
        graph.replay()?;
        assert_all(&y, -2.0);
        Ok(())
    });
}
