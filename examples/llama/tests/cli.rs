//! The program as a user runs it, on the tiny checkpoint with some of its settings changed.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

fn llama(args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_llama"));
    command.env("HIP_RT_BACKEND", "emulated").args(args).output().unwrap()
}

/// The tiny checkpoint, with `changes` to its `config.json`.
fn tiny(changes: &Value) -> TempDir {
    let folder = TempDir::new().unwrap();
    assert!(llama(&["--write-tiny", folder.path().to_str().unwrap()]).status.success());
    let text = fs::read(folder.path().join("config.json")).unwrap();
    let mut config: Value = serde_json::from_slice(&text).unwrap();
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    write(folder.path(), "config.json", &config);
    folder
}

fn write(model: &Path, name: &str, contents: &Value) {
    fs::write(model.join(name), contents.to_string()).unwrap();
}

fn run(model: &Path, args: &[&str]) -> Output {
    llama(&[&["--model", model.to_str().unwrap()], args].concat())
}

#[track_caller]
fn printed(model: &Path, args: &[&str]) -> String {
    let output = run(model, args);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(model: &Path, args: &[&str], cause: &str) {
    let output = run(model, args);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), errors.lines().count()), (Some(1), 1), "{cause}: {errors}");
    assert!(errors.contains(cause) && output.stdout.is_empty(), "{errors}");
}

