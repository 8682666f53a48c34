//! The graphs that cuDNN is given for attention, and the problems that it is spared.

use hip_rt::{
    Access, BackendKind, Config, Device, ErrorCode, Label, Result, Runtime,
    routine::{Attention, Number, Pass, Routine},
};

use super::{Machine, events};
use crate::{
    common::{assert_mentions, is_rerun},
    support::fails,
};

/// Three queries that follow two cached keys, with a window of four.
const CACHED: Attention = Attention {
    number: Number::BF16,
    pass: Pass::Forward,
    batch: 1,
    heads: [2, 1],
    lengths: [3, 5],
    widths: [8, 8],
    strides: [[80, 40, 8]; 8],
    mask: None,
    diagonal: Some(2),
    window: Some(4),
    scale_bits: 0.5_f32.to_bits(),
};

/// What cuDNN 9.`minor` runs in a rerun, on an H100, an A100 and a B200.
fn runs(minor: u32) -> Vec<String> {
    let (machine, version) = (Machine::new(), format!("-DMINOR={minor}"));
    machine.install_driver(13_000);
    machine.install("cuda", "libcudnn.so.9", include_str!("cudnn.cpp"), &["-std=c++17", &version]);
    let events = events(machine.rerun(&["cuda"]).env("STAND_IN_GPUS", "90 80 100"));
    events.iter().filter_map(|event| Some(event.strip_prefix("cuDNN runs ")?.to_owned())).collect()
}

fn runtime() -> Result<Runtime> {
    Runtime::new(&Config::new().with_backend(BackendKind::Nvidia))
}

#[track_caller]
fn assert_refused(device: &Device, attention: Attention, why: &str) {
    let plan = device.plan(&Routine::Attention(attention));
    assert_mentions(&fails(plan, ErrorCode::NotSupported), &[why]);
}

/// These are the graphs of NVIDIA's front end, release 1.18. See Note [Attention's graph is a pattern].
#[test]
fn attention_keeps_to_the_pattern() -> Result<()> {
    if !is_rerun() {
        let forward = "matmul mul(0.5) \
            index:int index:int add(5):int sub(3):int ge:bool select(-inf) \
            index index add(2) gt:bool select(-inf) \
            reduce sub exp reduce log add div:bf16 matmul:bf16";
        let backward = "mul reduce mul(1) matmul mul(0.5) \
            index:int index:int lt(3):bool lt(5):bool and:bool select(-inf) sub \
            index:int index:int add(5):int sub(3):int ge:bool select(-inf) \
            index:int index:int add(4):int sub(5):int add(3):int gt:bool select(-inf) \
            exp t:bf16 matmul:bf16 reduce:bf16 matmul sub mul mul(0.5) \
            t:bf16 matmul:bf16 reduce:bf16 t matmul copy:bf16";
        assert_eq!(runs(14), [forward, backward]);
        return Ok(());
    }
    let device = runtime()?.device(0)?;
    let (stream, memory) = (device.stream()?, device.alloc::<u8>(4096)?);
    for (pass, operands) in [(Pass::Forward, 4), (Pass::Backward, 9)] {
        let plan = device.plan(&Routine::Attention(Attention { pass, ..CACHED }))?;
        let operands = (0..operands).map(|at| memory.slice(256 * at..256 * (at + 1)));
        let operands = operands.map(|span| span.map(Access::write)).collect::<Result<Vec<_>>>()?;
        let workspace = Some(memory.slice(2560..)?);
        // SAFETY: each operand has room, and the stand-in touches none of them.
        unsafe { stream.run_routine(&plan, &operands, workspace, Label::new("attention")) }?;
    }
    stream.synchronize()
}

#[test]
fn attention_that_cudnn_might_get_wrong_is_refused() -> Result<()> {
    if !is_rerun() {
        runs(14);
        return Ok(());
    }
    let (runtime, plain) = (runtime()?, Attention { diagonal: None, window: None, ..CACHED });
    let (h100, wide) = (runtime.device(0)?, Attention { widths: [256, 8], ..plain });
    h100.plan(&Routine::Attention(wide))?;
    assert_refused(&runtime.device(1)?, plain, "sm_90");
    assert_refused(&runtime.device(2)?, wide, "up to 128");
    for (attention, why) in [
        (Attention { number: Number::F32, ..plain }, "F32"),
        (Attention { widths: [8, 12], ..plain }, "multiples of 8"),
        (Attention { lengths: [3, 1], ..plain }, "one query or key"),
        (Attention { strides: [[80, 1 << 30, 8]; 8], ..plain }, "too large"),
        (Attention { scale_bits: (-1_f32).to_bits(), ..plain }, "positive"),
        (Attention { diagonal: None, ..CACHED }, "hide"),
        (Attention { diagonal: Some(1), ..CACHED }, "hide"),
        (Attention { lengths: [5, 3], diagonal: Some(-2), ..plain }, "hide"),
        (Attention { lengths: [9, 5], diagonal: Some(0), ..CACHED }, "hide"),
        (Attention { mask: Some([0, 0, 5]), window: None, ..CACHED }, "hide"),
    ] {
        assert_refused(&h100, attention, why);
    }
    Ok(())
}

#[test]
fn an_old_cudnn_gets_no_attention() -> Result<()> {
    if !is_rerun() {
        runs(10);
        return Ok(());
    }
    assert_refused(&runtime()?.device(0)?, CACHED, "9.14");
    Ok(())
}
