//! Checking mode. The stress test plants many more races.

use aten::cuda::{self, Graph, Stream};
use aten::{ErrorKind, Result};

use super::{assert_all, automatic_waits, caching, full};

fn checking(body: impl FnOnce(&Stream, &Stream) -> Result<()>) {
    caching(|| {
        cuda::set_checking(true)?;
        body(&cuda::current_stream(None)?, &Stream::new()?)
    });
}

#[test]
fn a_report_names_both_ops_streams_and_lines_and_the_fix() {
    checking(|main, side| {
        let x = full(10, 1.0)?;
        let (_, first) = (x.mul_(2.0)?, line!());
        let (error, second) = (side.scope(|| x.exp()).unwrap_err(), line!());
        assert_eq!(error.kind(), ErrorKind::Race);
        let (report, file) = (error.to_string(), file!());
        for part in [
            &format!("`mul_` at {file}:{first}:"),
            "writes them on the default stream of device 0",
            &format!("`exp` at {file}:{second}:"),
            "reads them on stream ",
            "`wait_stream`",
        ] {
            assert!(report.contains(part), "{report}\nlacks: {part}");
        }
        side.wait_stream(main)?;
        side.scope(|| x.exp())?;
        assert_eq!(automatic_waits()?, 0);
        Ok(())
    });
}

#[test]
fn a_backward_pass_keeps_the_gradients_that_it_hands_to_another_stream() {
    checking(|main, side| {
        // Each branch's gradient is made on `main` and read on `side`, and they are more than the
        // allocator sets aside.
        let leaves = side.scope(|| {
            (0..100).map(|_| full(10, 0.0)?.with_requires_grad(true)).collect::<Result<Vec<_>>>()
        })?;
        let mut losses = Vec::new();
        for leaf in &leaves {
            let aside = side.scope(|| leaf.sin())?;
            main.wait_stream(side)?;
            aside.record_stream(main)?;
            losses.push((aside * 2)?.sum()?);
        }
        aten::autograd::backward(&losses)?;
        leaves.iter().for_each(|leaf| assert_all(&leaf.grad().unwrap(), 2.0));
        Ok(())
    });
}

#[test]
fn reuse_without_record_stream_is_reported() {
    checking(|main, side| {
        let use_and_drop = |record: bool| {
            let x = full(10, 1.0)?;
            side.wait_stream(main)?;
            side.scope(|| x.exp())?;
            if record { x.record_stream(side) } else { Ok(()) }
        };
        use_and_drop(true)?;
        assert_all(&full(10, 2.0)?, 2.0);
        use_and_drop(false)?;
        let report = full(10, 2.0).unwrap_err().to_string();
        assert!(report.contains("`exp`") && report.contains("call `record_stream`"), "{report}");
        Ok(())
    });
}

#[test]
fn disjoint_slices_are_no_race_and_overlapping_ones_are() {
    checking(|main, side| {
        let x = full(100, 0.0)?;
        side.wait_stream(main)?;
        x.narrow(0, 0, 50)?.fill_(1.0)?;
        side.scope(|| x.narrow(0, 50, 50)?.fill_(2.0).map(drop))?;
        let error = side.scope(|| x.narrow(0, 49, 2)?.fill_(3.0).map(drop)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Race);
        Ok(())
    });
}

#[test]
fn each_of_a_crowd_of_readers_is_known() {
    checking(|main, _| {
        let (x, copies) = (full(10, 1.0)?, full(200, 0.0)?);
        let readers = (0..200).map(|_| Stream::new()).collect::<Result<Vec<_>, _>>()?;
        for (at, reader) in (0..).zip(&readers) {
            reader.wait_stream(main)?;
            reader.scope(|| copies.narrow(0, at, 1)?.copy_(&x.narrow(0, at % 9, 1)?).map(drop))?;
        }
        x.narrow(0, 9, 1)?.fill_(2.0)?;
        readers[1..].iter().try_for_each(|reader| main.wait_stream(reader))?;
        x.narrow(0, 1, 9)?.fill_(2.0)?;
        for race in [x.fill_(2.0).map(drop), copies.sum().map(drop)] {
            assert_eq!(race.unwrap_err().kind(), ErrorKind::Race);
        }
        main.wait_stream(&readers[0])?;
        x.fill_(2.0)?;
        assert_all(&copies, 1.0);
        Ok(())
    });
}

#[test]
fn a_branch_that_reads_many_slices_must_follow_each_writer() {
    checking(|_, side| {
        let cache = full(20, 0.0)?;
        let capture = |fork_at| {
            Graph::capture(|| {
                for at in 0..20 {
                    cache.narrow(0, at, 1)?.fill_(1.0)?;
                    cache.sum()?;
                    if at == fork_at {
                        side.wait_stream(&cuda::current_stream(None)?)?;
                    }
                }
                side.scope(|| cache.sum())
            })
        };
        assert_eq!(capture(18).unwrap_err().kind(), ErrorKind::Race);
        capture(19).map(drop)
    });
}

#[test]
fn a_race_between_branches_fails_the_capture() {
    checking(|_, side| {
        let x = full(10, 0.0)?;
        let captured = Graph::capture(|| {
            side.wait_stream(&cuda::current_stream(None)?)?;
            x.fill_(1.0)?;
            side.scope(|| x.exp())
        });
        let report = captured.unwrap_err().to_string();
        assert!(report.contains("`fill_`") && report.contains("`exp`"), "{report}");
        Ok(())
    });
}

#[test]
fn the_environment_turns_it_on() {
    aten_tests::isolated_with(&[("HIP_RT_CHECK", "1")], || -> Result<()> {
        let x = full(10, 1.0)?;
        assert_eq!(Stream::new()?.scope(|| x.exp()).unwrap_err().kind(), ErrorKind::Race);
        Ok(())
    });
}
