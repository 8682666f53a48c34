//! The update rules and their settings.

use aten::Result;
use aten::pt::Value;

use crate::base::{ensure, entry};

/// A setting, as PyTorch's `state_dict` has it.
trait Setting: Sized {
    fn save(self) -> Value;

    fn read(value: &Value) -> Option<Self>;

    fn is_valid(&self) -> bool {
        true
    }
}

impl Setting for f64 {
    fn save(self) -> Value {
        self.into()
    }

    fn read(value: &Value) -> Option<Self> {
        value.as_f64().or_else(|| value.as_tensor()?.item().ok())
    }

    fn is_valid(&self) -> bool {
        *self >= 0.0
    }
}

impl Setting for bool {
    fn save(self) -> Value {
        self.into()
    }

    fn read(value: &Value) -> Option<Self> {
        value.as_bool()
    }
}

impl Setting for u32 {
    fn save(self) -> Value {
        self.into()
    }

    fn read(value: &Value) -> Option<Self> {
        value.as_u64()?.try_into().ok()
    }
}

impl<const N: usize> Setting for [f64; N] {
    fn save(self) -> Value {
        Value::Tuple(self.map(Value::from).into())
    }

    fn read(value: &Value) -> Option<Self> {
        value.items()?.iter().map(f64::read).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

/// How [`Muon`] adjusts the rate to a matrix of `rows` by `columns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MuonScale {
    /// By `sqrt(max(1, rows / columns))`.
    Original,
    /// By `0.2 * sqrt(max(rows, columns))`, so that the rate of AdamW carries over.
    MatchRmsAdamW,
}

impl Setting for MuonScale {
    fn save(self) -> Value {
        (self == Self::MatchRmsAdamW).then_some("match_rms_adamw").into()
    }

