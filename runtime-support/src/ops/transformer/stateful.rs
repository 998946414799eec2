//! Layers that carry a state of fixed size from token to token.

use crate::ops::prelude::*;

/// The result and the last state.
pub fn linear_attention(call: LinearAttention<Value>) -> Result<Vec<Value>> {
    let LinearAttention { q, k, v, past, decay, beta, heads, key_heads, scale } = call;
    let (element, [batch, steps, _]) = (q.element(), q.dims()?);
    let unpacked = |x: Value, heads| {
        ensure!(
            x.dims::<3>()?[..2] == [batch, steps],
            "expected {batch} × {steps} tokens, found {:?}",
            x.shape()
        );
        split_heads(x.widened()?, Some(heads))
    };
    let (q, k, v) = (unpacked(q, heads)?, unpacked(k, key_heads)?, unpacked(v, key_heads)?);
    let shape = [batch, key_heads, k.shape()[3], v.shape()[3]];
    let gates = decay.map(|decay| exp(unpacked(decay, key_heads)?)).transpose()?;
    let rates = beta.map(|beta| unpacked(beta.clone(), beta.dims::<3>()?[2])).transpose()?;
    gates.iter().try_for_each(|gates| gates.expect_broadcasts_to(k.shape()))?;
    rates.iter().try_for_each(|rates| rates.expect_broadcasts_to(v.shape()))?;

    let state_element = past.as_ref().map_or(element, Value::element);
    let mut state = past.map_or_else(|| q.full(&shape, 0.0), Value::widened)?;
    ensure!(
        state.shape() == shape,
        "expected a state of shape {shape:?}, found {:?}",
        state.shape()
    );
    let mut rows = vec![q.empty(&[batch, heads, 0, shape[3]])?];
    for step in 0..steps {
        let now = |x: &Value| x.clone().narrow(2, step, 1);
        let (key, mut value) = (now(&k)?, now(&v)?);
        if let Some(gates) = &gates {
            state = state.mul(now(gates)?.swap_axes(2, 3)?)?;
        }
        if let Some(rates) = &rates {
            value = value.sub(grouped_product(key.clone(), state.clone())?)?.mul(now(rates)?)?;
        }
        state = state.add(key.swap_axes(2, 3)?.mul(value)?)?;
        rows.push(grouped_product(now(&q)?, state.clone())?);
    }
    let y = Value::concat(rows, 2)?.mul(scale.unwrap_or(1.0 / libm::sqrt(shape[2] as f64)))?;
    Ok(vec![join_heads(y)?.cast(element)?, state.cast(state_element)?])
}

/// The result, and the last inputs, which the next call needs.
pub fn causal_conv_with_state(call: CausalConvWithState<Value>) -> Result<Vec<Value>> {
    let CausalConvWithState { x, weight, bias, past, activation } = call;
    let (element, [batch, channels, length], [filters, _, taps]) =
        (x.element(), x.dims()?, weight.dims()?);
    ensure!(
        filters == channels && taps > 0,
        "weights of shape {:?} do not fit {channels} channels",
        weight.shape()
    );
    let shape = [batch, channels, taps - 1];
    let past = past.map_or_else(|| x.full(&shape, 0.0), Ok)?;
    ensure!(past.shape() == shape, "expected a state of shape {shape:?}, found {:?}", past.shape());
    let padded = Value::concat(vec![past, x.clone()], 2)?;
    let present = padded.clone().narrow(2, length, taps - 1)?;
    if x.count() == 0 {
        return Ok(vec![x, present]);
    }
    let (weight, bias) = (weight.widened()?, bias.map(Value::widened).transpose()?);
    let epilogue = Epilogue { activation, ..Epilogue::NONE };
    let layer = ConvLayer { weight, bias, window: Window::PLAIN, groups: channels, epilogue };
    Ok(vec![conv(Conv { x: padded.widened()?, layer })?.cast(element)?, present])
}
