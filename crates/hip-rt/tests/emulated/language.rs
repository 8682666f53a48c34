//! The kernel language gives the same answers on a GPU and on the emulated device.

use half::{bf16, f16};
use hip_rt::{Config, Device, ErrorCode, Kernel, Launch, Module, Result, Stream, compile::Source};

use crate::{emulation, open};

pub(crate) fn source() -> Source {
    Source::new("language.hip", include_str!("kernels/language.hip"))
        .with_instance("maths::scale<float, 3>")
        .with_instance("maths::scale<int, -1>")
}

/// Runs `test` on the GPU, or with none on the emulated device at both warp sizes.
fn on_each_device(test: impl Fn(&Stream, &Module) -> Result<()>) -> Result<()> {
    let devices: Vec<Device> = match open(&Config::from_env()?) {
        Ok(gpu) if gpu.runtime().backend() != hip_rt::BackendKind::Emulated => vec![gpu],
        _ => vec![open(&emulation())?, open(&emulation().with_emulated_warp_size(64))?],
    };
    devices.iter().try_for_each(|device| test(&device.stream()?, &device.compile(&source())?))
}

/// Runs a kernel that checks itself.
fn passes(name: &str, block: [u32; 3], argument: Option<i32>) -> Result<()> {
    on_each_device(|stream, module| check(stream, &module.kernel(name)?, block, argument))
}

/// The same, for a kernel that counts on what GPUs do but do not promise.
fn passes_emulated(name: &str) -> Result<()> {
    [32, 64].into_iter().try_for_each(|warp_size| {
        let device = open(&emulation().with_emulated_warp_size(warp_size))?;
        check(&device.stream()?, &device.compile(&source())?.kernel(name)?, [256, 1, 1], None)
    })
}

fn check(stream: &Stream, kernel: &Kernel, block: [u32; 3], argument: Option<i32>) -> Result<()> {
    let failed = stream.to_device(&[i32::MAX])?;
    let mut launch = Launch::new(kernel, 3, block);
    launch.writes(&failed);
    argument.map(|argument| launch.arg(argument));
    // SAFETY: these kernels write only their first argument.
    unsafe { stream.launch(&launch)? };
    let line = stream.to_vec(&failed)?[0];
    assert!(line == i32::MAX, "the check at language.hip:{line} failed");
    Ok(())
}

#[test]
fn barriers_count_votes() -> Result<()> {
    passes("barriers", [7, 5, 2], None)?;
    passes("barriers", [1024, 1, 1], None)
}

#[test]
fn shuffles_read_the_right_lane() -> Result<()> {
    passes("shuffles", [16, 4, 3], None)
}

#[test]
fn votes_cover_the_live_lanes() -> Result<()> {
    passes("votes", [128, 1, 1], None)
}

#[test]
fn a_barrier_does_not_wait_for_threads_that_have_returned() -> Result<()> {
    passes_emulated("early_returns")
}

#[test]
fn a_vote_without_a_mask_takes_the_active_lanes() -> Result<()> {
    passes_emulated("divergent_votes")
}

#[test]
fn math_and_intrinsics_are_right() -> Result<()> {
    passes("arithmetic", [1, 1, 1], Some(1))
}

#[test]
fn each_thread_of_a_3d_grid_knows_its_place() -> Result<()> {
    let positions =
        |[x, y, z]: [u32; 3]| (0..x * y * z).map(move |i| [i % x, i / x % y, i / x / y]);
    let (grid, block) = ([2, 3, 4], [5, 3, 7]);
    let expected: Vec<_> =
        positions(grid).flat_map(|at| positions(block).map(move |thread| [thread, at])).collect();
    on_each_device(|stream, module| {
        for synchronise in [0, 1] {
            let (kernel, out) =
                (module.kernel("positions")?, stream.alloc::<[[u32; 3]; 2]>(expected.len())?);
            // SAFETY: each thread writes one element.
            unsafe {
                stream.launch(Launch::new(&kernel, grid, block).writes(&out).arg(synchronise))?
            };
            assert_eq!(stream.to_vec(&out)?, expected);
        }
        Ok(())
    })
}

#[test]
fn blocks_have_their_own_shared_memory() -> Result<()> {
    let input: Vec<i32> = (0..300 * 256).collect();
    let expected: Vec<_> = input.iter().map(|i| (i ^ 255) + (i ^ 255 | 1)).collect();
    on_each_device(|stream, module| {
        let kernel = module.kernel("through_shared")?;
        assert_eq!(kernel.max_threads_per_block(), 256);
        // The second is past the 48 KiB that a block has without asking.
        for skip in [0_u32, 7000] {
            let data = stream.to_device(&input)?;
            let mut launch = Launch::new(&kernel, 300, 256);
            launch.shared_memory(skip as usize * 8 + 1024).writes(&data).arg(skip);
            // SAFETY: each thread writes one element, and the shared memory is large enough.
            unsafe { stream.launch(&launch)? };
            assert!(stream.to_vec(&data)? == expected);
        }
        Ok(())
    })
}