    fn read(value: &Value) -> Option<Self> {
        match value.as_str() {
            None | Some("original") => Some(Self::Original),
            Some("match_rms_adamw") => Some(Self::MatchRmsAdamW),
            Some(_) => None,
        }
    }
}

/// Defines each rule's struct, from entries `setter => field: Type = default`, and the enum of them all.
macro_rules! algorithms {
    ($($(#[$doc:meta])+ $name:ident {
        $($(#[$about:meta])+ $setter:ident => $field:ident: $type:ty = $default:expr,)+
    })+) => {
        $(
            $(#[$doc])+
            #[derive(Clone, Copy, Debug, PartialEq)]
            pub struct $name {
                lr: f64,
                $(pub(super) $field: $type,)+
            }

            impl $name {
                /// This learning rate, and PyTorch's defaults for the rest.
                pub fn new(lr: f64) -> Self {
                    Self { lr, $($field: $default,)+ }
                }

                $(
                    $(#[$about])+
                    #[must_use]
                    pub fn $setter(mut self, $field: $type) -> Self {
                        self.$field = $field;
                        self
                    }
                )+
            }

            impl From<$name> for Algorithm {
                fn from(settings: $name) -> Self {
                    Self::$name(settings)
                }
            }
        )+

        /// An update rule with its settings. Each of the rules converts to it.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Algorithm {
            $(#[doc = concat!("See [`", stringify!($name), "`].")] $name($name),)+
        }

        impl Algorithm {
            pub(super) fn lr(mut self) -> f64 {
                *self.lr_mut()
            }

            pub(super) fn lr_mut(&mut self) -> &mut f64 {
                match self { $(Self::$name(settings) => &mut settings.lr,)+ }
            }

            /// The settings under PyTorch's names.
            pub(super) fn save(self) -> Vec<(&'static str, Value)> {
                let mut entries = match self {
                    $(Self::$name(own) => vec![$((stringify!($field), own.$field.save())),+],)+
                };
                entries.insert(0, ("lr", self.lr().into()));
                if let Self::Adam(_) | Self::AdamW(_) = self {
                    entries.push((DECOUPLED, matches!(self, Self::AdamW(_)).into()));
                }
                entries
            }

            /// The same rule, with the settings of a saved group.
            pub(super) fn read(self, group: &Value) -> Result<Self> {
                let lr = entry(group, "lr", f64::read)?;
                let decoupled = group.get(DECOUPLED).and_then(Value::as_bool);
                let like = match self {
                    Self::Adam(_) if decoupled == Some(true) => AdamW::new(lr).into(),
                    _ => self,
                };
                match like {
                    $(Self::$name(_) => Self::$name($name {
                        lr,
                        $($field: entry(group, stringify!($field), Setting::read)?,)+
                    }),)+
                }
                .checked()
            }

            fn check_each(self) -> Result<()> {
                match self {
                    $(Self::$name(own) => {
                        $(ensure!(own.$field.is_valid(), InvalidArgument, "{} cannot be {:?}", stringify!($field), own.$field);)+
                    })+
                }
                Ok(())
            }
        }
    };
}

const DECOUPLED: &str = "decoupled_weight_decay";

algorithms! {
    /// Stochastic gradient descent.
    #[doc(alias = "SGD")]
    Sgd {
        /// Sets how much of the last step's direction is kept.
        with_momentum => momentum: f64 = 0.0,
        /// Sets how much of the gradient is left out of the momentum.
        with_dampening => dampening: f64 = 0.0,
        /// Adds this multiple of the parameter to its gradient.
        with_weight_decay => weight_decay: f64 = 0.0,
        /// Looks ahead along the momentum, which must then have no dampening.
        with_nesterov => nesterov: bool = false,
        /// Goes up the gradient, and not down.
        with_maximize => maximize: bool = false,
    }

    /// Adam.
    Adam {
        /// Sets how much of the means of the gradient and of its square is kept. They are 0.9 and 0.999.
        with_betas => betas: [f64; 2] = [0.9, 0.999],
        /// Sets what is added to the denominator, which is 1e-8.
        with_eps => eps: f64 = 1e-8,
        /// Adds this multiple of the parameter to its gradient.
        with_weight_decay => weight_decay: f64 = 0.0,
        /// Divides by the greatest mean square so far.
        with_amsgrad => amsgrad: bool = false,
        /// Goes up the gradient, and not down.
        with_maximize => maximize: bool = false,
    }

    /// Adam with a weight decay that is apart from the gradient.
    AdamW {
        /// Sets how much of the means of the gradient and of its square is kept. They are 0.9 and 0.999.
        with_betas => betas: [f64; 2] = [0.9, 0.999],
        /// Sets what is added to the denominator, which is 1e-8.
        with_eps => eps: f64 = 1e-8,
        /// Shrinks the parameter by this times the rate at each step. It is 0.01.
        with_weight_decay => weight_decay: f64 = 0.01,
        /// Divides by the greatest mean square so far.
        with_amsgrad => amsgrad: bool = false,
        /// Goes up the gradient, and not down.
        with_maximize => maximize: bool = false,
    }

    /// Divides the gradient by its running root mean square.
    #[doc(alias = "RMSprop")]
    RmsProp {
        /// Sets how much of the last step's direction is kept.
        with_momentum => momentum: f64 = 0.0,
        /// Sets how much of the mean square is kept, which is 0.99.
        with_alpha => alpha: f64 = 0.99,
        /// Sets what is added to the denominator, which is 1e-8.
        with_eps => eps: f64 = 1e-8,
        /// Divides by the gradient's deviation from its running mean.
        with_centered => centered: bool = false,
        /// Adds this multiple of the parameter to its gradient.
        with_weight_decay => weight_decay: f64 = 0.0,
        /// Goes up the gradient, and not down.
        with_maximize => maximize: bool = false,
    }

    /// Divides the gradient by the root of the sum of its squares so far.
    Adagrad {
        /// Divides the rate by one plus this times the steps so far.
        with_lr_decay => lr_decay: f64 = 0.0,
        /// Sets what is added to the denominator, which is 1e-10.
        with_eps => eps: f64 = 1e-10,
        /// Adds this multiple of the parameter to its gradient.
        with_weight_decay => weight_decay: f64 = 0.0,
        /// Sets what the sum starts from.
        with_initial_accumulator_value => initial_accumulator_value: f64 = 0.0,
        /// Goes up the gradient, and not down.
        with_maximize => maximize: bool = false,
    }

    /// Steps along the momentum, made nearly orthogonal in bfloat16. It takes only matrices, so a model's
    /// other parameters need a group with another rule.
    Muon {
        /// Shrinks the parameter by this times the rate at each step. It is 0.1.
        with_weight_decay => weight_decay: f64 = 0.1,
        /// Sets how much of the mean of the gradient is kept, which is 0.95.
        with_momentum => momentum: f64 = 0.95,
        /// With `false`, it does not look ahead along the momentum.
        with_nesterov => nesterov: bool = true,
        /// Sets the coefficients of the Newton-Schulz polynomial.
        with_ns_coefficients => ns_coefficients: [f64; 3] = [3.4445, -4.775, 2.0315],
        /// Sets the least norm that the direction is divided by, which is 1e-7.
        with_eps => eps: f64 = 1e-7,
        /// Sets how often the polynomial is applied, which is 5 times.
        with_ns_steps => ns_steps: u32 = 5,
        /// Sets how the rate follows the sizes of a matrix.
        with_adjust_lr_fn => adjust_lr_fn: MuonScale = MuonScale::Original,
    }
}

impl Algorithm {
    /// The algorithm itself, unless a setting is out of range.
    pub(super) fn checked(self) -> Result<Self> {
        check_lr(self.lr())?;
        self.check_each()?;
        match self {
            Self::Adam(Adam { betas, .. }) | Self::AdamW(AdamW { betas, .. }) => {
                let valid = betas.iter().all(|beta| (0.0..1.0).contains(beta));
                ensure!(
                    valid,
                    InvalidArgument,
                    "the betas must be from 0 to under 1, not {betas:?}"
                );
            }
            Self::Sgd(Sgd { nesterov: true, momentum, dampening, .. }) => {
                let valid = momentum > 0.0 && dampening == 0.0;
                ensure!(
                    valid,
                    InvalidArgument,
                    "Nesterov's rule needs a momentum, and no dampening"
                );
            }
            _ => {}
        }
        Ok(self)
    }
}

pub(super) fn check_lr(lr: f64) -> Result<()> {
    ensure!(lr.is_valid() && lr.is_finite(), InvalidArgument, "the learning rate cannot be {lr}");
    Ok(())
}
