//! Whatever has happened to a cache, a run gets the right kernel.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::ExitStatusExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use hip_rt::{
    Result,
    compile::{Cache, Source, Target},
};
use tempfile::TempDir;

use crate::{
    assert_mentions,
    compiling::{answer, answering},
    is_rerun, printed_by, rerun,
};

/// In a rerun, prints the answer of the kernel for `ANSWER`, or why there is none.
fn serve() -> bool {
    if is_rerun() {
        println!("{:?}", answer(&answering("", &env::var("ANSWER").unwrap())));
    }
    is_rerun()
}

fn asking(cache: &Path, answer: i32) -> Command {
    let mut command = rerun();
    command.env("HIP_RT_CACHE_DIR", cache).env("ANSWER", answer.to_string());
    command
}

#[track_caller]
fn assert_answers(cache: &Path, answer: i32) {
    assert_mentions(&printed_by(&mut asking(cache, answer)), &[&format!("Ok({answer})")]);
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// A folder that does not exist yet, inside one that cleans up.
fn new_folder() -> (TempDir, PathBuf) {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("kernels");
    (parent, folder)
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_good_entry_is_used_and_a_damaged_one_replaced() {
    if serve() {
        return;
    }
    let ((_parent, cache), (_other_parent, other)) = (new_folder(), new_folder());
    assert_answers(&cache, 1);
    let entry = entries(&cache).pop().unwrap();
    let (inode, good) = (fs::metadata(&entry).unwrap().ino(), fs::read(&entry).unwrap());
    assert_answers(&cache, 1);
    assert_eq!(fs::metadata(&entry).unwrap().ino(), inode);

    assert_answers(&other, 2);
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for damaged in
        [vec![], good[..good.len() / 2].to_vec(), flipped, fs::read(&entries(&other)[0]).unwrap()]
    {
        fs::write(&entry, &damaged).unwrap();
        assert_answers(&cache, 1);
        assert_ne!(fs::read(&entry).unwrap(), damaged);
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_passed_over() {
    if serve() {
        return;
    }
    let (_parent, cache) = new_folder();
    fs::write(&cache, "a file, where the folder should be").unwrap();
    assert_answers(&cache, 1);
    fs::remove_file(&cache).unwrap();
    fs::create_dir(&cache).unwrap();
    set_mode(&cache, 0o555);
    assert_answers(&cache, 1);
}

/// A file size limit fails a write part-way, as a full disk does, or kills the process right there.
#[test]
fn a_write_that_is_cut_short_leaves_no_entry() {
    if is_rerun() {
        // Only now, so that the compiler has no limit.
        let (source, target) = (answering("", "7"), Target::EMULATED);
        source.compile(&target).unwrap();
        let limit = libc::rlimit { rlim_cur: 1000, rlim_max: 1000 };
        // SAFETY: the limits are valid, and ignoring a signal installs no handler.
        unsafe {
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            if env::var_os("SURVIVE").is_some() {
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            }
        }
        let cache = Cache::new(env::var_os("CUT_SHORT").unwrap());
        return println!("{}", cache.insert(&source, &target).unwrap_err());
    }
    let ((_parent, own), (_other_parent, folder)) = (new_folder(), new_folder());
    let mut command = asking(&own, 7);
    command.env("CUT_SHORT", &folder);
    assert_eq!(command.output().unwrap().status.signal(), Some(libc::SIGXFSZ));
    assert_mentions(&printed_by(command.env("SURVIVE", "1")), &["cannot store a kernel"]);
    let (cache, source) = (Cache::new(folder), answering("", "7"));
    assert!(cache.get(&source, &Target::EMULATED).unwrap().is_none());
    cache.insert(&source, &Target::EMULATED).unwrap();
    assert!(cache.get(&source, &Target::EMULATED).unwrap().is_some());
}

#[test]
fn the_diagnosis_says_why_a_cache_is_passed_over() {
    if is_rerun() {
        return println!("{}", hip_rt::diagnose());
    }
    let (_parent, cache) = new_folder();
    let diagnosis = || printed_by(&mut asking(&cache, 0));
    assert_mentions(&diagnosis(), &[&format!("cache       {}", cache.display())]);
    set_mode(&cache, 0o777);
    assert_mentions(&diagnosis(), &["can be written by other users (chmod go-w it)"]);
    assert!(entries(&cache).is_empty());
}

#[test]
fn processes_that_start_together_leave_one_entry() {
    if serve() {
        return;
    }
    let (_parent, cache) = new_folder();
    std::thread::scope(|scope| {
        for mut command in [(); 4].map(|()| asking(&cache, 3)) {
            scope.spawn(move || assert_mentions(&printed_by(&mut command), &["Ok(3)"]));
        }
    });
    assert_eq!(entries(&cache).len(), 1);
}

#[test]
fn a_shipped_folder_needs_no_compiler_unless_others_can_write_it() {
    if serve() {
        return;
    }
    let ((_parent, shipped), (_other_parent, cache)) = (new_folder(), new_folder());
    Cache::new(&shipped).insert(&answering("", "4"), &Target::EMULATED).unwrap();
    let path = env::join_paths([&cache, &shipped]).unwrap();
    let run = |answer| {
        printed_by(
            asking(&cache, answer).env("HIP_RT_KERNEL_PATH", &path).env("CXX", "no-such-compiler"),
        )
    };
    assert_mentions(&run(4), &["Ok(4)"]);
    assert_mentions(&run(5), &["needs a C++ compiler"]);
    for (path, open, closed) in [(&shipped, 0o777, 0o755), (&entries(&shipped)[0], 0o664, 0o644)] {
        set_mode(path, open);
        assert_mentions(&run(4), &["needs a C++ compiler", "can be written by other users"]);
        set_mode(path, closed);
    }
}

#[test]
fn every_part_of_a_source_is_in_its_key() -> Result<()> {
    let (_parent, folder) = new_folder();
    let (cache, source) = (Cache::new(folder), answering("", "1").with_header("a.h", "bc"));
    cache.insert(&source, &Target::EMULATED)?;
    assert!(cache.get(&source, &Target::EMULATED)?.is_some());
    assert!(cache.get(&source, &"sm_90".parse()?)?.is_none());
    let changes: [fn(Source) -> Source; 6] = [
        |source| source.with_define("A", ""),
        |source| source.with_header("a.h", "b"),
        |source| source.with_flag("-O1"),
        |source| source.with_instance("answer"),
        |_| answering("", "2").with_header("a.h", "bc"),
        |_| answering("", "1").with_header("a.hb", "c"),
    ];
    for change in changes {
        assert!(cache.get(&change(source.clone()), &Target::EMULATED)?.is_none());
    }
    Ok(())
}

#[test]
fn a_header_on_disk_is_never_stale() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let source = answering("#include <value.h>", "VALUE")
        .with_flag(format!("-I{}", folder.path().display()));
    for value in [1, 2] {
        fs::write(folder.path().join("value.h"), format!("#define VALUE {value}")).unwrap();
        assert_eq!(answer(&source)?, value);
    }
    Ok(())
}
