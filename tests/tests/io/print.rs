//! What the recorded strings of `ops-cpu.jsonl` cannot show: devices, precision and huge tensors.

use aten::{Result, ScalarType, Tensor, cuda};

use super::support::ramp;

#[test]
fn a_gpu_tensor_names_its_device() -> Result<()> {
    let gpu = aten_tests::gpu();
    assert_eq!(
        ramp(ScalarType::Half).to(gpu)?.t()?.to_string(),
        "tensor([[0., 3.],\n        [1., 4.],\n        [2., 5.]], device='cuda:0', dtype=torch.float16)"
    );
    assert_eq!(
        aten::empty([0, 2], (ScalarType::Long, gpu))?.to_string(),
        "tensor([], device='cuda:0', size=(0, 2), dtype=torch.int64)"
    );
    Ok(())
}

#[test]
fn the_precision_sets_the_decimals() -> Result<()> {
    let plain = Tensor::from_slice(&[0.125_f32, -12.5], [2])?;
    assert_eq!(format!("{plain:.2}"), "tensor([  0.12, -12.50])");
    let wide = Tensor::from_slice(&[1e-7_f32, 2.5], [2])?;
    assert_eq!(format!("{wide:.1}"), "tensor([1.0e-07, 2.5e+00])");
    Ok(())
}

#[test]
fn any_precision_and_width_print() -> Result<()> {
    let most = usize::from(u16::MAX);
    for precision in [1074, 1075, most - 1, most] {
        let zeros = |used: usize| "0".repeat(precision - used);
        let plain = Tensor::from_slice(&[0.5_f32, -12.25], [2])?;
        let expected = format!("tensor([  0.5{},\n        -12.25{}])", zeros(1), zeros(2));
        assert!(format!("{plain:most$.precision$}") == expected, "{precision}");

        let wide = Tensor::from_slice(&[0.5_f32, 4096.0], [2])?;
        let expected = format!("tensor([5.{}e-01,\n        4.096{}e+03])", zeros(0), zeros(3));
        assert!(format!("{wide:.precision$}") == expected, "{precision}");

        let complex = plain.to(ScalarType::ComplexFloat)?;
        assert!(format!("{complex:.precision$}").contains(&format!("-12.25{}+0.j", zeros(2))));
    }
    // No digit of the least float64 is lost.
    let least = Tensor::from_slice(&[f64::from_bits(1)], [1])?;
    let exact = format!("{:.1100e}", f64::from_bits(1));
    assert!(format!("{least:.1100}").contains(&exact));
    Ok(())
}

#[test]
fn only_the_elements_that_show_are_read() -> Result<()> {
    for device in aten_tests::devices() {
        let row = Tensor::from_vec((0..8).collect::<Vec<i64>>(), [8])?.to(device)?;
        let text = row.expand([1 << 50, 8])?.to_string();
        assert_eq!(text.matches("[0, 1, 2,  ..., 5, 6, 7]").count(), 6, "{text}");
    }
    Ok(())
}

#[test]
fn the_highest_rank_is_abridged_too() -> Result<()> {
    let mut sizes = [1; aten::MAX_RANK];
    sizes[aten::MAX_RANK - 1] = 2000;
    let text = Tensor::from_vec((0..2000).collect::<Vec<i64>>(), sizes)?.to_string();
    assert!(text.contains("[   0,    1,    2,  ..., 1997, 1998, 1999]"), "{text}");
    Ok(())
}

#[test]
fn a_capture_prints_the_reason_and_goes_on() -> Result<()> {
    let x = ramp(ScalarType::Float).to(aten_tests::gpu())?;
    let (graph, (text, y)) = cuda::Graph::capture(|| Result::<_>::Ok((x.to_string(), x.neg()?)))?;
    assert!(text.starts_with("tensor(<print: ") && text.contains("captur"), "{text}");
    graph.replay()?;
    assert_eq!(y.to_vec::<f32>()?[5], -5.0);
    Ok(())
}
