//! Rotary embeddings by positions in a table.

use crate::ops::prelude::*;

/// A row of `count` positions, from the first of `starts` on.
fn counted_from(starts: &Value, count: usize, run: &Run) -> Result<Value> {
    let first = starts.sizes(run)?.first().copied();
    let positions = first.into_iter().flat_map(|start| start..start.saturating_add(count));
    let shape = [usize::from(first.is_some()), count];
    checked_count(&shape)?;
    starts.vector(positions, run)?.reshape(&shape, run)
}

/// By the tables' positions, or else by the `usual` ones. Of those for a `prompt` of so many tokens,
/// ONNX Runtime reads only the first.
pub(super) fn angles(
    mut tables: RotaryTables<Value>,
    prompt: Option<usize>,
    run: &Run,
    usual: impl FnOnce() -> Result<Value>,
) -> Result<Angles> {
    tables.positions = Some(match (tables.positions, prompt) {
        (Some(given), Some(tokens)) => counted_from(&given, tokens, run)?,
        (Some(given), None) => given,
        (None, _) => usual()?,
    });
    Angles::new(tables, run)
}

/// A lone position is that of the first token. Where `heads` or `width` is zero, the tables tell
/// it.
pub fn ms_rotary_embedding(call: MsRotaryEmbedding<Value>, run: &Run) -> Result<Value> {
    let MsRotaryEmbedding { x, positions, cos, sin, heads, width, interleaved } = call;
    let (&[_, rows, hidden] | &[_, _, rows, hidden]) = x.shape() else {
        bail!("expected rank 3 or 4, found shape {:?}", x.shape());
    };
    let heads = if heads == 0 { hidden.checked_div(2 * cos.dims::<2>()?[1]) } else { Some(heads) };
    let is_offset = positions.rank() < 2 && positions.count() == 1;
    let positions = if is_offset { counted_from(&positions, rows, run)? } else { positions };
    let head_size =
        if x.rank() == 4 { Some(hidden) } else { heads.and_then(|it| hidden.checked_div(it)) };
    let [cos, sin] = [cos, sin].map(|table| with_rows_for(width, head_size, table, run));
    let tables = RotaryTables { cos: cos?, sin: sin?, positions: Some(positions), interleaved };
    rotary_embedding(RotaryEmbedding { x, tables, heads, width }, run)
}

/// ONNX Runtime takes a table with a column for each pair of a whole head even where only `width`
/// columns rotate. It then reads the numbers in their order, as if the rows were that narrow.
fn with_rows_for(width: usize, head_size: Option<usize>, table: Value, run: &Run) -> Result<Value> {
    let [rows, columns] = table.dims()?;
    let pairs = width / 2;
    if !(1..columns).contains(&pairs) || head_size != Some(2 * columns) {
        return Ok(table);
    }
    table.along(0, 1, run)?.narrow(0, 0, rows * pairs, run)?.reshape(&[rows, pairs], run)
}

/// A token has three positions: in time, down and across. Each pair of columns follows one of them,
/// in runs of the lengths `sections`, or in turns for as long as those last.
pub fn multimodal_rotary_embedding(
    call: MultimodalRotaryEmbedding<Value>,
    run: &Run,
) -> Result<Value> {
    let MultimodalRotaryEmbedding { rotation, sections, alternates, scale } = call;
    let MsRotaryEmbedding { x, positions, cos, sin, heads, width, interleaved } = rotation;
    let ([streams, _, _], [_, most]) = (positions.dims()?, cos.dims()?);
    let pairs = sections.iter().fold(0usize, |sum, &len| sum.saturating_add(len));
    ensure!(
        streams == 3 && pairs <= most,
        "positions of shape {:?} and the sections {sections:?} do not fit tables of {most} columns",
        positions.shape()
    );
    let stream = |pair: usize| match alternates {
        true if pair / 3 < sections[pair % 3] => pair % 3,
        true => 0,
        false => usize::from(pair >= sections[0]) + usize::from(pair >= sections[0] + sections[1]),
    };
    let picks = Vec::from_iter((0..pairs).map(|pair| 3 * pair + stream(pair)));
    let rows = |table: Value| {
        table.dims::<2>()?;
        let all =
            gather(Gather { x: table, indices: positions.clone(), axis: 0 }, run)?.widened(run)?;
        let [_, batch, tokens, columns] = all.dims()?;
        ensure!(columns == most, "the cosines have {most} columns, the sines {columns}");
        all.permute(&[1, 2, 3, 0], run)?
            .reshape(&[batch, tokens, 3 * columns], run)?
            .take(2, &picks, run)?
            .mul(scale, run)
    };
    let tables = RotaryTables { cos: rows(cos)?, sin: rows(sin)?, positions: None, interleaved };
    rotary_embedding(RotaryEmbedding { x, tables, heads: Some(heads), width }, run)
}
