//! `ATen_record_stream_test.cc`: the suite `RecordStreamTest`.

use aten::{Device, ErrorKind, Result, ScalarType, Stream, Tensor, cuda};

fn ones_on(device: Device) -> Result<Tensor> {
    aten::ones([4], (ScalarType::Float, device))
}

fn assert_refused_on_cpu(result: Result<()>) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Device);
    assert_eq!(
        aten_tests::message(&error),
        "record_stream: expected a CUDA tensor, got one on cpu"
    );
}

#[test]
fn cuda_tensor_current_cuda_stream() -> Result<()> {
    // Upstream also checks, by taking its address, that there is an overload for this stream type.
    let record: fn(&Tensor, cuda::Stream) -> Result<()> = Tensor::record_stream;
    let tensor = ones_on(aten_tests::gpu())?;
    record(&tensor, cuda::current_stream(None)?)?;
    assert_eq!(tensor.to_vec::<f32>()?, [1.0; 4]);
    Ok(())
}

#[test]
fn cuda_tensor_default_cuda_stream() -> Result<()> {
    let tensor = ones_on(aten_tests::gpu())?;
    let stream: Stream = cuda::default_stream(None)?.into();
    tensor.record_stream(stream)?;
    assert_eq!(tensor.to_vec::<f32>()?, [1.0; 4]);
    Ok(())
}

#[test]
fn cpu_tensor_cpu_stream() -> Result<()> {
    assert_refused_on_cpu(ones_on(Device::CPU)?.record_stream(Stream::default_on(Device::CPU)));
    Ok(())
}

#[test]
fn cpu_tensor_cuda_stream() -> Result<()> {
    let stream = cuda::current_stream(aten_tests::gpu().index())?;
    assert_refused_on_cpu(ones_on(Device::CPU)?.record_stream(&stream));
    Ok(())
}
