//! The host's work grows in step with the number of streams, forks and slices.

use std::time::Duration;

use aten::{Result, cuda};
use aten_tests::scaling::{PROGRAMS, cost};

use super::emulated;

const SMALL: i64 = 64;
const RUNS: i64 = 32;

/// How much more one large run may cost than as many small ones as make up its size. It is about
/// 1.2 for linear work, and tends to `RUNS` for quadratic work.
const MOST: f64 = 2.5;

/// It counts this thread's processor time alone, both sides take equally long, and a miss must
/// come three times running, so the machine's load cannot fail it.
#[test]
fn a_large_program_costs_what_its_parts_do() {
    emulated(16 << 10, || {
        cuda::set_caching(true);
        let mut missed = Vec::new();
        for (name, program) in PROGRAMS {
            let cost = |size| cost(program, size, libc::CLOCK_THREAD_CPUTIME_ID);
            cost(SMALL)?;
            let mut ratios = Vec::new();
            while ratios.len() < 3 && ratios.iter().all(|&ratio| ratio > MOST) {
                let parts = (0..RUNS).map(|_| cost(SMALL)).sum::<Result<Duration>>()?;
                ratios.push(cost(RUNS * SMALL)?.div_duration_f64(parts));
            }
            println!("{name}: {ratios:.2?}");
            missed.extend(ratios.iter().all(|&ratio| ratio > MOST).then_some(name));
        }
        assert!(missed.is_empty(), "the cost grows too fast with the {missed:?}");
        Ok(())
    });
}
