//! The caching allocators.

use aten::cuda::hip_rt::{ErrorCode, Launch, compile::Source};
use aten::cuda::{self, MemoryStats, Stream};
use aten::{ErrorKind, Result, ScalarType, Tensor, TensorOptions};
use c10_cuda::Allocation;

use super::{
    Gate, MIB, UNSANITIZED, assert_all, automatic_waits, bytes, caching, emulated, full, stall,
};

fn stats() -> MemoryStats {
    cuda::memory_stats(None).unwrap()
}

#[test]
fn blocks_split_merge_and_are_counted() {
    caching(|| {
        let parts = [bytes(5 * MIB)?, bytes(5 * MIB)?, bytes(10 * MIB)?];
        let small = bytes(100)?;
        let start = parts[0].data_ptr();
        assert_eq!(parts[1].data_ptr(), start.wrapping_byte_add(5 * MIB));
        assert_eq!((stats().allocation.current, stats().segment.current), (4, 2));
        assert_eq!(stats().requested_bytes.current, 20 * MIB + 100);
        assert_eq!(stats().allocated_bytes.current, 20 * MIB + 512);
        drop(parts);
        assert_eq!(bytes(20 * MIB)?.data_ptr(), start);

        cuda::empty_cache()?;
        let expected = "                current         peak     total in    total out\n\
            requested         100 B    20.00 MiB    40.00 MiB    40.00 MiB\n\
            allocated         512 B    20.00 MiB    40.00 MiB    40.00 MiB\n\
            reserved       2.00 MiB    22.00 MiB    22.00 MiB    20.00 MiB\n\
            blocks                1            4            5            4\n\
            segments              1            2            2            1\n\
            retries: 0, out of memory: 0";
        assert_eq!(stats().to_string(), expected);
        assert_eq!(cuda::runtime()?.statistics()?.device_bytes, 2 * MIB);
        cuda::reset_peak_memory_stats(None)?;
        assert_eq!(stats().reserved_bytes.peak, 2 * MIB);
        drop(small);
        Ok(())
    });
}

#[test]
fn a_recorded_view_is_not_reused_ahead_of_its_stream() {
    caching(|| {
        let (side, x) = (Stream::new()?, full(1000, 1.0)?);
        let (address, gate) = (x.data_ptr(), Gate::on(&side)?);
        x.narrow(0, 100, 10)?.record_stream(&side)?;
        bytes(0)?.record_stream(&side)?;
        drop(x);
        let next = full(1000, 2.0)?;
        assert_ne!(next.data_ptr(), address);
        assert_all(&next, 2.0);
        drop(gate);
        Ok(())
    });
}

#[test]
fn a_host_far_ahead_has_a_bounded_and_repeatable_peak() {
    caching(|| {
        let (side, len) = (Stream::new()?, (12 * MIB / 4) as i64);
        let total = side.scope(|| full(8, 0.0))?;
        stall(&side)?;
        for step in 0..60_u8 {
            let batch = aten::empty([len], super::floats())?.narrow(0, 0, 8)?;
            batch.fill_(step)?;
            side.scope(|| total.add_(&batch))?;
        }
        assert_all(&total, (0..60).sum::<u16>().into());
        assert_eq!(stats().reserved_bytes.peak, (2 + 3 * 12) * MIB);
        Ok(())
    });
}

#[test]
fn other_streams_take_the_blocks_of_one_that_is_idle_or_dropped() {
    caching(|| {
        let (idle, dropped) = (Stream::new()?, Stream::new()?);
        idle.scope(|| bytes(30 * MIB)?.narrow(0, 0, 8)?.zero_().map(drop))?;
        idle.synchronize()?;
        let first = bytes(30 * MIB)?;
        let kept = dropped.scope(|| bytes(2 * MIB))?;
        drop(dropped);
        let second = bytes(18 * MIB)?;
        assert_eq!((stats().reserved_bytes.peak, automatic_waits()?), (50 * MIB, 0));
        drop((first, second, kept));
        Ok(())
    });
}

#[test]
fn small_tensors_do_not_pin_a_huge_cached_block() {
    emulated(256, || {
        cuda::set_caching(true);
        drop(bytes(200 * MIB)?);
        let small = [bytes(2 * MIB)?, bytes(3 * MIB)?, bytes(100)?];
        drop(bytes(200 * MIB)?);
        assert_eq!(stats().num_alloc_retries, 0);
        let larger = bytes(230 * MIB)?;

        let error = bytes(40 * MIB).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert_eq!(
            aten_tests::message(&error),
            "empty: out of memory on cuda:0: 40.00 MiB requested, 235.00 MiB allocated, \
             252.00 MiB reserved, 4.00 MiB free of 256.00 MiB"
        );
        assert_eq!(stats().num_ooms, 1);
        drop((small, larger));
        Ok(())
    });
}

