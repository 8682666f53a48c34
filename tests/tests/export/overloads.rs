//! The table of overloads, against PyTorch's schemas and its answers for what `op_db` does not reach.
//!
//! The recording is from `record_overloads.py overloads-cpu.jsonl`.

use std::collections::BTreeMap;

use aten::{DeviceType, Result, ScalarType, Tensor};
use aten_export::{Overload, Value};
use aten_tests::conform::opinfo;

const RECORDING: &str = include_str!("../../reference/overloads-cpu.jsonl");

fn replay(device: DeviceType) {
    let tally = opinfo::run(RECORDING, Some(device)).unwrap();
    assert!(
        tally.wrong.is_empty() && tally.missing.is_empty(),
        "{}\n{tally}",
        tally.wrong.join("\n")
    );
    assert_eq!(tally.exact + tally.close.len(), RECORDING.lines().count() - 1);
}

#[test]
fn pytorchs_answers_on_the_cpu() {
    aten_tests::isolated(|| replay(DeviceType::Cpu));
}

#[test]
fn pytorchs_answers_on_the_gpu() {
    aten_tests::isolated(|| replay(DeviceType::Cuda));
}

/// A file passes arguments by name, and Python passes them by position.
#[test]
fn parameters_have_the_names_and_the_order_of_the_schemas() {
    #[derive(serde::Deserialize)]
    struct Header {
        schemas: BTreeMap<String, String>,
    }
    const OPTIONS: [&str; 5] = ["dtype", "layout", "device", "pin_memory", "memory_format"];

    let Header { schemas } = serde_json::from_str(RECORDING.lines().next().unwrap()).unwrap();
    for overload in Overload::all().filter(|overload| !overload.name().ends_with(".out")) {
        let name = overload.name();
        let schema = schemas.get(name).unwrap_or_else(|| panic!("PyTorch has no {name}"));
        let mut has_options = false;
        for (at, parameter) in schema.split_whitespace().enumerate() {
            let refusal = |positional| {
                let result =
                    overload.call(vec![Value::None; positional], [(parameter, Value::None)]);
                result.err().map(|error| error.to_string()).unwrap_or_default()
            };
            assert!(!refusal(0).contains("no parameter"), "{name} lacks `{parameter}`");
            // A factory's keywords share one place, so only the names count from there on.
            has_options |= OPTIONS.contains(&parameter);
            let is_taken = |positional| refusal(positional).contains("given twice");
            assert!(
                has_options || (!is_taken(at) && is_taken(at + 1)),
                "{name}: `{parameter}` is not at {at}"
            );
        }
    }
}

#[test]
fn a_graph_holds_a_grouped_product_whose_groups_change() -> Result<()> {
    let (device, product) = (aten_tests::gpu(), Overload::find("_grouped_mm").unwrap());
    let rows = aten::ones([5, 1], device)?;
    let matrices = aten::tensor([[[1.0]], [[2.0]], [[3.0]]], device)?;
    let ends = aten::zeros([3], (device, ScalarType::Int))?;
    let (graph, result) = aten::cuda::Graph::capture(|| {
        product.call([&rows, &matrices, &ends].map(Value::from), [])
    })?;
    for (given, expected) in [
        ([1, 4, 5], [1.0, 2.0, 2.0, 2.0, 3.0]),
        ([0, 0, 5], [3.0; 5]),
        ([3, 3, 4], [1.0, 1.0, 1.0, 3.0, 0.0]),
    ] {
        ends.copy_(&Tensor::from_slice::<i32>(&given, [3])?)?;
        graph.replay()?;
        assert_eq!(result.as_tensor().unwrap().to_vec::<f32>()?, expected);
    }
    Ok(())
}
