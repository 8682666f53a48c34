//! Autocast's lists, as `torch.autocast` has them on each device.

use aten::ScalarType::{BFloat16, Double, Float, Half};
use aten::{AutocastOptions, Device, LinearOptions, Result, ScalarType, Tensor, autocast, loss};
use aten_tests::{devices, gpu};

use super::{assert_refused, normal};

type Function = fn(&Tensor) -> Result<Tensor>;

fn dtypes(functions: &[Function], input: ScalarType, device: Device) -> Vec<ScalarType> {
    let x = normal(&[4, 4], 0, input, device);
    let dtype = |function: &Function| {
        let y = autocast(BFloat16, || function(&x)).unwrap();
        assert_eq!(aten::autograd::grad(&[y.sum().unwrap()], &[&x]).unwrap()[0].dtype(), input);
        y.dtype()
    };
    functions.iter().map(dtype).collect()
}

#[test]
fn products_are_narrowed_unless_they_are_float64() {
    let products: [Function; 4] = [
        |x| x.matmul(x),
        |x| x.addmm(x, x),
        |x| x.linear_with(x, LinearOptions::new().with_bias(&x.select(0, 0)?)),
        |x| aten::scaled_dot_product_attention(x, x, x),
    ];
    for device in devices() {
        assert_eq!(dtypes(&products, Float, device), [BFloat16; 4]);
        assert_eq!(dtypes(&products[..1], Double, device), [Double]);
        assert_eq!(
            dtypes(&[|x| x.linear_with(x, LinearOptions::new().with_residual(x))], Float, device),
            [Float]
        );
    }
}

#[test]
fn a_gpu_widens_more_ops_than_the_cpu() {
    let everywhere: [Function; 3] = [
        Tensor::prod,
        |x| loss::mse_loss(x, x),
        |x| loss::cross_entropy(x, &aten::arange(4, x.device())?),
    ];
    let on_a_gpu: [Function; 8] = [
        Tensor::exp,
        Tensor::sum,
        Tensor::square,
        Tensor::vector_norm,
        |x| x.softmax(1),
        |x| x.cumsum(1),
        |x| x.layer_norm([4]),
        |x| aten::pow(2.0, x),
    ];
    for (device, wide) in [(Device::CPU, BFloat16), (gpu(), Float)] {
        assert_eq!(dtypes(&everywhere, BFloat16, device), [Float; 3]);
        assert_eq!(dtypes(&on_a_gpu, BFloat16, device), [wide; 8]);
        assert_eq!(
            dtypes(
                &[Tensor::gelu, Tensor::mean, |x| x.deep_clone()?.exp_().cloned()],
                BFloat16,
                device
            ),
            [BFloat16; 3]
        );
    }
}

#[test]
fn scopes_nest_and_can_name_a_device() -> Result<()> {
    let x = aten::ones([2, 2], Float)?;
    let product = || Ok(x.matmul(&x)?.dtype());
    assert_eq!(autocast(BFloat16, || autocast(Half, product))?, Half);
    assert_eq!(
        autocast(Half, || autocast(AutocastOptions::new(Half).with_enabled(false), product))?,
        Float
    );
    assert_eq!(autocast((Device::CUDA, Half), product)?, Float);
    assert_refused(autocast(Double, product), aten::ErrorKind::Dtype, &["got float64"]);
    Ok(())
}
