//! Element-wise ops.

use aten::{AddOptions, Operand, Scalar, Tensor};

use super::Table;

pub(super) const TABLE: Table = &[
    methods!(["default"] ():
        abs abs_ neg neg_ sign sign_ floor floor_ ceil ceil_ round round_ trunc trunc_ frac frac_
        square square_ relu relu_ silu silu_ exp exp_ exp2 exp2_ expm1 expm1_ log log_ log2 log2_
        log10 log10_ log1p log1p_ sqrt sqrt_ rsqrt rsqrt_ reciprocal reciprocal_ sin sin_ cos cos_
        tan tan_ tanh tanh_ erf erf_ sigmoid sigmoid_ isnan isinf isfinite logical_not logical_not_
        bitwise_not bitwise_not_
    ),
    methods!(["Tensor", "Scalar"] (other: Operand):
        mul mul_ div div_ remainder remainder_ fmod fmod_ eq eq_ ne ne_ lt lt_ le le_ gt gt_ ge ge_
        bitwise_and bitwise_and_ bitwise_or bitwise_or_ bitwise_xor bitwise_xor_
    ),
    overloads! {
        "add.Tensor" "add.Scalar" (this: &Tensor, other: Operand, alpha: Scalar = 1) =>
            this.add_with(other, AddOptions::new().with_alpha(alpha));
        "sub.Tensor" "sub.Scalar" (this: &Tensor, other: Operand, alpha: Scalar = 1) =>
            this.sub_with(other, AddOptions::new().with_alpha(alpha));
    },
];
