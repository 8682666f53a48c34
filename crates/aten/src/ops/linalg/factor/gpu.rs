//! The routines on a GPU: our own kernels for small matrices, and the vendor's library for large ones.

use hip_rt::routine::{self, Dense, Job};

use super::work::{Inputs, Routine, Work};
use crate::array::Array;
use crate::base::op::Op;
use crate::gpu::{Kernels, Launch, Launcher, blocks, constants};
use crate::iter::COMPLEX_HEADER;
use crate::{Result, ScalarType};

pub(crate) static DIRECT: Kernels = Kernels::new(
    "factor.hip",
    include_str!("gpu.hip"),
    &["triangular", "exchange", "lu", "cholesky", "qr", "inspect"],
)
.with_constants(constants![THREADS, LANES])
.with_variants(&[&[("ELEMENT", "double")], &[("ELEMENT", "Complex<double>")]])
.with_headers(&[COMPLEX_HEADER]);

/// The most threads in a block, and those of them that go down a column together.
const THREADS: u32 = 256;
const LANES: usize = 16;
/// A block factors a matrix with this side as fast as the library does. Blocks work side by side where
/// the library takes turns, so a batch allows a longer side, up to the second figure.
const SMALL: [i64; 2] = [32, 1024];
/// Below this side, the host finds singular values and eigenvalues sooner than the library.
const SPECTRAL: i64 = 128;
/// The most bytes in a matrix that is factored in shared memory.
const MOST_STAGED: usize = 32 << 10;
/// The columns that one block solves for.
const STRIP: i64 = 16;

/// The results, or nothing if the host must find them.
pub(super) fn run(op: Op, routine: Routine, inputs: Inputs<'_>) -> Result<Option<Work>> {
    let (gpu, [.., m, n]) = (op.launcher(inputs.0.device())?, inputs.0.sizes()) else {
        unreachable!("it is a matrix")
    };
    let start = || Work::new(op, routine, inputs, gpu.device()).map(|work| Run::new(&gpu, work));
    let (job, side) = match routine {
        Routine::Triangular { upper, unit } => (Some(Job::Triangular { upper, unit }), *m),
        Routine::Exchange { .. } => (None, 0),
        Routine::Lu { pivot } => (pivot.then_some(Job::Lu), *m.max(n)),
        Routine::Determinant => (Some(Job::Lu), *m),
        Routine::Cholesky => (Some(Job::Cholesky), *m),
        Routine::Qr => (Some(Job::Qr), *m.max(n)),
        Routine::Svd { .. } | Routine::Eigh { .. } => {
            gpu.refuse_capture("its iteration")?;
            let is_large = *m.max(n) >= SPECTRAL;
            return if is_large { start()?.spectral(routine) } else { Ok(None) };
        }
        Routine::Eig { .. } | Routine::Ldl { .. } | Routine::LdlSolve { .. } => {
            return gpu.refuse_capture("this factorisation").and(Ok(None));
        }
    };
    let run = start()?;
    let longest = match routine {
        Routine::Qr => (4 * run.batch).min(256),
        Routine::Cholesky => 48 * run.batch,
        _ => 96 * run.batch,
    };
    // The library makes no promise about captures.
    let is_ours = side <= longest.clamp(SMALL[0], SMALL[1])
        || run.work.matrix.is_empty()
        || gpu.is_capturing()?;
    if is_ours {
        run.with_kernels(routine)?;
    } else if !job.map_or(Ok(false), |job| run.with_library(job, &run.third_operand(routine)))? {
        return Ok(None);
    }
    run.finish(routine, !is_ours).and(Ok(Some(run.work)))
}

struct Run<'a> {
    gpu: &'a Launcher,
    work: Work,
    batch: i64,
    sizes: [i64; 2],
}

impl<'a> Run<'a> {
    fn new(gpu: &'a Launcher, work: Work) -> Self {
        let [.., m, n] = *work.matrix.sizes() else { unreachable!("it is a matrix") };
        Self { gpu, batch: work.info.numel(), sizes: [m, n], work }
    }

    /// Those of a block. Where the blocks are many, small ones waste less of the device at each barrier.
    fn threads(&self) -> u32 {
        let is_crowded = self.batch > 4 * i64::from(self.gpu.properties().multiprocessors());
        match self.sizes[0] {
            ..=16 if is_crowded => self.gpu.properties().warp_size(),
            ..=64 if is_crowded => 64,
            ..=16 => 64,
            _ => THREADS,
        }
    }

