//! `outputs(…)`: cuts the graph before anything else looks at it, so that the rest need not even be
//! supported.

use std::collections::{HashMap, HashSet};

use onnx_model_ops::ExpectRank;

use super::Name;
use super::pattern::starred;
use crate::error::some_of;
use crate::interned;
use crate::proto::{GraphProto, NodeProto, ValueInfoProto};
use crate::{Element, Extent, Model, Node, Port, Result, Type};

/// Burn's tensors have no more axes.
const MAX_RANK: usize = 8;

/// Puts the names that match in the place of each pattern: those of the graph's outputs or, if none
/// does, those of its other values. A value comes once, where it is first named.
pub fn expanded(
    graph: &GraphProto,
    outputs: &[(Name, Option<usize>)],
) -> Result<Vec<(Name, Option<usize>)>> {
    let declared = || graph.output.iter().map(|info| &info.name);
    let computed =
        || graph.node.iter().flat_map(|node| &node.output).filter(|name| !name.is_empty());
    let given = || {
        graph.input.iter().map(|info| &info.name).chain(graph.initializer.iter().map(|it| &it.name))
    };
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for (name, rank) in outputs {
        let mut texts = vec![&name.text];
        if name.text.contains('*') && !computed().chain(given()).any(|own| *own == name.text) {
            let matches = |own: &&String| starred(&name.text, own).is_some();
            texts = declared().filter(matches).collect();
            if texts.is_empty() {
                texts = computed().filter(matches).collect();
            }
        }
        if texts.is_empty() {
            return Err(name.blame(unknown_value(graph, &name.text)));
        }
        let fresh = texts.into_iter().filter(|&text| seen.insert(text));
        all.extend(fresh.map(|text| (Name { text: text.clone(), id: name.id }, *rank)));
    }
    Ok(all)
}

/// Leaves the nodes and initializers that the outputs need. The inputs all stay.
pub fn cut(graph: &mut GraphProto, outputs: &[(Name, Option<usize>)]) -> Result<()> {
    if outputs.is_empty() {
        return Ok(());
    }
    let producers: HashMap<&str, &NodeProto> = graph
        .node
        .iter()
        .flat_map(|node| node.output.iter().map(move |name| (&**name, node)))
        .collect();
    let sparse = graph.sparse_initializer.iter().flat_map(|sparse| &sparse.values);
    let constants = HashSet::<String>::from_iter(
        graph.initializer.iter().chain(sparse).map(|tensor| tensor.name.clone()),
    );
    let mut chosen: Vec<ValueInfoProto> = Vec::new();
    for (name, _) in outputs {
        let is_given = graph.input.iter().any(|input| input.name == name.text)
            || constants.contains(&name.text);
        if name.text.is_empty() || !is_given && !producers.contains_key(&*name.text) {
            return Err(name.blame(unknown_value(graph, &name.text)));
        }
        let declared = graph.output.iter().find(|info| info.name == name.text).cloned();
        chosen.push(
            declared.unwrap_or_else(|| ValueInfoProto { name: name.text.clone(), kind: None }),
        );
    }

    let (mut needed, mut pending) =
        (HashSet::new(), Vec::from_iter(chosen.iter().map(|info| &*info.name)));
    while let Some(name) = pending.pop() {
        if !name.is_empty() && needed.insert(name.to_owned()) {
            producers.get(name).into_iter().for_each(|node| mentions(node, &mut pending));
        }
    }
    // An initializer that is also listed as an input would turn into a real one by going alone.
    graph.input.retain(|input| !constants.contains(&input.name) || needed.contains(&input.name));
    graph.initializer.retain(|tensor| needed.contains(&tensor.name));
    graph
        .sparse_initializer
        .retain(|sparse| sparse.values.as_ref().is_none_or(|values| needed.contains(&values.name)));
    graph.node.retain(|node| node.output.iter().any(|name| needed.contains(name)));
    graph.output = chosen;
    Ok(())
}

/// Adds the names that a node reads, in its subgraphs too.
fn mentions<'a>(node: &'a NodeProto, names: &mut Vec<&'a str>) {
    names.extend(node.input.iter().map(String::as_str));
    for graph in node.attribute.iter().filter_map(|attribute| attribute.g.as_deref()) {
        names.extend(graph.output.iter().map(|output| &*output.name));
        graph.node.iter().for_each(|node| mentions(node, names));
    }
}

