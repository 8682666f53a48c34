//! A kernel's mistakes come back as errors that say where they are.

use hip_rt::{DeviceBuffer, ErrorCode, Launch, Module, Result, Stream, compile::Source};

use crate::{assert_mentions, emulation, is_rerun, open, printed_by, rerun};

const TEXT: &str = include_str!("kernels/faults.hip");

struct Bench {
    stream: Stream,
    module: Module,
    data: DeviceBuffer<i32>,
}

impl Bench {
    fn new(elements: usize) -> Result<Self> {
        let device = open(&emulation())?;
        let module = device.compile(&Source::new("faults.hip", TEXT))?;
        Ok(Self { stream: device.stream()?, module, data: device.alloc(elements)? })
    }

    /// Launches two blocks of 64 threads, with 40 bytes of dynamic shared memory.
    fn launch(&self, name: &str, n: i32) -> Result<()> {
        let kernel = self.module.kernel(name)?;
        // SAFETY: on the emulated device, these mistakes stay within what it set aside for them.
        unsafe {
            self.stream
                .launch(Launch::new(&kernel, 2, 64).shared_memory(40).writes(&self.data).arg(n))
        }
    }

    fn run(&self, name: &str, n: i32) -> Result<()> {
        self.launch(name, n)?;
        self.stream.synchronize()
    }
}

#[test]
fn a_mistake_names_the_kernel_and_the_line_and_the_device_goes_on() -> Result<()> {
    let bench = Bench::new(64)?;
    for (name, code, what) in [
        ("split_barrier", ErrorCode::LaunchFailure, "thread 5 waits at"),
        ("skipped_shuffle", ErrorCode::LaunchFailure, "only some threads reach a warp operation"),
        ("outside_mask", ErrorCode::LaunchFailure, "thread 8 is not in the mask 0xff"),
        (
            "failed_assert",
            ErrorCode::Assert,
            "[1, 0, 0], thread 5 failed the assertion `blockIdx.x != 1",
        ),
        ("trap", ErrorCode::LaunchFailure, "thread 5 trapped"),
        ("misaligned", ErrorCode::IllegalAddress, "misaligned address"),
        ("null_pointer", ErrorCode::IllegalAddress, "null pointer"),
        ("zero_divisor", ErrorCode::LaunchFailure, "thread 5 divided an integer by zero"),
    ] {
        let line = 1 + TEXT.lines().position(|line| line.ends_with(&format!("// {name}"))).unwrap();
        let error = bench.run(name, 5).unwrap_err();
        assert_mentions(
            error.message(),
            &[&format!("kernel {name}"), &format!("faults.hip:{line}"), what],
        );
        assert_eq!(error.code(), code, "{error}");
        bench.run("split_barrier", 64)?;
    }
    Ok(())
}

#[test]
fn a_write_just_outside_a_buffer_is_reported() -> Result<()> {
    for elements in [1, 63, 1 << 20] {
        let bench = Bench::new(elements as usize)?;
        for index in [elements, elements + 100, -1] {
            let error = bench.run("write_at", index).unwrap_err();
            let place = format!("offset {} of a buffer of {} bytes", 4 * index, 4 * elements);
            assert_mentions(error.message(), &["kernel write_at", &place]);
            assert_eq!(error.code(), ErrorCode::IllegalAddress);
            bench.run("write_at", elements - 1)?;
        }
    }
    Ok(())
}

#[test]
fn a_pointer_inside_a_struct_is_checked_too() -> Result<()> {
    let Bench { stream, module, data } = Bench::new(8)?;
    let (kernel, view) = (module.kernel("write_past_view")?, [8, data.memory().address()]);
    // SAFETY: the write lands in the red zone.
    unsafe { stream.launch(Launch::new(&kernel, 1, 1).arg(view).also_writes(&data))? };
    assert_mentions(stream.synchronize().unwrap_err().message(), &["write_past_view", "offset 32"]);
    Ok(())
}

#[test]
fn dynamic_shared_memory_is_poisoned_and_bounded() -> Result<()> {
    let bench = Bench::new(2)?;
    bench.run("read_shared_at", 9)?;
    assert_eq!(bench.stream.to_vec(&bench.data)?, [-1, -1]);
    let error = bench.run("write_shared_at", 10).unwrap_err();
    assert_mentions(error.message(), &["write_shared_at", "40 bytes of dynamic shared memory"]);
    Ok(())
}

#[test]
fn a_failure_reaches_only_those_who_wait_for_it() -> Result<()> {
    let bench = Bench::new(1)?;
    let (apart, behind) = (bench.stream.device().stream()?, bench.stream.device().stream()?);
    bench.launch("trap", 0)?;
    behind.wait_stream(&bench.stream)?;
    apart.host_function(|| {})?;
    apart.synchronize()?;
    assert_mentions(behind.synchronize().unwrap_err().message(), &["kernel trap"]);
    bench.stream.synchronize()
}

#[test]
fn printf_is_out_by_the_time_the_stream_is_done() -> Result<()> {
    if is_rerun() {
        Bench::new(1)?.run("greet", 3)?;
        println!("synchronised");
        return Ok(());
    }
    let printed = printed_by(&mut rerun());
    let (before, _) = printed.split_once("synchronised").unwrap();
    assert_mentions(before, &["block 0 says hello 1.5\n", "block 1 says hello 1.5\n"]);
    Ok(())
}
