//! Functions with derivatives of the user's own.

use aten::autograd::{self, Context, Function, GradcheckOptions};
use aten::cuda::{Kernels, Launcher};
use aten::{Device, ErrorKind, Result, ScalarType, Tensor};
use aten_tests::gpu;

use super::{assert_refused, grad, leaf, line};

/// `exp(a)` and `a * b`.
struct Pair;

impl Function<2, 2> for Pair {
    fn forward(&self, context: &mut Context, [a, b]: [&Tensor; 2]) -> Result<[Tensor; 2]> {
        let outputs = [a.exp()?, (a * b)?];
        context.save([a, b, &outputs[0]]);
        Ok(outputs)
    }

    fn backward(
        &self,
        context: &Context,
        [first, second]: [&Tensor; 2],
    ) -> Result<[Option<Tensor>; 2]> {
        let [a, b, power] = context.saved()?;
        Ok([
            Some(((first * power)? + second * b)?),
            context.needs_grad(1).then(|| second * a).transpose()?,
        ])
    }
}

#[test]
fn several_outputs_are_differentiated_twice() -> Result<()> {
    let inputs = [leaf(&[0.5, -1.0], Device::CPU), leaf(&[2.0], Device::CPU)];
    let twice = GradcheckOptions::new().with_order(2);
    autograd::gradcheck_with(|x| aten::cat(&Pair.apply([&x[0], &x[1]])?, 0), &inputs, twice)?;
    autograd::gradcheck_with(|x| Ok(Pair.apply([&x[0], &x[1]])?[1].clone()), &inputs, twice)?;
    assert_eq!(Pair.apply([&inputs[0], &inputs[1]])?[0].grad_fn(), Some("Pair"));
    Ok(())
}

/// Gives its input back, and `backward` of the gradient.
struct Identity(fn(&Tensor) -> Result<Tensor>);

impl Function<1> for Identity {
    fn forward(&self, _: &mut Context, [x]: [&Tensor; 1]) -> Result<[Tensor; 1]> {
        Ok([x.clone()])
    }

    fn backward(&self, _: &Context, [grad]: [&Tensor; 1]) -> Result<[Option<Tensor>; 1]> {
        Ok([Some(self.0(grad)?)])
    }
}

#[test]
fn an_output_that_is_an_input_has_a_history_of_its_own() -> Result<()> {
    let x = leaf(&[1.0], Device::CPU);
    let [y] = Identity(Tensor::neg).apply([&x])?;
    assert_refused(y.add_(1), ErrorKind::Autograd, &["a custom function"]);
    y.backward()?;
    assert!(x.is_leaf() && grad(&x) == [-1.0]);
    Ok(())
}

#[test]
fn a_wrong_derivative_is_found() -> Result<()> {
    let x = leaf(&[1.0, 2.0], Device::CPU);
    let reversed = |x: &[Tensor]| Ok(Identity(Tensor::neg).apply([&x[0]])?[0].clone());
    assert_refused(
        autograd::gradcheck(reversed, &[&x]),
        ErrorKind::Autograd,
        &["at order 1", "is -1e0"],
    );
    let flat = |x: &[Tensor]| Identity(|grad| Ok(grad.detach())).apply([&x[0]])?[0].square();
    autograd::gradcheck(flat, &[&x])?;
    let twice = GradcheckOptions::new().with_order(2);
    assert_refused(
        autograd::gradcheck_with(flat, &[&x], twice),
        ErrorKind::Autograd,
        &["at order 2"],
    );

    let [y] = Identity(|grad| grad.repeat([2])).apply([&x])?;
    let words = ["Identity: got a gradient of sizes [4]", &line(1)];
    assert_refused(y.sum()?.backward(), ErrorKind::Shape, &words);
    Ok(())
}

/// `a * b * b` by a kernel, which also serves the backward pass of a cube.
fn times_square(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    const SOURCE: &str = r#"extern "C" __global__ void f(double* out, const double* a, const double* b) {
        out[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x] * b[threadIdx.x];
    }"#;
    static KERNELS: Kernels = Kernels::new("times_square.hip", SOURCE, &["f"]);
    let gpu = Launcher::new("times_square", a.device())?;
    let (a, out) = (a.contiguous()?, aten::empty(a.sizes(), a.options())?);
    let kernel = gpu.kernel(&KERNELS, "f", ScalarType::Double)?;
    // SAFETY: all three are contiguous, with a float64 for each thread.
    unsafe { gpu.launch(kernel, 1, a.numel() as u32).writes(&out).reads(&a).reads(b).run()? };
    Ok(out)
}

struct Cube;

impl Function<1> for Cube {
    fn forward(&self, context: &mut Context, [x]: [&Tensor; 1]) -> Result<[Tensor; 1]> {
        context.save([x]);
        Ok([times_square(x, x)?])
    }

    fn backward(&self, context: &Context, [grad]: [&Tensor; 1]) -> Result<[Option<Tensor>; 1]> {
        let [x] = context.saved()?;
        Ok([Some((times_square(grad, x)? * 3)?)])
    }
}

#[test]
fn both_passes_may_be_kernels() -> Result<()> {
    let x = leaf(&[1.0, -2.0], gpu());
    Cube.apply([&x])?[0].sum()?.backward()?;
    assert_eq!(grad(&x), [3.0, 12.0]);
    Ok(())
}
