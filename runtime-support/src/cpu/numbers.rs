//! Arithmetic on every type of number, for the cases that no faster kernel takes.

use burn::tensor::DType;
use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use onnx_model_kernels::{Elements, RunFunction};

use super::prelude::*;

/// Evaluates an expression with the Rust type of a tensor on the CPU, where a boolean is a byte.
macro_rules! with_type {
    ($dtype:expr, |$name:ident| floats: $floats:expr, ints: $ints:expr) => {
        with_type!(@ $dtype, $name, F64 f64 $floats, F32 f32 $floats, I64 i64 $ints,
            I32 i32 $ints, I16 i16 $ints, I8 i8 $ints, U64 u64 $ints, U32 u32 $ints,
            U16 u16 $ints; $ints)
    };
    (@ $dtype:expr, $name:ident, $($variant:ident $type:ident $body:expr),*; $bytes:expr) => {
        match $dtype {
            $(DType::$variant => {
                #[allow(dead_code, reason = "an expression may be for one kind alone")]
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
    x.element().widened().dtype()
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
    run: &Run,
    function: &RunFunction,
) -> Result<Value> {
    let views = operands.iter().map(|operand| View::of_numbers(operand, run));
    let views: SmallVec<[_; 3]> = views.collect::<Result<_>>()?;
    let strides =
        SmallVec::<[_; 3]>::from_iter(views.iter().map(|view| view.broadcast_strides(shape.len())));
    let elements = views.iter().zip(&strides);
    let elements = elements.map(|(view, strides)| Elements {
        size: view.element_size,
        bytes: view.bytes,
        strides,
    });
    let order = views
        .iter()
        .find(|view| view.shape == shape)
        .map_or_else(|| all_axes(shape.len()), View::order);
    let size = element.size_on_cpu();
    let out_strides = strides_in_order(shape, &order);
    let mut out = Buffer::for_elements(size, shape, run)?;
    let fitted: &RunFunction = &|runs, out| {
        function(runs, out);
        if element.bits() < 8 && size == 1 && element != Element::Bool {
            out.iter_mut().for_each(|byte| *byte = element.wrap(byte.cast_signed().into()) as u8);
        }
    };
    kernels::map_runs(
        shape,
        &SmallVec::<[_; 3]>::from_iter(elements),
        fitted,
        size,
        out.as_mut(),
        &out_strides,
        run.kernels(),
    );
    Ok(out.into_strided(operands[0], element, shape, out_strides))
}

pub fn map_floats(x: &Value, run: &Run, function: impl Fn(f64) -> f64 + Sync) -> Result<Value> {
    let function: &RunFunction = match x.element() {
        Element::F64 => &|runs, out| map(runs, out, &function),
        _ => &|runs, out| map(runs, out, |x: f32| function(x.into()) as f32),
    };
    computed(&[x], x.element(), x.shape(), run, function)
}

/// To any type but `Bool`. Floats become integers as [`Element::truncate`] says.
pub fn cast(x: &Value, to: Element, run: &Run) -> Result<Value> {
    let target = to.widened().dtype()?;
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
    let general: &RunFunction =
        with_type!(dtype(x)?, |T| floats: from!(T, |x| x as i64), ints: from!(T, |x| x));
    let is_truncation = dtype(x)? == DType::F32 && !target.is_float() && target != DType::U64;
    if is_truncation {
        run.note("truncate", None);
    }
    computed(&[x], to, x.shape(), run, &|runs, out| {
        if !(is_truncation && kernels::truncate(runs[0], target.size(), out)) {
            general(runs, out);
        }
    })
}

/// Evaluates an expression for each element of signed integers.
macro_rules! map_signed {
    ($x:expr, $run:expr, |$int:ident| $result:expr) => {{
        let function: &RunFunction = match $x.element() {
            Element::I8 => &|runs, out| map(runs, out, |$int: i8| $result),
            Element::I32 => &|runs, out| map(runs, out, |$int: i32| $result),
            Element::I64 => &|runs, out| map(runs, out, |$int: i64| $result),
            _ => return Err(Declined("the operand is not i8, i32 or i64")),
        };
        mapped($x, $x.element(), $run, function)
    }};
}

const NOT_ON_CPU: &str = "the operands are not on the CPU";

fn mapped(x: &Value, element: Element, run: &Run, function: &RunFunction) -> Offer<Value> {
    require_off_host(x)?;
    require(x.is_on_cpu(), NOT_ON_CPU)?;
    Ok(computed(&[x], element, x.shape(), run, function)?)
}

pub fn int_abs(x: &Value, run: &Run) -> Offer<Value> {
    map_signed!(x, run, |int| int.wrapping_abs())
}

pub fn int_sign(x: &Value, run: &Run) -> Offer<Value> {
    map_signed!(x, run, |int| int.signum())
}

pub fn is_infinite(x: &Value, run: &Run) -> Offer<Value> {
    require(x.element() == Element::F32, "the operand is not f32")?;
    mapped(x, Element::Bool, run, &|runs, out| map(runs, out, |x: f32| u8::from(x.is_infinite())))
}

/// The greater or the lesser of integers of one type.
pub fn int_extreme(a: &Value, b: &Value, greatest: bool, run: &Run) -> Offer<Value> {
    require(a.kind() == Kind::Int && a.element() == b.element(), "the operands are not integers")?;
    require(a.is_on_cpu() && b.is_on_cpu(), NOT_ON_CPU)?;
    let shape = broadcast(a.shape(), b.shape())?;
    require(!shape.contains(&0), "the result is empty")?;
    if [a, b].iter().all(|x| x.host_for(&shape).is_some()) {
        require_off_host(a)?;
    }
    let function: &RunFunction = with_type!(dtype(a)?, |T|
        floats: return Err(Declined(MISFIT)),
        ints: match greatest {
            true => &|runs, out| zip(runs, out, T::max),
            false => &|runs, out| zip(runs, out, T::min),
        }
    );
    Ok(computed(&[a, b], a.element(), &shape, run, function)?)
}

/// The loops cannot fail: `op` takes this type, and no integer is divided by zero.
pub fn any_binary(
    op: Binary,
    a: &Value,
    b: &Value,
    element: Element,
    shape: &[usize],
    run: &Run,
) -> Result<Value> {
    macro_rules! loops {
        (|$a:ident, $b:ident: $type:ty| $($op:ident => $result:expr,)* _ => $other:expr) => {
            match op {
                $(Binary::$op => &|runs, out| zip(runs, out, |$a: $type, $b: $type| $result),)*
                Binary::Equal => &|runs, out| zip(runs, out, |a: $type, b| u8::from(a == b)),
                Binary::NotEqual => &|runs, out| zip(runs, out, |a: $type, b| u8::from(a != b)),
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
            Div => if b == 0 { 0 } else { a.wrapping_div(b) },
            Fmod => a.checked_rem(b).unwrap_or(0),
            Modulo => {
                let (rest, zero) = (a.checked_rem(b).unwrap_or(0), T::default());
                if rest != zero && (rest < zero) != (b < zero) { rest + b } else { rest }
            },
            ShiftLeft => a.unbounded_shl(distance(b)), ShiftRight => a.unbounded_shr(distance(b)),
            _ => op.on_ints(a.into(), b.into()).unwrap_or_default()
        )
    );
    computed(&[a, b], element, shape, run, &|runs, out| {
        function(runs, out);
        if element == Element::Bool && !op.compares() {
            out.iter_mut().for_each(|byte| *byte = (*byte != 0).into());
        }
    })
}

/// Of a shift. A negative one moves all bits out, as a long one does.
fn distance(int: impl TryInto<u32>) -> u32 {
    int.try_into().unwrap_or(u32::MAX)
}

pub fn any_choice(
    condition: &Value,
    yes: &Value,
    no: &Value,
    shape: &[usize],
    run: &Run,
) -> Result<Value> {
    fn choose<T: Pod>(runs: &[&[u8]], out: &mut [u8]) {
        let [yes, no] =
            [0, 1].map(|at| runs[at].chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>));
        for ((out, (yes, no)), &holds) in
            out.chunks_exact_mut(size_of::<T>()).zip(yes.zip(no)).zip(runs[2])
        {
            out.copy_from_slice(bytes_of(&core::hint::select_unpredictable(holds == 0, no, yes)));
        }
    }
    let function = match dtype(no)?.size() {
        8 => choose::<u64>,
        4 => choose::<u32>,
        2 => choose::<u16>,
        _ => choose::<u8>,
    };
    computed(&[yes, no, condition], no.element(), shape, run, &function)
}
