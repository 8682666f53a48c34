//! Kernels that are in no cache compile on other threads, while the program runs on.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use aten::ScalarType::Float;
use aten::cuda::{self, Event, Graph, Stream};
use aten::{Device, Result, Tensor};
use aten_tests::numbers::{assert_close, random, values};
use aten_tests::{gpu, isolated_with};

/// Stands in for the emulated device's compiler. It leaves a mark for each source, waits until the test
/// lets it go on, and then may refuse.
const COMPILER: &str = r#"
    folder=$(dirname "$0")
    case "$*" in *main.cpp*)
        touch "$folder/started/$$"
        for _ in $(seq 1200); do [ -e "$folder/go" ] && break; sleep 0.05; done
        if [ -e "$folder/refuse" ]; then echo "no such luck" >&2; exit 1; fi
    esac
    exec c++ "$@"
"#;

/// The folder of [`COMPILER`].
struct Compiler(PathBuf);

impl Compiler {
    /// Runs `body` in a process with an empty cache, and four threads for compiling.
    fn isolated(body: impl FnOnce(Self) -> Result<()>) {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name).display().to_string();
        fs::write(path("c++"), COMPILER).unwrap();
        fs::create_dir(path("started")).unwrap();
        let variables = [
            ("HIP_RT_BACKEND", "emulated"),
            ("HIP_RT_COMPILE_THREADS", "4"),
            ("HIP_RT_KERNEL_PATH", ""),
            ("HIP_RT_CACHE_DIR", &path("cache")),
            ("CXX", &format!("sh {}", path("c++"))),
            ("COMPILER_FOLDER", &path("")),
        ];
        isolated_with(&variables, || body(Self(env::var_os("COMPILER_FOLDER").unwrap().into())));
    }

    fn tell(&self, word: &str) {
        fs::write(self.0.join(word), "").unwrap();
    }

    #[track_caller]
    fn await_running(&self, count: usize) {
        let deadline = Instant::now() + Duration::from_secs(50);
        while fs::read_dir(self.0.join("started")).unwrap().count() < count {
            assert!(Instant::now() < deadline, "{count} compilers never ran at once");
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn upload(values: &[f32]) -> Result<Tensor> {
    Tensor::from_slice(values, [values.len() as i64])?.to(gpu())
}

#[test]
fn eager_and_captured_ops_compile_side_by_side() {
    Compiler::isolated(|compiler| {
        let (x, side) = (upload(&[4.0, 9.0])?, Stream::new()?);
        let roots = x.sqrt()?;
        let negated = side.scope(|| roots.neg())?;
        let (graph, result) = Graph::capture(|| {
            let result = negated.abs()?;
            compiler.await_running(3);
            compiler.tell("go");
            Result::<_>::Ok(result)
        })?;
        graph.replay()?;
        assert_eq!(values(&result), [2.0, 3.0]);
        assert_eq!(values(&negated), [-2.0, -3.0]);
        Ok(())
    });
}

#[test]
fn only_the_work_behind_a_compiler_waits_for_it() {
    Compiler::isolated(|compiler| {
        let (x, follower, free) = (upload(&[4.0])?, Stream::new()?, Stream::new()?);
        let (before, after, main) = (Event::new()?, Event::new()?, cuda::current_stream(None)?);
        before.record(&main)?;
        let root = x.sqrt()?;
        after.record(&main)?;
        follower.wait_event(&after)?;
        before.synchronize()?;
        assert_eq!(free.scope(|| upload(&[1.0])?.to_vec::<f32>())?, [1.0]);
        assert_eq!([main.query()?, follower.query()?, after.query()?], [false; 3]);

        // The work then runs with no further call of ours.
        compiler.tell("go");
        while !follower.query()? {
            thread::yield_now();
        }
        assert_eq!(values(&root), [2.0]);
        Ok(())
    });
}

#[test]
fn a_compilers_error_names_the_op_and_spoils_its_results() {
    Compiler::isolated(|compiler| {
        let x = upload(&[4.0])?;
        let (root, line) = (x.sqrt()?, line!());
        let captured = Graph::capture(|| {
            let result = x.neg();
            compiler.tell("refuse");
            compiler.tell("go");
            result
        });
        let assert_names = |error: aten::Error, op: &str| {
            let message = error.to_string();
            assert!(message.contains(op) && message.contains("no such luck"), "{message}");
        };
        assert_names(captured.unwrap_err(), "`neg` at");
        for _ in 0..2 {
            assert_names(
                root.to_vec::<f32>().unwrap_err(),
                &format!("`sqrt` at {}:{line}", file!()),
            );
        }
        assert_names(x.sqrt().unwrap_err(), "sqrt: ");

        fs::remove_file(compiler.0.join("refuse")).unwrap();
        assert_eq!(values(&x.sqrt()?), [2.0]);
        Ok(())
    });
}

/// Foreign code on the null stream would overtake work that is still held.
#[test]
fn nothing_is_held_once_a_pointer_has_been_taken() {
    Compiler::isolated(|compiler| {
        let compiled = || fs::read_dir(compiler.0.join("cache")).map_or(0, Iterator::count);
        let root = upload(&[4.0])?.sqrt()?;
        compiler.tell("go");
        assert!(!root.data_ptr().is_null());
        assert_eq!(compiled(), 1);
        let negated = root.neg()?;
        assert_eq!(compiled(), 2);
        assert_eq!(values(&negated), [-2.0]);
        Ok(())
    });
}

/// On a real GPU, the products are the BLAS's, and are held between the kernels.
#[test]
fn products_keep_their_place_among_kernels_that_compile() {
    let cache = tempfile::tempdir().unwrap();
    let cache = cache.path().display().to_string();
    isolated_with(&[("HIP_RT_CACHE_DIR", &cache), ("HIP_RT_KERNEL_PATH", "")], || {
        let program = |device| {
            let x = random(&[64, 64], 1, Float, Device::CPU).to(device)?;
            x.neg()?.matmul(&x)?.neg()?.matmul(&x.abs()?)?.to(Device::CPU)
        };
        assert_close(&program(gpu())?, &values(&program(Device::CPU)?), 100.0, "products");
        Result::<_>::Ok(())
    });
}
