//! Layers that carry a state of fixed size from token to token.

use crate::ops::prelude::*;

/// The result, the last state, and with `keeps_states` that after each token. A head of the state
/// may serve several of the queries, or several may share one of the queries or the keys.
pub fn linear_attention(call: LinearAttention<Value>, run: &Run) -> Result<Vec<Value>> {
    let LinearAttention { q, k, v, past, decay, beta, heads, value_heads, scale, keeps_states } =
        call;
    let (element, [batch, steps, _]) = (q.element(), q.dims()?);
    let unpacked = |x: Value, heads| {
        ensure!(
            x.dims::<3>()?[..2] == [batch, steps],
            "expected {batch} × {steps} tokens, found {:?}",
            x.shape()
        );
        split_heads(x.widened(run)?, Some(heads), run)
    };
    let (q, v) = (unpacked(q, heads)?, unpacked(v, value_heads)?);
    let key_heads = k.dims::<3>()?[2].checked_div(q.shape()[3]).unwrap_or(value_heads);
    let heads = heads.max(value_heads);
    ensure!(heads.is_multiple_of(value_heads), "{heads} heads do not share {value_heads} states");
    let (q, k) =
        (repeat_heads(q, heads, run)?, repeat_heads(unpacked(k, key_heads)?, value_heads, run)?);
    let shape = [batch, value_heads, k.shape()[3], v.shape()[3]];
    let gates = decay.map(|decay| exp(unpacked(decay, value_heads)?, run)).transpose()?;
    let rates = beta.map(|beta| unpacked(beta.clone(), beta.dims::<3>()?[2])).transpose()?;
    gates.iter().try_for_each(|gates| gates.expect_broadcasts_to(k.shape()))?;
    rates.iter().try_for_each(|rates| rates.expect_broadcasts_to(v.shape()))?;

    let state_element = past.as_ref().map_or(element, Value::element);
    let mut state = past.map_or_else(|| q.full(&shape, 0.0, run), |x| x.widened(run))?;
    ensure!(
        state.shape() == shape,
        "expected a state of shape {shape:?}, found {:?}",
        state.shape()
    );
    let one_state = [batch, 1, value_heads, shape[2], shape[3]];
    if keeps_states {
        checked_count(&resized(&one_state, 1, steps))?;
    }
    let mut states = vec![q.empty(&resized(&one_state, 1, 0), run)?];
    let mut rows = vec![q.empty(&[batch, heads, 0, shape[3]], run)?];
    let rule = DeltaRule {
        qkv: [&q, &k, &v],
        gates: gates.as_ref(),
        rates: rates.as_ref(),
        state: &state,
    };
    let mut pending = 0..checked_items(steps)?;
    if !keeps_states && let Some([read, last]) = offer!(fused::delta_rule(&rule), run) {
        (rows, state, pending) = (vec![read], last, 0..0);
    }
    for step in pending {
        let now = |x: &Value| x.clone().narrow(2, step, 1, run);
        let (key, mut value) = (now(&k)?, now(&v)?);
        if let Some(gates) = &gates {
            state = state.mul(now(gates)?.swap_axes(2, 3, run)?, run)?;
        }
        if let Some(rates) = &rates {
            value = value
                .sub(grouped_product(key.clone(), state.clone(), run)?, run)?
                .mul(now(rates)?, run)?;
        }
        state = state.add(key.swap_axes(2, 3, run)?.mul(value, run)?, run)?;
        rows.push(grouped_product(now(&q)?, state.clone(), run)?);
        if keeps_states {
            states.push(state.clone().reshape(&one_state, run)?);
        }
    }
    let y = Value::concat(rows, 2, run)?
        .mul(scale.unwrap_or(1.0 / libm::sqrt(shape[2] as f64)), run)?;
    let states = Value::concat(states, 1, run)?.cast(state_element, run)?;
    Ok(vec![join_heads(y, run)?.cast(element, run)?, state.cast(state_element, run)?, states])
}

/// Repeats each head in place, up to `count` of them.
fn repeat_heads(x: Value, count: usize, run: &Run) -> Result<Value> {
    let heads = x.shape()[1];
    ensure!(count.is_multiple_of(heads), "{heads} heads do not make {count}");
    if heads == count {
        return Ok(x);
    }
    x.take(
        1,
        &Vec::from_iter((0..checked_count(&[count])?).map(|head| head / (count / heads))),
        run,
    )
}

/// The result, and the last inputs, which the next call needs.
pub fn causal_conv_with_state(call: CausalConvWithState<Value>, run: &Run) -> Result<Vec<Value>> {
    if call.channels_last {
        return with_sequence_second(call, run);
    }
    let CausalConvWithState { x, weight, bias, past, activation, dilation, .. } = call;
    let (element, [batch, channels, length], [filters, _, taps]) =
        (x.element(), x.dims()?, weight.dims()?);
    ensure!(
        filters == channels && taps > 0,
        "weights of shape {:?} do not fit {channels} channels",
        weight.shape()
    );
    let shape = [batch, channels, count_of(&[taps - 1, dilation])?];
    let past = past.map_or_else(|| x.full(&shape, 0.0, run), Ok)?;
    ensure!(past.shape() == shape, "expected a state of shape {shape:?}, found {:?}", past.shape());
    let padded = Value::concat(vec![past, x.clone()], 2, run)?;
    let present = padded.clone().narrow(2, length, shape[2], run)?;
    if x.count() == 0 {
        return Ok(vec![x, present]);
    }
    let (weight, bias) = (weight.widened(run)?, bias.map(|x| x.widened(run)).transpose()?);
    let epilogue = Epilogue { activation, ..Epilogue::NONE };
    let window =
        Window { dilations: vec![if taps == 1 { 1 } else { dilation }].into(), ..Window::DEFAULT };
    let layer = ConvLayer { weight, bias, window, groups: channels, epilogue };
    Ok(vec![conv(Conv { x: padded.widened(run)?, layer }, run)?.cast(element, run)?, present])
}

/// All axes after the sequence are channels.
fn with_sequence_second(call: CausalConvWithState<Value>, run: &Run) -> Result<Vec<Value>> {
    let shape = call.x.shape().to_vec();
    let turned = |x: Value| {
        let [batch, length, ref channels @ ..] = *x.shape() else {
            bail!("expected a batch of sequences, found shape {:?}", x.shape())
        };
        x.clone().reshape(&[batch, length, channels.iter().product()], run)?.swap_axes(1, 2, run)
    };
    let (x, past) = (turned(call.x)?, call.past.map(turned).transpose()?);
    let outputs =
        causal_conv_with_state(CausalConvWithState { x, past, channels_last: false, ..call }, run)?;
    let back =
        |y: Value| y.clone().swap_axes(1, 2, run)?.reshape(&resized(&shape, 1, y.shape()[2]), run);
    outputs.into_iter().map(back).collect()
}
