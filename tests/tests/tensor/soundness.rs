//! Attempts at undefined behaviour from safe code. A stray access crashes the test, or trips a
//! debug assertion or the emulated device's checks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, thread};

use aten::ScalarType::{Bool, Double, Float, Half, Long};
use aten::cuda::hip_rt::CaptureMode;
use aten::{CopyOptions, Device, ErrorKind, MultinomialOptions, Result, Tensor, cuda};
use aten_tests::{FRESH_MEMORY, devices, gpu, isolated, isolated_with};

use crate::support::{assert_fails, ramp, values};

/// Repeats `meddle` on another thread while `work` runs.
fn beside(meddle: impl Fn() -> Result<()> + Sync, work: impl FnOnce() -> Result<()>) -> Result<()> {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let stopped = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !stopped.load(Ordering::Relaxed) {
                meddle().unwrap();
            }
        });
        let _stop = Stop(&stopped);
        work()
    })
}

fn assert_valid(bools: &[bool]) {
    assert!(bytemuck::cast_slice::<bool, u8>(bools).iter().all(|&byte| byte <= 1));
}

#[test]
fn the_default_dtype_may_change_during_a_factory() {
    isolated(|| {
        let flip = || Ok([Half, Double].into_iter().try_for_each(aten::set_default_dtype)?);
        beside(flip, || {
            for _ in 0..2000 {
                for made in [
                    aten::empty([100], Device::CPU)?,
                    aten::empty_strided([100], [1], Device::CPU)?,
                    aten::linspace(0, 1, 100, Device::CPU)?,
                ] {
                    // The storage has just these elements.
                    assert!(made.as_strided([100], [1], 0).is_ok());
                    assert!(made.as_strided([101], [1], 0).is_err());
                }
            }
            Ok(())
        })
    });
}

#[test]
fn an_input_may_change_between_the_steps_of_an_op() {
    isolated_with(&[("ATEN_NO_CACHING", "1")], || -> Result<()> {
        for device in devices() {
            let x = aten::zeros([3000], (Long, device))?;
            let flip = || {
                [1, 0].into_iter().try_for_each(|bit| x.fill_(bit)?.sum()?.item::<i64>().map(drop))
            };
            beside(flip, || {
                for _ in 0..10 {
                    assert!(x.nonzero()?.numel() <= 3000);
                    let (sorted, order) = x.sort()?;
                    assert!(values(&sorted).iter().all(|value| [0.0, 1.0].contains(value)));
                    assert_eq!(order.sum()?.item::<i64>()?, 2999 * 1500);
                    assert!(values(&x.index_select(0, &x)?).iter().all(|&value| value <= 1.0));
                }
                Ok(())
            })?;
        }
        Ok(())
    });
}

#[test]
fn a_captured_op_may_lose_any_of_its_nodes() {
    type Op = fn(&Tensor) -> Result<Tensor>;
    let ops: [Op; 6] = [
        |x| Ok(x.sort()?.0),
        |x| Ok(x.topk(100)?.0),
        |x| x.cumsum(0),
        |x| x.argmax(),
        |x| x.index_select(0, &x.to(Long)?),
        |x| x.gt(50)?.to_with(Device::CPU, CopyOptions::new().with_non_blocking(true)),
    ];
    isolated_with(FRESH_MEMORY, || -> Result<()> {
        let (x, stream) = (ramp(&[9000], Float, gpu()), cuda::Stream::new()?);
        for op in ops {
            let hip = stream.as_hip();
            // Each capture has fresh memory, which no earlier launch has filled.
            let capture = || hip.capture(CaptureMode::Relaxed, || stream.scope(|| op(&x)));
            let (whole, result) = capture()?;
            hip.launch_graph(&whole.instantiate()?)?;
            assert_eq!(values(&result), values(&op(&x)?));
            for lost in 0..whole.nodes()?.len() {
                let (graph, result) = capture()?;
                graph.remove(graph.nodes()?[lost])?;
                hip.launch_graph(&graph.instantiate()?)?;
                if let Err(why) = stream.synchronize() {
                    assert!(why.message().contains("is out of range"), "{why}");
                }
                if result.dtype() == Bool {
                    assert_valid(&result.to_vec()?);
                }
            }
        }
        Ok(())
    });
}

