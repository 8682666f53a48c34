//! Arithmetic, comparisons and the elementary functions.

mod activation;

use std::borrow::Cow;

use aten::{
    AddOptions, AddcOptions, DivOptions, Error, ErrorKind, NanToNumOptions, Operand, Result,
    RoundingMode, Scalar, ScalarType, Tensor, TensorOptions,
};

use super::Table;
use crate::{Value, argument};

pub(super) const TABLE: Table = &[
    methods!(["default"] ():
        abs abs_ neg neg_ sign sign_ floor floor_ ceil ceil_ round round_ trunc trunc_ frac frac_
        square square_ relu relu_ silu silu_ exp exp_ exp2 exp2_ expm1 expm1_ log log_ log2 log2_
        log10 log10_ log1p log1p_ sqrt sqrt_ rsqrt rsqrt_ reciprocal reciprocal_ sin sin_ cos cos_
        tan tan_ tanh tanh_ erf erf_ sigmoid sigmoid_ isnan isinf isfinite logical_not logical_not_
        bitwise_not bitwise_not_ asin asin_ acos acos_ atan atan_ sinh sinh_ cosh cosh_ asinh asinh_
        acosh acosh_ atanh atanh_ sinc sinc_ deg2rad deg2rad_ rad2deg rad2deg_ signbit isposinf
        isneginf selu selu_ relu6 relu6_ hardsigmoid hardsigmoid_ hardswish hardswish_ mish mish_
        log_sigmoid
    ),
    activation::ENTRIES,
    methods!(["Tensor"] (): frexp),
    methods!(["default"] (values: &Tensor): heaviside heaviside_),
    methods!(["default"] (other: Operand):
        atan2 atan2_ maximum minimum logical_and logical_and_ logical_or logical_or_ logical_xor
        logical_xor_ fmax fmin hypot hypot_ nextafter nextafter_ logaddexp logaddexp2 gcd gcd_ lcm
        lcm_ ldexp_
    ),
    methods!(["Tensor", "Scalar"] (other: Operand):
        mul_ div_ remainder remainder_ fmod fmod_ eq eq_ ne ne_ lt lt_ le le_ gt gt_ ge ge_
        bitwise_and bitwise_and_ bitwise_or bitwise_or_ bitwise_xor bitwise_xor_ floor_divide_
        copysign copysign_
    ),
    methods!(["Tensor", "Tensor_Scalar"] (other: Operand):
        bitwise_left_shift bitwise_left_shift_ bitwise_right_shift bitwise_right_shift_
    ),
    methods!(["Tensor", "Scalar"] (end: &Tensor, weight: Operand): lerp lerp_),
    methods!(["Tensor_Tensor", "Tensor_Scalar"] (exponent: Operand): pow float_power),
    methods!(["Tensor", "Scalar"] (exponent: Operand): pow_ float_power_),
    methods!(["Tensor"] (other: Operand): ldexp),
    methods!(["default", "Tensor"] (min: Operand): clamp_min clamp_min_),
    methods!(["default", "Tensor"] (max: Operand): clamp_max clamp_max_),
    methods!(["Scalar"] (mask: &Tensor, value: Scalar): masked_fill masked_fill_),
    overloads! {
        "add_.Tensor" "add_.Scalar" (this: &Tensor, other: Operand, alpha: Option<Scalar>) =>
            this.add_with_(other, factor(alpha));
        "sub_.Tensor" "sub_.Scalar" "subtract_.Tensor" "subtract_.Scalar"
            (this: &Tensor, other: Operand, alpha: Option<Scalar>) =>
            this.sub_with_(other, factor(alpha));
        "rsub.Tensor" (this: &Tensor, other: &Tensor, alpha: Option<Scalar>) =>
            other.sub_with(this, factor(alpha));
        "rsub.Scalar" (this: &Tensor, other: Scalar, alpha: Option<Scalar>) =>
            taken_from(other, this, alpha);
        "addcmul" (this: &Tensor, tensor1: &Tensor, tensor2: &Tensor, value: Scalar = 1) =>
            this.addcmul_with(tensor1, tensor2, AddcOptions::new().with_value(value));
        "addcmul_" (this: &Tensor, tensor1: &Tensor, tensor2: &Tensor, value: Scalar = 1) =>
            this.addcmul_with_(tensor1, tensor2, AddcOptions::new().with_value(value));
        "addcdiv" (this: &Tensor, tensor1: &Tensor, tensor2: &Tensor, value: Scalar = 1) =>
            this.addcdiv_with(tensor1, tensor2, AddcOptions::new().with_value(value));
        "addcdiv_" (this: &Tensor, tensor1: &Tensor, tensor2: &Tensor, value: Scalar = 1) =>
            this.addcdiv_with_(tensor1, tensor2, AddcOptions::new().with_value(value));
        "div_.Tensor_mode" "div_.Scalar_mode" "divide_.Tensor_mode" "divide_.Scalar_mode"
            (this: &Tensor, other: Operand, rounding_mode: Option<&str>) =>
            this.div_with_(other, rounding(rounding_mode)?);
        "clamp" "clamp.Tensor" "clip" "clip.Tensor"
            (this: &Tensor, min: Option<Operand>, max: Option<Operand>) =>
            this.clamp(End(min), End(max));
        "clamp_" "clamp_.Tensor" "clip_" "clip_.Tensor"
            (this: &Tensor, min: Option<Operand>, max: Option<Operand>) =>
            this.clamp_(End(min), End(max));
        "where.self" "where.ScalarSelf" "where.ScalarOther" "where.Scalar"
            (condition: &Tensor, this: Operand, other: Operand) =>
            aten::r#where(condition, this, other);
        "masked_fill.Tensor" (this: &Tensor, mask: &Tensor, value: &Tensor) =>
            aten::r#where(mask, filler(this, value)?, this)?.contiguous();
        "masked_fill_.Tensor" (this: &Tensor, mask: &Tensor, value: &Tensor) =>
            aten::where_out(mask, filler(this, value)?, this, this);
        "round.decimals" "special_round" (this: &Tensor, decimals: i64 = 0) =>
            this.round_with(decimals);
        "round_.decimals" (this: &Tensor, decimals: i64) => this.round_with_(decimals);
        "nan_to_num" (this: &Tensor, nan: f64 = 0, posinf: Option<f64>, neginf: Option<f64>) =>
            this.nan_to_num_with(replacements(nan, posinf, neginf));
        "nan_to_num_" (this: &Tensor, nan: f64 = 0, posinf: Option<f64>, neginf: Option<f64>) =>
            this.nan_to_num_with_(replacements(nan, posinf, neginf));
        "atan2.out" (this: &Tensor, other: &Tensor, out: &Tensor) => this.atan2_out(other, out);
        "positive" (this: &Tensor) => match this.dtype() {
            ScalarType::Bool => Err(Error::new(ErrorKind::Dtype, "a bool has no sign")),
            _ => Ok(this),
        };
    },
    // ATen takes a number for either tensor of these, and decomposed graphs give it one.
    overloads! {
        "add.Tensor" "add.Scalar" (this: &Value, other: &Value, alpha: Option<Scalar>) =>
            sides(this, other).and_then(|(this, other)| this.add_with(other, factor(alpha)));
        "sub.Tensor" "sub.Scalar" "subtract.Tensor" "subtract.Scalar"
            (this: &Value, other: &Value, alpha: Option<Scalar>) => match (this, other) {
            (Value::Scalar(number), Value::Tensor(tensor)) => taken_from(*number, tensor, alpha),
            _ => sides(this, other).and_then(|(this, other)| this.sub_with(other, factor(alpha))),
        };
        "mul.Tensor" "mul.Scalar" "multiply.Tensor" "multiply.Scalar" (this: &Value, other: &Value) =>
            sides(this, other).and_then(|(this, other)| &*this * other);
        "div.Tensor" "div.Scalar" "divide.Tensor" "divide.Scalar" "true_divide.Tensor"
        "true_divide.Scalar" (this: &Value, other: &Value) =>
            sides(this, other).and_then(|(this, other)| &*this / other);
        "div.Tensor_mode" "div.Scalar_mode" "divide.Tensor_mode" "divide.Scalar_mode"
            (this: &Value, other: &Value, rounding_mode: Option<&str>) =>
            sides(this, other).and_then(|(this, other)| this.div_with(other, rounding(rounding_mode)?));
        "floor_divide" "floor_divide.Scalar" (this: &Value, other: &Value) =>
            sides(this, other).and_then(|(this, other)| this.floor_divide(other));
    },
    // A number comes first.
    overloads! {
        "pow.Scalar" (this: Scalar, exponent: &Tensor) => aten::pow(this, exponent);
        "float_power.Scalar" (this: Scalar, exponent: &Tensor) =>
            aten::full([], this, this.dtype())?.float_power(exponent);
        "remainder.Scalar_Tensor" (this: Scalar, other: &Tensor) =>
            beside(this, other)?.remainder(other);
        "bitwise_and.Scalar_Tensor" (this: Scalar, other: &Tensor) => other.bitwise_and(this);
        "bitwise_or.Scalar_Tensor" (this: Scalar, other: &Tensor) => other.bitwise_or(this);
        "bitwise_xor.Scalar_Tensor" (this: Scalar, other: &Tensor) => other.bitwise_xor(this);
        "bitwise_left_shift.Scalar_Tensor" (this: Scalar, other: &Tensor) =>
            beside(this, other)?.bitwise_left_shift(other);
        "bitwise_right_shift.Scalar_Tensor" (this: Scalar, other: &Tensor) =>
            beside(this, other)?.bitwise_right_shift(other);
    },
    aliases!((): abs = "absolute"; abs_ = "absolute_"; neg = "negative"; neg_ = "negative_";
        trunc = "fix"; trunc_ = "fix_"; asin = "arcsin"; acos = "arccos"; atan = "arctan";
        asinh = "arcsinh"; acosh = "arccosh"; atanh = "arctanh"; asin_ = "arcsin_";
        acos_ = "arccos_"; atan_ = "arctan_"; asinh_ = "arcsinh_"; acosh_ = "arccosh_";
        atanh_ = "arctanh_";
    ),
    aliases!((other: Operand):
        mul_ = "multiply_.Tensor" "multiply_.Scalar";
        div_ = "divide_.Tensor" "divide_.Scalar" "true_divide_.Tensor" "true_divide_.Scalar";
        maximum = "max.other";
        minimum = "min.other";
        atan2 = "arctan2";
        ne = "not_equal.Tensor" "not_equal.Scalar";
        lt = "less.Tensor" "less.Scalar";
        le = "less_equal.Tensor" "less_equal.Scalar";
        gt = "greater.Tensor" "greater.Scalar";
        ge = "greater_equal.Tensor" "greater_equal.Scalar";
        atan2_ = "arctan2_";
        ne_ = "not_equal_.Tensor" "not_equal_.Scalar";
        lt_ = "less_.Tensor" "less_.Scalar";
        le_ = "less_equal_.Tensor" "less_equal_.Scalar";
        gt_ = "greater_.Tensor" "greater_.Scalar";
        ge_ = "greater_equal_.Tensor" "greater_equal_.Scalar";
        bitwise_and = "__and__.Tensor" "__and__.Scalar";
        bitwise_and_ = "__iand__.Tensor" "__iand__.Scalar";
        bitwise_or = "__or__.Tensor" "__or__.Scalar";
        bitwise_or_ = "__ior__.Tensor" "__ior__.Scalar";
        bitwise_xor = "__xor__.Tensor" "__xor__.Scalar";
        bitwise_xor_ = "__ixor__.Tensor" "__ixor__.Scalar";
        bitwise_left_shift = "__lshift__.Tensor" "__lshift__.Scalar";
        bitwise_left_shift_ = "__ilshift__.Tensor" "__ilshift__.Scalar";
        bitwise_right_shift = "__rshift__.Tensor" "__rshift__.Scalar";
        bitwise_right_shift_ = "__irshift__.Tensor" "__irshift__.Scalar";
    ),
];