    /// A launch with the arguments that all the kernels begin with.
    fn launch(
        &self,
        entry: &str,
        grid: u32,
        out: &'a Array,
        [m, n]: [i64; 2],
    ) -> Result<Launch<'a>> {
        let variant = self.work.matrix.dtype().is_complex().into();
        let kernel = self.gpu.variant(&DIRECT, variant, entry, ScalarType::Double)?;
        let mut launch = self.gpu.launch(kernel, grid, self.threads());
        launch.writing(out).arg(self.batch).arg(m).arg(n);
        Ok(launch)
    }

    fn with_kernels(&'a self, routine: Routine) -> Result<()> {
        let (Work { matrix, given, values, pivots, .. }, [_, n]) = (&self.work, self.sizes);
        let launch =
            |entry, items: i64| self.launch(entry, blocks(items as usize, 1), matrix, self.sizes);
        let flag = |flag: bool| i64::from(flag);
        let staged = |entry| {
            let bytes = (self.sizes[0] * n) as usize * matrix.element_size();
            let mut launch = launch(entry, self.batch)?;
            launch
                .shared_memory(if bytes <= MOST_STAGED { bytes } else { 0 })
                .arg(flag(bytes <= MOST_STAGED));
            Result::<_>::Ok(launch)
        };
        // SAFETY: the arrays are packed, with the sizes that `Work` gives them for this routine.
        unsafe {
            match routine {
                _ if matrix.is_empty() => Ok(()),
                Routine::Triangular { upper, unit } => {
                    let mut launch = launch("triangular", self.batch * ((n - 1) / STRIP + 1))?;
                    launch.reading(given.as_ref()).arg(STRIP).arg(flag(upper)).arg(flag(unit)).run()
                }
                Routine::Exchange { undo } => {
                    let mut launch = launch("exchange", self.batch * n / 64 + 1)?;
                    let count = (pivots.row_length() as i64).min(self.sizes[0]);
                    launch.reading(pivots).arg(count).arg(flag(undo)).fault().run()
                }
                Routine::Cholesky => staged("cholesky")?.run(),
                Routine::Qr => launch("qr", self.batch)?.writing(values).run(),
                _ => {
                    let pivot = !matches!(routine, Routine::Lu { pivot: false });
                    staged("lu")?.writing(pivots).arg(flag(pivot)).run()
                }
            }
        }
    }

    fn third_operand(&self, routine: Routine) -> Vec<&Array> {
        match routine {
            Routine::Triangular { .. } => self.work.given.iter().collect(),
            Routine::Qr => vec![&self.work.values],
            Routine::Cholesky => Vec::new(),
            _ => vec![&self.work.pivots],
        }
    }

    /// `others` are the job's further operands.
    fn with_library(&self, job: Job, others: &[&Array]) -> Result<bool> {
        let (Work { matrix, info, .. }, batch) = (&self.work, self.batch);
        let (is_complex, sizes) = (matrix.dtype().is_complex(), self.sizes.map(|size| size as i32));
        let Some(plan) =
            self.gpu.plan(routine::Routine::Dense(Dense { job, is_complex, sizes, batch }))
        else {
            return Ok(false);
        };
        let mut operands = vec![(matrix, true), (info, true)];
        operands
            .extend(others.iter().map(|&array| (array, !matches!(job, Job::Triangular { .. }))));
        // SAFETY: the arrays have the job's sizes, and no other thread has those that it writes.
        unsafe { self.gpu.run_plan(&plan, &operands) }
    }

    /// Finds the info and any determinant, in one way for the kernels and for the library.
    fn finish(&'a self, routine: Routine, by_library: bool) -> Result<()> {
        let (Work { matrix, given, values, pivots, info, .. }, [m, _]) = (&self.work, self.sizes);
        let has_info = match routine {
            Routine::Triangular { .. } => matrix.is_empty(),
            _ => !matches!(routine, Routine::Exchange { .. } | Routine::Qr),
        };
        if self.batch == 0 || !has_info {
            return Ok(());
        }
        let is_cholesky = matches!(routine, Routine::Cholesky);
        let (factors, sizes) = given.as_ref().map_or((matrix, self.sizes), |given| (given, [m, m]));
        let groups = if is_cholesky { self.batch * m.max(1) } else { self.batch };
        let threads = self.threads() as usize;
        let mut launch =
            self.launch("inspect", blocks(groups as usize, threads / LANES), info, sizes)?;
        if is_cholesky {
            launch.writing(factors)
        } else {
            launch.reading(factors)
        };
        launch.arg(i64::from(is_cholesky)).arg(i64::from(is_cholesky && by_library));
        // SAFETY: the arrays are packed, and only a determinant has values.
        unsafe { launch.writing(values).reading(pivots).run() }
    }

    /// The library does not scale its input, nor say what was wrong with it. So the host gets a batch in
    /// which any matrix fails, or has values near the ends of the range.
    fn spectral(mut self, routine: Routine) -> Result<Option<Work>> {
        let (op, [m, n]) = (self.gpu.op(), self.sizes);
        let Work { matrix, values, vectors: [u, v], info, .. } = &self.work;
        if matrix.is_empty() {
            return Ok(None);
        }
        let real = op.empty(values.sizes(), ScalarType::Double, matrix.device())?;
        let room = |rows| op.empty(&[self.batch, rows, m.min(n)], matrix.dtype(), matrix.device());
        let has_run = match routine {
            Routine::Svd { full: true, .. } => Ok(false),
            Routine::Svd { vectors: true, .. } => {
                self.with_library(Job::Svd { vectors: true }, &[&real, u, v])
            }
            Routine::Svd { .. } => {
                self.with_library(Job::Svd { vectors: false }, &[&real, &room(m)?, &room(n)?])
            }
            _ => self.with_library(Job::Eigh { vectors: !u.is_empty() }, &[&real]),
        }?;
        if !has_run || op.to_vec::<i32>(info)?.iter().any(|&info| info != 0) {
            return Ok(None);
        }
        let is_usual = |values: &[f64]| {
            values.iter().all(|value| value.abs() < 1e100)
                && values.iter().any(|value| value.abs() > 1e-100)
        };
        if !op.to_vec(&real)?.chunks(real.row_length()).all(is_usual) {
            return Ok(None);
        }
        op.copy(values, &real)?;
        if let Routine::Eigh { vectors: true } = routine {
            self.work.vectors[0] = self.work.matrix.clone();
        }
        Ok(Some(self.work))
    }
}
