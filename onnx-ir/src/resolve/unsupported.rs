//! Gathers the operators that we lack, so that one error lists them all.

use std::collections::BTreeMap;

use crate::{Error, Result};

#[derive(Default)]
pub struct Unsupported(BTreeMap<(String, String, i64), Uses>);

struct Uses {
    count: usize,
    first_node: String,
    reason: String,
}

impl Unsupported {
    pub fn add(&mut self, domain: &str, operator: &str, opset: i64, node: &str, reason: String) {
        let domain = if domain.is_empty() { "ai.onnx" } else { domain };
        let key = (domain.to_owned(), operator.to_owned(), opset);
        self.0
            .entry(key)
            .or_insert_with(|| Uses { count: 0, first_node: node.to_owned(), reason })
            .count += 1;
    }

    pub fn into_result(self) -> Result<()> {
        let names = self.0.keys().map(|(domain, operator, _)| format!("{domain}::{operator}"));
        let mut missing_operators = Vec::from_iter(names);
        missing_operators.dedup();
        let Some(example) = missing_operators.first() else { return Ok(()) };
        let mut lines = String::new();
        for ((domain, operator, opset), Uses { count, first_node, reason }) in self.0 {
            let (domain, operator) = (domain.escape_debug(), operator.escape_debug());
            let nodes =
                if count == 1 { "1 node,".to_owned() } else { format!("{count} nodes, first") };
            lines += &format!(
                "  {operator} (domain {domain}, opset {opset}; {nodes} {first_node:?}): {reason}\n"
            );
        }
        let error = error!(
            "the model uses unsupported operators:\n{lines}\
             To supply one, name a function for it, as in `ops({example:?} = my_function)`, \
             or export it as an ONNX function made of supported operators."
        );
        Err(Error { missing_operators, ..error })
    }
}
