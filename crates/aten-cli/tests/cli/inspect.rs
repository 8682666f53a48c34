//! `aten inspect`, and the reading of each format, which all the commands share.

use std::fs;

use aten::{Device, ScalarType, safetensors};

use crate::{Folder, has, vector};

#[test]
fn it_lists_tensors_in_order_with_their_totals_and_metadata() {
    let folder = Folder::new();
    let wide = aten::ones([512, 2], ScalarType::BFloat16).unwrap();
    let tensors = [("layers.10.w", wide), ("layers.2.w", vector(&[1.5_f32, -2.0]))];
    let options = safetensors::SaveOptions::new().with_metadata("author", "me");
    safetensors::save_with(folder.path("a.safetensors"), tensors, options).unwrap();
    let expected = "\
a.safetensors: safetensors, with 2 tensors, 1,026 elements and 2.0 KiB

tensors
  layers.2.w   float32   [2]       8 B
  layers.10.w  bfloat16  [512, 2]  2.0 KiB

metadata
  author  me
";
    assert_eq!(folder.ok("inspect a.safetensors"), expected);
    let one = "layers.2.w: float32 [2]\ntensor([ 1.5000, -2.0000])\n";
    assert_eq!(folder.ok("inspect a.safetensors layers.2.w"), one);
    has(&folder.ok("inspect a.safetensors --values"), &["-2.0000]) layers.10.w: bfloat16"]);
    folder.fails(1, "inspect a.safetensors layers.2.w w", "no tensor is named \"w\"");
}

#[test]
fn a_format_is_known_by_its_contents_whatever_the_name() {
    let folder = Folder::new();
    fixture!(folder, "io/fixtures/dtypes.safetensors", "io/fixtures/dtypes.npz");
    fixture!(folder, "io/fixtures/dtypes.pt", "io/fixtures/strides-legacy.bin");
    fixture!(folder, "io/fixtures/fortran.npy", "export/programs/language.pt2");
    fixture!(folder, "io/fixtures/checkpoints/first-layout.pt");
    for (file, disguise, expected) in [
        ("dtypes.safetensors", "a.bin", "float8_e5m2 float8_e5m2 [2, 3]"),
        ("dtypes.npz", "b.pt", "NumPy archive, with 14 tensors"),
        ("dtypes.pt", "c.pt2", "PyTorch checkpoint, with 13 tensors"),
        ("strides-legacy.bin", "d.npz", "transposed float32 [6, 4]"),
        ("fortran.npy", "e.safetensors", "0 float32 [2, 3, 4]"),
        ("language.pt2", "f.pt", "exported program"),
        ("first-layout.pt", "g.tar", "x float32 [2, 2]"),
    ] {
        fs::rename(folder.path(file), folder.path(disguise)).unwrap();
        has(&folder.ok(&format!("inspect {disguise}")), &[expected]);
    }
}

#[test]
fn shards_are_read_through_their_index_or_their_folder() {
    let (safe, pickled) = (Folder::new(), Folder::new());
    fixture!(safe, "io/fixtures/model.safetensors.index.json");
    fixture!(safe, "io/fixtures/model-00001-of-00002.safetensors");
    fixture!(safe, "io/fixtures/model-00002-of-00002.safetensors");
    fixture!(pickled, "io/fixtures/checkpoints/pytorch_model.bin.index.json");
    fixture!(pickled, "io/fixtures/checkpoints/pytorch_model-00001-of-00002.bin");
    fixture!(pickled, "io/fixtures/checkpoints/pytorch_model-00002-of-00002.bin");
    for (folder, index, expected) in [
        (safe, "model.safetensors.index.json", "safetensors, with 3 tensors"),
        (pickled, "pytorch_model.bin.index.json", "PyTorch checkpoint, with 2 tensors"),
    ] {
        has(&folder.ok("inspect ."), &[expected]);
        fs::rename(folder.path(index), folder.path("index.json")).unwrap();
        has(&folder.ok("inspect index.json"), &[expected]);
        folder.fails(1, "inspect .", "the folder has none of model.safetensors");
    }
}

#[test]
fn what_is_not_a_tensor_is_listed_too() {
    let folder = Folder::new();
    fixture!(folder, "io/fixtures/checkpoints/values-2.pt", "io/fixtures/checkpoints/sparse.pt");
    fixture!(folder, "io/fixtures/ragged.npz");
    let values = ["array int16 [2, 3]", "step 100", "lr 0.0003", "args.epochs 3", "size (2, 3)"];
    has(&folder.ok("inspect values-2.pt"), &values);
    has(&folder.ok("inspect sparse.pt"), &["x float32 [2, 3]", "other values odd.0", "sparse t"]);
    has(
        &folder.ok("inspect ragged.npz"),
        &["int32 int32 [2, 3]", "rows arrays of", "names arrays"],
    );

    let header = br#"{"tiny":{"dtype":"F4","shape":[2],"data_offsets":[0,1]}}"#;
    folder.write("f4", &[&(header.len() as u64).to_le_bytes(), &header[..], &[0]].concat());
    has(&folder.ok("inspect f4"), &["tiny a tensor of a dtype that aten lacks"]);
}

#[test]
fn an_exported_model_shows_its_signature_ops_and_weights() {
    let folder = Folder::new();
    fixture!(folder, "export/programs/language.pt2", "export/programs/custom.pt2");
    let text = folder.ok("inspect language.pt2");
    has(&text, &["inputs 0 ids int64 [", "outputs 0 logits float32 [", "to 15", "embedding 1"]);
    has(&text, &["head.bias float32 [11] 44 B parameter", "tied to", "16 B constant"]);
    has(&folder.ok("inspect custom.pt2"), &["keep it from running demo.bump demo.scale"]);
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    let folder = Folder::new();
    fixture!(folder, "io/fixtures/checkpoints/collision.pt", "io/fixtures/dtypes.npz");
    fixture!(folder, "export/programs/script.pt");
    folder.save("whole", [("x", aten::ones([64], Device::CPU).unwrap())]);
    folder.write("cut", &fs::read(folder.path("whole")).unwrap()[..100]);
    folder.write("cut.npz", &fs::read(folder.path("dtypes.npz")).unwrap()[..100]);
    folder.write("page.safetensors", b"<!DOCTYPE html><html></html>");
    folder.write("pointer.bin", b"version https://git-lfs.github.com/spec/v1\n");
    folder.write("empty", b"");
    for (file, cause) in [
        ("absent", "absent: No such file"),
        ("cut", "cut: truncated"),
        ("cut.npz", "cut.npz: truncated"),
        ("page.safetensors", "a web page"),
        ("pointer.bin", "git lfs pull"),
        ("empty", "no known format"),
        ("script.pt", "TorchScript"),
        ("collision.pt", "two tensors are named \"a.b\""),
    ] {
        folder.fails(1, &format!("inspect {file}"), cause);
    }
}
