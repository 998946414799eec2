//! Arithmetic on every type of number, for the cases that no faster kernel takes.

use burn::tensor::DType;
use onnx_model_kernels::{self as kernels, Number, Numbers, WordFunction};

use super::buffer::Buffer;
use super::view::{View, strides_in_order};
use crate::element::Kind;
use crate::prelude::*;
use crate::value::Binary;

pub(super) fn number_of(element: Element, beside: &Value) -> Result<Number> {
    Ok(match element.dtype_on(beside.device())? {
        DType::F64 => Number::F64,
        DType::I64 => Number::I64,
        DType::I32 => Number::I32,
        DType::I16 => Number::I16,
        DType::I8 => Number::I8,
        DType::U64 => Number::U64,
        DType::U32 => Number::U32,
        DType::U16 => Number::U16,
        DType::U8 | DType::Bool(_) => Number::U8,
        _ => Number::F32,
    })
}

fn float(word: i64) -> f64 {
    f64::from_bits(word.cast_unsigned())
}

fn word(float: f64) -> i64 {
    float.to_bits().cast_signed()
}

/// A result in the layout of the first operand that has its shape.
fn computed(operands: &[&Value], element: Element, shape: &[usize], function: &WordFunction) -> Result<Value> {
    let views = operands.iter().map(|operand| View::of_numbers(operand)).collect::<Result<Vec<_>>>()?;
    let strides = Vec::from_iter(views.iter().map(|view| view.stretched(shape.len())));
    let numbers = operands.iter().zip(&views).zip(&strides).map(|((operand, view), strides)| {
        Ok(Numbers { number: number_of(operand.element(), operand)?, bytes: view.bytes, strides })
    });
    let order = views.iter().find(|view| view.shape == shape).map_or_else(|| (0..shape.len()).collect(), View::order);
    let (number, out_strides) = (number_of(element, operands[0])?, strides_in_order(shape, &order));
    let wraps = element == Element::Bool || element.has_spare_bits_on(operands[0].device());
    let fitted = |blocks: &[&[i64]], out: &mut [i64]| {
        function(blocks, out);
        if wraps {
            out.iter_mut().for_each(|int| *int = element.wrap(*int));
        }
    };
    let mut out = Buffer::new(shape.iter().product::<usize>() * number.size());
    kernels::map_words(shape, &numbers.collect::<Result<Vec<_>>>()?, &fitted, number, out.as_mut(), &out_strides);
    out.into_numbers(operands[0], element, shape, &out_strides)
}

fn mapped(x: &Value, element: Element, function: impl Fn(i64) -> i64 + Sync) -> Result<Value> {
    computed(&[x], element, x.shape(), &|blocks, out| {
        out.iter_mut().zip(blocks[0]).for_each(|(out, &x)| *out = function(x));
    })
}

pub fn map_floats(x: &Value, function: fn(f64) -> f64) -> Result<Value> {
    mapped(x, x.element(), |x| word(function(float(x))))
}

pub fn cast(x: &Value, to: Element) -> Result<Value> {
    let from = x.element();
    match (x.kind(), to.kind()) {
        (Kind::Float, Kind::Int) => mapped(x, to, |x| to.truncate(float(x))),
        (Kind::Int | Kind::Bool, Kind::Float) if from == Element::U64 => {
            mapped(x, to, |x| word(x.cast_unsigned() as f64))
        }
        (Kind::Int | Kind::Bool, Kind::Float) => mapped(x, to, |x| word(x as f64)),
        _ => mapped(x, to, |x| x),
    }
}

pub fn any_binary(op: Binary, a: &Value, b: &Value, element: Element, shape: &[usize]) -> Result<Value> {
    #[inline(always)]
    fn each(op: Binary, operands: Element, blocks: &[&[i64]], out: &mut [i64]) {
        let triples = out.iter_mut().zip(blocks[0]).zip(blocks[1]);
        let on_ints = |a, b| op.on_ints(a, b).unwrap_or_default() as i64;
        match operands {
            Element::U64 => triples.for_each(|((out, &a), &b)| *out = on_ints(operands.exact(a), operands.exact(b))),
            _ if !operands.is_float() => triples.for_each(|((out, &a), &b)| *out = on_ints(a.into(), b.into())),
            _ if op.compares() => triples.for_each(|((out, &a), &b)| *out = op.holds(float(a), float(b))),
            _ => triples.for_each(|((out, &a), &b)| *out = word(op.on_floats(float(a), float(b)).unwrap_or_default())),
        }
    }
    let operands = a.element();
    // The loops cannot fail, so the two errors are looked for ahead.
    if operands.is_float() && !op.compares() {
        op.on_floats(1.0, 1.0)?;
    } else if op.divides() {
        b.expect_divisor()?;
    }
    computed(&[a, b], element, shape, &|blocks, out| {
        // A loop of their own lets the cheap operations use vectors.
        macro_rules! with_own_loops {
            ($($cheap:ident),*) => {
                match op {
                    $(Binary::$cheap => each(Binary::$cheap, operands, blocks, out),)*
                    _ => each(op, operands, blocks, out),
                }
            };
        }
        with_own_loops!(Add, Sub, Mul, Div, And, Or, Xor, Equal, Less, LessOrEqual);
    })
}

pub fn any_choice(condition: &Value, yes: &Value, no: &Value, shape: &[usize]) -> Result<Value> {
    computed(&[yes, no, condition], no.element(), shape, &|blocks, out| {
        for (((out, &yes), &no), &holds) in out.iter_mut().zip(blocks[0]).zip(blocks[1]).zip(blocks[2]) {
            *out = if holds == 0 { no } else { yes };
        }
    })
}
