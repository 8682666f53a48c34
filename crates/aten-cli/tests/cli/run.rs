//! `aten run`.

use std::collections::BTreeMap;

use aten::{CloseOptions, Device, ScalarType, Tensor, npy};

use crate::{Folder, has, vector};

/// A folder with a small language model, and the inputs of a call at other sizes than the traced ones.
fn language() -> Folder {
    let folder = Folder::new();
    fixture!(folder, "export/programs/language.pt2", "export/programs/answers.safetensors");
    folder.save("in.safetensors", answers(&folder, "inputs"));
    folder
}

/// A part of PyTorch's record of that call.
fn answers(folder: &Folder, part: &str) -> BTreeMap<String, Tensor> {
    let (all, prefix) = (folder.load("answers.safetensors"), format!("language/1/{part}/"));
    all.into_iter().filter_map(|(name, x)| Some((name.strip_prefix(&prefix)?.into(), x))).collect()
}

/// The recorded gradients are those of the sum of the outputs' sines.
fn cotangents(folder: &Folder) -> BTreeMap<String, Tensor> {
    answers(folder, "outputs").into_iter().map(|(name, y)| (name, y.cos().unwrap())).collect()
}

#[track_caller]
fn agree(found: &BTreeMap<String, Tensor>, expected: &BTreeMap<String, Tensor>) {
    assert!(!expected.is_empty() && found.keys().eq(expected.keys()), "{found:?}\n{expected:?}");
    let close = CloseOptions::new().with_rtol(1e-4).with_atol(1e-4);
    for (name, x) in found {
        assert_eq!(x.sizes(), expected[name].sizes());
        assert!(x.allclose_with(&expected[name], close).unwrap(), "{name}: {x}");
    }
}

const RUN: &str = "run language.pt2 --inputs in.safetensors --outputs out.safetensors";
const BACKWARD: &str = "--cotangents c.safetensors --gradients g.safetensors";

#[test]
fn outputs_and_the_gradients_of_tied_weights_are_pytorchs() {
    let folder = language();
    folder.save("c.safetensors", cotangents(&folder));
    for device in ["", "--device cuda", "--device cuda --compile"] {
        assert_eq!(folder.ok(&format!("{RUN} {BACKWARD} {device}")), "");
        agree(&folder.load("out.safetensors"), &answers(&folder, "outputs"));
        agree(&folder.load("g.safetensors"), &answers(&folder, "gradients"));
    }
}

#[test]
fn inputs_and_cotangents_may_go_by_name_and_come_in_any_format() {
    let folder = language();
    let (inputs, seeds) = (answers(&folder, "inputs"), cotangents(&folder));
    npy::save_npz(folder.path("in.npz"), [("mask", &inputs["1"]), ("ids", &inputs["0"])]).unwrap();
    folder.save("c.safetensors", [("hidden", seeds["1"].clone()), ("0", seeds["0"].clone())]);
    folder.ok(&format!("run language.pt2 --inputs in.npz --outputs out.npz {BACKWARD}"));
    agree(
        &npy::load_npz(folder.path("out.npz"), Device::CPU).unwrap(),
        &answers(&folder, "outputs"),
    );
    agree(&folder.load("g.safetensors"), &answers(&folder, "gradients"));
}

#[test]
fn with_no_inputs_it_prints_the_outputs_of_the_samples() {
    let folder = language();
    let logits = &folder.load("answers.safetensors")["language/0/outputs/0"];
    let first = format!("{:.3}", logits.to_vec::<f32>().unwrap()[0]);
    for line in ["run language.pt2", "run language.pt2 --outputs out.safetensors"] {
        let parts = ["0 (logits): float32 [2, 5, 11] tensor(", "1 (hidden): float32 [2, 5, 4]"];
        has(&folder.ok(line), &[parts[0], parts[1], &first[..first.len() - 1]]);
    }
    assert_eq!(folder.load("out.safetensors").len(), 2);
}

#[test]
fn an_output_with_no_cotangent_is_reported_and_adds_nothing() {
    let folder = language();
    folder.save("c.safetensors", BTreeMap::<String, Tensor>::new());
    has(&folder.ends(0, &format!("{RUN} {BACKWARD}")).err, &["warning", "no cotangent", ": 0, 1"]);
    let zeros = aten::zeros([11, 4], Device::CPU).unwrap();
    let expected = ["head.weight", "tokens.weight"].map(|name| (name.into(), zeros.clone()));
    agree(&folder.load("g.safetensors"), &expected.into());
}

