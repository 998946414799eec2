//! Arithmetic on every type of number, for the cases that no faster kernel takes.

use burn::tensor::DType;
use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use onnx_model_kernels::{Elements, RunFunction};

use super::prelude::*;
use super::reduce::Slabs;

/// Evaluates an expression with the Rust type of a tensor on Flex, where a boolean is a byte.
macro_rules! with_type {
    ($dtype:expr, |$name:ident| floats: $floats:expr, ints: $ints:expr) => {
        with_type!(@ $dtype, $name, F64 f64 $floats, F32 f32 $floats, I64 i64 $ints,
            I32 i32 $ints, I16 i16 $ints, I8 i8 $ints, U64 u64 $ints, U32 u32 $ints,
            U16 u16 $ints; $ints)
    };
    (@ $dtype:expr, $name:ident, $($variant:ident $type:ident $body:expr),*; $bytes:expr) => {
        match $dtype {
            $(DType::$variant => {
                type $name = $type;
                $body
            })*
            _ => {
                type $name = u8;
                $bytes
            }
        }
    };
}

fn dtype(x: &Value) -> Result<DType> {
    x.element().dtype_on(x.device())
}

/// Inlined, a loop would be in the binary once for each of a closure's three traits.
#[inline(never)]
fn map<T: Pod, U: Pod>(runs: &[&[u8]], out: &mut [u8], function: impl Fn(T) -> U) {
    for (out, x) in out.chunks_exact_mut(size_of::<U>()).zip(runs[0].chunks_exact(size_of::<T>())) {
        out.copy_from_slice(bytes_of(&function(pod_read_unaligned(x))));
    }
}

#[inline(never)]
fn zip<T: Pod, U: Pod>(runs: &[&[u8]], out: &mut [u8], function: impl Fn(T, T) -> U) {
    let pairs = runs[0].chunks_exact(size_of::<T>()).zip(runs[1].chunks_exact(size_of::<T>()));
    for (out, (a, b)) in out.chunks_exact_mut(size_of::<U>()).zip(pairs) {
        out.copy_from_slice(bytes_of(&function(pod_read_unaligned(a), pod_read_unaligned(b))));
    }
}

/// A result in the layout of the first operand that has its shape.
fn computed(
    operands: &[&Value],
    element: Element,
    shape: &[usize],
    function: &RunFunction,
) -> Result<Value> {
    let views =
        operands.iter().map(|operand| View::of_numbers(operand)).collect::<Result<Vec<_>>>()?;
    let strides = Vec::from_iter(views.iter().map(|view| view.broadcast_strides(shape.len())));
    let elements = views.iter().zip(&strides);
    let elements = elements.map(|(view, strides)| Elements {
        size: view.element_size,
        bytes: view.bytes,
        strides,
    });
    let order = views
        .iter()
        .find(|view| view.shape == shape)
        .map_or_else(|| (0..shape.len()).collect(), View::order);
    let (size, out_strides) =
        (element.dtype_on(operands[0].device())?.size(), strides_in_order(shape, &order));
    let mut out = Buffer::new(shape.iter().product::<usize>() * size);
    kernels::map_runs(shape, &Vec::from_iter(elements), function, size, out.as_mut(), &out_strides);
    match element {
        Element::Bool => out.as_mut::<u8>().iter_mut().for_each(|byte| *byte = (*byte != 0).into()),
        _ if element.bits() < 8 && size == 1 => {
            out.as_mut::<i8>()
                .iter_mut()
                .for_each(|byte| *byte = element.wrap((*byte).into()) as i8);
        }
        _ => {}
    }
    out.into_numbers(operands[0], element, shape, &out_strides)
}

pub fn map_floats(x: &Value, function: impl Fn(f64) -> f64 + Sync) -> Result<Value> {
    let function: &RunFunction = match x.element() {
        Element::F64 => &|runs, out| map(runs, out, &function),
        _ => &|runs, out| map(runs, out, |x: f32| function(x.into()) as f32),
    };
    computed(&[x], x.element(), x.shape(), function)
}

