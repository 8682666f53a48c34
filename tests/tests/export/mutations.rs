//! Seeded changes to sound files, none of which may panic. `fuzz/` does the same at length.

use std::fs;

use aten::Device;
use aten_export::{Archive, LoadOptions, Program};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::support::{GRAPH, Members, WEIGHTS, file, path, with_demo_ops};

/// No `while_loop` is among them, since a change could make it endless.
const PROGRAMS: [&str; 10] = [
    "nested",
    "sizes",
    "cache.core",
    "views",
    "branch",
    "rows",
    "regions",
    "wrappers",
    "custom.core",
    "language",
];

/// The number of changed files of each kind. `ATEN_MUTATIONS` sets another, for a longer search.
fn count() -> usize {
    std::env::var("ATEN_MUTATIONS").map_or(400, |count| count.parse().unwrap())
}

/// Returns whether the file loaded.
fn exercise(bytes: &[u8]) -> bool {
    let file = file(bytes);
    let options = with_demo_ops(LoadOptions::new().with_trainable(true));
    match Program::load_with(&file, Device::CPU, options) {
        Ok(program) => _ = program.sample_inputs().and_then(|inputs| program.call(inputs)),
        Err(error) => {
            assert!(error.to_string().contains(file.path().to_str().unwrap()), "{error}");
            _ = Archive::open(&file).map(|archive| (archive.ops(), archive.unknown_ops()));
            return false;
        }
    }
    true
}

/// The way to each value in a document.
fn pointers(json: &Json, path: &str, all: &mut Vec<String>) {
    all.push(path.into());
    match json {
        Json::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(at, item)| pointers(item, &format!("{path}/{at}"), all));
        }
        Json::Object(fields) => {
            // Most of a file describes values in ways that are not read.
            let read = fields.iter().filter(|(key, _)| {
                !(matches!(key.as_str(), "metadata" | "device")
                    || (path.contains("tensor_values/") && *key != "sizes"))
            });
            read.for_each(|(key, item)| pointers(item, &format!("{path}/{key}"), all));
        }
        _ => {}
    }
}

#[test]
fn changed_documents() {
    let (mut rng, mut loaded) = (Rng::with_seed(1), 0);
    for name in PROGRAMS {
        let members = Members::of(name);
        let documents = [GRAPH, GRAPH, GRAPH, WEIGHTS].map(|member| {
            let (json, mut all) = (serde_json::from_str(members.text(member)).unwrap(), Vec::new());
            pointers(&json, "", &mut all);
            (member, json, all)
        });
        for _ in 0..count() / PROGRAMS.len() {
            let (member, original, all) = rng.choice(&documents).unwrap();
            let (mut json, pointer) = (Json::clone(original), rng.choice(all).unwrap());
            // What stands under the same key elsewhere most often passes for this value.
            let key = |pointer: &str| {
                pointer.rsplit('/').find(|part| part.parse::<u32>().is_err()).map(String::from)
            };
            let twins = Vec::from_iter(all.iter().filter(|other| key(other) == key(pointer)));
            let twin = original.pointer(rng.choice(twins).unwrap()).unwrap().clone();
            match (json.pointer_mut(pointer).unwrap(), rng.u8(0..3)) {
                (Json::Array(items), 0) if !items.is_empty() => {
                    _ = items.remove(rng.usize(..items.len()))
                }
                (Json::Array(items), 1) => items.extend(items.last().cloned()),
                (value @ Json::Number(_), 0 | 1) => {
                    *value = json!(rng.choice([-1, 0, 1, 2, 7, i64::MAX, i64::MIN]))
                }
                (Json::String(text), 0) => {
                    *text = text.chars().take(rng.usize(..=text.len())).collect()
                }
                (value, _) => *value = twin,
            }
            loaded +=
                usize::from(exercise(&members.clone().with(member, json.to_string()).zipped()));
        }
    }
    assert!((count() / 10..count() * 9 / 10).contains(&loaded), "{loaded} loaded");
}

#[test]
fn changed_archives() {
    let (mut rng, whole, mut loaded) = (Rng::with_seed(2), fs::read(path("branch")).unwrap(), 0);
    for _ in 0..count() {
        let mut bytes = whole.clone();
        // The directory is at the end.
        let start = if rng.bool() { 0 } else { bytes.len() - 800 };
        let at = rng.usize(start..bytes.len() - 4);
        bytes[at..at + rng.usize(1..=4)].fill(rng.choice([0, 1, 0x7f, 0xff]).unwrap());
        loaded += usize::from(exercise(&bytes));
    }
    assert!((1..count()).contains(&loaded), "{loaded} loaded");
}
