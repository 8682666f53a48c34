//! The choice of a compiler, and what the cache and shipped folders make of it.

use std::{
    env,
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    process::Command,
};

use hip_rt::{
    Result,
    compile::{Cache, Object, Source, Target},
};

use super::{Machine, events, on_this_machine};
use crate::common::{assert_mentions, is_rerun};

const RTC: &str = include_str!("rtc.cpp");

impl Machine {
    fn install_nvrtc(&self, root: &str, [major, minor, build]: [u32; 3], knows: &str) -> &Self {
        let flags =
            format!("-DMAJOR={major} -DMINOR={minor} -DBUILD={build} -DARCHITECTURES={knows}");
        self.install(root, &format!("libnvrtc-builtins.so.{major}.{minor}"), "", &[]);
        self.install(root, &format!("libnvrtc.so.{major}"), RTC, &Vec::from_iter(flags.split(' ')))
    }

    /// Installs hiprtc or its code object manager. Every ROCm 6 reports hiprtc 9.0.
    fn install_hiprtc(&self, name: &str, build: u32) -> &Self {
        self.install("rocm", name, RTC, &["-DMAJOR=9", "-DMINOR=0", &format!("-DBUILD={build}")])
    }
}

fn source() -> Source {
    Source::new("nothing.hip", "extern \"C\" __global__ void nothing() {}")
}

fn code(object: Object) -> String {
    String::from_utf8_lossy(object.bytes()).into_owned()
}

/// In a rerun, prints the code for each of `TARGETS`, or why there is none.
fn serve() -> bool {
    for target in env::var("TARGETS").iter().filter(|_| is_rerun()).flat_map(|all| all.split(' ')) {
        let object = source().compile(&target.parse().unwrap());
        println!("> {}", object.map_or_else(|why| why.to_string(), code));
    }
    is_rerun()
}

fn compiled(mut command: Command, targets: &str) -> Vec<String> {
    events(command.env("TARGETS", targets)).into_iter().filter(|line| line != "compiling").collect()
}

#[test]
fn each_gpu_gets_the_first_compiler_that_knows_it_or_else_ptx() {
    if serve() {
        return;
    }
    let machine = Machine::new();
    machine.install_driver(13_000).install_nvrtc("old", [12, 4, 0], "61,70,75,90,900");
    machine.install_nvrtc("new", [13, 0, 0], "75,90,100,120,970");
    assert_eq!(
        compiled(machine.rerun(&["old", "new"]), "sm_90 sm_100 sm_120a sm_990"),
        ["sm_90 by 12.4.0", "sm_100 by 13.0.0", "sm_120a by 13.0.0", "compute_970 by 13.0.0"]
    );
    assert_eq!(
        compiled(machine.rerun(&["new", "old"]), "sm_61 sm_90 sm_70 sm_950"),
        ["sm_61 by 12.4.0", "sm_90 by 13.0.0", "sm_70 by 12.4.0", "compute_900 by 12.4.0"]
    );
    let refusals = compiled(machine.rerun(&["old", "new"]), "sm_35 sm_990a");
    assert_mentions(&refusals[0], &["NVRTC 12.4", "NVRTC 13.0", "not sm_35", "CUDA_HOME"]);
    assert_mentions(&refusals[1], &["not sm_990a"]);
}

#[test]
fn a_compiler_makes_only_what_the_driver_can_load() {
    if serve() {
        return;
    }
    let machine = Machine::new();
    machine.install_driver(12_060).install_nvrtc("13", [13, 0, 0], "35,90,990");
    machine.install_nvrtc("12.8", [12, 8, 0], "90,980").install_nvrtc("12.4", [12, 4, 0], "90,970");
    // Machine code needs only the driver's major version. If there is nothing else, code that is
    // too new can still be shipped.
    assert_eq!(
        compiled(machine.rerun(&["13", "12.8"]), "sm_90 sm_35"),
        ["sm_90 by 12.8.0", "sm_35 by 13.0.0"]
    );
    for toolkits in [["13", "12.4"], ["12.8", "12.4"]] {
        assert_eq!(compiled(machine.rerun(&toolkits), "sm_990"), ["compute_970 by 12.4.0"]);
    }
}

#[test]
fn an_incomplete_compiler_hides_no_other() {
    if serve() {
        return;
    }
    let machine = Machine::new();
    machine.install_driver(13_000).install_nvrtc("broken", [12, 4, 0], "35,90");
    machine.install_nvrtc("whole", [12, 8, 0], "90");
    fs::remove_file(machine.path("broken/lib/libnvrtc-builtins.so.12.4")).unwrap();
    let outcomes = compiled(machine.rerun(&["broken", "whole"]), "sm_90 sm_35");
    assert_eq!(outcomes[0], "sm_90 by 12.8.0");
    assert_mentions(&outcomes[1], &["lacks libnvrtc-builtins.so.12.4"]);
}

