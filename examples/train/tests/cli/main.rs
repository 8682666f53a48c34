//! The example as its users run it. A GPU run is on the emulated device unless there is a real one.

mod ranks;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

const TINY: &str = "--batch 3 --context 17 --width 16 --heads 2 --steps 12 --warmup 3 --seed 5";

/// From `twin.py --text LICENSE-MIT` with the flags above: on the CPU, and there with `--dropout 0`.
const RECORDED: [&str; 2] = [include_str!("losses.txt"), include_str!("losses-no-dropout.txt")];

fn train(flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_train"));
    command.arg("--text").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../LICENSE-MIT"));
    command.args(flags.split_whitespace());
    if !aten::cuda::is_available() {
        command.env("HIP_RT_BACKEND", "emulated");
    }
    command
}

fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn refusal(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    assert_eq!(status.code(), Some(1));
    String::from_utf8(stderr).unwrap()
}

#[track_caller]
fn assert_near(ours: &str, recorded: &str) {
    let losses = |text: &str| {
        Vec::from_iter(
            text.lines().map(|line| line.split_once(' ').unwrap().1.parse::<f64>().unwrap()),
        )
    };
    let (got, wanted) = (losses(ours), losses(recorded));
    assert_eq!(got.len(), wanted.len());
    assert!(got.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-5), "{ours}is not\n{recorded}");
}

#[test]
fn the_cpu_gives_pytorchs_losses() {
    assert_near(&printed(&mut train(&format!("{TINY} --losses"))), RECORDED[0]);
}

#[test]
fn a_gpu_gives_them_too() {
    assert_near(
        &printed(&mut train(&format!("{TINY} --losses --device cuda --dropout 0"))),
        RECORDED[1],
    );
}

#[test]
fn a_graph_gives_the_losses_of_eager_mode() {
    for precision in ["", "--autocast"] {
        let flags = format!("{TINY} --losses --device cuda --deterministic {precision}");
        assert_eq!(printed(train(&flags).arg("--graph")), printed(&mut train(&flags)));
    }
}

#[test]
fn a_compiled_graph_gives_nearly_the_losses_of_a_plain_one() {
    let losses = |flag| printed(train(&format!("{TINY} --losses --device cuda")).arg(flag));
    assert_near(&losses("--compile"), &losses("--graph"));
}

#[test]
fn a_run_that_is_killed_goes_on_as_if_it_had_not_been() {
    let mut random = fastrand::Rng::with_seed(0);
    for device in ["--device cpu", "--device cuda --graph"] {
        let flags = format!("{TINY} --losses --deterministic --save-every 1 {device}");
        let (whole, folder) = (printed(&mut train(&flags)), tempfile::tempdir().unwrap());
        let resumed = || {
            train(&flags)
                .arg("--checkpoint")
                .arg(folder.path())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap()
        };
        for _ in 0..3 {
            // A step is printed just before it is saved, so this often falls within the save.
            let mut run = resumed();
            for line in BufReader::new(run.stdout.as_mut().unwrap()).lines().take(2) {
                assert!(whole.lines().any(|wanted| wanted == line.as_deref().unwrap()));
            }
            std::thread::sleep(Duration::from_micros(random.u64(..3000)));
            run.kill().and_then(|()| run.wait()).unwrap();
        }
        let rest = String::from_utf8(resumed().wait_with_output().unwrap().stdout).unwrap();
        assert!(whole.ends_with(&rest) && rest.len() < whole.len(), "{rest}does not end\n{whole}");
    }
}

#[test]
fn a_checkpoint_of_another_run_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let run = |flags: &str| {
        let mut command = train(&format!("--steps 1 --losses --batch 1 {flags}"));
        command.arg("--checkpoint").arg(folder.path());
        command
    };
    printed(&mut run("--width 8"));
    assert!(refusal(&mut run("--width 16")).contains("tokens.weight ([256, 8], not [256, 16])"));
    assert!(
        refusal(&mut run("--width 8 --layers 3"))
            .contains("missing: blocks.2.attention_norm.weight")
    );
    assert!(refusal(&mut run("--width 8 --lr 0.5")).contains("--lr 0.001"));
}

#[test]
fn it_ends_with_a_sample() {
    assert!(printed(&mut train("--width 8 --context 4 --steps 2 --batch 1")).chars().count() > 100);
}

#[test]
fn flags_that_do_not_fit_are_refused() {
    assert!(refusal(&mut train("--heads 3")).contains("3 heads cannot share a width of 128"));
    assert!(refusal(&mut train("--context 9999")).contains("needs more than --context 9999"));
    assert!(refusal(&mut train("--vocabulary 100")).contains("--vocabulary is 100"));
    assert!(refusal(&mut train("--compile")).contains("--compile needs --device cuda"));
    assert!(refusal(&mut train("--graph")).contains("--graph needs --device cuda"));
}