/// To any type but `Bool`. Floats become integers as [`Element::truncate`] says.
pub fn cast(x: &Value, to: Element) -> Result<Value> {
    let target = to.dtype_on(x.device())?;
    macro_rules! from {
        ($type:ty, |$x:ident| $int:expr) => {
            match (target, target.size()) {
                (DType::F64, _) => &|runs, out| map(runs, out, |x: $type| x as f64),
                (DType::F32, _) => &|runs, out| map(runs, out, |x: $type| x as f32),
                (DType::U64, _) => &|runs, out| map(runs, out, |x: $type| x as u64),
                (DType::I32, _) => &|runs, out| map(runs, out, |x: $type| x as i32),
                (_, 8) => &|runs, out| map(runs, out, |$x: $type| $int as u64),
                (_, 4) => &|runs, out| map(runs, out, |$x: $type| $int as u32),
                (_, 2) => &|runs, out| map(runs, out, |$x: $type| $int as u16),
                _ => &|runs, out| map(runs, out, |$x: $type| $int as u8),
            }
        };
    }
    let function: &RunFunction =
        with_type!(dtype(x)?, |T| floats: from!(T, |x| x as i64), ints: from!(T, |x| x));
    computed(&[x], to, x.shape(), function)
}

/// The loops cannot fail: `op` takes this type, and no integer is divided by zero.
pub fn any_binary(
    op: Binary,
    a: &Value,
    b: &Value,
    element: Element,
    shape: &[usize],
) -> Result<Value> {
    macro_rules! loops {
        (|$a:ident, $b:ident: $type:ty| $($op:ident => $result:expr,)* _ => $other:expr) => {
            match op {
                $(Binary::$op => &|runs, out| zip(runs, out, |$a: $type, $b: $type| $result),)*
                Binary::Equal => &|runs, out| zip(runs, out, |a: $type, b| u8::from(a == b)),
                Binary::Less => &|runs, out| zip(runs, out, |a: $type, b| u8::from(a < b)),
                Binary::LessOrEqual => &|runs, out| zip(runs, out, |a: $type, b| u8::from(a <= b)),
                _ => &|runs, out| zip(runs, out, |$a: $type, $b: $type| $other as $type),
            }
        };
    }
    let function: &RunFunction = with_type!(dtype(a)?, |T|
        floats: loops!(|a, b: T|
            Add => a + b, Sub => a - b, Mul => a * b, Div => a / b,
            Pow => num_traits::Float::powf(a, b),
            _ => op.on_floats(a as f64, b as f64).unwrap_or_default()
        ),
        ints: loops!(|a, b: T|
            Add => a.wrapping_add(b), Sub => a.wrapping_sub(b), Mul => a.wrapping_mul(b),
            And => a & b, Or => a | b, Xor => a ^ b,
            _ => op.on_ints(a.into(), b.into()).unwrap_or_default()
        )
    );
    computed(&[a, b], element, shape, function)
}

pub fn any_choice(condition: &Value, yes: &Value, no: &Value, shape: &[usize]) -> Result<Value> {
    fn choose<const SIZE: usize>(runs: &[&[u8]], out: &mut [u8]) {
        let options = runs[0].as_chunks::<SIZE>().0.iter().zip(runs[1].as_chunks().0);
        for ((out, (yes, no)), &holds) in out.as_chunks_mut().0.iter_mut().zip(options).zip(runs[2])
        {
            *out = if holds == 0 { *no } else { *yes };
        }
    }
    let function = match dtype(no)?.size() {
        8 => choose::<8>,
        4 => choose::<4>,
        2 => choose::<2>,
        _ => choose::<1>,
    };
    computed(&[yes, no, condition], no.element(), shape, &function)
}

/// Of numbers with at least 32 bits, along an axis that has several. `shape` is that of the result.
pub fn any_fold(x: &Value, fold: Fold, axis: usize, shape: &[usize]) -> Result<Value> {
    let slabs = Slabs::of(View::of_numbers(x)?, &[axis], shape)
        .ok_or_else(|| error!("there is nothing to fold"))?;
    let mut out = Buffer::new(shape.iter().product::<usize>() * dtype(x)?.size());
    let (bytes, [_, sizes @ ..]) = (slabs.elements.bytes(), slabs.sizes);
    match dtype(x)? {
        DType::F64 => fold_rows::<f64>(fold, bytemuck::cast_slice(bytes), sizes, out.as_mut()),
        DType::I64 => fold_rows::<i64>(fold, bytemuck::cast_slice(bytes), sizes, out.as_mut()),
        DType::I32 => fold_rows::<i32>(fold, bytemuck::cast_slice(bytes), sizes, out.as_mut()),
        DType::U64 => fold_rows::<u64>(fold, bytemuck::cast_slice(bytes), sizes, out.as_mut()),
        DType::U32 => fold_rows::<u32>(fold, bytemuck::cast_slice(bytes), sizes, out.as_mut()),
        _ => fold_rows::<f32>(fold, bytemuck::cast_slice(bytes), sizes, out.as_mut()),
    }
    out.into_numbers(x, x.element(), shape, &strides_in_order(shape, &slabs.order))
}
