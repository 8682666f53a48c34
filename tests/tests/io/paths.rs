//! What every format shares: links and pipes, folders of shards, and files of the wrong format.

use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use aten::ErrorKind::{Format, InvalidArgument, Io};
use aten::safetensors::{Reader, SaveOptions};
use aten::{Device, Result, ScalarType, npy, pt, safetensors};

use super::support::{Folder, assert_fails, fixture, ramp};

type Save = fn(&Path) -> Result<()>;
type Load = fn(&Path) -> Result<()>;

const SAVES: [Save; 4] = [
    |path| safetensors::save(path, [("x", ramp(ScalarType::Int))]),
    |path| npy::save(path, &ramp(ScalarType::Int)),
    |path| npy::save_npz(path, [("x", ramp(ScalarType::Int))]),
    |path| pt::save(path, [("x", ramp(ScalarType::Int))]),
];

const LOADS: [Load; 4] = [
    |path| safetensors::load(path, Device::CPU).map(drop),
    |path| npy::load(path, Device::CPU).map(drop),
    |path| npy::load_npz(path, Device::CPU).map(drop),
    |path| pt::load(path, Device::CPU).map(drop),
];

const INDEX: &str = "model.safetensors.index.json";

/// Saves the tensors `0`, `1` and so on, which hold their numbers, each in a shard of its own.
fn save_shards(folder: &Folder, count: i64) -> Result<()> {
    let all = aten::arange(count, ScalarType::Long)?;
    let tensors = (0..count).map(|i| (i.to_string(), all.select(0, i).unwrap()));
    safetensors::save_with(folder.path(INDEX), tensors, SaveOptions::new().with_max_shard_size(1))
}

#[test]
fn saving_to_a_link_writes_what_it_points_to() -> Result<()> {
    for (save, load) in SAVES.into_iter().zip(LOADS) {
        let folder = Folder::new();
        fs::create_dir(folder.path("runs")).unwrap();
        symlink("runs/best", folder.path("latest")).unwrap();
        symlink("../file", folder.path("runs/best")).unwrap();
        // The first time, the links lead to nothing.
        for _ in 0..2 {
            save(&folder.path("latest"))?;
            assert!(folder.path("latest").is_symlink() && folder.path("runs/best").is_symlink());
            load(&folder.path("file"))?;
            folder.put(("file", b"old"));
        }
        let path = folder.path("loop");
        symlink("loop", &path).unwrap();
        assert_fails(save(&path), &path, Io, "symbolic links");
    }
    Ok(())
}

#[test]
fn saving_to_a_pipe_sends_the_file_down_it() -> Result<()> {
    let folder = Folder::new();
    let pipe = folder.path("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    for (save, load) in SAVES.into_iter().zip(LOADS) {
        let path = pipe.clone();
        let reader = thread::spawn(|| fs::read(path).unwrap());
        save(&pipe)?;
        assert!(fs::metadata(&pipe).unwrap().file_type().is_fifo());
        load(&folder.put(("received", &reader.join().unwrap())))?;
        assert_fails(load(&pipe), &pipe, Io, "not a file");
    }
    Ok(())
}

#[test]
fn a_sound_file_of_another_format_is_called_what_it_is() -> Result<()> {
    let folder = Folder::new();
    let path = folder.path("file");
    let check = |load: Load, what: &str| {
        assert_fails(load(&path), &path, Format, what);
        assert!(!load(&path).unwrap_err().to_string().contains("truncated"));
    };
    for (format, what) in ["safetensors file", "a .npy file", "ZIP", "ZIP"].into_iter().enumerate()
    {
        SAVES[format](&path)?;
        // To the reader of .npz files, a .pt file is an archive whose members are not arrays.
        let others = (0..4).filter(|&other| other != format && (format, other) != (3, 2));
        others.for_each(|other| check(LOADS[other], what));
    }
    check(LOADS[2], "[archive/byteorder]: not a .npy file");
    for (bytes, what) in
        [(&b"<!DOCTYPE html>"[..], "web page"), (b"\x1f\x8b\x08\0\0\0\0\0", "gzip")]
    {
        folder.put(("file", bytes));
        LOADS.into_iter().for_each(|load| check(load, what));
    }
    folder.put(("file", &[fixture!("dtypes.safetensors").1, b"\n"].concat()));
    check(LOADS[0], "too long");
    Ok(())
}

#[test]
fn neither_a_file_nor_shards_hide_the_other() -> Result<()> {
    let folder = Folder::new();
    let (path, whole) = (folder.path(""), folder.path("model.safetensors"));
    SAVES[0](&whole)?;
    save_shards(&folder, 1)?;
    assert_fails(Reader::open(&path), &path, InvalidArgument, "two checkpoints");
    assert!(Reader::open(folder.path(INDEX))?.names().eq(["0"]));

    // An index whose shards are gone, or whose one shard is the file, hides nothing.
    fs::remove_file(folder.path("model-00001-of-00001.safetensors")).unwrap();
    assert!(Reader::open(&path)?.names().eq(["x"]));
    folder.put((INDEX, br#"{"weight_map": {"x": "model.safetensors"}}"#));
    assert!(Reader::open(&path)?.names().eq(["x"]));
    Ok(())
}

#[test]
fn shards_do_not_use_up_the_open_files() {
    aten_tests::isolated(|| -> Result<()> {
        let limit = libc::rlimit { rlim_cur: 64, rlim_max: 64 };
        // SAFETY: the pointer is to a live value.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
        let folder = Folder::new();
        save_shards(&folder, 1100)?;
        let reader = Reader::open(folder.path(""))?;
        assert_eq!(reader.names().len(), 1100);
        for i in 0..1100 {
            assert_eq!(reader.read(&i.to_string(), Device::CPU)?.item::<i64>()?, i);
        }

        // A shard that was closed and then replaced is not read by its old header.
        let last = folder.path("model-01100-of-01100.safetensors");
        safetensors::save(&last, [("1099", aten::zeros([], ScalarType::Long)?)])?;
        assert_fails(reader.read("1099", Device::CPU), &last, Io, "has changed");
        Ok(())
    });
}
