//! The ops that a vendor's library may serve, on the GPU against the CPU. They hold with any libraries
//! or none.

use aten::ErrorKind::{Capture, Fault, InvalidArgument};
use aten::ScalarType::{
    BFloat16, ComplexDouble, Double, Float, Float8E4m3fn, Float8E5m2, Half, Int,
};
use aten::cuda::{self, Graph};
use aten::fft::{self, FftnOptions};
use aten::linalg::{self, LuOptions, SvdOptions};
use aten::{ConvOptions, Device, MemoryFormat, Result, ScalarType, ScaledMmOptions, Tensor};
use aten_tests::numbers::{assert_refused, random, tensor};
use aten_tests::{gpu, isolated_with};
use hip_rt::routine::{
    Axis, Convolution, Dense, Fourier, Job, Number, Routine, ScaledProduct, Side,
};

fn noise(sizes: &[i64], seed: u64, dtype: ScalarType) -> Result<Tensor> {
    let part = |seed| random(sizes, seed, dtype.to_real(), Device::CPU);
    if dtype.is_complex() { aten::complex(&part(seed), &part(seed + 100)) } else { Ok(part(seed)) }
}

/// Each result of `function` on the GPU is within `precision` of the CPU's greatest element.
#[track_caller]
fn agree<const N: usize>(
    precision: f64,
    inputs: [&Tensor; N],
    function: impl Fn([&Tensor; N]) -> Result<Vec<Tensor>>,
) -> Result<()> {
    let moved = inputs.map(|input| input.to(gpu()).unwrap());
    for (at, (got, expected)) in
        function(moved.each_ref())?.iter().zip(function(inputs)?).enumerate()
    {
        assert_eq!(
            (got.device(), got.dtype(), got.sizes()),
            (gpu(), expected.dtype(), expected.sizes())
        );
        let [got, expected] = [got, &expected].map(|x| x.to(Device::CPU)?.to(ComplexDouble));
        let (got, expected) = (got?, expected?);
        let [error, size] = [(got - &expected)?, expected].map(|x| x.abs()?.max()?.item::<f64>());
        let (error, size, sizes) = (error?, size?, inputs.map(Tensor::sizes));
        assert!(error <= precision * size, "result {at} for {sizes:?} is off by {error} in {size}");
    }
    Ok(())
}

fn direct([a, b]: [&Tensor; 2]) -> Result<Vec<Tensor>> {
    let ((factors, pivots), (reflectors, taus)) = (linalg::lu_factor(b)?, linalg::geqrf(b)?);
    let (sign, logarithm) = linalg::slogdet(a)?;
    let unpivoted = linalg::lu_factor_with(a, LuOptions::new().with_pivot(false))?.0;
    let solutions = [linalg::solve(a, b)?, linalg::solve_triangular(a, b, true)?];
    let others =
        [factors, pivots, reflectors, taus, sign, logarithm, unpivoted, linalg::cholesky(a)?];
    Ok(solutions.into_iter().chain(others).collect())
}

/// Matrices that are positive definite, and others with as many rows.
fn system(batch: i64, [m, n]: [i64; 2], dtype: ScalarType) -> Result<[Tensor; 2]> {
    let b = noise(&[batch, m, n], 1, dtype)?;
    Ok([(b.matmul(&b.adjoint()?)? + aten::eye(m, dtype))?, b])
}

