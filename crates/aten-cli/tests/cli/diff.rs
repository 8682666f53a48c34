//! `aten diff`.

use aten::pt::{self, Value};
use aten::{Complex, Device, ScalarType, Tensor, npy};

use crate::{Folder, has, vector};

/// Compares two tensors, which must give this status.
#[track_caller]
fn compare(status: i32, a: Tensor, b: Tensor, flags: &str) -> String {
    let folder = Folder::new();
    pt::save(folder.path("a.pt"), [("x", a)]).unwrap();
    pt::save(folder.path("b.pt"), [("x", b)]).unwrap();
    folder.ends(status, &format!("diff a.pt b.pt {flags}")).out
}

#[test]
fn the_status_is_that_of_diff() {
    let folder = Folder::new();
    let one = || vector(&[1.0_f32]);
    folder.save("a", [("dtype", one()), ("old", one()), ("same", one()), ("sizes", one())]);
    let (double, long) = (vector(&[1.0_f64]), vector(&[1.0_f32, 1.0]));
    folder.save("b", [("dtype", double), ("new", one()), ("same", one()), ("sizes", long)]);
    assert_eq!(folder.ok("diff a a"), "4 tensors compared: no differences\n");
    let expected = "\
old: only in a
new: only in b
dtype: the dtypes are float32 and float64
sizes: the sizes are [1] and [2]
3 tensors compared: 4 differences
";
    assert_eq!(folder.ends(1, "diff a b").out, expected);
    has(&folder.ends(1, "diff a b --ignore-dtype --ignore-missing").out, &[": 1 difference"]);
    folder.fails(2, "diff a absent", "absent: No such file");
}

#[test]
fn the_worst_element_is_found_wherever_it_is() {
    let a = aten::ones([3, 30_000], Device::CPU).unwrap();
    let b = aten::ones([30_000, 3], Device::CPU).unwrap().t().unwrap();
    b.select(0, 0).unwrap().select(0, 5).unwrap().fill_(1.1).unwrap();
    b.select(0, 2).unwrap().select(0, 29_999).unwrap().fill_(4).unwrap();
    let report = "x: differs in 2 of 90,000 elements, most at [2, 29999] with 1.0 and 4.0; \
                  the relative error is 1.0e-2";
    has(&compare(1, a, b, ""), &[report]);
}

#[test]
fn tolerances_are_relative_to_the_second_file() {
    for (status, flags) in [
        (1, ""),
        (0, "--rtol 0.5"),
        (1, "--rtol 0.49"),
        (0, "--atol 1"),
        (0, "--atol 0.5 --rtol 0.25"),
        (1, "--atol 0.9"),
        (0, "--norm 0.11"),
        (1, "--norm 0.09"),
    ] {
        let text = compare(status, vector(&[1.0, 10.0]), vector(&[2.0, 10.0]), flags);
        has(&text, &["relative error is 9.8e-2"]);
    }
}

#[test]
fn no_tolerance_hides_nan_or_infinity() {
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    for flags in ["--atol 1e300 --rtol 1e300", "--norm 1e300"] {
        compare(0, vector(&[nan, infinity, 0.0, 1.0]), vector(&[-nan, infinity, -0.0, 2.0]), flags);
        for [a, b] in [[nan, 1e300], [1.0, nan], [1.0, infinity], [infinity, -infinity]] {
            compare(1, vector(&[a]), vector(&[b]), flags);
        }
    }
    compare(0, vector(&[nan, 0.0]), vector(&[nan, -0.0]), "");
}

#[test]
fn no_difference_is_rounded_away() {
    compare(1, vector(&[i64::MAX]), vector(&[i64::MAX - 1]), "");
    compare(1, vector(&[u64::MAX]), vector(&[-1_i64]), "--ignore-dtype");
    compare(1, vector(&[(1_i64 << 53) + 1]), vector(&[2_f64.powi(53)]), "--ignore-dtype");
    compare(1, vector(&[true, false]), vector(&[true, true]), "");
    compare(1, vector(&[Complex::new(1.0_f32, 2.0)]), vector(&[Complex::new(1.0_f32, 3.0)]), "");
    for scale in [1e-200, 1e200] {
        has(&compare(1, vector(&[scale]), vector(&[2.0 * scale]), "--norm 0.4"), &["5.0e-1"]);
    }
    let small = |x: f32| vector(&[x]).to(ScalarType::Float8E5m2).unwrap().squeeze(0).unwrap();
    has(&compare(1, small(1.0), small(2.0), ""), &["most at [] with 1.0 and 2.0"]);
}

#[test]
fn every_dtype_can_be_compared() {
    let folder = Folder::new();
    for (name, last) in [("a.pt", 2_u8), ("b.pt", 4)] {
        let cast = |&dtype: &ScalarType| (dtype.name(), vector(&[1, last]).to(dtype).unwrap());
        pt::save(folder.path(name), ScalarType::ALL.iter().map(cast)).unwrap();
    }
    has(&folder.ok("diff a.pt a.pt"), &["no differences"]);
    // As bools, the two are equal.
    let report = folder.ends(1, "diff a.pt b.pt").out;
    assert_eq!(report.matches("most at [1]").count(), ScalarType::ALL.len() - 1, "{report}");
    folder.ok("inspect a.pt --values");
    folder.ok("convert a.pt c.pt --dtype float8_e4m3fn");
}

#[test]
fn a_lone_array_is_compared_with_the_other_files_only_tensor() {
    let folder = Folder::new();
    npy::save(folder.path("a.npy"), &vector(&[1, 2])).unwrap();
    folder.save("b", [("weight", vector(&[1, 2]))]);
    has(&folder.ok("diff a.npy b"), &["1 tensor compared: no differences"]);
}

#[test]
fn other_values_count_between_checkpoints_and_are_otherwise_reported() {
    let folder = Folder::new();
    for (name, step) in [("a.pt", 1), ("b.pt", 2)] {
        let checkpoint = Value::dict([("x", Value::from(vector(&[1]))), ("step", step.into())]);
        pt::save_value(folder.path(name), &checkpoint).unwrap();
    }
    has(&folder.ends(1, "diff a.pt b.pt").out, &["step: the values are 1 and 2"]);
    folder.save("c", [("x", vector(&[1]))]);
    assert_eq!(folder.ends(0, "diff a.pt c").err, "warning: not compared: step\n");

    fixture!(folder, "export/programs/language.pt2");
    folder.ends(0, "convert language.pt2 state.safetensors");
    has(&folder.ends(0, "diff language.pt2 state.safetensors").err, &["compared: places, scale"]);
}
