//! `aten convert`.

use std::fs;

use aten::{Device, ScalarType, npy, pt, safetensors};

use crate::{Folder, has, vector};

#[test]
fn tensors_keep_their_bits_through_every_format() {
    let folder = Folder::new();
    let odd = vector(&[f32::from_bits(0x7fc0_0123), -0.0, f32::INFINITY, 1e-45]);
    let empty = aten::zeros([0, 3], ScalarType::Half).unwrap();
    let tensors =
        [("odd", odd), ("empty", empty), ("flags", vector(&[true])), ("", vector(&[u64::MAX]))];
    let options = safetensors::SaveOptions::new().with_metadata("format", "pt");
    safetensors::save_with(folder.path("a.safetensors"), tensors, options).unwrap();
    fs::create_dir(folder.path("shards")).unwrap();
    for step in [
        "a.safetensors b.npz",
        "b.npz shards/model.safetensors.index.json --max-shard-size 10B",
        "shards c.bin.index.json",
        "c.bin.index.json d --format pt",
        "d e.safetensors",
    ] {
        assert_eq!(folder.ok(&format!("convert {step}")), "");
    }
    assert!(fs::read_dir(folder.path("shards")).unwrap().count() > 2);
    let [first, last] = ["a", "e"].map(|name| fs::read(folder.path(format!("{name}.safetensors"))));
    assert_eq!(first.unwrap(), last.unwrap());
}

#[test]
fn a_checkpoints_tensors_get_the_names_that_the_library_gives() {
    let folder = Folder::new();
    fixture!(folder, "io/fixtures/checkpoints/objects-2.pt", "io/fixtures/checkpoints/tangled.pt");
    fixture!(folder, "io/fixtures/checkpoints/tuple_keys.pt", "io/fixtures/checkpoints/tuple.pt");
    fixture!(folder, "io/fixtures/checkpoints/module-legacy.pt", "io/fixtures/strides.pt");
    fixture!(folder, "io/fixtures/checkpoints/defaultdict.pt");
    for file in folder.files() {
        let name = file.file_name().unwrap().display();
        folder.ends(0, &format!("convert {name} out.safetensors"));
        let (found, expected) =
            (folder.load("out.safetensors"), pt::load(&file, Device::CPU).unwrap());
        assert!(found.keys().eq(expected.keys()), "{name}: {found:?}");
        assert!(found.iter().all(|(key, x)| x.equal(&expected[key]).unwrap()), "{name}");
    }
}

#[test]
fn a_lone_array_stays_alone_where_it_can() {
    let folder = Folder::new();
    fixture!(folder, "io/fixtures/fortran.npy");
    for step in ["fortran.npy a.pt", "a.pt b.safetensors", "b.safetensors c.npy"] {
        folder.ok(&format!("convert {step}"));
    }
    assert!(pt::load_value(folder.path("a.pt"), Device::CPU).unwrap().as_tensor().is_some());
    assert!(folder.load("b.safetensors").keys().eq(["0"]));
    let [first, last] =
        ["fortran.npy", "c.npy"].map(|name| npy::load(folder.path(name), Device::CPU));
    assert!(first.unwrap().equal(&last.unwrap()).unwrap());
}

#[test]
fn a_model_gives_its_state_dict_with_its_ties() {
    let folder = Folder::new();
    fixture!(folder, "export/programs/language.pt2", "export/programs/answers.safetensors");
    has(&folder.ends(0, "convert language.pt2 a.pt").err, &["--constants", "places, scale"]);
    let (state, answers) =
        (pt::load(folder.path("a.pt"), Device::CPU).unwrap(), folder.load("answers.safetensors"));
    assert!(state.keys().eq(["head.bias", "head.weight", "tokens.weight"]));
    for (name, x) in &state {
        assert!(x.equal(&answers[&format!("language/0/state/{name}")]).unwrap());
    }
    folder.ok("convert a.pt b.pt --dtype float16");
    has(&folder.ok("inspect b.pt"), &["tokens.weight float16 [11, 4] 88 B tied to head.weight"]);
    folder.ok("convert language.pt2 all.safetensors --constants");
    assert_eq!(folder.load("all.safetensors").len(), 5);
}

#[test]
fn nothing_is_lost_in_silence() {
    let folder = Folder::new();
    fixture!(folder, "io/fixtures/nested.pt", "io/fixtures/labelled.npz");
    has(&folder.ends(0, "convert nested.pt a.safetensors").err, &["left out", "epoch"]);
    has(&folder.ends(0, "convert labelled.npz a.pt").err, &["left out", "codes, names"]);

    fixture!(folder, "io/fixtures/checkpoints/quantized.pt", "io/fixtures/ragged.npz");
    for (file, name) in [("quantized.pt", "odd.0"), ("ragged.npz", "rows")] {
        folder.fails(1, &format!("convert {file} a.pt"), "--skip-unreadable");
        folder.fails(2, &format!("diff {file} {file}"), "--skip-unreadable");
        for verb in ["convert", "diff"] {
            has(&folder.ends(0, &format!("{verb} {file} a.pt --skip-unreadable")).err, &[name]);
        }
    }

    let tensors = [("large", vector(&[1e6_f32])), ("mask", vector(&[f32::NEG_INFINITY]))];
    let tensors = tensors.into_iter().chain([("steps", vector(&[70_000_i64]))]);
    let options = safetensors::SaveOptions::new().with_metadata("licence", "MIT");
    safetensors::save_with(folder.path("a.safetensors"), tensors, options).unwrap();
    has(&folder.ends(0, "convert a.safetensors a.npz").err, &["metadata: licence"]);
    let warning = folder.ends(0, "convert a.safetensors b.safetensors --dtype fp16").err;
    assert_eq!(warning, "warning: some elements are too large for the new dtype in: large\n");
    has(&folder.ok("inspect b.safetensors"), &["mask float16", "steps int64", "licence MIT"]);
}

#[test]
fn a_refusal_leaves_the_files_as_they_were() {
    let folder = Folder::new();
    fixture!(folder, "io/fixtures/dtypes.pt", "io/fixtures/dtypes.npz");
    folder.save("model.safetensors", [("x", vector(&[1_u8]))]);
    fs::hard_link(folder.path("dtypes.pt"), folder.path("link.pt")).unwrap();
    let before = fs::read(folder.path("dtypes.npz")).unwrap();
    for (files, cause) in [
        ("dtypes.pt dtypes.npz", "NumPy has no bfloat16"),
        ("dtypes.npz a.safetensors", "A .pt file holds every dtype"),
        ("dtypes.pt a.npy", "holds one tensor, and there are 13"),
        ("dtypes.pt a.txt", "or give --format"),
        ("dtypes.pt a.pt2", "only PyTorch writes exported programs"),
        ("dtypes.pt link.pt", "would replace dtypes.pt"),
        (". model.safetensors", "would replace"),
        ("dtypes.pt . --format pt", "is a folder"),
        ("dtypes.pt a.safetensors --max-shard-size 1GB", "model.safetensors.index.json"),
    ] {
        folder.fails(1, &format!("convert {files}"), cause);
    }
    assert_eq!(fs::read(folder.path("dtypes.npz")).unwrap(), before);
    folder.ok("convert dtypes.pt dtypes.npz --dtype float32");
}