#[test]
fn factorisations_agree_on_both_sides_of_each_threshold() -> Result<()> {
    for dtype in [Double, ComplexDouble] {
        for (batch, sizes) in
            [(3, [1, 1]), (2, [5, 19]), (1, [18, 7]), (2, [40, 35]), (1, [34, 50]), (1, [100, 3])]
        {
            agree(1e-11, system(batch, sizes, dtype)?.each_ref(), direct)?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU's speed"]
fn large_factorisations_agree() -> Result<()> {
    for dtype in [Double, ComplexDouble] {
        for (batch, sizes) in
            [(3000, [4, 3]), (40, [90, 70]), (2, [300, 140]), (10, [300, 333]), (1, [130, 400])]
        {
            let [a, b] = system(batch, sizes, dtype)?;
            agree(1e-10, [&a, &b], direct)?;
            for scale in [1.0, 1e-200, 1e200] {
                agree(1e-10, [&(&a * scale)?, &(&b * scale)?], |[a, b]| {
                    let (values, v) = linalg::eigh(a)?;
                    let (u, s, vh) =
                        linalg::svd_with(b, SvdOptions::new().with_full_matrices(false))?;
                    let (whole, _, _) = linalg::svd(b)?;
                    Ok(vec![
                        (&v * values.unsqueeze(-2))?.matmul(&v.adjoint()?)?,
                        (u * s.unsqueeze(-2))?.matmul(&vh)?,
                        whole.matmul(&whole.adjoint()?)?,
                        linalg::eigvalsh(a)?,
                        linalg::svdvals(b)?,
                    ])
                })?;
            }
        }
    }
    Ok(())
}

#[test]
fn a_large_bad_matrix_is_named() -> Result<()> {
    let a = aten::eye(130, Double)?.repeat([2, 1, 1])?;
    let with = |value: f64| {
        a.select(0, 1)?.select(0, 100)?.select(0, 100)?.fill_(value)?;
        a.to(gpu())
    };
    assert_refused(
        linalg::lu_factor(&with(0.0)?),
        InvalidArgument,
        "[1] is singular, as element 100",
    );
    for value in [-1.0, f64::NAN] {
        assert_eq!(linalg::cholesky_ex(&with(value)?)?.1.to_vec::<i32>()?, [0, 101]);
    }
    for result in [linalg::svdvals(&with(f64::NAN)?), linalg::eigvalsh(&with(f64::INFINITY)?)] {
        assert_refused(result, InvalidArgument, "batch element [1] has an infinity or a NaN");
    }
    Ok(())
}

#[test]
fn direct_factorisations_replay_and_report_a_bad_matrix_as_a_fault() {
    aten_tests::isolated(|| {
        let ([a, b], square) = (system(1, [34, 3], Double)?, [1, 34, 34]);
        let (held, b) = (aten::zeros(square, (Double, gpu()))?, b.to(gpu())?);
        let (graph, found) = Graph::capture(|| direct([&held, &b]))?;
        held.copy_(&a)?;
        graph.replay()?;
        for (got, expected) in found.iter().zip(direct([&held, &b])?) {
            assert!(got.to(Double)?.allclose(&expected.to(Double)?)?, "{got:?}");
        }
        held.zero_()?;
        graph.replay()?;
        assert_refused(cuda::synchronize(None).map_err(Into::into), Fault, "a matrix is singular");
        assert_refused(Graph::capture(|| linalg::svdvals(&held)).map(drop), Capture, "the host");

        let pivots = tensor(&[35.0; 34], &square[..2], Int, gpu());
        let solution = linalg::lu_solve(&held, &pivots, &b).and_then(|x| x.to_vec::<f64>());
        assert_refused(solution, Fault, "pivots outside its 34 rows");
        Result::<_>::Ok(())
    });
}

#[test]
fn transforms_agree() -> Result<()> {
    for (dtype, precision) in [(Float, 1e-5), (Double, 1e-13)] {
        for (sizes, dims) in [
            (&[3, 127][..], &[1][..]),
            (&[1, 4, 1], &[0, 2]),
            (&[6, 2, 5], &[2, 0]),
            (&[2, 3, 4, 2, 5], &[4, 0, 1, 3, 2]),
        ] {
            let (x, z) = (noise(sizes, 1, dtype)?, noise(sizes, 2, dtype.to_complex().unwrap())?);
            let lengths = Vec::from_iter(dims.iter().map(|&dim| sizes[dim as usize] + dim % 2));
            let options = || FftnOptions::new().with_dims(dims).with_lengths(&lengths);
            // The halves are not symmetric, and the gradients weigh their ends otherwise.
            agree(precision, [&x, &z], |[x, z]| {
                let inputs @ [x, z] =
                    &[x.detach().with_requires_grad(true)?, z.detach().with_requires_grad(true)?];
                let mut found =
                    vec![fft::rfftn_with(x, options())?, fft::ihfftn_with(x, options())?];
                found.extend([fft::irfftn_with(z, options())?, fft::hfftn_with(z, options())?]);
                found.extend([fft::fftn_with(z, options())?, fft::ifftn_with(z, options())?]);
                let losses = found.iter().map(|y| (y * y.conj())?.real()?.sum());
                found.extend(aten::autograd::grad(&losses.collect::<Result<Vec<_>>>()?, inputs)?);
                Ok(found)
            })?;
        }
    }
    Ok(())
}

#[test]
fn a_transform_is_captured_only_with_a_library() -> Result<()> {
    let x = random(&[8], 1, Float, gpu());
    let captured = Graph::capture(|| fft::irfft(&fft::rfft(&x)?));
    if cuda::runtime()?.device(0)?.plan(&FOURIER).is_err() {
        assert_refused(captured, Capture, "goes through the host");
        return Ok(());
    }
    let (graph, back) = captured?;
    x.mul_(3)?;
    graph.replay()?;
    agree(1e-6, [&x.to(Device::CPU)?], |[x]| Ok(vec![if x.is_cpu() { x } else { &back }.clone()]))
}

/// Layers as models have them, with their gradients.
fn convolutions() -> Result<()> {
    let layers: [(&[i64], &[i64], i64); 8] = [
        (&[32, 64, 32, 32], &[128, 64, 3, 3], 1),
        (&[8, 96, 28, 28], &[96, 1, 7, 7], 1),
        (&[4, 3, 64, 64], &[64, 3, 7, 7], 2),
        (&[4, 64, 14, 14], &[128, 64, 3, 3], 1),
        (&[4, 128, 14, 14], &[64, 128, 1, 1], 2),
        (&[2, 32, 15, 15], &[32, 1, 5, 5], 1),
        (&[2, 80, 301], &[96, 20, 3], 2),
        (&[1, 16, 6, 9, 8], &[24, 16, 3, 3, 3], 1),
    ];
    for (dtype, precision) in [(BFloat16, 1e-2), (Half, 2e-3), (Float, 2e-5), (Double, 1e-13)] {
        for ((input, weight, stride), is_last) in
            layers.into_iter().flat_map(|l| [(l, false), (l, true)])
        {
            let format = match input.len() {
                4 if is_last => MemoryFormat::ChannelsLast,
                5 if is_last => MemoryFormat::ChannelsLast3d,
                _ => MemoryFormat::Contiguous,
            };
            let (x, w) = (noise(input, 1, dtype)?.to(format)?, noise(weight, 2, dtype)?);
            agree(precision, [&x, &w, &noise(&weight[..1], 3, dtype)?], |[x, w, bias]| {
                let options =
                    ConvOptions::new().with_stride([stride]).with_padding([weight[2] / 2]);
                let options = options.with_groups(input[1] / weight[1]);
                let run = || {
                    let y = x.convolution_with(w, options.clone().with_bias(bias))?;
                    let grads =
                        aten::convolution_backward(&y, x, w, options.clone(), [true, true, false])?;
                    Ok(Vec::from_iter(grads.into_iter().flatten().chain([y])))
                };
                if x.is_cpu() || !is_last {
                    return run();
                }
                let (graph, found) = Graph::capture(run)?;
                graph.replay().and(Ok(found))
            })?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU's speed"]
fn convolutions_agree() -> Result<()> {
    convolutions()
}

#[test]
#[ignore = "needs a GPU's speed"]
fn convolutions_agree_without_cudnn() {
    isolated_with(&[("HIP_RT_WITHOUT", "cudnn")], || {
        assert!(hip_rt::diagnose().contains("HIP_RT_WITHOUT names cuDNN") || !has_nvidia());
        convolutions()
    });
}

fn has_nvidia() -> bool {
    gpu();
    cuda::runtime().unwrap().backend() == hip_rt::BackendKind::Nvidia
}

#[test]
fn scaled_products_agree() -> Result<()> {
    // Small integers and powers of two make every sum exact.
    let whole = |sizes: &[i64], seed| (noise(sizes, seed, Float)? * 3)?.round();
    let (a, bias) = (whole(&[5, 32], 1)?.to(Float8E4m3fn)?, whole(&[48], 2)?);
    let (one, rows, columns) =
        (whole(&[], 3)?.exp2()?, whole(&[5, 1], 4)?.exp2()?, whole(&[1, 48], 5)?.exp2()?);
    for b in [whole(&[48, 32], 6)?.t()?.to(Float8E4m3fn)?, whole(&[32, 48], 7)?.to(Float8E5m2)?] {
        for [left, right] in [[&one, &one], [&rows, &columns], [&one, &columns]] {
            agree(0.0, [&a, &b, left, right, &bias], |[a, b, left, right, bias]| {
                let narrow = bias.to(BFloat16)?;
                let options = [
                    ScaledMmOptions::from(BFloat16).with_bias(&narrow),
                    ScaledMmOptions::from(Float).with_bias(bias),
                    ScaledMmOptions::from(BFloat16),
                    ScaledMmOptions::new(),
                ];
                options
                    .into_iter()
                    .map(|options| a.scaled_mm_with(b, left, right, options))
                    .collect()
            })?;
        }
    }
    Ok(())
}

const FOURIER: Routine = Routine::Fourier(Fourier {
    numbers: [Number::F32, Number::ComplexF32],
    lengths: [8, 0, 0],
    batch: 1,
    inverse: false,
});

/// A refusal would otherwise show only as slowness.
#[test]
#[ignore = "needs an NVIDIA GPU and its libraries"]
fn nvidia_libraries_take_ordinary_work() -> Result<()> {
    assert!(has_nvidia());
    let device = cuda::runtime()?.device(0)?;
    let dense = Dense { job: Job::Cholesky, is_complex: false, sizes: [64; 2], batch: 1 };
    let mut routines = vec![FOURIER, Routine::Dense(dense)];
    let unit = Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, padding: [0; 2] };
    let side = Axis { input: 56, output: 56, kernel: 3, padding: [1; 2], ..unit };
    for result in [Side::Input, Side::Weight, Side::Output] {
        for (number, strict) in [(Number::F16, false), (Number::F16, true), (Number::F32, true)] {
            routines.push(Routine::Convolution(Convolution {
                number,
                result,
                batch: 32,
                groups: 1,
                channels: [64; 2],
                axes: [unit, side, side],
                channels_last: !strict,
                adds: result == Side::Output,
                tf32: false,
                deterministic: strict,
            }));
        }
    }
    if device.properties().compute_capability() >= (8, 9) {
        let numbers = [Number::F8E4m3, Number::F8E4m3, Number::BF16];
        let product =
            ScaledProduct { numbers, sizes: [5, 48, 32], scales_rows: false, has_bias: true };
        routines.push(Routine::ScaledProduct(product));
    }
    let refused =
        routines.iter().filter_map(|routine| Some((routine, device.plan(routine).err()?)));
    assert_eq!(Vec::from_iter(refused), []);
    Ok(())
}

#[test]
fn a_library_that_is_not_known_cannot_be_turned_off() {
    isolated_with(&[("HIP_RT_WITHOUT", "cuDNN, cublas")], || {
        let why = hip_rt::Config::from_env().unwrap_err().to_string();
        assert!(why.contains("HIP_RT_WITHOUT=cuDNN, cublas: expected some of cudnn"), "{why}");
    });
}