#[test]
fn at_the_limit_the_cache_is_released_and_any_block_will_do() {
    caching(|| {
        cuda::set_memory_limit(None, Some(64 * MIB))?;
        drop([bytes(30 * MIB)?, bytes(30 * MIB)?]);
        let side = Stream::new()?;
        let held = side.scope(|| bytes(64 * MIB).map(drop).and_then(|()| bytes(40 * MIB)))?;
        let (large, small) = (bytes(20 * MIB)?, full(10, 1.0)?);
        assert_all(&small, 1.0);
        let error = bytes(10 * MIB).unwrap_err();
        assert!(aten_tests::message(&error).ends_with("and a limit of 64.00 MiB"), "{error}");
        assert_eq!(stats().reserved_bytes.peak, 64 * MIB);
        cuda::set_memory_limit(None, None)?;
        drop((bytes(10 * MIB)?, held, large));
        Ok(())
    });
}

#[test]
fn a_repeating_program_stops_calling_the_driver() {
    caching(|| {
        let round = || {
            let sizes = [[30, 30, 5], [100, 1, 1], [12, 50, 70], [3, 3, 140]];
            sizes.iter().try_for_each(|sizes| {
                sizes.iter().map(|mib| bytes(mib * MIB)).collect::<Result<Vec<_>>>().map(drop)
            })
        };
        (0..3).try_for_each(|_| round())?;
        let segments = stats().segment;
        (0..10).try_for_each(|_| round())?;
        assert_eq!(stats().segment, segments);
        Ok(())
    });
}

#[test]
fn the_peak_is_at_most_pytorchs() {
    #[derive(serde::Deserialize)]
    struct Recording {
        name: String,
        peak_reserved: usize,
        steps: Vec<i64>,
    }
    caching(|| {
        for line in include_str!("../../reference/allocations-h100.jsonl").lines() {
            let Recording { name, peak_reserved, steps } = serde_json::from_str(line).unwrap();
            cuda::empty_cache()?;
            cuda::reset_peak_memory_stats(None)?;
            let mut blocks: Vec<Option<Tensor>> = Vec::new();
            for step in steps {
                match usize::try_from(step) {
                    Ok(len) => blocks.push(Some(bytes(len)?)),
                    Err(_) => blocks[(-step - 1) as usize] = None,
                }
            }
            let (ours, theirs) = (stats().reserved_bytes.peak / MIB, peak_reserved / MIB);
            println!("{name}: {ours} MiB reserved, and PyTorch {theirs} MiB");
            assert!(stats().reserved_bytes.peak <= peak_reserved, "{name}: {ours} > {theirs}");
        }
        Ok(())
    });
}

fn pinned_takes_about_its_size(len: usize) {
    caching(|| {
        let options = TensorOptions::from(ScalarType::Byte).with_pinned_memory(true);
        let address = aten::empty([len as i64], options)?.data_ptr();
        assert_eq!(aten::empty([len as i64], options)?.data_ptr(), address);
        assert!(cuda::pinned_memory_stats()?.reserved_bytes.peak < len + 2 * MIB);
        cuda::empty_cache()?;
        assert_eq!(cuda::pinned_memory_stats()?.reserved_bytes.current, 0);
        Ok(())
    });
}

#[test]
fn pinned_memory_is_cached_and_not_rounded_to_a_power_of_two() {
    pinned_takes_about_its_size(33 * MIB);
}

#[test]
#[ignore = "needs 8.1 GiB of pinned memory"]
fn huge_pinned_memory_takes_about_its_size() {
    pinned_takes_about_its_size(8295 * MIB);
}

/// Under compute-sanitizer, this body on a real GPU is the planted overrun.
#[test]
fn with_caching_off_an_overrun_is_seen() {
    aten_tests::isolated_with(&[("HIP_RT_BACKEND", "emulated"), UNSANITIZED], || -> Result<()> {
        cuda::set_caching(false);
        let source = r#"extern "C" __global__ void overrun(char* x) { x[threadIdx.x] = 1; }"#;
        let kernel =
            c10_cuda::device(0)?.compile(&Source::new("overrun.hip", source))?.kernel("overrun")?;
        let stream = cuda::current_stream(None)?;
        let block = Allocation::new(&stream, 100)?;
        // SAFETY: none: thread 100 writes past the block, into the emulated device's guard bytes.
        unsafe {
            stream
                .as_hip()
                .launch(Launch::new(&kernel, 1, 101).writes(block.span(&stream, 0..100)?))?
        };
        let error = stream.synchronize().unwrap_err();
        assert_eq!(error.code(), ErrorCode::IllegalAddress);
        assert!(error.message().contains("overrun"), "{error}");
        Ok(())
    });
}
