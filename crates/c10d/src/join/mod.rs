//! Joining the job that a launcher has started.

mod job;
#[cfg(feature = "cuda")]
mod meeting;
#[cfg(feature = "cuda")]
mod store;

use std::env;
use std::time::Duration;

use aten::{Device, Result, Tensor};

use self::job::{Job, setting};
use crate::base::{Site, call, ensure, failure};
use crate::engine::{Engine, ReduceOp};
use crate::group::ProcessGroup;

/// The optional arguments of [`init_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct InitOptions {
    timeout: Option<Duration>,
    checking: Option<bool>,
}

impl InitOptions {
    /// What the environment says.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how long a rank waits for the others, when it joins and in each call. Without this it is
    /// `C10D_TIMEOUT` seconds, or ten minutes.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Makes the ranks compare their calls first, so that calls that differ fail with the lines of both. Each
    /// call then waits for the GPU. Without this it follows `HIP_RT_CHECK`, and a GPU's checking mode. It is on
    /// for all if it is for one.
    #[must_use]
    pub fn with_checking(self, checking: bool) -> Self {
        Self { checking: Some(checking), ..self }
    }
}

/// Joins the job that `torchrun --no-python`, `mpirun` or `srun` has started, and gives the group of all its ranks.
/// It returns when all have come. A process that was started alone is a job of one rank.
///
/// With [`Device::CUDA`] it picks the GPU by the rank within its machine, and makes that the calling thread's
/// current one. A second call makes a second group, such as one on the CPU beside one on the GPUs.
#[track_caller]
#[doc(alias = "init_process_group")]
pub fn init(device: Device) -> Result<ProcessGroup> {
    init_with(device, InitOptions::new())
}

/// [`init`] with optional arguments.
#[track_caller]
pub fn init_with(device: Device, options: impl Into<InitOptions>) -> Result<ProcessGroup> {
    let options = options.into();
    call("c10d::init", |site| {
        let (job, timeout) = (Job::find(&variable)?, timeout(options)?);
        let (device, is_checking) =
            if device.is_cpu() { (device, false) } else { choose_gpu(device, &job)? };
        let is_checking = is_checking
            || setting(&variable, "HIP_RT_CHECK", "0 or 1")?.is_some_and(|on: u8| on != 0);
        let engine =
            (job.seat.size > 1).then(|| connect(site, &job, device, timeout)).transpose()?;
        let mut group = ProcessGroup::new(job.seat, device, engine)?;

        let checks = Tensor::from_slice(&[options.checking.unwrap_or(is_checking)], [])?;
        group.reduce_at(site, &checks, ReduceOp::Max, None)?;
        group.set_checking(checks.item()?);
        Ok(group)
    })
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(|value| value.to_string_lossy().into_owned())
}

fn timeout(options: InitOptions) -> Result<Duration> {
    let seconds = setting(&variable, "C10D_TIMEOUT", "a number of seconds")?.unwrap_or(600.0);
    let timeout = options.timeout.or(Duration::try_from_secs_f64(seconds).ok()).unwrap_or_default();
    ensure!(
        !timeout.is_zero(),
        InvalidArgument,
        "the timeout, or C10D_TIMEOUT, must be a finite time above 0"
    );
    Ok(timeout)
}

/// Also says whether its runtime is in checking mode.
#[cfg(feature = "cuda")]
fn choose_gpu(device: Device, job: &Job) -> Result<(Device, bool)> {
    let runtime = aten::cuda::runtime()?;
    // Slurm may show each rank only its own.
    let by_rank = job.local_rank.map(|rank| (rank % runtime.device_count()) as aten::DeviceIndex);
    let index = device.index().or(by_rank).unwrap_or_else(aten::cuda::current_device);
    aten::cuda::set_device(index)?;
    Ok((Device::cuda(index), runtime.is_checking()?))
}

#[cfg(not(feature = "cuda"))]
fn choose_gpu(_: Device, _: &Job) -> Result<(Device, bool)> {
    Err(aten::Error::new(aten::ErrorKind::Device, "c10d was built without the `cuda` feature"))
}

fn connect(_site: Site, job: &Job, device: Device, timeout: Duration) -> Result<Box<dyn Engine>> {
    #[cfg(feature = "cuda")]
    if let Some(index) = device.index()
        && aten::cuda::runtime()?.backend() != aten::cuda::hip_rt::BackendKind::Emulated
    {
        use crate::engine::nccl::{Nccl, UniqueId};
        let (address, UniqueId(own)) =
            (job.address(&variable)?, UniqueId::new(job.seat.rank == 0)?);
        let id = match address {
            Some(address) => meeting::share(&address, job.seat, own, timeout)?,
            None => {
                let hosts = ProcessGroup::new(
                    job.seat,
                    Device::CPU,
                    Some(over_mpi(job, Device::CPU, timeout)?),
                )?;
                let id = Tensor::from_slice(&own, [own.len() as i64])?;
                hosts.broadcast_at(_site, &id, 0)?;
                id.to_vec()?.try_into().expect("it has kept its length")
            }
        };
        return Ok(Box::new(Nccl::join(index, UniqueId(id), job.seat, timeout)?));
    }
    over_mpi(job, device, timeout)
}

#[cfg(feature = "mpi")]
fn over_mpi(job: &Job, device: Device, timeout: Duration) -> Result<Box<dyn Engine>> {
    use self::job::Launcher;
    use crate::engine::mpi::{Family, Mpi};
    let family = job.launchers.iter().find_map(|launcher| match launcher {
        Launcher::OpenMpi => Some(Family::OpenMpi),
        Launcher::Pmi => Some(Family::Mpich),
        Launcher::Slurm => variable("PMIX_RANK").map(|_| Family::OpenMpi),
        Launcher::Torchrun => None,
    });
    let family = family.ok_or_else(|| {
        failure(
            "ranks on the CPU or the emulated device talk through MPI, which this launcher has not set up: use \
             `mpirun`, `srun --mpi=pmix` for Open MPI, or `srun --mpi=pmi2` for MPICH",
        )
    })?;
    Ok(Box::new(Mpi::join(family, device, job.seat, timeout)?))
}

#[cfg(not(feature = "mpi"))]
fn over_mpi(_: &Job, _: Device, _: Duration) -> Result<Box<dyn Engine>> {
    Err(failure(
        "ranks on the CPU or the emulated device talk through MPI: build with `--features mpi`, and start the \
         program with `mpirun`",
    ))
}
