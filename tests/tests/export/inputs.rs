//! What a program says that it takes and returns, and what it refuses.

use aten::ErrorKind::{self, InvalidArgument, Shape};
use aten::{Device, Result, ScalarType, Tensor};
use aten_export::{LoadOptions, Program, Spec};
use aten_tests::gpu;

use crate::support::{GRAPH, Members, assert_error, assert_recorded, inputs, load, path};

fn described(specs: &[Spec]) -> Vec<String> {
    specs.iter().map(|spec| format!("{}: {spec}", spec.name())).collect()
}

fn ones(sizes: &[i64]) -> Tensor {
    aten::ones(sizes, Device::CPU).unwrap()
}

#[test]
fn names_follow_the_nesting() -> Result<()> {
    let program = load("nested", Device::CPU)?;
    let takes = [
        "batch.x: float32 [2]",
        "batch.pair.0: float32 [2]",
        "batch.pair.1: float32 [3]",
        "shift: float32 [2]",
    ];
    assert_eq!(described(program.inputs()), takes);
    let names = Vec::from_iter(program.outputs().iter().map(Spec::name));
    assert_eq!(names, ["sum", "more.0.low", "more.0.high", "more.1", "more.2"]);

    let [x, first, second, shift] = inputs("nested", 0, Device::CPU).try_into().unwrap();
    let outputs = program.call_named([
        ("shift", &shift),
        ("2", &second),
        ("batch_pair_0", &first),
        ("batch.x", &x),
    ])?;
    assert_recorded(&outputs, "nested", 0, "outputs");
    assert_eq!(outputs.named("more.2")?.item::<f64>()?, 2.5);
    assert_error(outputs.named("less"), InvalidArgument, &["no output `less`, only `sum`"]);

    for (names, phrase) in [
        (["0", "1", "2", "4"], "no input `4`; the inputs are `batch.x`, "),
        (["0", "1", "2", "batch.x"], "input 0 (`batch.x`) is given twice"),
    ] {
        assert_error(program.call_named(names.map(|name| (name, &x))), InvalidArgument, &[phrase]);
    }
    let result = program.call_named([("0", &x), ("1", &x), ("2", &x)]);
    assert_error(result, InvalidArgument, &["input 3 (`shift`, float32 [2]) is missing"]);
    assert_error(program.call([&x]), InvalidArgument, &["expected 4 inputs", "got 1"]);
    Ok(())
}

#[test]
fn an_input_that_does_not_fit_is_named() -> Result<()> {
    let program = load("language", Device::CPU)?;
    let length = &program.inputs()[0].sizes()[1];
    assert_eq!((length.fixed(), length.range()), (None, 0..=15));
    assert_eq!(program.outputs()[0].sizes()[2].fixed(), Some(11));
    let ids = |sizes: &[i64]| ones(sizes).to(ScalarType::Long).unwrap();
    let mask = ones(&[2, 5]);
    for (inputs, kind, phrases) in [
        (
            [&mask, &mask],
            ErrorKind::Dtype,
            ["input 0 (`ids`): expected int64 [s", "got float32 [2, 5]"],
        ),
        ([&ids(&[10]), &mask], Shape, ["`ids`", "its rank must be 2"]),
        ([&ids(&[2, 16]), &ones(&[2, 16])], Shape, ["`ids`", "dimension 1 must be at most 15"]),
        (
            [&ids(&[3, 5]), &mask],
            Shape,
            ["input 1 (`mask`)", "must be 3, to agree with ids.size(0)"],
        ),
        (
            [&ids(&[2, 5]), &mask.to(gpu())?],
            ErrorKind::Device,
            ["`mask`", "is on cuda:0, and the program on cpu"],
        ),
    ] {
        assert_error(program.call(inputs), kind, &phrases);
    }
    let result = load("views", Device::CPU)?.call([ones(&[2, 4])]);
    assert_error(
        result,
        Shape,
        &["expected float32 [2, 3], got float32 [2, 4]", "dimension 1 must be 3"],
    );
    Ok(())
}

