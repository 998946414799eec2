//! Decides which constants are parameters, and names them.
//!
//! This is the format of saved weights: a change here must leave every model that already imports
//! with the parameters that it has. It runs before any pass, so that optimisations have no say.

use std::collections::{HashMap, HashSet};

use onnx_model_ops::Kind;

use crate::onnx_graph::OnnxGraph;
use crate::{Constant, Element, Parameter, ValueId, Values};

/// Burn's parameters carry their rank in their type, and the runtime has one for each rank up to
/// this.
const MAX_RANK: usize = 8;

/// How a node uses an input. Of several uses, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// Configures the operator, as an attribute would.
    Setting,
    /// Belongs to the weights, but gradient descent does not find it.
    Statistic,
    /// A statistic that is a parameter only where an operand would be. Users could supply these
    /// operators before we had them, and the weights that they saved then must fit.
    Untrained,
    Operand,
}

fn role(operator: &str, input: usize) -> Role {
    match (operator, input) {
        ("CastLike" | "Clip" | "Dropout" | "Pad" | "Pow" | "Tile", 1..)
        | ("MaxRoiPool" | "Resize" | "RoiAlign" | "Upsample", 1..)
        | ("NonMaxSuppression", 2..)
        | ("MelWeightMatrix" | "OneHot" | "RandomNormalLike" | "RandomUniformLike" | "Range", _) => {
            Role::Setting
        }
        ("Attention", 3)
        | ("BatchNormalization", 3..)
        | ("Bernoulli" | "Multinomial", _)
        | ("NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" | "STFT", 2)
        | ("QuantizeLinear", 1..)
        | ("RotaryEmbedding", 1..=2) => Role::Statistic,
        (
            "DequantizeLinear" | "MatMulInteger" | "ConvInteger" | "QLinearMatMul" | "QLinearConv",
            _,
        ) => Role::Statistic,
        _ => operator
            .strip_prefix("com.microsoft.")
            .map_or(Role::Operand, |operator| contrib_role(operator, input)),
    }
}

fn contrib_role(operator: &str, input: usize) -> Role {
    match (operator, input) {
        ("DequantizeLinear" | "QGemm", _)
        | ("Attention" | "MultiHeadAttention", 5)
        | ("DynamicQuantizeMatMul", 1..=3)
        | ("GatherBlockQuantized", 0 | 2..)
        | ("GroupQueryAttention", 7..=8 | 10)
        | ("MatMulIntegerToFloat", 0..=5)
        | ("MatMulNBits", 1..=4)
        | ("QuantizeLinear", 1..)
        | ("RotaryEmbedding", 2..=3) => Role::Statistic,
        ("DynamicQuantizeLSTM", 8..)
        | ("GroupQueryAttention", 12..=13)
        | ("MRotaryEmbedding", 2..=3)
        | ("MatMulBnb4", 2)
        | ("QAttention", 3..=4)
        | ("QEmbedLayerNormalization", 8..)
        | ("QMoE", 3 | 6)
        | ("SparseAttention", 9..) => Role::Untrained,
        _ if operator.starts_with("QLinear") => Role::Statistic,
        _ => Role::Operand,
    }
}

fn is_parameter(constant: &Constant, role: Role) -> bool {
    let tensor = &constant.tensor;
    // A build need not have the external data, so whatever lies there must come with the saved
    // weights.
    tensor.count() > 0
        && tensor.shape.len() <= MAX_RANK
        && (is_weight(constant, role) || tensor.has_external_data())
}

/// Wide integers are shapes, axes and indices.
fn has_weight_type(element: Element) -> bool {
    element.is_float() || element.kind() == Kind::Int && element.bits() <= 16
}

fn is_weight(constant: &Constant, role: Role) -> bool {
    let tensor = &constant.tensor;
    if matches!(tensor.element, Element::Bool | Element::String) {
        return false;
    }
    // Lone numbers are epsilons and the like, unless an
    // initializer gives one an axis, as it does the bias of a layer with one output.
    let is_lone_number = tensor.shape.is_empty() || tensor.count() == 1 && !constant.is_initializer;
    match role {
        Role::Setting => false,
        Role::Statistic => true,
        Role::Untrained | Role::Operand => has_weight_type(tensor.element) && !is_lone_number,
    }
}

/// The lone numbers that are no parameters, though they lie where the model's weights do.
#[derive(Debug)]
pub struct Scalars {
    /// Each with its name.
    pub values: Vec<(String, f64)>,
    /// Whether the graph has products of integers, whose scales are then among them.
    pub scale_codes: bool,
}

pub fn choose(graph: &OnnxGraph, values: &mut Values) -> Scalars {
    let mut roles = HashMap::new();
    collect_roles(graph, &mut roles);
    let role_of = |id| roles.get(&id).copied().unwrap_or(Role::Operand);
    let can_train = |constant: &Constant, role| {
        role == Role::Operand && constant.tensor.element.is_float() && is_weight(constant, role)
    };
    // Some exporters write all weights as Constant nodes. The others keep those for masks and
    // initial states.
    let initializers_train = values.ids().any(|id| {
        values
            .constant(id)
            .is_some_and(|constant| constant.is_initializer && can_train(constant, role_of(id)))
    });
    let (mut taken, mut copies) = (HashSet::new(), HashMap::new());
    for id in values.ids() {
        let (info, role) = (&mut values[id], role_of(id));
        let Some(constant) = info.constant.as_mut().filter(|constant| is_parameter(constant, role))
        else {
            continue;
        };
        let mut name = info.name.clone();
        while !taken.insert(name.clone()) {
            let copy = copies.entry(info.name.clone()).and_modify(|copy| *copy += 1).or_insert(2);
            name = format!("{}#{copy}", info.name);
        }
        let trains = can_train(constant, role) && constant.is_initializer == initializers_train;
        constant.parameter = Some(Parameter { name, trains });
        info.fact = info.fact.like();
    }
    let nodes_train = !initializers_train
        && values
            .parameters()
            .any(|id| values.constant(id).is_some_and(|it| can_train(it, role_of(id))));
    let scalar = |id| {
        let constant = values.constant(id).filter(|it| it.is_initializer || nodes_train)?;
        let number = values.number(id).filter(|_| has_weight_type(constant.tensor.element))?;
        Some((values.name(id).to_owned(), number))
    };
    Scalars {
        values: values.ids().filter_map(scalar).collect(),
        scale_codes: multiplies_integers(graph),
    }
}

fn multiplies_integers(graph: &OnnxGraph) -> bool {
    graph.nodes.iter().any(|node| {
        matches!(&*node.operator, "MatMulInteger" | "ConvInteger")
            || node.subgraphs().any(multiplies_integers)
    })
}

fn collect_roles(graph: &OnnxGraph, roles: &mut HashMap<ValueId, Role>) {
    // Exporters share equal tensors through Identity, and what follows it decides their role.
    for node in graph.nodes.iter().rev() {
        node.subgraphs().for_each(|subgraph| collect_roles(subgraph, roles));
        let passed_on = node.outputs.first().filter(|_| node.operator == "Identity");
        let inherited = passed_on.and_then(|id| roles.get(id.as_ref()?).copied());
        for (position, id) in node.inputs.iter().enumerate() {
            if let Some(id) = id {
                let role = inherited.unwrap_or_else(|| role(&node.operator, position));
                roles.entry(*id).and_modify(|known| *known = role.max(*known)).or_insert(role);
            }
        }
    }
}
