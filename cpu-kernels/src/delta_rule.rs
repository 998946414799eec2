//! Linear attention: a matrix that each token lets decay, corrects and reads.

use crate::context::Context;
use crate::parallel::Shared;
use crate::shape::volume;
use crate::simd::{Isa, Level, Vector, vectorized};

/// The vectors of a strip of the matrix's columns. Strips do not affect each other.
const STRIP: usize = 4;

/// Row-major operands. Each state has its own keys and values, and `queries_per_state` heads.
#[derive(Clone, Copy, Debug)]
pub struct DeltaRule<'a> {
    /// The numbers of states and of tokens, and the lengths of a key and of a value.
    pub sizes: [usize; 4],
    /// At least one.
    pub queries_per_state: usize,
    /// `[states, queries_per_state, tokens, key]`
    pub queries: &'a [f32],
    /// `[states, tokens, key]`
    pub keys: &'a [f32],
    /// `[states, tokens, value]`
    pub values: &'a [f32],
    /// Like the keys: the factor by which each row of the state decays.
    pub gates: &'a [f32],
    /// Like the values. With them, a token adds this share of what the state lacks of its value.
    pub rates: Option<&'a [f32]>,
}

/// Takes `state`, of `[states, key, value]`, through all tokens, and writes
/// `[states, queries_per_state, tokens, value]`.
pub fn delta_rule(rule: &DeltaRule, state: &mut [f32], out: &mut [f32], context: &Context) {
    let &DeltaRule { sizes: [states, tokens, key, value], queries_per_state: heads, .. } = rule;
    let [keys, values] = [key, value].map(|len| volume(&[states, tokens, len]));
    assert!(heads > 0, "a state needs a head");
    assert_eq!([rule.keys.len(), rule.gates.len()], [keys; 2], "keys or gates do not fit");
    let rates = rule.rates.map_or(values, <[_]>::len);
    assert_eq!([rule.values.len(), rates], [values; 2], "values or rates do not fit");
    let expected = [&[keys, heads][..], &[values, heads], &[states, key, value]].map(volume);
    assert_eq!(
        [rule.queries.len(), out.len(), state.len()],
        expected,
        "queries or results do not fit"
    );

    let (level, work) = (Level::current(), out.len().saturating_mul(4 * key));
    let (state, out, width) = (Shared::new(state), Shared::new(out), STRIP * level.lanes());
    let strips = value.div_ceil(width);
    context.for_each(states * strips, work, &|task, _| {
        let (index, first) = (task / strips, task % strips * width);
        let own =
            [state.at(index * key * value + first), out.at(index * heads * tokens * value + first)];
        // SAFETY: the sizes have been checked, and no other task has these columns of this state.
        unsafe {
            match value - first {
                left if left >= width => {
                    vectorized!(level, |S| run::<S>(rule, [index, first, STRIP * S::LANES], own))
                }
                left => vectorized!(level, |S| run::<S>(rule, [index, first, left], own)),
            }
        }
    });
}

type Strip<S> = [Vector<S>; STRIP];

/// # Safety
/// `from` is readable for `width` floats.
#[inline(always)]
unsafe fn load<S: Isa>(from: *const f32, width: usize) -> Strip<S> {
    let mut strip = [Vector::splat(0.0); STRIP];
    for (at, vector) in strip.iter_mut().enumerate() {
        if at * S::LANES < width {
            // SAFETY: the caller vouches for the floats.
            *vector = unsafe { Vector::load_up_to(from.add(at * S::LANES), width - at * S::LANES) };
        }
    }
    strip
}

/// # Safety
/// `to` is writable for `width` floats.
#[inline(always)]
unsafe fn store<S: Isa>(strip: Strip<S>, to: *mut f32, width: usize) {
    for (at, vector) in strip.into_iter().enumerate() {
        if at * S::LANES < width {
            // SAFETY: the caller vouches for the floats.
            unsafe { vector.store_up_to(to.add(at * S::LANES), width - at * S::LANES) };
        }
    }
}

/// `addend + strip * factor`
#[inline(always)]
fn add_scaled<S: Isa>(mut addend: Strip<S>, strip: Strip<S>, factor: f32) -> Strip<S> {
    for at in 0..STRIP {
        addend[at] = strip[at].mul_add(factor, addend[at]);
    }
    addend
}

/// # Safety
/// The rule's sizes fit, the columns lie in a value, and the two point to the first of them in this
/// state and in its results.
#[inline(always)]
unsafe fn run<S: Isa>(
    rule: &DeltaRule,
    [index, first, width]: [usize; 3],
    [state, out]: [*mut f32; 2],
) {
    let (&DeltaRule { sizes: [_, tokens, key, value], queries_per_state: heads, .. }, zeros) =
        (rule, [Vector::<S>::splat(0.0); STRIP]);
    for token in 0..tokens {
        let at = index * tokens + token;
        let (keys, gates) = (&rule.keys[at * key..][..key], &rule.gates[at * key..][..key]);
        let query = |head| &rule.queries[((index * heads + head) * tokens + token) * key..][..key];
        // SAFETY: the caller vouches for these columns of each row.
        unsafe {
            let mut change = load::<S>(rule.values[at * value + first..].as_ptr(), width);
            if let Some(rates) = rule.rates {
                let mut held = zeros;
                for row in 0..key {
                    held = add_scaled(
                        held,
                        load(state.add(row * value), width),
                        keys[row] * gates[row],
                    );
                }
                let rates = load::<S>(rates[at * value + first..].as_ptr(), width);
                for at in 0..STRIP {
                    change[at] = (change[at] - held[at]) * rates[at];
                }
            }
            let (mut read, first_query) = (zeros, query(0));
            for row in 0..key {
                let mut strip = load::<S>(state.add(row * value), width);
                for vector in &mut strip {
                    *vector = *vector * gates[row];
                }
                strip = add_scaled(strip, change, keys[row]);
                store(strip, state.add(row * value), width);
                read = add_scaled(read, strip, first_query[row]);
            }
            store(read, out.add(token * value), width);
            for head in 1..heads {
                let mut read = zeros;
                for (row, &factor) in query(head).iter().enumerate() {
                    read = add_scaled(read, load(state.add(row * value), width), factor);
                }
                store(read, out.add((head * tokens + token) * value), width);
            }
        }
    }
}
