//! Calls of a library that waits on other processes, as the emulated device runs them.

use std::{
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use hip_rt::{
    Access, BackendKind, CaptureMode, Channel, Config, Device, DeviceBuffer, Error, ErrorCode,
    Label, Result, Runtime, Stream,
};
use parking_lot::Mutex;

fn device(seed: u64) -> Result<Device> {
    let config = Config::new().with_backend(BackendKind::Emulated).with_emulated_seed(seed);
    Runtime::new(&config.with_checking(true))?.device(0)
}

#[track_caller]
fn call(
    channel: &Channel,
    stream: &Stream,
    out: &DeviceBuffer<u8>,
    work: impl Fn() -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    // SAFETY: the work touches no memory of the runtime's.
    unsafe { channel.submit(stream, Label::new("call"), &[Access::write(out)], move |_, _| work()) }
}

#[test]
fn calls_keep_their_order_on_any_streams_and_in_a_graph() -> Result<()> {
    for seed in 0..8 {
        let device = device(seed)?;
        let (channel, order) = (Channel::new(&device)?, Arc::new(Mutex::new(Vec::new())));
        let streams = [device.stream()?, device.stream()?];
        let outs = [device.alloc(1)?, device.alloc(1)?];
        let four = || {
            (0..4).try_for_each(|number| {
                let order = order.clone();
                call(&channel, &streams[number % 2], &outs[number % 2], move || {
                    order.lock().push(number);
                    Ok(())
                })
            })
        };
        four()?;
        device.synchronize()?;
        let forked = || {
            streams[1].wait_stream(&streams[0]).and(four()).and(streams[0].wait_stream(&streams[1]))
        };
        let graph = streams[0].capture(CaptureMode::Global, forked)?.0.instantiate()?;
        (0..2).try_for_each(|_| streams[0].launch_graph(&graph))?;
        channel.synchronize()?;
        assert_eq!(*order.lock(), [0, 1, 2, 3].repeat(3));
    }
    Ok(())
}

#[test]
fn a_stalled_call_is_named_and_can_be_failed() -> Result<()> {
    let device = device(0)?;
    let (channel, stream, out) = (Channel::new(&device)?, device.stream()?, device.alloc(1)?);
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    assert_eq!(channel.stalled(), None);
    let (line, _) =
        (line!(), call(&channel, &stream, &out, move || released.lock().recv().or(Ok(())))?);
    let stall = Duration::from_millis(30);
    while channel.stalled().is_none_or(|(_, time)| time < stall) {
        thread::sleep(stall);
    }
    assert_eq!(channel.stalled().unwrap().0.location().line(), line);

    channel.fail("the peer is gone");
    drop(release);
    let error = stream.to_vec(&out).unwrap_err();
    assert!(
        error.code() == ErrorCode::Assert && error.message().ends_with("the peer is gone"),
        "{error}"
    );
    assert_eq!(channel.stalled(), None);
    assert_eq!(call(&channel, &stream, &out, || Ok(())).unwrap_err().message(), "the peer is gone");
    Ok(())
}

#[test]
fn an_error_spoils_the_calls_behind_it_and_nothing_else() -> Result<()> {
    let device = device(0)?;
    let (channel, stream) = (Channel::new(&device)?, device.stream()?);
    let (first, second, other) = (device.alloc(1)?, device.alloc(1)?, stream.to_device(&[7_u8])?);
    let (graph, ()) = stream.capture(CaptureMode::Global, || {
        call(&channel, &stream, &first, || Err(Error::new(ErrorCode::Unknown, "no route")))?;
        call(&channel, &stream, &second, || unreachable!("the channel has failed"))
    })?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert!(stream.to_vec(&second).unwrap_err().message().ends_with("no route"));
    assert_eq!((channel.failure(), stream.to_vec(&other)?), (Some("no route"), vec![7]));
    Ok(())
}