#[test]
fn the_cache_does_not_outlive_a_build_of_a_vendors_compiler() {
    if serve() {
        return;
    }
    let machine = Machine::new();
    // On the loader's path, and with the same version, size and time.
    let file = machine.install_driver(13_000).path("driver/lib/libnvrtc.so.13");
    let run = |target| events(machine.rerun(&["none", "none"]).env("TARGETS", target));
    for build in [1, 2] {
        machine.install_nvrtc("driver", [13, 0, build], "90");
        File::open(&file).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        let expected = ["compiling".into(), format!("sm_90 by 13.0.{build}")];
        assert_eq!(run("sm_90"), expected);
        assert_eq!(run("sm_90"), expected[1..]);
    }
    machine.install_hiprtc("libhiprtc.so.7", 1);
    for build in [1, 2] {
        machine.install_hiprtc("libamd_comgr.so.3", build);
        assert_eq!(run("gfx942"), ["compiling", "gfx942 by 9.0.1"]);
        assert_eq!(run("gfx942"), ["gfx942 by 9.0.1"]);
    }
}

#[test]
fn the_cache_does_not_outlive_a_build_of_the_hosts_compiler() {
    if serve() {
        return;
    }
    let machine = Machine::new();
    let [driver, inner] = ["c++", "cc1plus"].map(|name| machine.path(name));
    let run = |build: u32, inner_build: u32| {
        let script = format!(
            "#!/bin/sh\ncase $1 in --version) echo 1.0;; -print-prog-name=*) echo {};;\n\
             *) echo {build}.$(cat {0}) | tee hip_rt/main.ii > hip_rt/main.so;; esac\n",
            inner.display()
        );
        // A shell reads the script, since a file that was just written may be too busy to run.
        for (file, text) in [(&driver, script), (&inner, inner_build.to_string())] {
            if fs::read_to_string(file).ok().as_ref() != Some(&text) {
                fs::write(file, text).unwrap();
            }
        }
        let mut command = machine.rerun(&[]);
        command.env("CXX", format!("sh {}", driver.display()));
        compiled(command, "emulated").concat()
    };
    assert_eq!([run(1, 1), run(1, 1), run(2, 1), run(2, 2)], ["1.1", "1.1", "2.1", "2.2"]);
    assert_eq!(fs::read_dir(machine.path("cache")).unwrap().count(), 3);
}

#[test]
fn a_shipped_kernel_serves_every_device_with_the_features_that_it_names() -> Result<()> {
    if let Ok(name) = env::var("SHIP") {
        return Cache::new(on_this_machine(&name)).insert(&source(), &name.parse()?).map(drop);
    } else if serve() {
        return Ok(());
    }
    let machine = Machine::new();
    machine.install_hiprtc("libhiprtc.so.7", 1).install_hiprtc("libamd_comgr.so.3", 1);
    let device = "gfx942:sramecc+:xnack-";
    let cases = [
        ("gfx942", true),
        ("gfx942:xnack-", true),
        ("gfx942:sramecc+", true),
        ("gfx942:xnack-:sramecc+", true),
        ("gfx942:xnack+", false),
        ("gfx942:sramecc-:xnack-", false),
    ];
    for (shipped, fits) in cases {
        events(machine.rerun(&[]).env("SHIP", shipped));
        let found = Cache::new(machine.path(shipped)).get(&source(), &device.parse()?)?;
        assert_eq!(found.map(code), fits.then(|| format!("{shipped} by 9.0.1")));
    }
    let specific = Cache::new(machine.path("gfx942:xnack-"));
    assert!(specific.get(&source(), &"gfx942".parse()?)?.is_none());

    fs::remove_dir_all(machine.path("rocm")).unwrap();
    let mut command = machine.rerun(&[]);
    command.env("HIP_RT_KERNEL_PATH", machine.path("gfx942"));
    assert_eq!(compiled(command, device), ["gfx942 by 9.0.1"]);
    Ok(())
}

#[test]
fn a_folder_that_the_first_release_shipped_serves_where_there_is_no_compiler() -> Result<()> {
    if serve() {
        return Ok(());
    }
    // `Cache::insert` of hip-rt 0.1.0 wrote this for `source()`, with the stand-in as its NVRTC.
    let entry = include_bytes!("released.kernel");
    let machine = Machine::new();
    let folder = machine.path("shipped");
    let file = folder.join("95c8ceb4c26f1503856cf27d1ec7551b614d85e7.kernel");
    fs::create_dir(&folder).unwrap();
    fs::write(&file, entry).unwrap();
    for path in [&folder, &file] {
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }
    let target: Target = "sm_35".parse()?;
    assert_eq!(Cache::new(&folder).get(&source(), &target)?.map(code).unwrap(), "sm_35 by 12.0.0");
    let run = || {
        let mut command = machine.rerun(&["toolkit"]);
        command.env("HIP_RT_KERNEL_PATH", &folder);
        compiled(command, "sm_35")
    };
    assert_eq!(run(), ["sm_35 by 12.0.0"]);
    machine.install_nvrtc("toolkit", [12, 4, 0], "35");
    assert_eq!(run(), ["sm_35 by 12.4.0"]);
    Ok(())
}