fn unknown_value(graph: &GraphProto, name: &str) -> crate::Error {
    if let Some(node) = graph.node.iter().find(|node| node.name == name && !name.is_empty()) {
        return error!("{name:?} is a node; the values that it gives are {:?}", node.output);
    }
    let outputs = some_of(graph.output.iter().map(|info| &*info.name));
    error!("the main graph has no value {name:?}; its own outputs are {outputs}")
}

/// Why no typed result can be had, if the graph gives an output another rank than it declares.
pub fn misdeclared_ranks(model: &Model) -> Option<String> {
    let (mut faults, mut cure) = (Vec::new(), Vec::new());
    for (Port { name, kind }, &id) in model.outputs.iter().zip(&model.graph.outputs) {
        let declared =
            if let Type::Tensor(_, Some(shape)) = kind { Some(shape.len()) } else { None };
        let fact = &model.values[id].fact;
        // A scalar and a vector have the same type in Rust, which takes a single column too.
        let is_vector = |rank| rank <= 1 || rank == 2 && fact.dim(1) == 1i64.into();
        match declared.zip(fact.rank()) {
            Some((declared, rank)) if declared != rank && !(declared <= 1 && is_vector(rank)) => {
                faults.push(format!(
                    "{name:?} is declared with rank {declared}, but has rank {rank}"
                ));
                cure.push(format!("{name:?}: {rank}"));
            }
            _ => cure.push(format!("{name:?}")),
        }
    }
    let (faults, cure) = (faults.join(", and "), cure.join(", "));
    (!faults.is_empty())
        .then(|| format!("the output {faults}; add `outputs({cure})` to the attribute"))
}

/// Gives the outputs their stated ranks, and has each run check them.
pub fn state_ranks(
    model: &mut Model,
    graph: &GraphProto,
    outputs: &[(Name, Option<usize>)],
) -> Result<()> {
    for (position, (name, rank)) in outputs.iter().enumerate() {
        if let &Some(rank) = rank {
            state_rank(model, graph, position, rank).map_err(|error| name.blame(error))?;
        }
    }
    Ok(())
}

fn state_rank(model: &mut Model, graph: &GraphProto, position: usize, rank: usize) -> Result<()> {
    ensure!(rank <= MAX_RANK, "a tensor has at most {MAX_RANK} axes");
    let (port, id) = (&mut model.outputs[position], &mut model.graph.outputs[position]);
    let name = port.name.to_owned();
    let element = match &port.kind {
        Type::Tensor(_, Some(shape)) if shape.len() == rank => return Ok(()),
        Type::Sequence(_) if let Some(scores) = zipped(graph, &name) => {
            bail!("{name:?} holds maps, which have no rank; the tensor behind them is {scores:?}")
        }
        Type::Sequence(_) | Type::Map(..) | Type::Optional(_) => {
            bail!("the model declares {name:?} as no tensor, so it has no rank")
        }
        Type::Tensor(element, _) => Some(*element),
        Type::Undeclared => model.values[*id].fact.element.or_else(|| hinted_element(graph, &name)),
    };
    let element = element.ok_or_else(|| {
        error!("the type of {name:?} is unknown; without a rank it comes as a `Value`")
    })?;
    port.kind = Type::Tensor(element, Some(interned::shape(vec![Extent::Symbolic(""); rank])?));

    let (call, fact) = (ExpectRank { x: *id, rank }.into(), model.values[*id].fact.like());
    *id = model.values.add("");
    model.values.set_fact(*id, fact);
    model.graph.nodes.push(Node {
        name,
        operator: "a stated rank".to_owned(),
        call,
        outputs: vec![Some(*id)],
    });
    Ok(())
}

/// The input of the ZipMap that gives a value, if one does.
fn zipped<'a>(graph: &'a GraphProto, name: &String) -> Option<&'a String> {
    let gives_it = |node: &&NodeProto| node.op_type == "ZipMap" && node.output.contains(name);
    graph.node.iter().find(gives_it)?.input.first()
}

/// It only picks the kind of tensor to return, which each run checks.
fn hinted_element(graph: &GraphProto, name: &str) -> Option<Element> {
    let tensor =
        graph.value_info.iter().find(|info| info.name == name)?.kind.as_ref()?.tensor.as_ref()?;
    Element::from_code(tensor.elem_type.into()).ok()
}
