//! Sources, targets, objects and the compilers' errors.

use hip_rt::{
    ErrorCode, Launch, Result,
    compile::{Object, Source, Target},
};

use crate::{assert_mentions, emulation, is_rerun, language, open, printed_by, rerun};

/// What `source`'s kernel `answer` writes.
pub(crate) fn answer(source: &Source) -> Result<i32> {
    let device = open(&emulation())?;
    let (stream, kernel, out) =
        (device.stream()?, device.compile(source)?.kernel("answer")?, device.alloc(1)?);
    // SAFETY: the kernel writes one element.
    unsafe { stream.launch(Launch::new(&kernel, 1, 1).writes(&out))? };
    Ok(stream.to_vec(&out)?[0])
}

pub(crate) fn answering(before: &str, expression: &str) -> Source {
    Source::new(
        "answer.hip",
        format!(
            "{before}\nextern \"C\" __global__ void answer(int* out) {{ *out = {expression}; }}"
        ),
    )
}

/// What every compiler must do alike.
fn check_compiler(target: &Target) -> Result<()> {
    let object = language::source().compile(target)?;
    assert_eq!(&object.bytes()[1..4], b"ELF");
    let symbol = object.lowered_name("maths::scale<float, 3>").unwrap();
    assert!(object.bytes().windows(symbol.len()).any(|bytes| bytes == symbol.as_bytes()));

    let nested =
        answering("#include \"a/one.h\"", "T(ONE)").with_header("a/one.h", "#include \"b/two.h\"");
    nested.with_header("b/two.h", "#define ONE 1").with_define("T", "short").compile(target)?;
    assert_eq!(answering("", "1").compile(target)?.log(), "");
    assert_mentions(answering("#warning mind this", "1").compile(target)?.log(), &["mind this"]);

    let error = answering("", "missing").with_define("A", "1").compile(target).unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidSource);
    assert_mentions(&error.message().replace('(', ":"), &["answer.hip:2", "missing"]);
    assert_mentions(
        answering("", "1").with_instance("absent<int>").compile(target).unwrap_err().message(),
        &["absent"],
    );
    assert_mentions(
        answering("", "1").with_flag("--no-such-flag").compile(target).unwrap_err().message(),
        &["no-such-flag"],
    );
    Ok(())
}

#[test]
fn the_host_compiler_does_what_all_do() -> Result<()> {
    check_compiler(&Target::EMULATED)
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_does_what_all_do() -> Result<()> {
    check_compiler(&"sm_75".parse()?)?;
    check_compiler(&"sm_90".parse()?)?;
    assert_mentions(answering("", "1").compile(&"sm_1".parse()?).unwrap_err().message(), &["sm_1"]);
    Ok(())
}

#[test]
#[ignore = "needs hiprtc"]
fn rocm_hiprtc_does_what_all_do() -> Result<()> {
    check_compiler(&"gfx90a:xnack-".parse()?)?;
    check_compiler(&"gfx942".parse()?)?;
    check_compiler(&"gfx1100".parse()?)?;
    let refusal = |name: &str| answering("", "1").compile(&name.parse()?);
    assert_mentions(refusal("gfx9999").unwrap_err().message(), &["gfx9999", "gfx90a"]);
    for name in ["gfx90a:nothing+", "gfx1100:xnack+", "gfx90a:", "gfx9-generic", "gfx90a:xnack"] {
        assert_mentions(refusal(name).unwrap_err().message(), &[name]);
    }
    Ok(())
}

#[test]
fn targets_parse_and_print() {
    for name in ["sm_90", "sm_90a", "gfx90a", "gfx942:sramecc+:xnack-", "emulated"] {
        assert_eq!(name.parse::<Target>().unwrap().to_string(), name);
    }
    for name in ["", "sm_", "sm90", "gfx", "sm_90 -O0", "cpu"] {
        assert_mentions(
            name.parse::<Target>().unwrap_err().message(),
            &["sm_90, gfx90a or emulated"],
        );
    }
}

#[test]
fn a_product_and_a_sum_are_not_fused() -> Result<()> {
    let source = answering("__device__ float x = 1 + 0x1p-12f;", "x * x - 1 == 0x1p-11f");
    assert_eq!(answer(&source)?, 1);
    Ok(())
}

#[test]
fn standard_headers_can_follow_the_prelude() -> Result<()> {
    let headers =
        ["cassert", "cfloat", "climits", "cstdint", "cstdio", "cstdlib", "cstring", "math.h"];
    let includes = headers.map(|header| format!("#include <{header}>\n")).concat();
    assert_eq!(
        answer(&answering(&includes, "std::sqrt(16.0f) + sqrt(9.0f) + abs(-1.5f) * 2"))?,
        10
    );
    Ok(())
}

#[test]
fn modules_do_not_share_what_they_name_alike() -> Result<()> {
    let source = |n| {
        answering(
            &format!("template <class T> __device__ T f() {{ static T x = {n}; return x++; }}"),
            "f<int>()",
        )
    };
    let _loaded = open(&emulation())?.compile(&source(1))?;
    assert_eq!([answer(&source(2))?, answer(&source(2))?], [2, 2]);
    Ok(())
}

#[test]
fn a_header_cannot_leave_the_source_or_replace_the_prelude() {
    for path in ["../x.h", "/x.h", "a//x.h", "", "hip_rt/prelude.h", "x\0.h"] {
        let error =
            answering("", "1").with_header(path, "").compile(&Target::EMULATED).unwrap_err();
        assert_eq!(error.code(), ErrorCode::InvalidValue, "{path:?}: {error}");
    }
}

#[test]
fn an_objects_bytes_load_again() -> Result<()> {
    let device = open(&emulation())?;
    let compiled = answering("", "1").compile(&Target::EMULATED)?;
    // SAFETY: the first are a whole object, and the loader refuses the others by their first word.
    let [whole, text] = [compiled.bytes(), &[b'x'; 100]]
        .map(|bytes| unsafe { Object::from_bytes(&Target::EMULATED, bytes) });
    assert_eq!(device.load(&whole)?.kernel("answer")?.parameter_sizes(), Some(&[8][..]));
    assert_eq!(device.load(&text).unwrap_err().code(), ErrorCode::InvalidImage);
    Ok(())
}

#[test]
fn a_missing_compiler_is_named_with_the_fix() {
    if is_rerun() {
        let error = answering("", "1").compile(&Target::EMULATED).unwrap_err();
        assert_eq!(error.code(), ErrorCode::SharedObjectInitFailed);
        return println!("{}", Target::EMULATED.compiler().unwrap_err());
    }
    assert_mentions(
        &printed_by(rerun().env("CXX", "no-such-compiler")),
        &["no-such-compiler", "set CXX"],
    );
}

#[test]
fn what_cannot_be_written_is_no_variable() -> Result<()> {
    let before = r#"extern "C" { extern __device__ const int fixed; __device__ const int fixed = 5; }
                    extern "C" __device__ __attribute__((noinline)) int twice(int x) { return 2 * x; }"#;
    let module = open(&emulation())?.compile(&answering(before, "twice(fixed)"))?;
    for name in ["fixed", "twice", "__hip_kernel_answer", "__hip_emulated_abi"] {
        assert_eq!(module.global(name).unwrap_err().code(), ErrorCode::NotFound, "{name}");
    }
    Ok(())
}