/// Entries for other names of methods: `(parameter: Type, ..): method = "name.overload" ..; ..`.
macro_rules! aliases {
    ($parameters:tt: $($method:ident = $($name:literal)+;)+) => {
        &[$(aliases!(@one $method [$($name),+] $parameters)),+]
    };
    (@one $method:ident $names:tt ($($name:ident: $type:ty),*)) => {
        entry!(&$names, (this: &aten::Tensor $(, $name: $type)*) => this.$method($($name),*))
    };
}

pub(super) use aliases;

/// An end of `clamp` that may be open.
struct End<'a>(Option<Operand<'a>>);

impl<'a> aten::Limit<'a> for End<'a> {
    fn into_limit(self) -> Option<Operand<'a>> {
        self.0
    }
}

/// A factor of 1 is no factor, which has a quicker kernel and suits every dtype.
fn factor(alpha: Option<Scalar>) -> AddOptions {
    with!(AddOptions::new(), with_alpha(alpha.filter(|alpha| !matches!(alpha, Scalar::Int(1)))))
}

/// The number as a tensor of rank 0 that promotes with `other` as the number would.
pub(super) fn beside(number: Scalar, other: &Tensor) -> Result<Tensor> {
    let dtype = aten::empty([0], other.dtype())?.mul(number)?.dtype();
    aten::full([], number, number.dtype())?.to(dtype)
}

