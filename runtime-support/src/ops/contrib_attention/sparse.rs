//! What SparseAttention adds to GroupQueryAttention.

use crate::ops::prelude::*;

/// Zero for the keys in the blocks that a query sees, and minus infinity for the others. The heads
/// take the layouts in turns.
pub fn block_sparse_bias(call: BlockSparseBias<Value>, run: &Run) -> Result<Value> {
    let BlockSparseBias { row_starts, columns, query, lengths, total, heads, block_size } = call;
    total.expect_one_element()?;
    let ([batch, queries, _], keys) = (query.dims()?, total.sizes(run)?[0]);
    let ([layouts, rows], [_, width], blocks) =
        (row_starts.dims()?, columns.dims()?, keys.div_ceil(block_size));
    let fits = layouts > 0 && columns.shape()[0] == layouts && blocks < rows && queries <= keys;
    ensure!(
        fits,
        "layouts of shape {:?} do not fit {queries} of {keys} tokens",
        row_starts.shape()
    );
    let (starts, columns) = (row_starts.sizes(run)?, columns.ints(run)?);
    let mut table = vec![f64::NEG_INFINITY; checked_host_count(&[layouts, blocks, blocks])?];
    for (at, row) in table.chunks_mut(blocks.max(1)).enumerate() {
        let (layout, block) = (at / blocks, at % blocks);
        let [start, end] = [block, block + 1].map(|row| starts[layout * rows + row]);
        let seen = columns[layout * width..][..width].get(start..end);
        for &column in
            seen.ok_or_else(|| error!("row {block} of layout {layout} is out of range"))?
        {
            if let Some(score) = row.get_mut(column as usize) {
                *score = 0.0;
            }
        }
    }
    let shape = [batch, heads, queries, keys];
    checked_count(&shape.map(|size| size.max(1)))?;
    let lengths = lengths.reshape(&[batch], run)?.sizes(run)?;
    let own_blocks = |&length: &usize| {
        let first = length.min(keys).saturating_sub(queries);
        (first..first + queries).map(|position| position / block_size)
    };
    query
        .new_tensor(Element::F32, &[layouts, blocks, blocks], table, run)?
        .take(0, &Vec::from_iter((0..heads).map(|head| head % layouts)), run)?
        .take(1, &Vec::from_iter(lengths.iter().flat_map(own_blocks)), run)?
        .take(2, &Vec::from_iter((0..keys).map(|key| key / block_size)), run)?
        .reshape(&[heads, batch, queries, keys], run)?
        .swap_axes(0, 1, run)
}
