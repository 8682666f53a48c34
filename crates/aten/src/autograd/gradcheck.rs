//! Checking derivatives against finite differences.

use super::{BackwardOptions, grad_with};
use crate::base::op::{Op, ensure};
use crate::{Device, Generator, Result, ScalarType, Tensor, enable_grad};

/// The optional arguments of [`gradcheck_with`].
#[derive(Clone, Copy, Debug)]
pub struct GradcheckOptions {
    eps: f64,
    atol: f64,
    rtol: f64,
    order: u32,
}

impl GradcheckOptions {
    /// First derivatives, with PyTorch's step of 1e-6 and its tolerances of 1e-5 and 1e-3.
    pub fn new() -> Self {
        Self { eps: 1e-6, atol: 1e-5, rtol: 1e-3, order: 1 }
    }

    /// Sets the step of the finite differences.
    #[must_use]
    pub fn with_eps(mut self, eps: f64) -> Self {
        self.eps = eps;
        self
    }

    /// Sets the absolute tolerance.
    #[must_use]
    pub fn with_atol(mut self, atol: f64) -> Self {
        self.atol = atol;
        self
    }

    /// Sets the tolerance that is relative to the finite difference.
    #[must_use]
    pub fn with_rtol(mut self, rtol: f64) -> Self {
        self.rtol = rtol;
        self
    }

    /// Checks the derivatives of every order up to this one.
    #[must_use]
    #[doc(alias = "gradgradcheck")]
    pub fn with_order(mut self, order: u32) -> Self {
        self.order = order;
        self
    }
}

impl Default for GradcheckOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Compares the derivatives that autograd finds for `function` with finite differences, for each of
/// `inputs` that requires a gradient. Those must be float64 or complex128. The error names the first
/// that differs, and counts the two parts of a complex number as two elements.
///
/// It calls the function twice for each element of the inputs, on copies, so keep them small.
///
/// ```
/// let x = aten::randn([2, 3], aten::ScalarType::Double)?.with_requires_grad(true)?;
/// aten::autograd::gradcheck(|x| x[0].softmax(1), &[&x])?;
/// assert!(aten::autograd::gradcheck(|x| &x[0] * x[0].detach(), &[&x]).is_err());
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn gradcheck(
    function: impl Fn(&[Tensor]) -> Result<Tensor>,
    inputs: &[impl AsRef<Tensor>],
) -> Result<()> {
    gradcheck_with(function, inputs, GradcheckOptions::new())
}

/// [`gradcheck`] with optional arguments.
#[track_caller]
pub fn gradcheck_with(
    function: impl Fn(&[Tensor]) -> Result<Tensor>,
    inputs: &[impl AsRef<Tensor>],
    options: impl Into<GradcheckOptions>,
) -> Result<()> {
    let (op, options) = (Op::new("gradcheck"), options.into());
    let inputs = Vec::from_iter(inputs.iter().map(|input| input.as_ref().clone()));
    let varies = inputs.iter().any(Tensor::requires_grad);
    ensure!(op, varies, InvalidArgument, "no input requires a gradient");
    for (index, input) in inputs.iter().enumerate().filter(|(_, input)| input.requires_grad()) {
        let dtype = input.dtype();
        let is_wide = dtype.to_real() == ScalarType::Double;
        ensure!(op, is_wide, Dtype, "input {index} is {dtype}, not float64 or complex128");
    }

    // The check sees only real numbers.
    let is_split =
        Vec::from_iter(inputs.iter().map(|x| x.requires_grad() && x.dtype().is_complex()));
    let convert = |tensors: &[Tensor], view: fn(&Tensor) -> Result<Tensor>| {
        let each = |(x, &is_split): (&Tensor, _)| if is_split { view(x) } else { Ok(x.clone()) };
        tensors.iter().zip(&is_split).map(each).collect::<Result<Vec<_>>>()
    };
    let function = |parts: &[Tensor]| {
        let output = function(&convert(parts, |x| x.clone().into_complex())?)?;
        if output.dtype().is_complex() { output.view_as_real() } else { Ok(output) }
    };
    enable_grad(|| {
        Check { op, options, order: 1 }.run(&function, &convert(&inputs, Tensor::view_as_real)?)
    })
}