/// The two arguments of an op that takes a number for either.
pub(super) fn sides<'a>(
    this: &'a Value,
    other: &'a Value,
) -> Result<(Cow<'a, Tensor>, Operand<'a>)> {
    let this = match (this, other) {
        (Value::Scalar(number), Value::Tensor(tensor)) => Cow::Owned(beside(*number, tensor)?),
        (Value::Scalar(number), _) => Cow::Owned(aten::full([], *number, TensorOptions::new())?),
        _ => Cow::Borrowed(argument::read::<&Tensor>(Some(this), "self", None)?),
    };
    Ok((this, argument::read(Some(other), "other", None)?))
}

/// `number - alpha * tensor`. Models often compute `1 - x`, so that takes a single op.
fn taken_from(number: Scalar, tensor: &Tensor, alpha: Option<Scalar>) -> Result<Tensor> {
    match (number, alpha) {
        (Scalar::Int(number), None | Some(Scalar::Int(1))) => number - tensor,
        (Scalar::Float(number), None | Some(Scalar::Int(1))) => number - tensor,
        _ => beside(number, tensor)?.sub_with(tensor, factor(alpha)),
    }
}

/// The value of `masked_fill`, with the dtype and the device of the tensor that it fills.
fn filler(this: &Tensor, value: &Tensor) -> Result<Tensor> {
    if value.dim() != 0 {
        let message = format!("expected a value of rank 0, got one of sizes {:?}", value.sizes());
        return Err(Error::new(ErrorKind::Shape, message));
    }
    // Reading a value on a GPU waits for it, so that is done only to see an imaginary part.
    if value.is_cpu() || (value.dtype().is_complex() && !this.dtype().is_complex()) {
        let (number, dtype) = (super::copy::number(value)?, this.dtype());
        if !number.fits(dtype) {
            return Err(aten::c10_core::Error::Overflow(number, dtype).into());
        }
    }
    if value.is_cpu() { value.to(this.dtype()) } else { value.to((this.device(), this.dtype())) }
}

fn rounding(mode: Option<&str>) -> Result<DivOptions> {
    match mode {
        None => Ok(DivOptions::new()),
        Some("trunc") => Ok(RoundingMode::Trunc.into()),
        Some("floor") => Ok(RoundingMode::Floor.into()),
        Some(other) => Err(unknown("rounding_mode", other)),
    }
}

fn replacements(nan: f64, posinf: Option<f64>, neginf: Option<f64>) -> NanToNumOptions {
    with!(NanToNumOptions::from(nan), with_posinf(posinf), with_neginf(neginf))
}

fn unknown(parameter: &str, value: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("`{parameter}` cannot be {value:?}"))
}
