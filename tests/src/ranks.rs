//! Running a test as a job of several processes.

use std::io::{Read, Seek};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::{env, thread};

use aten::Device;
use hip_rt::BackendKind;

/// The job's own folder, which also tells a process that it is one of the ranks.
const FOLDER: &str = "ATEN_TEST_JOB";

/// The ranks of a test. They start under `mpirun`, or under `ATEN_MPIRUN` if that is set. On a real GPU they start
/// as `torchrun` would start them, and each passes for another host, since NCCL lets no two of one share a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// The number of processes.
    pub ranks: usize,
    /// The CPU or [the GPU](crate::gpu).
    pub device: Device,
    /// Whether only rank 0 has to pass. The others are killed then.
    pub breaks: bool,
}

impl Job {
    /// A folder that all the ranks share. Only for one of them.
    pub fn folder() -> PathBuf {
        env::var_os(FOLDER).expect("this is a rank of a job").into()
    }

    /// Runs the calling test again in each process, where this calls `body`.
    pub fn run(self, body: impl FnOnce() -> anyhow::Result<()>) {
        if env::var_os(FOLDER).is_some() {
            return body().unwrap();
        }
        let (folder, mut log) = (tempfile::tempdir().unwrap(), tempfile::tempfile().unwrap());
        let start = |command: &mut Command| {
            let test = thread::current().name().expect("a test's own thread").to_owned();
            command.args([&test, "--exact", "--include-ignored", "--nocapture"]);
            command
                .env(FOLDER, folder.path())
                .env("C10D_TIMEOUT", "300")
                .env("RAYON_NUM_THREADS", "1");
            let child =
                command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap()).spawn();
            child.expect("the test needs `mpirun`, from Open MPI or MPICH")
        };
        let program = env::current_exe().unwrap();
        let is_real = self.device.is_cuda()
            && aten::cuda::runtime().unwrap().backend() != BackendKind::Emulated;
        let mut children: Vec<Child> = if is_real {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let rank = |rank: usize| {
                let numbers = [
                    ("RANK", rank),
                    ("NCCL_HOSTID", rank),
                    ("WORLD_SIZE", self.ranks),
                    ("MASTER_PORT", port.into()),
                ];
                let mut command = Command::new(&program);
                command.envs(numbers.map(|(name, number)| (name, number.to_string())));
                start(command.envs([
                    ("MASTER_ADDR", "127.0.0.1"),
                    ("NCCL_SOCKET_IFNAME", "lo"),
                    ("NCCL_IB_DISABLE", "1"),
                    ("NCCL_NET", "Socket"),
                ]))
            };
            (0..self.ranks).map(rank).collect()
        } else {
            let mut mpirun = Command::new(env::var_os("ATEN_MPIRUN").unwrap_or("mpirun".into()));
            vec![start(mpirun.arg("-n").arg(self.ranks.to_string()).arg(program))]
        };

        let mut succeeded = children.remove(0).wait().unwrap().success();
        for mut other in children {
            (self.breaks || !succeeded).then(|| other.kill());
            succeeded &= other.wait().unwrap().success();
        }
        let mut printed = Vec::new();
        log.rewind().and_then(|()| log.read_to_end(&mut printed)).unwrap();
        let printed = String::from_utf8_lossy(&printed);
        let passed = printed.matches(" 1 passed;").count();
        assert!(
            if self.breaks { passed == 1 } else { succeeded && passed == self.ranks },
            "{printed}"
        );
    }
}
