//! Computes only the tokens that an output depends on.
//!
//! `demand` goes backwards from the nodes that read only some tokens, through the calls that work token by token.
//! `rewrite` then lets those calls run on packed tensors. Sizes and masks are only guessed at here. The runtime
//! checks them, and runs on all tokens where a guess was wrong.

mod attention;
mod axes;
mod demand;
mod readers;
mod rewrite;
mod sources;

use self::demand::Plan;
use self::sources::Sources;
use super::dead_code;
use crate::{Graph, Skipping, Values};

pub fn skip_tokens(graph: &mut Graph, values: &mut Values) -> Option<Skipping> {
    if !is_repeatable(graph) {
        return None;
    }
    let sources = Sources::new(graph, values);
    let with_padding = sources.masks.is_some().then(|| Plan::new(graph, values, &sources, true));
    let plan = with_padding
        .filter(Plan::skips_keys)
        .unwrap_or_else(|| Plan::new(graph, values, &sources, false));
    if plan.nodes.is_empty() {
        return None;
    }
    let mut order = Vec::from_iter(0..graph.nodes.len());
    if plan.skips_keys() {
        // The tokens follow from the masks, which exporters often compute after the first products.
        order.sort_by_key(|position| !sources.before_masks.contains(position));
    }
    graph.nodes = rewrite::rewrite(&graph.nodes, &order, &plan, &sources, values)?;
    dead_code::remove(graph);
    Some(if plan.skips_keys() { Skipping::Padding } else { Skipping::Unread })
}

/// A run may have to start again.
fn is_repeatable(graph: &Graph) -> bool {
    graph.nodes.iter().all(|node| {
        !node.call.signature().is_impure && node.subgraphs().into_iter().all(is_repeatable)
    })
}
