//! Programs that run in another dtype than they were exported in.

use aten::ScalarType::{BFloat16, Double, Float, Half, Long};
use aten::{Device, ErrorKind, Result, Tensor};
use aten_export::{Program, Spec};

use crate::support::{GRAPH, Members, assert_error, assert_within, file, path, recorded};

#[test]
fn weights_inputs_and_outputs_take_the_new_dtype() -> Result<()> {
    for name in
        ["language", "language.core", "cache", "cache.core", "scratch", "statistics", "rows"]
    {
        for (dtype, tolerance) in [(Double, 1e-5), (Half, 2e-2), (BFloat16, 2e-1)] {
            let program = Program::load_with(path(name), Device::CPU, dtype)?;
            let dtypes = program.inputs().iter().map(Spec::dtype);
            let dtypes = dtypes
                .chain(program.state_dict().iter().map(|(_, x)| x.dtype()))
                .collect::<Vec<_>>();
            assert!(dtypes.iter().all(|&own| own == dtype || own == Long), "{name}: {dtypes:?}");
            let outputs = program.call(program.sample_inputs()?)?;
            for ((got, spec), expected) in
                outputs.iter().zip(program.outputs()).zip(recorded(name, 0, "outputs").values())
            {
                assert_eq!(
                    (got.dtype(), spec.dtype()),
                    if expected.dtype() == Float { (dtype, dtype) } else { (Long, Long) }
                );
                assert_within(got, expected, tolerance, (name, dtype));
            }
        }
    }
    Ok(())
}

#[test]
fn constants_stay_wide_and_a_masks_least_number_fits() -> Result<()> {
    let edited =
        Members::of("language").replace(GRAPH, r#""-Infinity""#, "-3.4028234663852886e+38");
    for dtype in [Half, BFloat16] {
        let program = Program::load_with(file(&edited.zipped()), Device::CPU, dtype)?;
        assert_eq!(program.named_buffers()[0].1.dtype(), Float);
        let outputs: Vec<Tensor> = program.call(program.sample_inputs()?)?.into_vec();
        assert_within(&outputs[0], &recorded("language", 0, "outputs")["0"], 2e-1, dtype);
    }
    Ok(())
}

#[test]
fn only_floats_are_dtypes_to_cast_to() {
    assert_error(
        Program::load_with(path("language"), Device::CPU, Long),
        ErrorKind::Dtype,
        &["not to int64"],
    );
}
