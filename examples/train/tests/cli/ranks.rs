//! The example under `mpirun`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use super::{RECORDED, TINY, assert_near, printed, train};

/// The command as a job on the CPU or the emulated device, where each rank first writes its process's number to a file.
fn job(ranks: usize, folder: &tempfile::TempDir, alone: &Command) -> Command {
    let mut command = Command::new("mpirun");
    let script = r#"echo $$ > "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" && exec "$@""#;
    command.args(["-n", &ranks.to_string(), "sh", "-c", script, "sh"]);
    command.arg(alone.get_program()).args(alone.get_args()).current_dir(folder);
    command.envs([("HIP_RT_BACKEND", "emulated"), ("RAYON_NUM_THREADS", "1")]);
    command
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs `--features mpi`")]
fn two_and_four_ranks_give_the_losses_of_one_process() {
    let flags = "--batch 6 --context 9 --width 10 --heads 2 --steps 100 --dropout 0 --losses";
    let (alone, folder) = (printed(&mut train(flags)), tempfile::tempdir().unwrap());
    for (ranks, shard) in [(2, ""), (4, ""), (2, "--shard"), (4, "--shard")] {
        assert_near(
            &printed(&mut job(ranks, &folder, &train(&format!("{flags} {shard}")))),
            &alone,
        );
    }
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs `--features mpi`")]
fn emulated_gpus_give_pytorchs_losses() {
    let folder = tempfile::tempdir().unwrap();
    for (ranks, more) in [(2, "--compile"), (3, "--shard")] {
        let command = train(&format!("{TINY} --losses --device cuda --dropout 0 {more}"));
        assert_near(&printed(&mut job(ranks, &folder, &command)), RECORDED[1]);
    }
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs `--features mpi`")]
fn only_rank_0_prints_a_sample() {
    let command = train("--width 8 --context 4 --steps 2 --batch 2 --shard --autocast");
    let sample = printed(&mut job(2, &tempfile::tempdir().unwrap(), &command));
    assert!((100..400).contains(&sample.chars().count()), "{sample}");
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs `--features mpi`")]
fn a_job_that_loses_a_rank_goes_on_with_another_number() {
    let flags = "--batch 4 --context 9 --width 10 --heads 2 --steps 60 --dropout 0 --losses";
    let (alone, folder) = (printed(&mut train(flags)), tempfile::tempdir().unwrap());
    let (wanted, mut random, mut reached) =
        (Vec::from_iter(alone.lines()), fastrand::Rng::with_seed(0), 0);
    let step_of = |line: &str| line.split_once(' ')?.0.parse::<usize>().ok();
    let resumed = |more| train(&format!("{flags} --save-every 1 --checkpoint saves {more}"));
    for (ranks, more) in [(1, ""), (4, "--shard"), (3, ""), (2, "--shard")] {
        let mut run = job(ranks, &folder, &resumed(more))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
        let first = Vec::from_iter(lines.by_ref().take(3));
        // A step is printed just before it is saved, so this often falls within the save.
        thread::sleep(Duration::from_micros(random.u64(..20_000)));
        let victim =
            fs::read_to_string(folder.path().join(random.usize(..ranks).to_string())).unwrap();
        printed(Command::new("sh").args(["-c", r#"kill -9 "$0""#, victim.trim()]));

        let steps = Vec::from_iter(
            first.into_iter().chain(lines).filter_map(|line| Some((step_of(&line)?, line))),
        );
        assert!(!run.wait().unwrap().success());
        assert!(
            (reached..=reached + 1).contains(&steps[0].0),
            "it had reached {reached}, and went on with {steps:?}"
        );
        steps.iter().for_each(|(step, line)| assert_near(line, wanted[*step]));
        reached = steps[steps.len() - 1].0;
    }
    let rest = printed(resumed("").current_dir(&folder));
    assert_near(&rest, &wanted[step_of(&rest).unwrap()..].join("\n"));
}
