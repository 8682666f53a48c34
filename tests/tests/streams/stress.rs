//! A short run of `cargo xtask stress`, and proof that it notices a missing protection.

use aten::cuda;
use aten_tests::stress;

use super::{UNSANITIZED, alone};

#[test]
fn random_programs_match_one_stream() {
    alone(|| {
        let report = stress::run(1, 80).unwrap();
        let stress::Coverage { automatic_waits, out_of_memory, races_reported } = report.coverage;
        assert_eq!(report.passed, 80, "{report}");
        assert!(automatic_waits > 500 && out_of_memory > 10 && races_reported > 20, "{report}");
        Ok(())
    });
}

fn fails_when_ignoring(live: bool, freed: bool) {
    aten_tests::isolated_with(&[UNSANITIZED], || -> aten::Result<()> {
        aten_tests::gpu();
        cuda::set_caching(true);
        // SAFETY: the races that follow are on floats in live segments, in a process of their own.
        unsafe { cuda::runtime()?.ignore_conflicts(live, freed)? };
        let failure = stress::first_failure(2, 500).unwrap().expect("no program failed");
        assert!(failure.contains("differs from one stream's run"), "{failure}");
        println!("{failure}");
        Ok(())
    });
}

#[test]
fn it_fails_without_the_automatic_waits() {
    fails_when_ignoring(true, false);
}

#[test]
fn it_fails_without_the_delayed_reuse() {
    fails_when_ignoring(false, true);
}
