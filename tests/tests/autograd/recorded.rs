//! Every op's gradients against PyTorch's, and in float64 the second order too.
//!
//! The recording is from `record_ops.py gradients-cpu.jsonl 0 --gradients --cases 10 --values 20`.

use aten::DeviceType;
use aten_tests::conform::ops;

fn replay(device: DeviceType) {
    let tally =
        ops::run(include_str!("../../reference/gradients-cpu.jsonl"), Some(device)).unwrap();
    assert!(tally.wrong.is_empty(), "{}\n{tally}", tally.wrong.join("\n"));
    println!("{tally}");
}

#[test]
fn on_the_cpu() {
    replay(DeviceType::Cpu);
}

#[test]
fn on_the_gpu() {
    replay(DeviceType::Cuda);
}
