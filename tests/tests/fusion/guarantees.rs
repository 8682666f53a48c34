//! The promises of a captured graph, where compiling could break them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use aten::cuda::{self, Graph, Kernels, Launcher, Stream};
use aten::{ErrorKind, Result, ScalarType, Tensor};

use super::{agrees, floats, ops};

/// `2 * x`, by a kernel that finds `x` through an address in a struct, or through its own argument.
fn doubled(x: &Tensor, by_address: bool) -> Result<Tensor> {
    const SOURCE: &str = r#"extern "C" __global__ void twice(float* out, const float* x) { out[threadIdx.x] = 2 * x[threadIdx.x]; }"#;
    static TWICE: Kernels = Kernels::new("twice.hip", SOURCE, &["twice"]);
    let (gpu, out) = (Launcher::new("twice", x.device())?, aten::empty(x.sizes(), x.options())?);
    let mut launch = gpu.launch(gpu.kernel(&TWICE, "twice", x.dtype())?, 1, x.numel() as u32);
    launch.writes(&out);
    _ = if by_address { launch.also_reads(x).arg(x.data_ptr().addr()) } else { launch.reads(x) };
    // SAFETY: both tensors are contiguous, with a float for each thread.
    unsafe { launch.run()? };
    drop(launch);
    Ok(out)
}

#[test]
fn a_user_s_kernel_stays_a_node_and_finds_its_tensors_either_way() -> Result<()> {
    let x = floats(&[8], 1)?;
    for by_address in [false, true] {
        let report = agrees(0.0, || {
            doubled(&x, false)?;
            Ok(vec![doubled(&x.neg()?, by_address)?.neg()?])
        })?;
        assert_eq!(
            ops(&report).concat().iter().filter(|&&op| op == "twice").count(),
            2,
            "{report}"
        );
    }
    Ok(())
}

#[test]
fn an_address_that_was_asked_for_stays_the_tensor_s() -> Result<()> {
    let x = floats(&[8], 1)?;
    let (graph, (y, address)) = Graph::compile(|| {
        let y = x.neg()?;
        // SAFETY: the alias has the same elements, and the graph holds their memory.
        let alias = unsafe { aten::from_blob(y.data_ptr(), [8], y.options())? };
        alias.neg_()?;
        Ok((y.neg_()?.clone(), y.data_ptr().addr()))
    })?;
    graph.replay()?;
    assert_eq!((y.to_vec::<f32>()?, y.data_ptr().addr()), (x.neg()?.to_vec()?, address));
    Ok(())
}

#[test]
fn a_host_function_still_runs_between_the_ops_around_it() -> Result<()> {
    let (x, seen) = (floats(&[1], 1)?.fill_(1)?.clone(), Arc::new(AtomicUsize::new(0)));
    let host = aten::zeros([1], ScalarType::Float)?.pin_memory()?;
    let (address, inside) = (host.data_ptr().expose_provenance(), seen.clone());
    let download = || host.copy_with_(&x, aten::CopyOptions::new().with_non_blocking(true));
    let (graph, ()) = Graph::compile(|| {
        x.add_(1)?;
        download()?;
        let read = move || {
            // SAFETY: the graph holds the pinned float, and the stream's order keeps the copies away.
            let value = unsafe { *std::ptr::with_exposed_provenance::<f32>(address) };
            inside.store(value as usize, SeqCst);
        };
        cuda::current_stream(None)?.as_hip().host_function(read)?;
        x.add_(1)?;
        download().map(drop)
    })?;
    graph.replay()?;
    assert_eq!((host.item::<f32>()?, seen.load(SeqCst)), (3.0, 2));
    Ok(())
}

#[test]
fn a_bad_index_is_an_error_of_its_op_even_if_its_result_is_dead() -> Result<()> {
    let (table, index) = (floats(&[4, 8], 1)?, aten::full([2], 3, aten_tests::gpu())?);
    let (used, y) = Graph::compile(|| aten::embedding(&table, &index)?.neg())?;
    let (dead, ()) = Graph::compile(|| aten::embedding(&table, &index).map(drop))?;
    index.fill_(4)?;
    used.replay()?;
    let message = y.to_vec::<f32>().unwrap_err().to_string();
    assert!(
        message.contains("embedding") && message.contains("index 4 is out of range for size 4"),
        "{message}"
    );
    dead.replay()?;
    assert!(cuda::synchronize(None).is_err());

    index.fill_(3)?;
    used.replay()?;
    assert_eq!(y.select(0, 1)?.to_vec::<f32>()?, table.select(0, 3)?.neg()?.to_vec::<f32>()?);
    Ok(())
}

#[test]
fn results_have_no_values_before_a_replay_and_outlive_the_graph() -> Result<()> {
    let x = floats(&[8], 1)?;
    let mut escaped = None;
    let (graph, ()) = Graph::compile(|| x.neg().map(|y| escaped = Some(y)))?;
    let y = escaped.unwrap();
    assert!(y.to_vec::<f32>().is_err());
    let (second, z) = Graph::compile(|| y.neg())?;
    assert!(second.replay().is_err());
    graph.replay()?;
    second.replay()?;
    drop((graph, second, y));
    assert_eq!(z.to_vec::<f32>()?, x.to_vec::<f32>()?);
    Ok(())
}

#[test]
fn a_failure_leaves_memory_as_it_was_and_what_is_never_written_takes_none() {
    aten_tests::isolated(|| {
        let x = floats(&[8], 1)?;
        let in_use = || {
            cuda::synchronize(None).and_then(|()| Ok(cuda::memory_stats(None)?.allocation.current))
        };
        let (before, huge) = (in_use()?, || aten::zeros([1 << 42], x.options()));
        assert_eq!(Graph::compile(huge).unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_eq!(Graph::compile(|| x.neg()?.item::<f32>()).unwrap_err().kind(), ErrorKind::Shape);
        assert_eq!(
            Graph::compile(|| x.neg()?.to_vec::<f32>()).unwrap_err().kind(),
            ErrorKind::Capture
        );
        assert_eq!(in_use()?, before);

        let (graph, y) =
            Graph::compile(|| &x + aten::ones([1 << 36], x.options())?.narrow(0, 9, 8)?)?;
        graph.replay()?;
        assert_eq!(y.to_vec::<f32>()?, (&x + 1)?.to_vec::<f32>()?);
        Ok::<_, aten::Error>(())
    });
}

#[test]
fn checking_mode_reports_a_race_between_branches_and_nothing_else() {
    aten_tests::isolated(|| {
        let (x, fork) = (floats(&[8, 8], 1)?, Stream::new()?);
        cuda::set_checking(true)?;
        let work = |is_joined: bool| {
            let main = cuda::current_stream(None)?;
            fork.wait_stream(&main)?;
            let y = fork.scope(|| x.matmul(&x))?;
            if is_joined {
                main.wait_stream(&fork)?;
            }
            y.matmul(&x)?.matmul(&x)
        };
        assert!(Graph::compile(|| work(false)).unwrap_err().to_string().contains("race"));
        let (graph, _y) = Graph::compile(|| work(true))?;
        graph.replay()
    });
}
