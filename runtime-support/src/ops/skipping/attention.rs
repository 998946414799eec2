//! Attention over some of the queries, and for each sequence over its own keys.

use super::masks::{Mask, expect_hidden};
use super::selection::{Kept, Selection, expect};
use crate::ops::prelude::*;

struct Attend<'a> {
    operands: Vec<Value>,
    roles: &'a [AttentionRole],
    body: &'a Body<'a>,
    axis: usize,
}

pub fn attend_tokens(call: AttendTokens<Value, Body>, run: &Run) -> Result<Value> {
    let AttendTokens { queries, keys, operands, roles, body, axis } = call;
    let attend = Attend { operands, roles: &roles, body: &body, axis };
    match (Selection::of(queries.as_ref(), run)?, Selection::of(keys.as_ref(), run)?) {
        (None, None) => attend.once(|operand, _| Ok(operand.clone()), run),
        (Some(queries), None) => attend.over_all_keys(&queries, run),
        (Some(queries), Some(keys)) => attend.by_sequence(&queries, &keys, run),
        (None, Some(keys)) => {
            let length = attend.operands[0].shape()[axis];
            expect(attend.operands[0].shape()[0] == keys.batch)?;
            attend.by_sequence(
                &Selection { batch: keys.batch, length, kept: Kept::Range(0..length) },
                &keys,
                run,
            )
        }
    }
}

impl Attend<'_> {
    /// Runs the body on what `change` makes of each operand.
    fn once(
        &self,
        mut change: impl FnMut(&Value, AttentionRole) -> Result<Value>,
        run: &Run,
    ) -> Result<Value> {
        let operands =
            self.operands.iter().zip(self.roles).map(|(operand, &role)| change(operand, role));
        let [y] = unpack(self.body.run(operands.collect::<Result<_>>()?, run)?)?;
        Ok(y)
    }

    fn over_all_keys(&self, queries: &Selection, run: &Run) -> Result<Value> {
        let is_listed = matches!(queries.kept, Kept::Listed(_));
        let change = |operand: &Value, role| match role {
            AttentionRole::Query { axis } if is_listed => {
                queries.unpack(operand.clone(), axis, 0.0, run)
            }
            AttentionRole::Mask { .. } if !is_listed => {
                queries.pack(operand.clone().with_rank(4, run)?, 2, run)
            }
            _ => Ok(operand.clone()),
        };
        let y = self.once(change, run)?;
        // Keys or a mask may have enlarged the batch.
        expect(y.shape()[0] == queries.batch)?;
        if is_listed { queries.pack(y, self.axis, run) } else { Ok(y) }
    }

    fn by_sequence(&self, queries: &Selection, keys: &Selection, run: &Run) -> Result<Value> {
        expect(queries.batch == keys.batch)?;
        let mut masks = Vec::new();
        for (operand, &role) in self.operands.iter().zip(self.roles) {
            if matches!(role, AttentionRole::Mask { .. } | AttentionRole::KeyPadding) {
                let mask = Mask::new(operand.clone(), role, [keys.batch, keys.length], run)?;
                expect([1, queries.length].contains(&mask.value.shape()[2]))?;
                masks.push(mask);
            }
        }
        let skipped = keys.complement()?;
        let mut results = Vec::new();
        for item in 0..keys.batch {
            let rows = queries.positions(item);
            if rows.is_empty() {
                continue;
            }
            let own = masks.iter().map(|mask| mask.at(0, &[item], run)?.at(2, &rows, run));
            let own = own.collect::<Result<Vec<_>>>()?;
            let columns = keys.positions(item);
            if columns.len() < keys.length {
                expect_hidden(&own, &columns, &skipped.positions(item), run)?;
            }
            let mut own = own.into_iter();
            let change = |operand: &Value, role| match role {
                AttentionRole::Query { axis } => queries.sequence(operand, axis, item, run),
                AttentionRole::Key { axis } => keys.sequence(operand, axis, item, run),
                _ => own
                    .next()
                    .expect("each mask has its part")
                    .at(3, &columns, run)?
                    .into_operand(run),
            };
            // Attention leaves the heads of a token side by side, and so does joining in this order.
            results.push(self.once(change, run)?.swap_axes(1, self.axis as i64, run)?);
        }
        let along = usize::from(matches!(queries.kept, Kept::Listed(_)));
        Value::concat(results, along, run)?.swap_axes(1, self.axis as i64, run)
    }
}
