//! `aten bench`.

use serde_json::{Value, json};

use crate::{Folder, has};

fn measured(folder: &Folder, flags: &str) -> Value {
    serde_json::from_str(&folder.ok(&format!("bench {flags} --json"))).unwrap()
}

#[test]
fn it_times_eager_and_graphed_calls_and_ranks_the_ops() {
    let folder = Folder::new();
    fixture!(folder, "export/programs/language.pt2");
    let report = measured(&folder, "language.pt2 --seconds 0 --top 3");
    assert_eq!(report["device"], "cuda");
    assert_eq!(report["inputs"][0], json!({"name": "ids", "dtype": "int64", "sizes": [2, 5]}));
    for times in [&report["eager"], &report["graphed"]] {
        let spread = ["p10_us", "median_us", "p90_us"].map(|key| times[key].as_f64().unwrap());
        assert!(spread[0] > 0.0 && spread.is_sorted() && times["calls"] == 3, "{times}");
    }
    let ops = report["ops"].as_array().unwrap().iter().rev();
    let times = Vec::from_iter(ops.map(|op| op["time_us"].as_f64().unwrap()));
    assert!(times.len() == 3 && times.is_sorted(), "{report}");

    let text = folder.ok("bench language.pt2 --device cpu --seconds 0.01 --top 99");
    has(&text, &["on cpu", "ids int64 [2, 5]", "eager", "graphs need a GPU", "embedding 1 call"]);
}

#[test]
fn a_model_that_cannot_be_captured_is_still_timed() {
    let folder = Folder::new();
    fixture!(folder, "export/programs/branch.pt2");
    let report = measured(&folder, "branch.pt2 --device cuda --seconds 0 --top 0");
    assert!(report["eager"]["median_us"].is_f64() && report["graphed"].is_null(), "{report}");
    assert!(report["why_not_graphed"].is_string(), "{report}");
}

#[test]
fn a_cache_does_not_fill_up() {
    let folder = Folder::new();
    fixture!(folder, "export/programs/cache.pt2");
    // It has room for four calls, and the first, the timed and the profiled ones are seven.
    assert_eq!(measured(&folder, "cache.pt2 --device cpu --seconds 0")["eager"]["calls"], 3);
}
