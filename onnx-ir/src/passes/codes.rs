//! Keeps quantised tensors as codes up to the product that takes them.

use std::collections::HashMap;

use onnx_model_ops::*;

use super::dead_code;
use super::hoist::fixed_values;
use crate::fact::{Fact, axis_index};
use crate::{Call, Element, Graph, Node, ValueId, Values};

/// The DequantizeLinear that gives each value.
type Dequantized = HashMap<ValueId, DequantizeLinear<ValueId>>;

fn note(node: &Node, all: &mut Dequantized) {
    if let (Call::DequantizeLinear(call), &[Some(result)]) = (&node.call, &node.outputs[..]) {
        all.insert(result, call.clone());
    }
}

/// Moves a Transpose or a Reshape ahead of the DequantizeLinear before it, which can then fuse with what follows.
/// Converters from channels-last frameworks put one between each weight and its layer.
pub fn rearrange_first(graph: &mut Graph, values: &mut Values) {
    let mut dequantized = Dequantized::new();
    for node in std::mem::take(&mut graph.nodes) {
        let swapped = swapped(&node, &dequantized, values).map_or_else(|| vec![node], Vec::from);
        swapped.iter().for_each(|node| note(node, &mut dequantized));
        graph.nodes.extend(swapped);
    }
    dead_code::remove(graph);
}

fn swapped(node: &Node, dequantized: &Dequantized, values: &mut Values) -> Option<[Node; 2]> {
    let mut rearranging = node.call.clone();
    let (operand, order) = match &mut rearranging {
        Call::Transpose(Transpose { x, order }) => (x, Some(order.clone())),
        Call::Reshape(Reshape { x, target: _, allow_zero: _ })
        | Call::Flatten(Flatten { x, axis: _ })
        | Call::Squeeze(Squeeze { x, axes: _ })
        | Call::Unsqueeze(Unsqueeze { x, axes: _ }) => (x, None),
        _ => return None,
    };
    let DequantizeLinear { x: Quantized { codes, scale, zero_point }, granularity, to } =
        *dequantized.get(operand)?;
    let Granularity { mut axis, block_size: 0 } = granularity else { return None };
    let element = values[codes]
        .fact
        .element
        .filter(|element| matches!(element, Element::U8 | Element::I8))?;
    let is_lone = |id: ValueId| matches!(values[id].fact.sizes().as_deref(), Some([] | [1]));
    if !is_lone(scale) || !zero_point.is_none_or(is_lone) {
        let rank = values[codes].fact.rank()?;
        let order = order?.unwrap_or_else(|| (0..rank as i64).rev().collect());
        let own = axis_index(axis, rank)?;
        axis = order.iter().position(|&other| axis_index(other, rank) == Some(own))? as i64;
    }
    *operand = codes;
    let result = node.outputs[0]?;
    let codes = values.add("");
    values[codes].fact = values[result].fact.with_element(element);
    let call = DequantizeLinear {
        x: Quantized { codes, scale, zero_point },
        granularity: Granularity { axis, block_size: 0 },
        to,
    };
    Some([
        node.part(rearranging, &[codes]),
        Node { operator: "DequantizeLinear".to_owned(), ..node.part(call, &[result]) },
    ])
}

/// A product with a matrix that is dequantised in blocks down its columns is what MatMulNBits does.
pub fn keep_blocks(graph: &mut Graph, values: &mut Values) {
    let fixed = fixed_values(graph, values);
    let mut dequantized = Dequantized::new();
    let mut repacked = HashMap::new();
    for mut node in std::mem::take(&mut graph.nodes) {
        note(&node, &mut dequantized);
        if let Call::MatMul(MatMul { a, b, epilogue }) = &node.call
            && let Some(call) = dequantized.get(b).filter(|_| fixed.contains(b))
            && let Some(options) = as_n_bits(call, &values[*a].fact, &values[*b].fact, values)
        {
            let weights = *repacked.entry(*b).or_insert_with(|| {
                let id = values.add("");
                graph.nodes.push(node.part(BlocksByColumn { x: call.x.clone(), options }, &[id]));
                id
            });
            node.call =
                MatMulNBits { a: *a, weights, bias: None, options, epilogue: epilogue.clone() }
                    .into();
            node.operator.insert_str(0, "DequantizeLinear + ");
        }
        graph.nodes.push(node);
    }
    dead_code::remove(graph);
}

fn as_n_bits(
    call: &DequantizeLinear<ValueId>,
    left: &Fact,
    matrix: &Fact,
    values: &Values,
) -> Option<NBits> {
    // The fact of the matrix says what `to` does.
    let DequantizeLinear { x: Quantized { codes, scale, zero_point }, granularity, to: _ } = *call;
    let Granularity { axis: 0 | -2, block_size: block_size @ (16..) } = granularity else {
        return None;
    };
    let [k @ (1..), n @ (1..)] = values[codes].fact.sizes()?[..] else { return None };
    let element = values[codes].fact.element?;
    let has = |id: ValueId, element| {
        values[id].fact.element == Some(element)
            && values[id].fact.sizes() == Some(vec![k / block_size, n])
    };
    let fits = matches!(element, Element::I4 | Element::U4 | Element::I8 | Element::U8)
        && block_size.is_power_of_two()
        && k.is_multiple_of(block_size)
        && [left.element, matrix.element] == [Some(Element::F32); 2]
        && has(scale, Element::F32)
        && zero_point.is_none_or(|id| has(id, element));
    fits.then(|| NBits {
        format: BitBlocks { bits: element.bits(), block_size },
        k,
        n,
        may_round: false,
    })
}