/// The cases that `record.py` has filled in with the ids of transformers' `generate`.
fn recorded() -> impl Iterator<Item = Value> {
    include_str!("recorded.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

/// The ids of each row of a recorded case, from a folder with no tokenizer.
fn ids(case: &Value, more: &[&str]) -> Value {
    let model = tiny(&case["config"]);
    fs::remove_file(model.path().join("tokenizer.json")).unwrap();
    if let Some(settings) = case.get("generation") {
        write(model.path(), "generation_config.json", settings);
    }
    let (prompts, flags) =
        (case["prompts"].as_array().unwrap(), case["flags"].as_object().unwrap());
    let prompts = prompts.iter().map(|ids| format!("--prompt-ids={ids}"));
    let flags = flags.iter().map(|(name, value)| format!("--{}={value}", name.replace('_', "-")));
    let args: Vec<_> = prompts.chain(flags).collect();
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    let text =
        printed(model.path(), &[&["--ids", "--seed=7", "--tokens=12"], &*args, more].concat());
    let row = |line: &str| line.split(' ').map(|id| id.parse::<u32>().unwrap()).collect::<Value>();
    text.lines().map(row).collect()
}

#[test]
fn a_seed_gives_the_ids_of_transformers() {
    for case in recorded() {
        assert_eq!(ids(&case, &[]), case["ids"], "{}", case["name"]);
    }
}

/// The greedy cases have a window, or rotations that change while the graph is replayed.
#[test]
fn a_graph_gives_the_likeliest_ids_of_transformers() {
    let cases: Vec<_> = recorded().filter(|case| case["flags"]["temperature"] == 0).collect();
    assert_eq!(cases.len(), 3);
    for case in cases {
        assert_eq!(ids(&case, &["--device=cuda"]), case["ids"], "{}", case["name"]);
    }
}

#[test]
fn a_graph_samples_what_eager_launches_do() {
    let case = recorded().find(|case| case["name"] == "batch").unwrap();
    let graphed = ids(&case, &["--device=cuda"]);
    for flag in ["--eager", "--compile"] {
        assert_eq!(graphed, ids(&case, &["--device=cuda", flag]));
    }
}

#[test]
fn the_texts_of_a_batch_are_those_of_its_prompts_alone() {
    let model = tiny(&json!({}));
    let text = |args: &[&str]| printed(model.path(), &[&["--temperature=0"], args].concat());
    let (first, second) = (text(&["--prompt=Hi"]), text(&["--prompt=Grüezi"]));
    assert!(first.starts_with("Hi") && second.starts_with("Grüezi"));
    assert_eq!(text(&["--prompt=Hi", "--prompt=Grüezi"]), format!("{first}---\n{second}"));
}

/// The tokenizers of Llama 2 and Mistral drop a text's first space, and spell rare characters in
/// bytes, of which a run is either all valid or all replaced.
#[test]
fn sentencepiece_tokens_are_printed_as_if_decoded_at_once() {
    let model = tiny(&json!({}));
    let vocabulary = json!({"▁a": 0, "▁": 1, "b": 2, "<0xC3>": 3, "<0xA9>": 4, "<0x0A>": 5});
    let decoders = json!([
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]);
    let tokenizer = json!({
        "model": {"type": "BPE", "vocab": vocabulary, "merges": [], "byte_fallback": true},
        "decoder": {"type": "Sequence", "decoders": decoders},
    });
    write(model.path(), "tokenizer.json", &tokenizer);
    let text = printed(model.path(), &["--prompt-ids=0 0 1 1 2 3 4 99 0 5 3 2", "--tokens=1"]);
    assert!(text.starts_with("a a  bé a\u{fffd}\u{fffd}b"), "{text:?}");
}

#[test]
fn a_model_that_is_unsupported_or_does_not_fit_is_refused() {
    let rope = |parameters| json!({"rope_parameters": parameters});
    for (changes, cause) in [
        (json!({"model_type": "qwen3"}), "or \"mistral\", found \"qwen3\""),
        (json!({"quantization_config": {"quant_method": "fp8"}}), "quantization_config"),
        (json!({"is_causal": false}), "is_causal"),
        (json!({"hidden_act": "mish"}), "`mish`"),
        (json!({"num_key_value_heads": 3}), "multiple of num_key_value_heads 3"),
        (json!({"num_key_value_heads": 0}), "multiple of num_key_value_heads 0"),
        (json!({"head_dim": 7}), "a head_dim of 7"),
        (json!({"head_dim": 16}), "but config.json implies [64, 32]"),
        (json!({"num_hidden_layers": 3}), "has no tensor layers.2."),
        (json!({"tie_word_embeddings": false}), "has no tensor lm_head.weight"),
        (json!({"model_type": "mistral", "sliding_window": 0}), "sliding_window is 0"),
        (json!({"sliding_window": 8}), "context of 8"),
        (json!({"layer_types": ["full_attention"]}), "1 layer_types do not fit 2 layers"),
        (json!({"layer_types": ["full_attention", "sliding_attention"]}), "no sliding_window"),
        (rope(json!({"rope_type": "proportional"})), "rope_type \"proportional\""),
        (rope(json!({"rope_type": "linear"})), "a positive number as factor"),
        (rope(json!({"rope_type": "yarn", "partial_rotary_factor": 0.5})), "partial_rotary_factor"),
        (rope(json!({"rope_type": "longrope", "short_factor": [1]})), "4 positive numbers"),
        (rope(json!({"full_attention": {"rope_theta": 5}})), "each type of layer"),
    ] {
        assert_refused(tiny(&changes).path(), &[], cause);
    }
}

#[test]
fn a_way_to_generate_that_is_unsupported_is_refused_unless_it_is_off() {
    let model = tiny(&json!({}));
    for (settings, cause) in [
        (json!({"num_beams": 4}), "generation_config.json: num_beams is set to 4"),
        (json!({"min_p": 0.1}), "min_p"),
        (json!({"forced_eos_token_id": 0}), "forced_eos_token_id"),
        (json!({"suppress_tokens": [3]}), "suppress_tokens"),
        (json!({"top_p": 1.5}), "from 0 to 1 as top_p"),
        (json!({"eos_token_id": "end"}), "generation_config.json: expected a token id"),
    ] {
        write(model.path(), "generation_config.json", &settings);
        assert_refused(model.path(), &["--prompt=a"], cause);
    }
    let off = json!({"num_beams": 1, "min_p": 0.0, "top_h": null, "suppress_tokens": []});
    write(model.path(), "generation_config.json", &off);
    assert!(printed(model.path(), &["--prompt=a", "--tokens=1"]).starts_with('a'));
}

#[test]
fn a_text_may_outgrow_the_trained_context_with_a_warning() {
    let model = tiny(&json!({"max_position_embeddings": 8}));
    let warns = |tokens| {
        let output = run(model.path(), &["--prompt=abcd", "--tokens", tokens]);
        assert!(output.status.success());
        String::from_utf8_lossy(&output.stderr).contains("exceed the 8 that the model was made for")
    };
    assert_eq!([warns("4"), warns("5")], [false, true]);
    assert_refused(model.path(), &["--tokens=4000000000"], "context of 4096");
    assert_refused(model.path(), &["--prompt-ids=1", "--prompt-ids=257"], "vocabulary of 257");
}