#[test]
fn an_output_that_needs_no_gradient_may_have_a_cotangent_or_none() {
    let folder = Folder::new();
    fixture!(folder, "export/programs/scratch.pt2");
    folder.ok("run scratch.pt2 --outputs all.safetensors");
    let all = folder.load("all.safetensors");
    folder.save("one.safetensors", [("0", all["0"].clone())]);
    for name in ["all", "one"] {
        folder.ok(&format!("run scratch.pt2 --cotangents {name}.safetensors --gradients {name}.g"));
    }
    assert!(all.len() > 1 && folder.load("one.g")["weight"].any().unwrap().item::<bool>().unwrap());
    agree(&folder.load("all.g"), &folder.load("one.g"));
}

#[test]
fn dtype_casts_the_weights_and_the_inputs() {
    let folder = language();
    folder.ok(&format!("{RUN} --dtype float64"));
    let outputs = folder.load("out.safetensors");
    assert_eq!(outputs["0"].dtype(), ScalarType::Double);
    let narrowed = outputs.into_iter().map(|(name, y)| (name, y.to(ScalarType::Float).unwrap()));
    agree(&narrowed.collect(), &answers(&folder, "outputs"));
}

#[test]
fn bad_inputs_and_cotangents_are_named_and_nothing_is_written() {
    let folder = language();
    let hidden = cotangents(&folder)["1"].clone();
    for (cotangents, cause) in [
        (vec![("2", hidden.clone())], "no output is named \"2\""),
        (vec![("0", hidden.clone())], "\"0\" has sizes [3, 7, 4], and its output has [3, 7, 11]"),
        (vec![("1", hidden.to(ScalarType::Long).unwrap())], "is int64, and its output is float32"),
        (vec![("1", hidden.clone()), ("hidden", hidden.clone())], "output 1 has two cotangents"),
    ] {
        folder.save("c.safetensors", cotangents);
        folder.fails(1, &format!("{RUN} {BACKWARD}"), cause);
    }

    let [ids, mask] = ["0", "1"].map(|name| answers(&folder, "inputs")[name].clone());
    for (inputs, cause) in [
        (vec![("0", ids.clone())], "mask"),
        (vec![("0", ids.clone()), ("1", mask.clone()), ("spare", mask.clone())], "spare"),
        (vec![("0", mask.clone()), ("1", mask.clone())], "int64"),
        (vec![("0", vector(&[1_i64])), ("1", mask.clone())], "ids"),
        (vec![("0", (&ids + 11).unwrap()), ("1", mask.clone())], "embedding"),
    ] {
        folder.save("in.safetensors", inputs);
        folder.fails(1, RUN, cause);
    }
    // On a GPU, only the kernel sees that last index.
    for line in [RUN, "run language.pt2 --inputs in.safetensors"] {
        let printed = folder.ends(1, &format!("{line} --device cuda"));
        has(&printed.err, &["embedding", "out of range"]);
        assert!(printed.out.is_empty() && !folder.path("out.safetensors").exists());
    }
}

#[test]
fn no_file_that_it_uses_is_replaced() {
    let folder = language();
    folder.save("c.safetensors", cotangents(&folder));
    std::os::unix::fs::symlink("language.pt2", folder.path("link")).unwrap();
    for flags in [
        "--inputs in.safetensors --outputs ./in.safetensors",
        "--outputs link",
        "--cotangents c.safetensors --gradients c.safetensors",
        "--cotangents c.safetensors --gradients new --outputs ./new",
    ] {
        folder.fails(1, &format!("run language.pt2 {flags}"), "would replace");
    }
    folder.fails(1, "run language.pt2 --outputs absent/out.safetensors", "no folder absent");
}

#[test]
fn one_of_several_models_is_chosen_by_name() {
    let folder = Folder::new();
    fixture!(folder, "export/programs/several.pt2");
    folder.fails(1, "run several.pt2", "to_4");
    has(&folder.ok("run several.pt2 --name to_2"), &["0: float32 [1, 2]"]);
    folder.fails(1, "run several.pt2 --name to_4", "--inputs");
    has(
        &folder.ok("inspect several.pt2 --name to_4"),
        &["models to_2 to_4", "weight float32 [4, 3]"],
    );
}

#[test]
fn the_seed_decides_the_random_ops() {
    let folder = Folder::new();
    fixture!(folder, "export/programs/noise.pt2");
    let [plain, zero, one] =
        ["", "--seed 0", "--seed 1"].map(|flag| folder.ok(&format!("run noise.pt2 {flag}")));
    assert!(plain == zero && plain != one);
}

#[test]
fn what_is_not_a_model_is_called_what_it_is() {
    let folder = language();
    fixture!(folder, "export/programs/script.pt", "export/programs/custom.pt2");
    let whole = std::fs::read(folder.path("language.pt2")).unwrap();
    folder.write("cut.pt2", &whole[..whole.len() / 2]);
    folder.fails(1, "run cut.pt2", "truncated");
    folder.fails(1, "run script.pt", "TorchScript");
    folder.fails(1, "run custom.pt2", "demo.scale");
    folder.fails(1, "run absent.pt2", "absent.pt2: No such file");
}
