//! Pack and Unpack: a row is a stream of bits, the lowest first.

use core::iter::from_fn;

use crate::ops::prelude::*;

/// The bits that one group takes.
fn group_bits(Digits { radix, group_size, .. }: Digits) -> usize {
    (radix.pow(group_size as u32) - 1).ilog2() as usize + 1
}

fn words_for(count: usize, digits: Digits, word: Element) -> Result<usize> {
    Ok(count_of(&[count.div_ceil(digits.group_size), group_bits(digits)])?.div_ceil(word.bits()))
}

/// Cuts numbers of `from` bits into endless ones of `to` bits.
fn regrouped(
    mut numbers: impl Iterator<Item = u64>,
    from: usize,
    to: usize,
) -> impl Iterator<Item = u64> {
    let (mut pending, mut len) = (0u128, 0);
    from_fn(move || {
        while len < to {
            pending |= u128::from(numbers.next().unwrap_or(0) % (1 << from)) << len;
            len += from;
        }
        let number = pending % (1 << to);
        (pending, len) = (pending >> to, len - to);
        Some(number as u64)
    })
}

/// Replaces each row along `axis` by `len` integers of the type `to`, which `convert` appends.
fn by_rows(
    x: Value,
    axis: i64,
    len: usize,
    to: Element,
    run: &Run,
    convert: &dyn Fn(&[i64], &mut Vec<i64>),
) -> Result<Value> {
    let shape = resized(x.shape(), x.axis(axis)?, len);
    if checked_host_count(&shape)? == 0 {
        return x.new_tensor(to, &shape, Host::empty(to), run);
    }
    let last = x.rank() - 1;
    let converted = x.swap_axes(axis, -1, run)?.by_lanes(&[last], run, &|rows| {
        let mut ints = Vec::new();
        rows.ints(run)?.chunks(rows.shape()[last]).for_each(|row| convert(row, &mut ints));
        rows.new_tensor(to, &resized(rows.shape(), last, len), ints, run)
    })?;
    converted.swap_axes(axis, -1, run)
}

pub fn pack_codes(PackCodes { x, digits, to }: PackCodes<Value>, run: &Run) -> Result<Value> {
    x.expect_element(Element::U8)?;
    let Digits { axis, radix, group_size } = digits;
    let len = words_for(x.shape()[x.axis(axis)?], digits, to)?;
    let number = |group: &[i64]| {
        group.iter().rev().fold(0, |sum, &digit| sum * radix + digit as u64 % radix)
    };
    by_rows(x, axis, len, to, run, &|row, out| {
        let words = regrouped(row.chunks(group_size).map(number), group_bits(digits), to.bits());
        out.extend(words.take(len).map(u64::cast_signed));
    })
}

pub fn unpack_codes(
    UnpackCodes { x, count, digits }: UnpackCodes<Value>,
    run: &Run,
) -> Result<Value> {
    let (word, Digits { axis, radix, group_size }) = (x.element(), digits);
    ensure!(matches!(word, Element::U8 | Element::U32), "expected u8 or u32, found {word}");
    count.expect_one_element()?;
    let (count, found) = (count.sizes(run)?[0], x.shape()[x.axis(axis)?]);
    let words = words_for(count, digits, word)?;
    ensure!(found == words, "{count} codes take {words} words, but there are {found}");
    let digits_of =
        |number: u64| (0..group_size as u32).map(move |at| (number / radix.pow(at) % radix) as i64);
    by_rows(x, axis, count, Element::U8, run, &|row, out| {
        let numbers =
            regrouped(row.iter().map(|&word| word as u64), word.bits(), group_bits(digits));
        out.extend(numbers.flat_map(digits_of).take(count));
    })
}
