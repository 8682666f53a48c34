//! Files as people pass them on, and files that are damaged or of another kind.

use std::fs;

use aten::ErrorKind::{self, Format, InvalidArgument, Unsupported};
use aten::{Device, Result};
use aten_export::{Archive, LoadOptions, Program};

use crate::support::{
    GRAPH, Members, WEIGHTS, assert_error, assert_recorded, file, folder, inputs, load, path,
};

#[test]
fn the_names_of_the_file_and_its_folder_do_not_matter() -> Result<()> {
    let renames: [fn(&str) -> String; 3] = [
        |name| name.replace("archive/", ""),
        |name| name.replace("archive/", "Downloads/modèle (1)/"),
        |name| name.replace('/', "\\"),
    ];
    for rename in renames {
        let members =
            Members::of("views").0.into_iter().map(|(name, bytes)| (rename(&name), bytes));
        let members = Members(members.collect()).with("__MACOSX/archive/._archive_format", "junk");
        let members = members.with(&rename("archive/models/._model.json"), "junk");
        assert!(Archive::recognizes(file(&members.zipped())));
        let program = members.load(Device::CPU)?;
        assert_recorded(&program.call(program.sample_inputs()?)?, "views", 0, "outputs");
    }
    Ok(())
}

#[test]
fn one_of_several_models_is_chosen_by_name() -> Result<()> {
    let open = |name| {
        Program::load_with(path("several"), Device::CPU, LoadOptions::new().with_model(name))
    };
    for (name, width) in [("to_2", 2), ("to_4", 4)] {
        assert_eq!(open(name)?.call([aten::ones([1, 3], Device::CPU)?])?[0].sizes(), [1, width]);
    }
    assert_eq!(Archive::open_model(path("several"), "to_2")?.models(), ["to_2", "to_4"]);
    assert_error(load("several", Device::CPU), InvalidArgument, &["choose one", "`to_2`, `to_4`"]);
    assert_error(open("to_3"), InvalidArgument, &["no model `to_3`"]);
    Ok(())
}

#[test]
fn unknown_ops_are_reported_together_with_their_lines() {
    for name in ["custom", "custom.core"] {
        let phrases = ["2 ops", "demo.scale.default", "demo.bump.default", "in forward", "with_op"];
        assert_error(load(name, Device::CPU), Unsupported, &phrases);
    }
    let edited = Members::of("language").replace(GRAPH, "aten.matmul.", "aten.product.");
    let edited = edited.replace(GRAPH, "aten.linear.", "aten.affine.");
    let lines = ["scores = (x @ x.mT + causal)", "hidden = scores @ x", "self.head(hidden)"];
    assert_error(edited.load(Device::CPU), Unsupported, &lines);
    let edited = Members::of("branch").replace(GRAPH, "aten.cos.", r"aten.\u001b[2J.");
    let edited = edited.replace(GRAPH, "higher_order.cond", "higher_order.guess");
    assert_error(edited.load(Device::CPU), Unsupported, &[r"aten.\u{1b}[2J", "higher_order.guess"]);
}

#[test]
fn other_kinds_of_file_are_called_what_they_are() -> Result<()> {
    let open = |bytes: &[u8]| Program::load(file(bytes), Device::CPU);
    let script = folder().join("script.pt");
    assert!(!Archive::recognizes(&script));
    assert_error(
        Program::load(script, Device::CPU),
        Unsupported,
        &["script.pt", "TorchScript", "torch.export.save"],
    );
    let compiled =
        Members::of("views").without(GRAPH).with("archive/data/aotinductor/model/a.so", "");
    assert_error(compiled.load(Device::CPU), Unsupported, &["AOTInductor", "torch.export.save"]);
    let old = Members(Default::default()).with("serialized_exported_program.json", "{}");
    assert_error(old.load(Device::CPU), Unsupported, &["PyTorch 2.7 or older"]);
    let old = Members::of("views").with("archive/data/weights/model.pt", "");
    assert_error(old.load(Device::CPU), Unsupported, &["PyTorch 2.8"]);

    let checkpoint = &Members::of("views").0["archive/data/sample_inputs/model.pt"];
    assert_error(open(checkpoint), Format, &["a checkpoint of `torch.save`"]);
    let tensors = Program::load(folder().join("answers.safetensors"), Device::CPU);
    assert_error(tensors, Format, &["a safetensors file"]);
    assert_error(open(b"version https://git-lfs.github.com/spec/v1"), Format, &["git lfs pull"]);
    assert_error(open(b"<!DOCTYPE html>"), Format, &["a web page"]);
    assert_error(Program::load(folder(), Device::CPU), ErrorKind::Io, &["a folder"]);
    assert_error(load("absent", Device::CPU), ErrorKind::Io, &["absent.pt2"]);
    Ok(())
}

