//! What all the commands have in common, and `aten doctor`.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;

use crate::{Folder, has, vector};

#[test]
fn wrong_flags_and_devices_say_what_is_right() {
    let folder = Folder::new();
    for (line, cause) in [
        ("run m.pt2 --device gpu", "cuda"),
        ("run m.pt2 --input x", "--inputs"),
        ("run m.pt2 --cotangents c", "--gradients"),
        ("run m.pt2 --gradients g", "--cotangents"),
        ("run m.pt2 --dtype int8", "a floating-point dtype"),
        ("bench m.pt2 --seconds inf", "not negative"),
        ("diff a b --rtol nan", "not negative"),
        ("diff a b --norm 1 --atol 1", "cannot be used with"),
        ("convert a b.pt --max-shard-size 3parsecs", "such as 500MB"),
    ] {
        folder.fails(2, line, cause);
    }
    folder.fails(1, "run m.pt2 --device cuda:200", "cannot use the device cuda:200");
    assert_eq!(folder.ok("--version"), concat!("aten ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn a_name_cannot_steer_the_terminal_or_forge_a_line() {
    let folder = Folder::new();
    let name = "größe\x1b[2J\nfake\u{202e}";
    folder.save("a", [(name, vector(&[1]))]);
    folder.save("b", [(name, vector(&[2]))]);
    for (status, line) in [(0, "inspect a"), (0, "inspect a --values"), (1, "diff a b")] {
        has(&folder.ends(status, line).out, &[r"größe\u{1b}[2J\nfake\u{202e}"]);
    }
    folder.fails(1, "inspect \x1b[2J", r"\u{1b}[2J: No such file");
    folder.ok("convert a c.pt");
    folder.ok("diff a c.pt");
}

#[test]
fn a_path_need_not_be_utf8() {
    let folder = Folder::new();
    folder.save("a", [("x", vector(&[1]))]);
    for line in ["convert a", "diff a", "inspect"] {
        let output = folder.command(line).arg(OsStr::from_bytes(b"\xff.npz")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn a_closed_pipe_changes_no_status_and_a_full_disk_is_an_error() {
    let folder = Folder::new();
    folder.save("a", [("x", vector(&[1]))]);
    folder.save("b", [("x", vector(&[2]))]);
    for (status, line) in [(0, "inspect a"), (1, "diff a b"), (2, "diff a absent")] {
        let (_, pipe) = io::pipe().unwrap();
        let ended = folder.command(line).stdout(pipe.try_clone().unwrap()).stderr(pipe).status();
        assert_eq!(ended.unwrap().code(), Some(status), "{line}");
    }
    let full = File::options().write(true).open("/dev/full").unwrap();
    assert_eq!(folder.command("diff a a").stdout(full).output().unwrap().status.code(), Some(2));
}

#[test]
fn the_doctor_tries_the_gpu_or_says_why_there_is_none() {
    let folder = Folder::new();
    has(&folder.ok("doctor"), &["overloads of ATen", "thread", "nvidia", "--device cuda works"]);
    let output = folder.command("doctor").env("HIP_RT_BACKEND", "abacus").output().unwrap();
    assert!(output.status.success());
    has(&String::from_utf8(output.stdout).unwrap(), &["abacus", "--device cuda finds no GPU"]);
}
