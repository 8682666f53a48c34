//! A few samples of each entry of PyTorch's `op_db`.
//!
//! The recording is from `record_opinfo.py opinfo-cpu.jsonl 0 --bytes 3000 --values 12`.

use std::collections::BTreeSet;

use aten::DeviceType;
use aten_tests::conform::opinfo;

const RECORDING: &str = include_str!("../../reference/opinfo-cpu.jsonl");
const MANUAL: &str = include_str!("../../../docs/conformance.md");

/// The names in the first column of the manual's table of what is missing.
fn listed_as_missing() -> BTreeSet<&'static str> {
    let section = MANUAL.split("\n## ").find(|text| text.starts_with("What is missing")).unwrap();
    let cells = section.lines().filter_map(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

fn replay(device: DeviceType) {
    let tally = opinfo::run(RECORDING, Some(device)).unwrap();
    assert!(tally.wrong.is_empty(), "{}\n{tally}", tally.wrong.join("\n"));
    let missing = BTreeSet::from_iter(tally.missing.iter().map(|(entry, _)| entry.as_str()));
    assert_eq!(missing, listed_as_missing(), "{tally}");
    let (passed, all) = tally.entries.unwrap();
    assert!(all == 697 && MANUAL.contains(&format!("{passed} of the {all} entries")), "{tally}");
}

#[test]
fn on_the_cpu() {
    aten_tests::isolated(|| replay(DeviceType::Cpu));
}

#[test]
fn on_the_gpu() {
    aten_tests::isolated(|| replay(DeviceType::Cuda));
}
