//! The example against the losses that `twin.py` prints for the same flags.

use std::process::{Command, Output};

#[track_caller]
fn assert_losses(flags: &str, recorded: &[f64]) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_resnet"));
    let Output { status, stdout, stderr } = command.args(flags.split(' ')).output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    let printed = String::from_utf8(stdout).unwrap();
    let losses =
        printed.lines().map(|line| line.split_once(' ').unwrap().1.parse::<f64>().unwrap());
    assert_eq!(printed.lines().count(), recorded.len());
    assert!(
        losses.zip(recorded).all(|(a, b)| (a - b).abs() < 1e-4),
        "{printed}is not {recorded:?}"
    );
}

#[test]
fn resnet_18_trains_as_torchvisions_does() {
    assert_losses("--size 32 --batch 4 --seed 3 --steps 2 --lr 0.0001", &[7.398385, 7.453817]);
}

#[test]
fn resnet_50_starts_from_torchvisions_weights() {
    assert_losses("--size 32 --batch 1 --steps 1 --depth 50 --eval --channels-last", &[6.192276]);
}
