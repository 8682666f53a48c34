//! The ops that a step can choose.

use aten::autograd::BackwardOptions;
use aten::{
    DropoutOptions, LayerNormOptions, LinearOptions, ReduceOptions, Result, RmsNormOptions,
    ScalarType, Tensor,
};

use super::pool::Pool;

type Named = Result<(&'static str, Tensor)>;

/// One of the named expressions, with its name.
macro_rules! one_of {
    ($pool:expr; $($name:literal => $result:expr),+ $(,)?) => {{
        let names = [$($name),+];
        let name = names[$pool.rng.usize(..names.len())];
        match name {
            $($name => Ok((name, $result?.clone())),)+
            _ => unreachable!(),
        }
    }};
}

impl Pool<'_> {
    pub(super) fn apply(&mut self, x: &Tensor) -> Named {
        match self.rng.u32(..100) {
            0..14 => self.unary(x),
            14..34 => self.binary(x),
            34..48 => self.view(x),
            48..58 => self.rearrange(x),
            58..64 => self.random(x),
            64..70 if !self.is_smooth => self.jump(x),
            64..78 if self.is_smooth => self.normalize(x),
            _ if self.is_recorded => self.binary(x),
            70..78 => self.add_up_exactly(x),
            78..95 => self.in_place(x),
            _ => self.gradient(x),
        }
    }

    fn unary(&mut self, x: &Tensor) -> Named {
        let number = self.rng.f64() * 4.0 - 2.0;
        one_of!(self;
            "neg" => x.neg(), "tanh" => x.tanh(), "sigmoid" => x.sigmoid(), "gelu" => x.gelu(), "silu" => x.silu(),
            "scale" => x * number, "shift" => x + number, "clone" => x.deep_clone(),
        )
    }

    fn binary(&mut self, x: &Tensor) -> Named {
        let (y, z) = (self.operand(x)?, self.operand(x)?);
        one_of!(self; "add" => x + &y, "sub" => &y - x, "mul" => x * &y, "addcmul" => x.addcmul(&y, &z), "mul, add" => (x * &y)? + &z)
    }

    /// Ops that would make much of a difference in the last digit.
    fn jump(&mut self, x: &Tensor) -> Named {
        use ScalarType::{BFloat16, Bool, Byte, Double, Float, Half, Int, Long};
        let (y, dtype) = (
            self.operand(x)?,
            [Float, Float, BFloat16, Half, Double, Long, Int, Byte, Bool][self.rng.usize(..9)],
        );
        let bits =
            [ScalarType::Char, ScalarType::Short, Int, Long][x.element_size().ilog2() as usize];
        one_of!(self;
            "cast" => x.to(dtype), "float" => x.to(Float), "relu" => x.relu(), "div" => x / &y, "sqrt" => x.sqrt(),
            "lt" => x.lt(&y), "where" => aten::r#where(&x.gt(0)?, x, &y), "maximum" => x.maximum(&y),
            // A NaN may have any bits.
            "bits" => x.detach().nan_to_num()?.view_dtype(bits)?.flip([-1])?.view_dtype(x.dtype()),
        )
    }

    fn view(&mut self, x: &Tensor) -> Named {
        let (dim, other) = (self.dim(x), self.rng.i64(0..x.dim()));
        let size = x.size(dim)?;
        let (start, length) =
            if self.rng.bool() { (size / 2, size - size / 2) } else { (self.rng.i64(0..size), 1) };
        let (longer, factor) = (
            self.rng.i64(length..=size - start),
            (2..=size).find(|factor| size % factor == 0).unwrap_or(1),
        );
        let copies = if self.may_repeat() { 3 } else { 1 };
        one_of!(self;
            "transpose" => x.transpose(dim, other), "narrow" => x.narrow(dim, start, longer), "head" => x.narrow(dim, 0, length),
            "select" => x.select(dim, start), "flatten" => x.flatten(other.min(dim), dim),
            "unflatten" => x.unflatten(dim, [-1, factor]), "step" => x.unflatten(dim, [-1, factor])?.select(dim + 1, factor - 1),
            "expand" => x.unsqueeze(dim)?.expand([&x.sizes()[..dim as usize], &[copies], &x.sizes()[dim as usize..]].concat()),
        )
    }

    fn rearrange(&mut self, x: &Tensor) -> Named {
        let (dim, y) = (self.dim(x), self.like(x)?);
        let (size, shift) = (x.size(dim)?, self.rng.i64(-3..4));
        let order = self.order(x, size);
        one_of!(self;
            "cat" => aten::cat(&[x, &y], dim), "stack" => aten::stack(&[x, &y, x], dim), "flip" => x.flip([dim]),
            "roll" => x.roll([shift], [dim]), "turn" => x.roll([size / 2], [dim]), "contiguous" => x.contiguous(),
            "pad" => x.constant_pad_nd([shift.max(0), 4], 1), "index_select" => x.index_select(dim, &order?),
            "gather" => x.transpose(dim, -1)?.gather(-1, &order?.expand(x.transpose(dim, -1)?.sizes())?),
        )
    }

    /// The numbers below `size`, rotated.
    fn order(&mut self, x: &Tensor, size: i64) -> Result<Tensor> {
        (aten::arange(size, x.device())? + self.rng.i64(0..size))?.remainder(size)
    }

    fn random(&mut self, x: &Tensor) -> Named {
        let (sizes, options, generator) =
            (x.sizes(), x.options().with_requires_grad(false), self.generator);
        let dropout = || x.dropout_with(0.3, DropoutOptions::from(generator));
        one_of!(self;
            "dropout" => dropout(), "dropout, add" => dropout()? + x, "rand" => x * aten::rand_with(sizes, options, generator)?,
            "randn" => x + aten::randn_with(sizes, options, generator)?, "randint" => aten::randint_with(-3..9, sizes, options, generator),
        )
    }

    fn normalize(&mut self, x: &Tensor) -> Named {
        let (dim, length) = (self.dim(x), x.size(-1)?);
        let [weight, bias] =
            [self.like(x)?, self.like(x)?].map(|all| all.reshape([-1, length])?.select(0, 0));
        let (weight, bias, matrix) = (weight?, bias?, self.like(x)?.reshape([-1, length])?);
        let kept = ReduceOptions::from(dim).with_keepdim(true);
        // A small `eps` would magnify the rounding of a row whose elements are all alike.
        let (layer, rms) =
            (LayerNormOptions::new().with_eps(0.1), RmsNormOptions::new().with_eps(0.1));
        let row = || x.reshape([-1, length])?.narrow(0, 0, 1);
        one_of!(self;
            "layer_norm" => x.layer_norm_with([length], layer.with_weight(&weight).with_bias(&bias)),
            "rms_norm" => x.rms_norm_with([length], rms.with_weight(&weight)), "softmax" => x.softmax(dim),
            "log_softmax" => x.log_softmax(-1), "center" => x - x.mean_with(kept)?, "sum" => x.sum_with(kept),
            "columns" => x.reshape([-1, length])?.mean_with(0), "linear" => x.linear(&matrix)?.tanh(),
            "norm, linear" => row()?.rms_norm_with([length], rms)?.linear(&matrix),
        )
    }

    fn add_up_exactly(&mut self, x: &Tensor) -> Named {
        let whole =
            |x: &Tensor| (x.to(ScalarType::Float)? * 3)?.nan_to_num()?.clamp(-4, 4)?.round();
        let (dim, length, terms) = (self.dim(x), x.size(-1)?, whole(x)?);
        let (kept, matrix) = (
            ReduceOptions::from(dim).with_keepdim(true),
            whole(&self.like(x)?)?.reshape([-1, length])?,
        );
        let row = terms.reshape([-1, length])?.narrow(0, 0, 1)?;
        let bias = matrix.select(1, 0)?;
        let fused = LinearOptions::new()
            .with_bias(&bias)
            .with_activation(aten::Activation::Silu)
            .with_residual(&bias);
        // Adding 0 makes the two zeros one, either of which may be the greatest.
        one_of!(self;
            "sum" => terms.sum_with(dim), "center" => &terms - terms.sum_with(kept)?, "count" => x.gt(0)?.sum_with(dim),
            "columns" => terms.reshape([-1, length])?.sum_with(0), "total" => terms.sum()?.unsqueeze(0),
            "amax" => x - (x.amax_with(kept)? + 0)?, "amin" => x.amin_with(dim)? + 0, "matmul" => terms.linear(&matrix)? + 0,
            "linear" => row.linear_with(&matrix, fused), "gate" => row.linear(&matrix)?.silu()? * row.linear(&matrix.flip([0])?)?,
        )
    }

    fn in_place(&mut self, x: &Tensor) -> Named {
        let x = &if self.rng.bool() { self.view(x)?.1 } else { x.clone() };
        if x.dim() == 0 {
            return Ok(("fill_", x.fill_(2)?.clone()));
        }
        let (y, z, dim) = (self.operand(x)?, self.like(x)?, self.dim(x));
        let (order, generator) = (self.order(x, x.size(dim)?), self.generator);
        one_of!(self;
            "add_" => x.add_(&y), "mul_" => x.mul_(y.tanh()?), "copy_" => x.copy_(&y), "fill_" => x.fill_(1), "neg_" => x.neg_(),
            "roll_" => x.copy_(&x.roll([1], [dim])?), "index_copy_" => x.index_copy_(dim, &order?, &z),
            "uniform_" => x.uniform_with_(-1.0, 1.0, generator), "mul_out" => z.mul_out(&y, x),
        )
    }

    /// The gradient by `x` of a few more steps.
    fn gradient(&mut self, x: &Tensor) -> Named {
        let leaf = x.detach().with_requires_grad(true)?;
        let steps = Vec::from_iter((0..self.rng.usize(1..7)).map(|_| self.rng.u64(..)));
        let (outer, cotangents) = (self.tensors.clone(), self.rng.u64(..));
        self.tensors.push(leaf.clone());
        self.is_recorded = true;
        let recorded = steps.into_iter().try_for_each(|step| self.step(step));
        let inner = std::mem::replace(&mut self.tensors, outer);
        self.is_recorded = false;
        recorded?;
        self.rng.seed(cotangents);
        let result = inner.into_iter().rfind(Tensor::requires_grad).unwrap_or(leaf.clone());
        result.backward_with(
            BackwardOptions::new().with_gradient(&self.like(&result.detach())?.to(result.dtype())?),
        )?;
        Ok(("gradient", leaf.grad().unwrap_or(leaf).detach()))
    }
}
