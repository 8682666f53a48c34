//! Every error shows the op that the user called, and the line of that call.

use aten::{Device, Error, ErrorKind, Result, ScalarType, cuda, safetensors};
use aten_tests::gpu;

/// Requires each call, which is on one line, to fail with that name and that line.
macro_rules! assert_located {
    ($name:literal, $call:expr) => {
        let error = Error::from($call.map(drop).unwrap_err());
        let (message, at) = (error.to_string(), error.location());
        assert_eq!((at.file(), at.line()), (file!(), line!()), "{message}");
        assert!(
            message.starts_with($name) && message.ends_with(&format!("(at {at})")),
            "{message}"
        );
    };
}

#[test]
fn an_op_of_each_kind_shows_its_callers_line() -> Result<()> {
    let (x, y) = (aten::ones([2, 3], Device::CPU)?, aten::ones([4], Device::CPU)?);
    assert_located!("add: ", &x + &y);
    assert_located!("add: ", x.neg() + &y);
    assert_located!("view: ", x.view([5]));
    assert_located!("size: ", x.size(2));
    assert_located!("zeros: ", aten::zeros([-1], Device::CPU));
    assert_located!("sum: ", x.sum_with(2));
    assert_located!("index: ", x.index(2));
    assert_located!("matmul: ", x.matmul(&y));
    assert_located!("topk: ", x.topk(9));
    assert_located!("rand: ", aten::rand([1], ScalarType::Long));
    assert_located!("to_vec: ", x.to_vec::<i8>());
    assert_located!("safetensors::", safetensors::load("/no/such/file", Device::CPU));
    assert_located!("invalid device", "gpu".parse::<Device>());
    Ok(())
}

#[test]
fn a_composite_shows_its_own_name_and_not_its_parts() -> Result<()> {
    let (x, y) = (aten::ones([2, 3], Device::CPU)?, aten::ones([4], Device::CPU)?);
    assert_located!("roll: ", x.roll([1], [2]));
    assert_located!("reshape: ", x.reshape([5]));
    assert_located!("stack: ", aten::stack(&[&x, &x.to(gpu())?], 0));
    assert_located!("isclose: ", x.isclose(&y));
    // The composite has ended, though it failed.
    assert_located!("view: ", x.view([5]));
    Ok(())
}

#[test]
fn a_capture_shows_the_line_that_failed() -> Result<()> {
    let x = aten::ones([2], gpu())?;
    assert_located!("to_vec: ", cuda::Graph::capture(|| x.to_vec::<f32>()));
    let nested = cuda::Graph::capture(|| {
        assert_located!("capture: ", cuda::Graph::capture(|| x.neg()));
        x.neg()
    });
    nested.map(drop)
}

#[test]
fn other_crates_make_errors_that_read_the_same() {
    #[track_caller]
    fn refuse() -> Result<()> {
        Err(Error::new(ErrorKind::Io, std::io::Error::other("no weights")))
    }
    assert_located!("no weights", refuse());
    let error = refuse().unwrap_err();
    assert!(error.kind() == ErrorKind::Io && error.downcast_ref::<std::io::Error>().is_some());
}