#[test]
fn atomics_lose_nothing() -> Result<()> {
    #[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Totals {
        wide: u64,
        real: f64,
        signed: [i32; 3],
        unsigned: [u32; 3],
        single: f32,
        tickets: u32,
    }
    on_each_device(|stream, module| {
        let (kernel, totals) = (module.kernel("atomics")?, stream.to_device(&[Totals::default()])?);
        // SAFETY: the kernel's struct has this layout.
        unsafe { stream.launch(Launch::new(&kernel, 1001, 100).writes(&totals))? };
        let expected = Totals {
            wide: 100_100 << 32,
            real: 50_050.0,
            signed: [-100_100, -100_099, 100_099],
            unsigned: [u32::MAX >> 1, 100, 3003],
            single: 100_100.0,
            tickets: 1001 * 4950,
        };
        assert_eq!(stream.to_vec(&totals)?, [expected]);
        Ok(())
    })
}

#[test]
fn conversions_to_16_bits_round_to_nearest_even() -> Result<()> {
    // Every sign, exponent and leading bits, with the ties of both formats and their neighbours.
    let tails = [0, 1, 0x0fff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff];
    let input: Vec<_> =
        (0..1 << 16).flat_map(|top| tails.map(|tail| f32::from_bits(top << 16 | tail))).collect();
    on_each_device(|stream, module| {
        let (kernel, floats) = (module.kernel("narrow")?, stream.to_device(&input)?);
        let (bits, back) =
            (stream.alloc::<[u16; 2]>(input.len())?, stream.alloc::<[f32; 2]>(input.len())?);
        let mut launch = Launch::new(&kernel, input.len() as u32 / 256, 256);
        // SAFETY: each thread uses one element of each buffer.
        unsafe { stream.launch(launch.reads(&floats).writes(&bits).writes(&back))? };
        for ((&x, bits), back) in input.iter().zip(stream.to_vec(&bits)?).zip(stream.to_vec(&back)?)
        {
            let (half, brain) = (f16::from_f32(x), bf16::from_f32(x));
            if x.is_nan() {
                assert!(back.iter().all(|back| back.is_nan()));
            } else {
                assert_eq!(
                    (bits, back),
                    ([half.to_bits(), brain.to_bits()], [half.into(), brain.into()]),
                    "{x:e}"
                );
            }
        }
        Ok(())
    })
}

#[test]
fn arguments_of_any_size_arrive() -> Result<()> {
    on_each_device(|stream, module| {
        let (kernel, out) = (module.kernel("parameters")?, stream.alloc::<f64>(1)?);
        if stream.runtime().backend() != hip_rt::BackendKind::Amd {
            assert_eq!(kernel.parameter_sizes(), Some(&[1, 8, 6, 1, 8][..]));
        }
        let mut launch = Launch::new(&kernel, 1, 1);
        // SAFETY: the arguments have the parameters' types.
        unsafe {
            stream.launch(launch.arg(true).arg(0.5).arg([0_i16, 0, 300]).arg(20_u8).writes(&out))?
        };
        assert_eq!(stream.to_vec(&out)?, [321.5]);
        Ok(())
    })
}

#[test]
fn each_module_has_its_own_globals() -> Result<()> {
    on_each_device(|stream, module| {
        let (table, calls) = (module.global("table")?, module.global("calls")?);
        assert_eq!((table.len(), calls.len()), (16, 4));
        stream.upload(&table, &[0, 0, 0, 2])?;
        let kernel = module.kernel("use_globals")?;
        // SAFETY: the kernel uses these two variables.
        unsafe {
            stream.launch(Launch::new(&kernel, 1, 1).also_reads(&table).also_writes(&calls))?
        };
        let mut values = [[0], [0]];
        stream.download(&mut values[0], &calls)?;
        stream.download(&mut values[1], &stream.device().compile(&source())?.global("calls")?)?;
        assert_eq!(values, [[42], [40]]);
        for absent in ["nothing", "stdout", "use_globals"] {
            assert_eq!(module.global(absent).unwrap_err().code(), ErrorCode::NotFound, "{absent}");
        }
        Ok(())
    })
}

#[test]
fn template_instances_go_by_their_names() -> Result<()> {
    on_each_device(|stream, module| {
        let (floats, ints) = (stream.to_device(&[1.5_f32, 2.0])?, stream.to_device(&[1, 2])?);
        // SAFETY: each thread writes one element.
        unsafe {
            stream.launch(
                Launch::new(&module.kernel("maths::scale<float, 3>")?, 1, 2).writes(&floats),
            )?;
            stream.launch(
                Launch::new(&module.kernel("maths::scale<int, -1>")?, 1, 2).writes(&ints),
            )?;
        }
        assert_eq!(
            (stream.to_vec(&floats)?, stream.to_vec(&ints)?),
            (vec![4.5, 6.0], vec![-1, -2])
        );
        assert_eq!(module.kernel("maths::scale<int, 2>").unwrap_err().code(), ErrorCode::NotFound);
        Ok(())
    })
}