#[test]
fn versions_are_checked() -> Result<()> {
    let version = |major: u32, minor: u32| {
        let new = format!(r#""major": {major}, "minor": {minor}"#);
        Members::of("views").replace(GRAPH, r#""major": 8, "minor": 17"#, &new)
    };
    assert_error(version(9, 0).load(Device::CPU), Unsupported, &["version 9.0", "newer", "update"]);
    assert_error(version(7, 4).load(Device::CPU), Unsupported, &["version 7.4", "too old"]);
    let program = version(8, 30).load(Device::CPU)?;
    assert_recorded(&program.call(inputs("views", 0, Device::CPU))?, "views", 0, "outputs");
    let extended = version(8, 30).replace(GRAPH, "as_tensors", "as_novelties");
    assert_error(extended.load(Device::CPU), Unsupported, &["version 8.30", "newer"]);
    let archive = Members::of("views").with("archive/archive_version", "1");
    assert_error(archive.load(Device::CPU), Unsupported, &["archive has version 1", "newer"]);
    Ok(())
}

#[test]
fn a_truncated_file_is_called_so() {
    for whole in [fs::read(path("views")).unwrap(), Members::of("views").zipped()] {
        for len in (0..whole.len()).step_by(199).chain([1, 3, whole.len() - 3]) {
            assert_error(Program::load(file(&whole[..len]), Device::CPU), Format, &["truncated"]);
        }
    }
}

#[test]
fn damage_is_found_before_it_is_believed() {
    let (members, weight) = (Members::of("language"), "archive/data/weights/weight_0");
    let edit = |name, old, new| members.clone().replace(name, old, new);
    let offset = |to: i64| format!(r#""storage_offset": {{"as_int": {to}}}"#);
    for (edited, phrase) in [
        (members.clone().without(weight), "no member `data/weights/weight_0`"),
        (members.clone().with(weight, [0; 172]), "needs 176 bytes, and has only 172"),
        (members.clone().with(weight, []), "no data for `tokens.weight`"),
        (members.clone().with(GRAPH, &members.0[GRAPH][..999]), "damaged: `models/model.json`"),
        (members.clone().replace(WEIGHTS, &offset(0), &offset(-1)), "cannot have sizes"),
        (members.clone().replace(WEIGHTS, &offset(0), &offset(1 << 50)), "has only 176"),
        (edit(WEIGHTS, r#""as_int": 11"#, r#""as_int": 10"#), "does not take `tokens.weight` as"),
        (edit(WEIGHTS, "head.bias", "head.tail"), "lacks the parameter `head.bias`"),
        (
            edit(
                GRAPH,
                r#"[{"as_tensor": {"name": "embedding"#,
                r#"[{"as_tensor": {"name": "other"#,
            ),
            "uses `embedding` before",
        ),
    ] {
        assert_error(edited.load(Device::CPU), Format, &[phrase]);
    }

    let mut bytes = members.zipped();
    let at = bytes.windows(176).position(|window| window == members.0[weight]).unwrap();
    bytes[at] ^= 1;
    assert_error(
        Program::load(file(&bytes), Device::CPU),
        Format,
        &["damaged", "weight_0", "checksum"],
    );
}

#[test]
fn limits_are_stated() {
    let deep = r#"{"as_sym_int": "#.repeat(10_000) + "1" + &"}".repeat(10_000);
    let edited = Members::of("language").replace(GRAPH, r#"{"as_float": "-Infinity"}"#, &deep);
    assert_error(edited.load(Device::CPU), Unsupported, &["limit of 128 levels"]);

    let (old, new) =
        (r#"[{"as_int": 2}, {"as_int": 3}]"#, r#"[{"as_int": 9000000000}, {"as_int": 3}]"#);
    let mut index: serde_json::Value =
        serde_json::from_str(Members::of("views").text(WEIGHTS)).unwrap();
    assert_eq!(
        index["config"]["wide"]["tensor_meta"]["sizes"],
        serde_json::from_str::<serde_json::Value>(old).unwrap()
    );
    index["config"]["huge"] = index["config"]["wide"].clone();
    index["config"]["huge"]["tensor_meta"]["sizes"] = serde_json::from_str(new).unwrap();
    let edited = Members::of("views").with(WEIGHTS, index.to_string());
    assert_error(edited.load(Device::CPU), Unsupported, &["`huge` expands 4 bytes", "limit"]);
}
