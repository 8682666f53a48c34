//! c10d, and aten-nn's training on top of it. The tests with several ranks are ignored unless asked for, since they
//! need MPI or a GPU.

/// Makes a test on the CPU and one on the GPU of each function of a `&ProcessGroup`, with its number of ranks.
macro_rules! jobs {
    ($($ranks:literal: $name:ident),+ $(,)?) => {
        jobs!(on_the_cpu_over_mpi, aten::Device::CPU; $($ranks: $name),+);
        jobs!(on_the_gpu, aten_tests::gpu(); $($ranks: $name),+);
    };
    ($module:ident, $device:expr; $($ranks:literal: $name:ident),+ $(,)?) => {
        mod $module {$(
            #[test]
            #[ignore = "needs `mpirun`, or NCCL and a GPU"]
            fn $name() {
                let job = aten_tests::Job { ranks: $ranks, device: $device, breaks: false };
                job.run(|| {
                    let world = c10d::init(job.device)?;
                    assert_eq!(world.size(), $ranks);
                    Ok(super::$name(&world)?)
                });
            }
        )+}
    };
}

mod alone;
mod checkpoints;
mod collectives;
mod faults;
mod gradients;
mod network;
mod ordering;
mod training;

use aten::{Device, ErrorKind, Generator, Result, ScalarType, Tensor};

/// The same on every rank for one seed.
fn random(seed: u64, sizes: &[i64], device: Device) -> Result<Tensor> {
    aten::randn_with(sizes, Device::CPU, &Generator::with_seed(Device::CPU, seed))?.to(device)
}

fn numbers(tensor: &Tensor) -> Vec<f64> {
    let tensor = tensor.detach().to(Device::CPU).unwrap();
    let real = if tensor.dtype().is_complex() { tensor.view_as_real().unwrap() } else { tensor };
    real.to(ScalarType::Double).unwrap().to_vec().unwrap()
}

#[track_caller]
fn assert_close(got: &Tensor, wanted: &Tensor, tolerance: f64) {
    assert_eq!((got.sizes(), got.dtype()), (wanted.sizes(), wanted.dtype()));
    let (dtype, got, wanted) = (got.dtype(), numbers(got), numbers(wanted));
    let is_close =
        |(got, wanted): (&f64, &f64)| (got - wanted).abs() <= tolerance * wanted.abs().max(1.0);
    assert!(got.iter().zip(&wanted).all(is_close), "{dtype}: {got:?} is not {wanted:?}");
}

/// Checks that a call in the caller's own file failed, with these words in its message.
#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("it should have failed");
    assert_eq!(
        (error.kind(), error.location().file()),
        (kind, std::panic::Location::caller().file()),
        "{error}"
    );
    assert!(error.to_string().contains(words), "{error}");
}