#[test]
fn bools_that_were_never_written_stay_valid() {
    isolated_with(FRESH_MEMORY, || -> Result<()> {
        let mask = aten::empty([5000], (Bool, gpu()))?;
        let pinned = mask.to_with(Device::CPU, CopyOptions::new().with_non_blocking(true))?;
        let bools = mask.to_vec::<bool>()?;
        assert_valid(&bools);
        assert_valid(&pinned.to_vec()?);
        let count = bools.iter().filter(|&&set| set).count() as i64;
        assert_eq!(mask.masked_select(&mask)?.numel(), count);
        Ok(())
    });
}

#[test]
fn a_host_tensor_may_be_dropped_or_leaked_during_its_copy() -> Result<()> {
    let (device, later) = (gpu(), CopyOptions::new().with_non_blocking(true));
    let stream = cuda::Stream::new()?;
    for value in 0..20 {
        let host = aten::full([1 << 16], value, Float)?.pin_memory()?;
        let copy = stream.scope(|| host.to_with(device, later))?;
        drop(host);
        // These may get the block that was just dropped.
        drop(copy.neg()?.to_host_async()?);
        aten::full([1 << 16], -1, Float)?.pin_memory()?;
        assert_eq!(copy.mean()?.item::<f32>()?, value as f32);
        if value == 0 {
            mem::forget(copy.to_host_async()?);
        }
    }
    Ok(())
}

#[test]
fn a_leaked_guard_only_leaves_its_stream_current() {
    let device = gpu();
    let sum = thread::spawn(move || {
        mem::forget(cuda::StreamGuard::new(&cuda::Stream::new()?));
        aten::ones([10], (Float, device))?.sum()
    });
    assert_eq!(values(&sum.join().unwrap().unwrap()), [10.0]);
}

#[test]
fn extreme_sizes_and_strides_reach_nothing_outside() -> Result<()> {
    const MAX: i64 = i64::MAX;
    for device in devices() {
        let x = ramp(&[4], Float, device);
        for (sizes, strides, offset) in [
            ([2, 2], [MAX, 1], 0),
            ([2, 2], [1 << 62, 1 << 62], 0),
            ([1, 1], [1, 1], MAX),
            ([1, 1], [1, 1], 1 << 62),
            ([MAX, 2], [0, 0], 0),
            ([2, 2], [-1, 1], 2),
            ([1, 4], [0, 1], 1),
        ] {
            assert_fails(x.as_strided(sizes, strides, offset), ErrorKind::Shape, "as_strided");
        }
        // No element is reached through these strides or this offset.
        let row = x.as_strided([1, 4], [MAX, 1], 0)?;
        let (flipped, none) = (row.flip([0, 1])?, x.as_strided([0, 4], [MAX, MAX], MAX)?);
        assert_eq!(values(&(&row + &flipped)?), [3.0; 4]);
        assert_eq!(values(&row.matmul(&row.t()?)?), [14.0]);
        assert_eq!(values(&row.t()?.sum_with(1)?.cumsum(0)?), [0.0, 1.0, 3.0, 6.0]);
        assert_eq!(values(&aten::cat(&[&none, &row], 0)?), [0.0, 1.0, 2.0, 3.0]);
        assert_eq!(values(&none.slice(1, 3..)?.sum()?), [0.0]);

        let vast = x.as_strided([1 << 61], [0], 0)?;
        assert_fails(vast.contiguous(), ErrorKind::Shape, "overflows");
        assert_fails(vast.add_(1).map(drop), ErrorKind::Overlap, "may share memory");
        let repeated = MultinomialOptions::new().with_replacement(true);
        assert!(x.multinomial_with(MAX, repeated).is_err());
    }
    Ok(())
}
