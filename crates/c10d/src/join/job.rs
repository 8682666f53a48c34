//! What a launcher's environment variables say of the job.

use std::str::FromStr;

use aten::Result;

use crate::base::{ensure, failure};
use crate::engine::Seat;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Launcher {
    Torchrun,
    OpenMpi,
    /// MPICH's `mpiexec`, or `srun --mpi=pmi2`.
    Pmi,
    Slurm,
}

/// The variables of the rank, of the size, and of the rank within its machine. One launcher may run inside a later
/// one. Only `srun` sets that size of Slurm's, so a program in a batch script is alone.
const LAUNCHERS: [(Launcher, [&str; 3]); 4] = [
    (Launcher::Torchrun, ["RANK", "WORLD_SIZE", "LOCAL_RANK"]),
    (
        Launcher::OpenMpi,
        ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
    ),
    (Launcher::Pmi, ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"]),
    (Launcher::Slurm, ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"]),
];

/// Gives a variable's value, unless it is empty.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) fn setting<T: FromStr>(
    get: Environment<'_>,
    name: &str,
    what: &str,
) -> Result<Option<T>> {
    let parse = |text: String| {
        text.trim()
            .parse()
            .map_err(|_| failure(format_args!("{name} is {text:?}, which is not {what}")))
    };
    get(name).map(parse).transpose()
}

#[derive(Debug, PartialEq)]
pub(super) struct Job {
    pub(super) seat: Seat,
    /// Its rank within its machine, if a launcher has started it.
    pub(super) local_rank: Option<usize>,
    /// Those that give it this seat, from the innermost.
    pub(super) launchers: Vec<Launcher>,
}

/// Where the ranks meet to start NCCL.
#[derive(Debug, PartialEq)]
pub(super) struct Address {
    pub(super) host: String,
    pub(super) port: u16,
    /// Whether `torchrun` is listening there, and rank 0 cannot.
    pub(super) is_store: bool,
}

impl Job {
    pub(super) fn find(get: Environment<'_>) -> Result<Self> {
        let (mut job, mut half) = (None::<Self>, None);
        for (launcher, names @ [rank, size, _]) in LAUNCHERS {
            let [own, count, local] = names.map(|name| setting::<u32>(get, name, "a whole number"));
            let (own, count, local) = (own?, count?, local?.map(|local| local as usize));
            let Some((own, count)) = own.zip(count) else {
                let set = names
                    .into_iter()
                    .find(|name| launcher == Launcher::Torchrun && get(name).is_some());
                half = half.or(set.map(|set| (set, if own.is_none() { rank } else { size })));
                continue;
            };
            ensure!(
                own < count && count <= i32::MAX as u32,
                Distributed,
                "{rank} is {own}, and {size} is {count}: ranks count from 0 up to the size"
            );
            let seat = Seat { rank: own as usize, size: count as usize };
            let job = job.get_or_insert(Self { seat, local_rank: None, launchers: Vec::new() });
            if job.seat == seat {
                job.local_rank = job.local_rank.or(local);
                job.launchers.push(launcher);
            }
        }
        match (job, half) {
            (Some(job), _) => {
                Ok(Self { local_rank: job.local_rank.or(Some(job.seat.rank)), ..job })
            }
            (None, None) => Ok(Self {
                seat: Seat { rank: 0, size: 1 },
                local_rank: None,
                launchers: Vec::new(),
            }),
            (None, Some((set, unset))) => Err(failure(format_args!(
                "{set} is set and {unset} is not: start the program with `torchrun --no-python`, `mpirun` or `srun`, \
                 set {unset} too, or unset {set} to run alone"
            ))),
        }
    }

    /// `None` where only MPI can carry NCCL's id.
    pub(super) fn address(&self, get: Environment<'_>) -> Result<Option<Address>> {
        let (mut host, mut port) =
            (get("MASTER_ADDR"), setting::<u16>(get, "MASTER_PORT", "a port")?);
        if self.launchers.contains(&Launcher::Slurm) {
            let [job, step] = ["SLURM_JOB_ID", "SLURM_STEP_ID"]
                .map(|name| setting::<u64>(get, name, "a whole number"));
            host = host.or_else(|| get("SLURM_STEP_NODELIST").map(|list| first_host(&list)));
            // Below the ports that the system hands out, and seldom the same for two jobs on one machine.
            let number = job?.unwrap_or(0) % 10_000 * 37 + step?.unwrap_or(0) % 10_000;
            port = port.or(Some(20_000 + (number % 10_000) as u16));
        }
        ensure!(
            port != Some(0),
            Distributed,
            "MASTER_PORT is 0, which the other ranks cannot find: choose a port"
        );
        let is_store = get("TORCHELASTIC_USE_AGENT_STORE").is_some_and(|value| value == "True");
        let unset = if host.is_none() { "MASTER_ADDR" } else { "MASTER_PORT" };
        let address = host.zip(port).map(|(host, port)| Address {
            host: host.trim().trim_matches(['[', ']']).into(),
            port,
            is_store,
        });
        let has_mpi = cfg!(feature = "mpi")
            && self.launchers.iter().any(|it| matches!(it, Launcher::OpenMpi | Launcher::Pmi));
        ensure!(
            address.is_some() || has_mpi,
            Distributed,
            "{unset} is not set: set MASTER_ADDR to the host of rank 0 and MASTER_PORT to a free port there, or use \
             `mpirun` with a build that has the feature `mpi`"
        );
        Ok(address)
    }
}

/// The first name of a list such as `rack[1-2]-gpu[07,09],login`.
fn first_host(list: &str) -> String {
    let (mut host, mut in_brackets, mut skips) = (String::new(), false, false);
    for letter in list.chars() {
        match letter {
            '[' | ']' => (in_brackets, skips) = (letter == '[', false),
            ',' | '-' if in_brackets => skips = true,
            ',' => break,
            _ => host.extend((!skips).then_some(letter)),
        }
    }
    host
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with<T>(variables: &str, work: impl FnOnce(Environment<'_>) -> T) -> T {
        let pairs =
            Vec::from_iter(variables.split_whitespace().filter_map(|pair| pair.split_once('=')));
        work(&|name| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    fn place(variables: &str) -> (usize, usize, Option<usize>) {
        let Job { seat, local_rank, .. } = with(variables, Job::find).unwrap();
        (seat.rank, seat.size, local_rank)
    }

    fn address(variables: &str) -> Result<Option<Address>> {
        with(variables, |get| Job::find(get)?.address(get))
    }

    const SRUN: &str =
        "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1 SLURM_STEP_NODELIST=gpu[07-08]";

    #[test]
    fn each_launcher_gives_a_place() {
        assert_eq!(place("MASTER_ADDR=a"), (0, 1, None));
        assert_eq!(place("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_LOCALID=0"), (0, 1, None));
        assert_eq!(place("RANK=3 WORLD_SIZE=4 LOCAL_RANK=1"), (3, 4, Some(1)));
        assert_eq!(place("RANK=3 WORLD_SIZE=4"), (3, 4, Some(3)));
        assert_eq!(
            place("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_RANK=0"),
            (2, 3, Some(0))
        );
        assert_eq!(place("PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=0"), (1, 2, Some(0)));
        assert_eq!(place(SRUN), (5, 8, Some(1)));
    }

    #[test]
    fn the_innermost_launcher_counts() {
        assert_eq!(place(&format!("{SRUN} RANK=43 WORLD_SIZE=64 LOCAL_RANK=3")), (43, 64, Some(3)));
        assert_eq!(place(&format!("{SRUN} PMI_RANK=5 PMI_SIZE=8")), (5, 8, Some(1)));
        assert_eq!(place(&format!("{SRUN} WORLD_SIZE=8")), (5, 8, Some(1)));
    }

    #[test]
    fn a_half_set_environment_names_the_fix() {
        for (variables, message) in [
            ("RANK=0", "RANK is set and WORLD_SIZE is not"),
            ("WORLD_SIZE=2", "WORLD_SIZE is set and RANK is not"),
            ("LOCAL_RANK=0", "LOCAL_RANK is set and RANK is not"),
            ("RANK=2 WORLD_SIZE=2", "RANK is 2, and WORLD_SIZE is 2"),
            ("RANK=-1 WORLD_SIZE=2", "RANK is \"-1\", which is not a whole number"),
            ("RANK=0 WORLD_SIZE=2 MASTER_PORT=1", "MASTER_ADDR is not set"),
            ("RANK=0 WORLD_SIZE=2 MASTER_ADDR=a", "MASTER_PORT is not set"),
            ("RANK=0 WORLD_SIZE=2 MASTER_ADDR=a MASTER_PORT=70000", "which is not a port"),
            ("RANK=0 WORLD_SIZE=2 MASTER_ADDR=a MASTER_PORT=0", "choose a port"),
        ] {
            let error = address(variables).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn slurm_needs_no_address() {
        let found = address(&format!("{SRUN} SLURM_JOB_ID=10002 SLURM_STEP_ID=1")).unwrap();
        assert_eq!(found, Some(Address { host: "gpu07".into(), port: 20_075, is_store: false }));
        for (list, first) in
            [("a", "a"), ("a-1,b", "a-1"), ("rack[1-2]-gpu[07,09],login", "rack1-gpu07")]
        {
            assert_eq!(first_host(list), first);
        }
    }
}
