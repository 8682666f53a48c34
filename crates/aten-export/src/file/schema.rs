//! The JSON of an archive, in version 8 of PyTorch's schema. Fields that we have no use for are left out.

use std::collections::BTreeMap;

use aten::{Result, ScalarType};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::line::Line;
use crate::error::bail;

/// What every version has, and so tells one that we cannot read from a damaged file.
#[derive(Debug, Deserialize)]
pub(crate) struct Versions {
    pub(crate) schema_version: Version,
    #[serde(default)]
    pub(crate) torch_version: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, PartialOrd)]
pub(crate) struct Version {
    pub(crate) major: u64,
    pub(crate) minor: u64,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Program {
    pub(crate) graph_module: GraphModule,
    pub(crate) range_constraints: BTreeMap<String, Range>,
    pub(crate) schema_version: Version,
    #[serde(default)]
    pub(crate) torch_version: String,
    #[serde(default)]
    pub(crate) guards_code: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Range {
    pub(crate) min_val: Option<i128>,
    pub(crate) max_val: Option<i128>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct GraphModule {
    pub(crate) graph: Graph,
    pub(crate) signature: Signature,
    pub(crate) module_call_graph: Vec<ModuleCall>,
    #[serde(default)]
    pub(crate) treespec_namedtuple_fields: BTreeMap<String, NamedTuple>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct ModuleCall {
    pub(crate) signature: Option<CallSignature>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct CallSignature {
    pub(crate) in_spec: String,
    pub(crate) out_spec: String,
    pub(crate) forward_arg_names: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct NamedTuple {
    pub(crate) field_names: Vec<String>,
}

/// The role of each of the graph's inputs and outputs, in their order.
#[derive(Debug, Deserialize)]
pub(crate) struct Signature {
    pub(crate) input_specs: Vec<InputSpec>,
    pub(crate) output_specs: Vec<OutputSpec>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum InputSpec {
    UserInput {},
    ConstantInput {},
    Parameter { parameter_name: String },
    Buffer { buffer_name: String, persistent: bool },
    TensorConstant { tensor_constant_name: String },
    CustomObj { custom_obj_name: String },
    Token {},
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OutputSpec {
    UserOutput {},
    LossOutput {},
    BufferMutation { buffer_name: String },
    ParameterMutation { parameter_name: String },
    UserInputMutation { user_input_name: String },
    GradientToParameter {},
    GradientToUserInput {},
    Token {},
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Graph {
    pub(crate) inputs: Vec<Argument>,
    pub(crate) outputs: Vec<Argument>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) tensor_values: FxHashMap<String, TensorMeta>,
    pub(crate) sym_int_values: FxHashMap<String, SymInt>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Node {
    pub(crate) target: String,
    pub(crate) inputs: Vec<NamedArgument>,
    pub(crate) outputs: Vec<Argument>,
    #[serde(default)]
    pub(crate) metadata: Metadata,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Metadata {
    #[serde(default)]
    pub(crate) stack_trace: Line,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct NamedArgument {
    /// It is empty for the positional arguments of a higher-order op.
    pub(crate) name: String,
    pub(crate) arg: Argument,
    pub(crate) kind: Option<u8>,
}

impl NamedArgument {
    pub(crate) const POSITIONAL: Option<u8> = Some(1);
    pub(crate) const KEYWORD: Option<u8> = Some(2);
}

/// The kinds of argument, merged where they differ only in their types. The items of a list of
/// symbolic or optional values are spelt as arguments are, so they are read as such.
#[derive(Clone, Debug, Deserialize)]
pub(crate) enum Argument {
    #[serde(rename = "as_none")]
    None(IgnoredAny),
    #[serde(rename = "as_tensor")]
    Tensor(Reference),
    #[serde(rename = "as_name")]
    Number(String),
    #[serde(rename = "as_bool")]
    Bool(bool),
    #[serde(rename = "as_int")]
    Int(i128),
    #[serde(rename = "as_float")]
    Float(Float),
    #[serde(rename = "as_complex")]
    Complex { real: Float, imag: Float },
    #[serde(rename = "as_string")]
    Text(String),
    #[serde(rename = "as_scalar_type")]
    Dtype(Dtype),
    #[serde(rename = "as_memory_format")]
    MemoryFormat(u32),
    #[serde(rename = "as_layout")]
    Layout(u32),
    #[serde(rename = "as_device")]
    Device(Device),
    #[serde(rename = "as_graph")]
    Graph { graph: Box<Graph> },
    #[serde(rename = "as_operator")]
    Operator(String),
    #[serde(rename = "as_sym_int", alias = "as_optional_tensor")]
    Wrapped(Box<Argument>),
    #[serde(rename = "as_sym_float")]
    SymFloat(Box<Argument>),
    #[serde(rename = "as_sym_bool")]
    SymBool(Box<Argument>),
    #[serde(rename = "as_sym_ints", alias = "as_sym_floats", alias = "as_sym_bools")]
    #[serde(alias = "as_optional_tensors")]
    List(Vec<Argument>),
    #[serde(rename = "as_tensors")]
    Tensors(Vec<Reference>),
    #[serde(rename = "as_nested_tensors")]
    TensorLists(Vec<Vec<Reference>>),
    #[serde(rename = "as_bools")]
    Bools(Vec<bool>),
    #[serde(rename = "as_ints")]
    Ints(Vec<i64>),
    #[serde(rename = "as_int_lists")]
    IntLists(Vec<Vec<i64>>),
    #[serde(rename = "as_floats")]
    Floats(Vec<Float>),
    #[serde(rename = "as_strings")]
    Texts(Vec<String>),
    #[serde(rename = "as_custom_obj", alias = "as_string_to_argument")]
    Object(IgnoredAny),
}

impl Argument {
    /// The name of the value that it refers to, if it is not a literal or a list.
    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::Tensor(Reference { name }) | Self::Number(name) => Some(name),
            Self::Wrapped(inner) | Self::SymFloat(inner) | Self::SymBool(inner) => inner.name(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Reference {
    pub(crate) name: String,
}

/// JSON has no infinities and no NaN, so those are strings.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(crate) struct Float(pub(crate) f64);

impl TryFrom<serde_json::Value> for Float {
    type Error = &'static str;

    fn try_from(json: serde_json::Value) -> Result<Self, Self::Error> {
        json.as_f64().or_else(|| json.as_str()?.parse().ok()).map(Self).ok_or("expected a float")
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
pub(crate) struct Dtype(u32);

impl Dtype {
    pub(crate) fn get(self) -> Result<ScalarType> {
        use ScalarType::*;
        const FIRST: [ScalarType; 13] = [
            Byte,
            Char,
            Short,
            Int,
            Long,
            Half,
            ScalarType::Float,
            Double,
            ComplexHalf,
            ComplexFloat,
            ComplexDouble,
            Bool,
            BFloat16,
        ];
        const LATER: [ScalarType; 5] =
            [UInt16, Float8E4m3fn, Float8E5m2, Float8E4m3fnuz, Float8E5m2fnuz];
        Ok(match self.0 as usize {
            code @ 1..=13 => FIRST[code - 1],
            code @ 28..=32 => LATER[code - 28],
            code => bail!(Unsupported, "it has a dtype of number {code}, which is not known"),
        })
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Device {
    #[serde(rename = "type")]
    pub(crate) kind: String,
}

impl Device {
    pub(crate) fn is_cpu(&self) -> bool {
        self.kind == "cpu"
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) enum SymInt {
    #[serde(rename = "as_int")]
    Int(i64),
    #[serde(rename = "as_expr")]
    Expr { expr_str: String, hint: Option<Box<Argument>> },
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct TensorMeta {
    pub(crate) dtype: Dtype,
    pub(crate) sizes: Vec<SymInt>,
    pub(crate) device: Device,
}

/// The index of the weights, or that of the constants.
#[derive(Debug, Deserialize)]
pub(crate) struct Payloads {
    pub(crate) config: BTreeMap<String, Payload>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Payload {
    pub(crate) path_name: String,
    pub(crate) is_param: bool,
    pub(crate) use_pickle: bool,
    pub(crate) tensor_meta: Option<StoredMeta>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct StoredMeta {
    pub(crate) dtype: Dtype,
    pub(crate) sizes: Vec<Count>,
    pub(crate) strides: Vec<Count>,
    pub(crate) storage_offset: Count,
    pub(crate) requires_grad: bool,
    pub(crate) device: Device,
    pub(crate) layout: u32,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Count {
    pub(crate) as_int: i64,
}

/// The number of [`aten::Layout::Strided`].
pub(crate) const STRIDED: u32 = 7;