#[test]
fn derived_sizes_and_guards_are_checked() -> Result<()> {
    let program = load("sizes", Device::CPU)?;
    let odd = &program.inputs()[0].sizes()[0];
    assert!(odd.to_string().starts_with("2 * s") && odd.range() == (7..=17), "{odd:?}");
    for ([odd, even, free, count], phrase) in [
        ([8, 8, 12, 3], "must be of the form 2 * s"),
        ([5, 4, 12, 3], "must be at least 7"),
        ([9, 10, 12, 3], "must be 8, to agree with odd.size(0)"),
        ([9, 8, 13, 3], "with free.size(0) % 3 == 0, and free.size(0) is 13"),
        ([9, 8, 12, -1], "its value must be at least 0, not -1"),
        ([9, 8, 12, 1], "count is 1"),
    ] {
        let inputs =
            [ones(&[odd]), ones(&[even]), ones(&[free]), aten::tensor(count, Device::CPU)?];
        assert_error(program.call(inputs), Shape, &[phrase]);
    }
    for name in ["variadic", "strict"] {
        let call = |sizes: [i64; 3]| load(name, Device::CPU)?.call(sizes.map(|size| ones(&[size])));
        assert_eq!(call([3, 6, 15])?[0].item::<f32>()?, 24.0);
        assert_error(call([3, 7, 15]), Shape, &["% 2 == 0"]);
        assert_error(call([3, 6, 16]), Shape, &["last.size(0) % 5 == 0"]);
    }
    Ok(())
}

#[test]
fn a_guard_is_never_run() {
    let guards = r#""guards_code": ["__import__('os').abort()""#;
    let edited = Members::of("views").replace(GRAPH, r#""guards_code": ["#, guards);
    assert_error(edited.load(Device::CPU), ErrorKind::Unsupported, &["its guard `__import__"]);
}

#[test]
fn inputs_may_be_laid_out_otherwise_than_in_the_trace() -> Result<()> {
    let program = load("sizes.core", Device::CPU)?;
    let mut inputs = inputs("sizes", 0, Device::CPU);
    inputs[2] = aten::stack(&[&inputs[2], &inputs[2]], 1)?.select(1, 0)?;
    assert_recorded(&program.call(&inputs)?, "sizes", 0, "outputs");
    Ok(())
}

#[test]
fn sample_inputs_are_those_of_the_trace() -> Result<()> {
    for name in ["nested", "sizes", "language.core"] {
        assert_recorded(&load(name, Device::CPU)?.sample_inputs()?, name, 0, "inputs");
    }
    let program = load("classes", Device::CPU)?;
    let names = Vec::from_iter(program.inputs().iter().map(Spec::name));
    assert_eq!(names, ["pair.low", "pair.high", "turned.second", "turned.first"]);
    let samples =
        program.sample_inputs()?.iter().map(Tensor::item).collect::<Result<Vec<f32>>>()?;
    assert_eq!(samples, [1.0, 2.0, 4.0, 3.0]);
    assert!(load("language", gpu())?.sample_inputs()?.iter().all(Tensor::is_cuda));

    let program =
        Program::load_with(path("several"), Device::CPU, LoadOptions::new().with_model("to_4"))?;
    assert_error(program.sample_inputs(), InvalidArgument, &["has no sample inputs"]);
    let samples = "archive/data/sample_inputs/model.pt";
    let program = Members::of("views").with(samples, "cos\nabort\n(tR.").load(Device::CPU)?;
    assert_error(program.sample_inputs(), ErrorKind::Unsupported, &["do not show `x`"]);
    let program = Members::of("views").with(samples, "PK\x03\x04").load(Device::CPU)?;
    assert_error(
        program.sample_inputs(),
        ErrorKind::Format,
        &["its sample inputs cannot be read: trunc"],
    );
    assert_recorded(&program.call(inputs("views", 0, Device::CPU))?, "views", 0, "outputs");
    Ok(())
}
