//! Matrix products. The emulated device has no BLAS, and must say so; `cargo xtask test-amd`
//! runs these against a stand-in for hipBLAS.

use half::{bf16, f16};
use hip_rt::{
    BackendKind, CaptureMode, DataType, DeviceBuffer, ErrorCode, Gemm, Matrix, Result, Stream, Work,
};

use crate::{
    common::assert_mentions,
    support::{Gpu, fails},
};

/// Checks `outcome` on a device with a BLAS, and the refusal on the emulated one.
fn with_blas(gpu: &Gpu, outcome: impl FnOnce() -> Result<()>) -> Result<()> {
    let emulated = gpu.runtime().backend() == BackendKind::Emulated;
    assert_eq!(gpu.runtime().check_blas().is_err(), emulated);
    if emulated {
        assert_mentions(&fails(outcome(), ErrorCode::NotSupported), &["no BLAS"]);
        return Ok(());
    }
    outcome()
}

/// Multiplies two batches of small integers, which every type holds exactly, in every layout.
fn check_layouts<T>(stream: &Stream, data_type: DataType, from: fn(f32) -> T) -> Result<()>
where
    T: bytemuck::Pod + PartialEq + std::fmt::Debug,
{
    const ROOM: usize = 40;
    let values = |step: usize| Vec::from_iter((0..2 * ROOM).map(|at| (at * step % 7) as f32 - 3.0));
    let convert = |values: &[f32]| Vec::from_iter(values.iter().copied().map(from));
    let (a, b, c) = (values(2), values(3), values(5));
    let (a_buffer, b_buffer) = (stream.to_device(&convert(&a))?, stream.to_device(&convert(&b))?);
    for [m, n, k] in [[3, 4, 5], [1, 4, 5], [3, 1, 1], [3, 4, 0]] {
        for layout in 0..8 {
            let [sa, sb, sc] = [1, 2, 4].map(|bit| if layout & bit == 0 { [6, 1] } else { [1, 7] });
            let mut expected = c.clone();
            for (batch, i, j) in (0..2 * m * n).map(|at| (at / (m * n), at / n % m, at % n)) {
                // `b` is the same for the whole batch.
                let term = |l| a[batch * ROOM + i * sa[0] + l * sa[1]] * b[l * sb[0] + j * sb[1]];
                let cell = &mut expected[batch * ROOM + i * sc[0] + j * sc[1]];
                *cell = 2.0 * (0..k).map(term).sum::<f32>() - *cell;
            }
            let out = stream.to_device(&convert(&c))?;
            let batched = |buffer, strides| Matrix::new(buffer, strides).with_batch_stride(ROOM);
            let gemm = Gemm::new(
                data_type,
                [m, n, k],
                batched(&a_buffer, sa),
                Matrix::new(&b_buffer, sb),
                batched(&out, sc),
            );
            stream.gemm(&gemm.with_batch(2).with_scale(2.0, -1.0))?;
            assert_eq!(
                stream.to_vec(&out)?,
                convert(&expected),
                "{m} × {n} × {k}, layout {layout}"
            );
        }
    }
    Ok(())
}

#[test]
fn every_type_and_layout_gives_the_product() -> Result<()> {
    let gpu = Gpu::new()?;
    let stream = gpu.stream()?;
    with_blas(&gpu, || {
        check_layouts(&stream, DataType::F32, f32::from)?;
        check_layouts(&stream, DataType::F64, f64::from)?;
        check_layouts(&stream, DataType::F16, f16::from_f32)?;
        check_layouts(&stream, DataType::BF16, bf16::from_f32)
    })
}

fn product<'a>(
    a: &'a DeviceBuffer<f32>,
    b: &'a DeviceBuffer<f32>,
    c: &'a DeviceBuffer<f32>,
) -> Gemm<'a> {
    let [a, b, c] = [a, b, c].map(|buffer| Matrix::new(buffer, [2, 1]));
    Gemm::new(DataType::F32, [2, 2, 2], a, b, c)
}

#[test]
fn products_are_captured_in_parallel_branches() -> Result<()> {
    let gpu = Gpu::new()?;
    let (main, side) = (gpu.stream()?, gpu.stream()?);
    let x = main.to_device(&[1.0, 1.0, 0.0, 1.0])?;
    let [left, right, out] = [gpu.alloc(4)?, gpu.alloc(4)?, gpu.alloc(4)?];
    with_blas(&gpu, || {
        let (graph, ()) = main.capture(CaptureMode::Global, || {
            side.wait_stream(&main)?;
            main.gemm(&product(&x, &x, &left))?;
            side.submit(&Work::gemm(&product(&x, &x, &right))?)?;
            main.wait_stream(&side)?;
            main.gemm(&product(&left, &right, &out))?;
            main.copy(&x, &out)
        })?;
        let ready = graph.instantiate()?;
        (0..2).try_for_each(|_| side.launch_graph(&ready))?;
        assert_eq!(main.to_vec(&x)?, [1.0, 16.0, 0.0, 1.0]);
        Ok(())
    })
}

#[test]
fn matrices_that_a_blas_cannot_take_are_refused() -> Result<()> {
    let gpu = Gpu::new()?;
    let (buffer, pinned) = (gpu.alloc::<f32>(16)?, gpu.alloc_pinned::<f32>(4)?);
    let dense = Matrix::new(&buffer, [2, 1]);
    let apart = Matrix::new(buffer.slice(4..)?, [2, 1]);
    let with = |a, c| Gemm::new(DataType::F32, [2, 2, 2], a, dense, c);
    let sparse = with(Matrix::new(&buffer, [4, 2]), dense);
    assert!(with(dense, dense).is_supported() && !sparse.is_supported());
    for (gemm, why) in [
        (sparse, "cannot take these sizes and strides"),
        (with(dense, Matrix::new(&buffer, [1, 1])), "cannot take these sizes and strides"),
        (with(Matrix::new(buffer.slice(13..)?, [2, 1]), dense), "matrix a runs past its 12 bytes"),
        (with(dense, dense.with_batch_stride(usize::MAX)).with_batch(3), "matrix c runs past"),
        (with(Matrix::new(buffer.memory().span().slice(2..)?, [2, 1]), dense), "not aligned"),
        (with(dense, Matrix::new(&pinned, [2, 1])), "not on a device"),
        (with(apart, dense), "overlaps a, b or itself"),
        (with(apart, apart), "overlaps a, b or itself"),
        (with(dense, apart.with_batch_stride(3)).with_batch(2), "overlaps a, b or itself"),
    ] {
        assert_mentions(&fails(Work::gemm(&gemm), ErrorCode::InvalidValue), &[why]);
    }
    Ok(())
}
