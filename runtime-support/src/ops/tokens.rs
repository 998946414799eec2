//! Cuts texts into tokens, and hashes them.

use core::iter::repeat_n;
use core::ops::Range;

use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input, MatchKind};

use crate::ops::prelude::*;

/// The bytes that the automata of one tokenizer may take together.
const MOST_AUTOMATON_BYTES: usize = 32 << 20;

pub fn murmur_hash(
    MurmurHash { x, seed, is_unsigned }: MurmurHash<Value>,
    run: &Run,
) -> Result<Value> {
    let hash = |bytes: &[u8]| i64::from(mur3::murmurhash3_x86_32(bytes, seed as u32));
    let hashes = match (&*x.read(run)?, x.element().bits()) {
        (Host::Strings(all), _) => Vec::from_iter(all.iter().map(|text| hash(text.as_bytes()))),
        (Host::Ints(all), bits @ (32 | 64)) => {
            all.iter().map(|int| hash(&int.to_le_bytes()[..bits / 8])).collect()
        }
        (Host::Floats(all), 32) => all.iter().map(|&it| hash(&(it as f32).to_le_bytes())).collect(),
        (Host::Floats(all), 64) => all.iter().map(|it| hash(&it.to_le_bytes())).collect(),
        _ => bail!("expected strings, or numbers of 32 or 64 bits, found {}", x.element()),
    };
    x.new_tensor(if is_unsigned { Element::U32 } else { Element::I32 }, x.shape(), hashes, run)
}

/// The tokens along a new last axis, filled up with `padding`.
pub fn tokenizer(call: Tokenizer<Value>, run: &Run) -> Result<Value> {
    let Tokenizer { x, patterns, are_separators, shortest, marks, padding } = call;
    let texts = x.strings()?;
    ensure!(matches!(x.rank(), 1 | 2), "expected one or two axes, found shape {:?}", x.shape());
    if texts.is_empty() {
        return x.empty(&resized(x.shape(), x.rank() - 1, 0), run);
    }
    let searches = patterns.as_ref().map(|x| searches(x, run)).transpose()?;
    let is_long = |token: &&str| token.chars().take(shortest).count() == shortest;
    let rows = Vec::from_iter(texts.iter().map(|text| match searches {
        None => text.split_inclusive(|_| true).collect(),
        Some(all) if are_separators => all.iter().fold(vec![&**text], |parts, separator| {
            parts.into_iter().flat_map(|part| between(part, separator)).filter(is_long).collect()
        }),
        Some(all) => all.iter().flat_map(|token| matches(text, token, is_long)).collect(),
    }));

    let most = rows.iter().map(Vec::len).max().unwrap_or(0);
    let [start, end] = ["\x02", "\x03"].map(|mark| (marks && most > 0).then_some(mark));
    let width = most + 2 * usize::from(start.is_some());
    let shape = [x.shape(), &[width]].concat();
    expect_room_for_strings(repeat_n(padding.len(), checked_count(&shape)?))?;
    let padded = rows.iter().flat_map(|row| {
        let marked = start.into_iter().chain(row.iter().copied()).chain(end);
        marked.chain(repeat_n(&*padding, most - row.len()))
    });
    x.new_tensor(Element::String, &shape, Vec::from_iter(padded.map(String::from)), run)
}

fn searches<'a>(patterns: &'a Value, run: &Run) -> Result<&'a Vec<[Regex; 2]>> {
    let all = patterns.strings()?;
    let limit = MOST_AUTOMATON_BYTES / 4 / all.len().max(1);
    let compile = |pattern: &String, kind| {
        let config = Regex::config().match_kind(kind).nfa_size_limit(Some(limit));
        let regex = Regex::builder().configure(config).build(pattern);
        regex.map_err(|cause| match cause.syntax_error() {
            Some(cause) => error!("bad pattern: {cause}"),
            None => error!("the pattern is too large"),
        })
    };
    let both = |it| Ok([compile(it, MatchKind::LeftmostFirst)?, compile(it, MatchKind::All)?]);
    patterns.prepared(run, |_| all.iter().map(both).collect())
}

/// The longest of the leftmost matches from `start` on, as ONNX Runtime has RE2 find it.
fn find(text: &str, start: usize, [first, longest]: &[Regex; 2]) -> Option<Range<usize>> {
    let found = first.search(&Input::new(text).range(start..))?;
    let from_there = Input::new(text).range(found.start()..).anchored(Anchored::Yes);
    Some(found.start()..longest.search_half(&from_there).map_or(found.end(), |end| end.offset()))
}

/// After a match that is too short, the search goes on from its second character.
fn matches<'a>(text: &'a str, token: &[Regex; 2], is_long: impl Fn(&&str) -> bool) -> Vec<&'a str> {
    let (mut tokens, mut start) = (vec![], 0);
    while let Some(found) = find(text, start, token).filter(|found| found.start < text.len()) {
        start = text.ceil_char_boundary(found.start + 1);
        if let Some(token) = text.get(found.clone()).filter(&is_long) {
            tokens.push(token);
            start = found.end;
        }
    }
    tokens
}

/// A separator that matches nothing at some place takes the character there.
fn between<'a>(text: &'a str, separator: &[Regex; 2]) -> Vec<&'a str> {
    let (mut parts, mut start) = (vec![], 0);
    while let Some(found) = find(text, start, separator).filter(|found| found.start < text.len()) {
        parts.extend(text.get(start..found.start));
        start = text.ceil_char_boundary(found.end.max(found.start + 1));
    }
    parts.push(&text[start..]);
    parts
}
