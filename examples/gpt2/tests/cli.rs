//! The program as a user runs it, on the tiny checkpoint.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use aten::{Device, safetensors};
use serde_json::Value;
use tempfile::TempDir;

fn gpt2(args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpt2"));
    command.env("HIP_RT_BACKEND", "emulated").args(args).output().unwrap()
}

fn tiny() -> TempDir {
    let folder = TempDir::new().unwrap();
    assert!(gpt2(&["--write-tiny", folder.path().to_str().unwrap()]).status.success());
    folder
}

fn run(model: &Path, args: &[&str]) -> Output {
    gpt2(&[&["--model", model.to_str().unwrap(), "--tokens", "12"], args].concat())
}

fn sample(model: &Path, args: &[&str]) -> String {
    let output = run(model, &[&["--prompt", "Hello", "--ids"], args].concat());
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && errors.contains("tokens per second"), "{errors}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[track_caller]
fn assert_refused(model: &Path, args: &[&str], cause: &str) {
    let output = run(model, args);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), errors.lines().count()), (Some(1), 1), "{errors}");
    assert!(errors.contains(cause) && output.stdout.is_empty(), "{errors}");
}

fn edit_config(model: &Path, edit: impl FnOnce(String) -> String) {
    let path = model.join("config.json");
    fs::write(&path, edit(fs::read_to_string(&path).unwrap())).unwrap();
}

/// The ids are those of transformers' `generate` on this checkpoint.
#[test]
fn a_seed_gives_the_ids_of_transformers() {
    let ids = sample(tiny().path(), &["--seed", "7", "--temperature", "0.8"]);
    assert_eq!(ids, "39 68 75 75 78 156 135 225 254 190 254 177 56 157 92 114 137");
}

#[test]
#[ignore = "downloads distilgpt2, and needs a release build's speed"]
fn distilgpt2_gives_the_recorded_ids_and_text() {
    for line in include_str!("../../../tests/reference/gpt2-cpu.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let text = |key: &str| case[key].as_str().map_or_else(|| case[key].to_string(), From::from);
        let args = ["model", "prompt", "seed", "tokens", "temperature", "top_k"]
            .map(|key| format!("--{}={}", key.replace('_', "-"), text(key)));
        let args = args.each_ref().map(String::as_str);
        let printed = |args: &[&str]| String::from_utf8(gpt2(args).stdout).unwrap();
        let ids = printed(&[&args[..], &["--ids"]].concat());
        assert_eq!(format!("[{}]", ids.trim().replace(' ', ",")), text("ids"));
        assert_eq!(printed(&args), text("text") + "\n");
    }
}

#[test]
fn a_graph_samples_what_eager_launches_do() {
    let model = tiny();
    let graphed = sample(model.path(), &["--device", "cuda"]);
    assert_eq!(graphed, sample(model.path(), &["--device", "cuda", "--eager"]));
    assert_eq!(graphed, sample(model.path(), &["--device", "cuda", "--compile"]));
    assert_ne!(graphed, sample(model.path(), &["--device", "cuda", "--seed", "1"]));
}

#[test]
fn the_likeliest_tokens_are_the_same_on_both_devices() {
    let model = tiny();
    let greedy = sample(model.path(), &["--temperature", "0"]);
    assert_eq!(greedy, sample(model.path(), &["--top-k", "1", "--device", "cuda"]));
}

#[test]
fn the_rows_of_a_batch_are_those_of_its_prompts_alone() {
    let model = tiny();
    let alone = run(model.path(), &["--temperature", "0", "--ids", "--prompt", "Hi"]).stdout;
    let first = sample(model.path(), &["--temperature", "0"]);
    let expected = format!("{first}\n{}", String::from_utf8(alone).unwrap().trim());
    assert_eq!(sample(model.path(), &["--temperature", "0", "--prompt", "Hi"]), expected);
}

#[test]
fn shards_and_a_config_from_windows_change_nothing() {
    let model = tiny();
    let (expected, path) = (sample(model.path(), &[]), model.path().join("model.safetensors"));
    edit_config(model.path(), |text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let tensors = safetensors::load(&path, Device::CPU).unwrap();
    fs::remove_file(&path).unwrap();
    let options = safetensors::SaveOptions::new().with_max_shard_size(50_000);
    safetensors::save_with(path.with_extension("safetensors.index.json"), tensors, options)
        .unwrap();
    assert_eq!(sample(model.path(), &[]), expected);
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        let model = tiny();
        let path = model.path().join(name);
        let bytes = fs::read(&path).unwrap();
        for length in [bytes.len() / 2, 0] {
            fs::write(&path, &bytes[..length]).unwrap();
            assert_refused(model.path(), &[], name);
        }
        fs::remove_file(&path).unwrap();
        assert_refused(model.path(), &[], name);
    }
    assert_refused(Path::new("./no such folder"), &[], "neither a folder nor a name");
}

#[test]
fn settings_that_do_not_fit_are_refused() {
    for (from, to, cause) in [
        ("\"gpt2\"", "\"bert\"", "expected the model_type \"gpt2\", found \"bert\""),
        ("\"n_head\": 4", "\"n_head\": 0", "not a positive multiple of n_head 0"),
        ("\"n_embd\": 32", "\"n_embd\": 64", "but config.json implies [257, 64]"),
        ("\"n_layer\": 2", "\"n_layer\": 3", "has no tensor h.2."),
    ] {
        let model = tiny();
        edit_config(model.path(), |text| text.replace(from, to));
        assert_refused(model.path(), &[], cause);
    }
}

#[test]
fn a_prompt_that_does_not_fit_is_refused() {
    let model = tiny();
    assert_refused(model.path(), &["--prompt", &"a".repeat(117)], "context of 128");
    assert_refused(model.path(), &["--prompt-ids", "1 257"], "vocabulary of 257");
    assert_refused(model.path(), &["--prompt-ids", "1 x"], "not a token id");
    assert!(run(model.path(), &["--prompt", &"a".repeat(116)]).status.success());
}