type Callee<'a> = dyn Fn(&[Tensor]) -> Result<Tensor> + 'a;

/// The check of a function that is itself the derivative of the order before.
#[derive(Clone, Copy)]
struct Check {
    op: Op,
    options: GradcheckOptions,
    order: u32,
}

impl Check {
    fn run(self, function: &Callee<'_>, inputs: &[Tensor]) -> Result<()> {
        let Self { op, options: GradcheckOptions { eps, atol, rtol, .. }, order } = self;
        let leaves = copies(inputs)?;
        let output = function(&leaves)?;
        let unit =
            |at| crate::arange(output.numel(), output.device())?.eq(at)?.view(output.sizes());
        let row = |at| numbers(&pull_back(&output, &leaves, &unit(at)?, false)?);
        let jacobian = (0..output.numel()).map(row).collect::<Result<Vec<_>>>()?;

        let varied = inputs.iter().enumerate().filter(|(_, input)| input.requires_grad());
        let elements =
            varied.flat_map(|(index, input)| (0..input.numel()).map(move |at| (index, at)));
        for (column, (index, at)) in elements.enumerate() {
            let moved = |step: f64| {
                let (moved, input) = (copies(inputs)?, &inputs[index]);
                let chosen = crate::arange(input.numel(), input.device())?.eq(at)?;
                moved[index]
                    .detach()
                    .add_(chosen.view(input.sizes())?.to(input.dtype())? * step)?;
                numbers(&function(&moved)?)
            };
            for (result, (up, down)) in moved(eps)?.into_iter().zip(moved(-eps)?).enumerate() {
                let (found, expected) = (jacobian[result][column], (up - down) / (2.0 * eps));
                ensure!(
                    op,
                    (found - expected).abs() <= atol + rtol * expected.abs(),
                    Autograd,
                    "at order {order}, the derivative of element {result} by element {at} of input \
                     {index} is {found:e}, and finite differences give {expected:e}"
                );
            }
        }
        if order >= self.options.order {
            return Ok(());
        }

        // The gradient of the output is one more input of the next order's function.
        let generator = Generator::with_seed(Device::CPU, order.into());
        let seed = crate::randn_with(output.sizes(), ScalarType::Double, &generator)?;
        let inputs = [inputs, &[seed.to(output.device())?.with_requires_grad(true)?]].concat();
        let derivative = |all: &[Tensor]| {
            let (seed, inputs) = all.split_last().expect("the seed was added");
            pull_back(&function(inputs)?, inputs, seed, true)
        };
        Self { order: order + 1, ..self }.run(&derivative, &inputs)
    }
}

/// New leaves with the same values.
fn copies(inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let copy =
        |input: &Tensor| input.detach().deep_clone()?.with_requires_grad(input.requires_grad());
    inputs.iter().map(copy).collect()
}

/// The gradients of the inputs that require one, joined in a vector on the CPU.
fn pull_back(output: &Tensor, inputs: &[Tensor], seed: &Tensor, records: bool) -> Result<Tensor> {
    let inputs = Vec::from_iter(inputs.iter().filter(|input| input.requires_grad()));
    if !output.requires_grad() {
        return crate::zeros([inputs.iter().map(|input| input.numel()).sum()], ScalarType::Double);
    }
    let options = BackwardOptions::from(seed).with_retain_graph(true).with_create_graph(records);
    let gradients = grad_with(&[output], &inputs, options.with_zeros_for_unused(true))?;
    let flat =
        gradients.iter().map(|gradient| gradient.to(Device::CPU)?.reshape([gradient.numel()]));
    crate::cat(&flat.collect::<Result<Vec<_>>>()?, 0)
}

fn numbers(tensor: &Tensor) -> Result<Vec<f64>> {
    tensor.detach().to(ScalarType::Double)?.to_vec()
}
