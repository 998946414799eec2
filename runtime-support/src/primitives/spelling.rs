//! Numbers as text, for casts to and from strings.

use crate::prelude::*;

/// The significant digits of a float as text.
const DIGITS: i32 = 8;

pub fn parse_float(text: &str) -> Result<f64> {
    text.trim().parse().map_err(|_| error!("{text:?} is not a number"))
}

pub fn parse_int(text: &str) -> Result<i64> {
    text.trim().parse::<i128>().map(|int| int as i64).or_else(|_| Ok(parse_float(text)? as i64))
}

/// As C's `%.8g`, which ONNX Runtime uses for floats of every width. Models look the text up among
/// keys, so each character counts.
pub fn spell(float: f64) -> String {
    let scientific = format!("{float:.*e}", DIGITS as usize - 1);
    let parts = scientific.split_once('e');
    match parts.and_then(|(mantissa, exponent)| Some((mantissa, exponent.parse::<i32>().ok()?))) {
        Some((_, exponent @ -4..DIGITS)) => {
            let decimals = (DIGITS - 1 - exponent) as usize;
            without_trailing_zeros(&format!("{float:.decimals$}")).to_owned()
        }
        Some((mantissa, exponent)) => {
            format!("{}e{exponent:+03}", without_trailing_zeros(mantissa))
        }
        None if float.is_nan() => scientific,
        None => scientific.to_uppercase(),
    }
}

fn without_trailing_zeros(decimal: &str) -> &str {
    if decimal.contains('.') {
        decimal.trim_end_matches('0').trim_end_matches('.')
    } else {
        decimal
    }
}
