//! Operators on strings and tokens. They all work on the host.

use alloc::collections::BTreeSet;
use core::iter::{repeat_n, zip};

use crate::ops::keys::positions;
use crate::ops::prelude::*;

/// From a node and a token to the next node, and the number of the n-gram that ends there. The root
/// is zero.
type Trie = hashbrown::HashMap<[usize; 2], (usize, Option<usize>)>;

pub fn string_concat(Pair { a, b }: Pair<Value>, run: &Run) -> Result<Value> {
    let (heads, tails, shape) = (a.strings()?, b.strings()?, broadcast(a.shape(), b.shape())?);
    if shape.contains(&0) {
        return a.empty(&shape, run);
    }
    let pairs = zip(a.broadcast_offsets(&shape), b.broadcast_offsets(&shape));
    expect_room_for_strings(pairs.clone().map(|(a, b)| heads[a].len() + tails[b].len()))?;
    let joined = pairs.map(|(head, tail)| [&*heads[head], &tails[tail]].concat());
    a.new_tensor(Element::String, &shape, Vec::from_iter(joined), run)
}

/// The parts along a new last axis, filled up with empty strings, and their numbers.
pub fn string_split(call: StringSplit<Value>, run: &Run) -> Result<Vec<Value>> {
    let StringSplit { x, delimiter, max_splits } = call;
    let most = max_splits.and_then(|splits| usize::try_from(splits + 1).ok()).unwrap_or(usize::MAX);
    let mut all = Vec::new();
    let count_parts = |text| {
        let before = all.len();
        push_parts(text, &delimiter, most, &mut all);
        all.len() - before
    };
    let counts = Vec::from_iter(x.strings()?.iter().map(String::as_str).map(count_parts));
    let width = counts.iter().copied().max().unwrap_or(0);
    let shape = [x.shape(), &[width]].concat();
    expect_room_for_strings(repeat_n(0, checked_count(&shape)?))?;
    let (mut padded, mut all) = (vec![String::new(); counts.len() * width], all.into_iter());
    for (row, &count) in padded.chunks_mut(width.max(1)).zip(&counts) {
        zip(&mut row[..count], &mut all).for_each(|(place, part)| *place = part.into());
    }
    Ok(vec![
        x.new_tensor(Element::String, &shape, padded, run)?,
        x.vector(counts, run)?.reshape(x.shape(), run)?,
    ])
}

/// Without a delimiter, runs of whitespace divide the text. As in ONNX Runtime, an empty text has
/// no parts.
fn push_parts<'a>(text: &'a str, delimiter: &str, most: usize, parts: &mut Vec<&'a str>) {
    if !delimiter.is_empty() && !text.is_empty() {
        return parts.extend(text.splitn(most, delimiter));
    }
    let (first, mut rest) = (parts.len(), text.trim());
    while !rest.is_empty() {
        let (word, tail) = rest
            .split_once(char::is_whitespace)
            .filter(|_| parts.len() - first + 1 < most)
            .unwrap_or((rest, ""));
        parts.push(word);
        rest = tail.trim_start();
    }
}

/// One letter for one, as in ONNX Runtime: `ß` has no capital, and `Σ` has one small form.
fn with_case(case: LetterCase, text: &str) -> String {
    let change = |letter: char| match case {
        LetterCase::Lower => letter.to_lowercase().next(),
        LetterCase::Upper if letter.to_uppercase().len() == 1 => letter.to_uppercase().next(),
        _ => Some(letter),
    };
    match case {
        LetterCase::Lower if text.is_ascii() => text.to_ascii_lowercase(),
        LetterCase::Upper if text.is_ascii() => text.to_ascii_uppercase(),
        _ => text.chars().filter_map(change).collect(),
    }
}

/// Drops the stopwords and changes the case of the rest. If nothing is left, one empty string is.
pub fn string_normalizer(call: StringNormalizer<Value>, run: &Run) -> Result<Value> {
    let StringNormalizer { x, stopwords, is_case_sensitive, case } = call;
    ensure!(
        matches!(x.shape(), [_] | [1, _]),
        "expected shape [C] or [1, C], found {:?}",
        x.shape()
    );
    let compared = if is_case_sensitive { LetterCase::None } else { LetterCase::Lower };
    let stopwords: BTreeSet<_> = stopwords.iter().map(|word| with_case(compared, word)).collect();
    let allowed = x
        .strings()?
        .iter()
        .filter(|word| stopwords.is_empty() || !stopwords.contains(&with_case(compared, word)));
    let mut words: Vec<_> = allowed.map(|word| with_case(case, word)).collect();
    words.resize(words.len().max(1), String::new());
    x.new_tensor(Element::String, &[words.len()], words, run)?.with_rank(x.rank(), run)
}

/// `pattern` is in the syntax of the `regex` crate, and anchored at both ends.
#[cfg(feature = "regex")]
pub fn regex_full_match(
    RegexFullMatch { x, pattern }: RegexFullMatch<Value>,
    run: &Run,
) -> Result<Value> {
    let compile = |_: &Run| {
        regex::Regex::new(&pattern.strings()?.concat())
            .map_err(|cause| error!("bad pattern: {cause}"))
    };
    let regex = pattern.prepared(run, compile)?;
    let matches = x.strings()?.iter().map(|text| i64::from(regex.is_match(text)));
    x.new_tensor(Element::Bool, x.shape(), Vec::from_iter(matches), run)
}

pub fn tf_idf_vectorizer(call: TfIdfVectorizer<Value>, run: &Run) -> Result<Value> {
    let TfIdfVectorizer { x, pool, grams } = call;
    let (&[ref rows @ .., len], 1 | 2) = (x.shape(), x.rank()) else {
        bail!("expected one or two axes, found shape {:?}", x.shape());
    };
    let width = grams.columns.iter().max().map_or(0, |last| last + 1);
    let shape = [rows, &[width]].concat();
    let mut scores = vec![0.0; checked_count(&shape)?];
    let (trie, tokens) =
        (pool.prepared(run, |run| trie_of(&grams, &pool, run))?, positions(&x, &pool, false, run)?);
    fused::fill_rows(&mut scores, width, 8 * len, run, &|rows, out| {
        for (row, scores) in rows.zip(out.chunks_mut(width.max(1))) {
            for number in found_grams(&grams, trie, &tokens[row * len..][..len], pool.count()) {
                let (score, weight) =
                    (&mut scores[grams.columns[number]], grams.weights.get(number).unwrap_or(&1.0));
                *score = if grams.counts_once { *weight } else { *score + weight };
            }
        }
    });
    x.new_tensor(Element::F32, &shape, scores, run)
}

/// A token is its first position in the pool.
fn trie_of(grams: &NGrams, pool: &Value, run: &Run) -> Result<Trie> {
    let (mut trie, mut tokens) = (Trie::new(), positions(pool, pool, false, run)?.into_iter());
    let lengths = zip(1.., &*grams.counts).flat_map(|(len, &count)| repeat_n(len, count));
    for (number, len) in lengths.enumerate() {
        let mut node = 0;
        for (depth, token) in zip(1..=len, &mut tokens) {
            let fresh = trie.len() + 1;
            let (next, ending) = trie.entry([node, token]).or_insert((fresh, None));
            ensure!(
                depth < len || ending.replace(number).is_none(),
                "n-gram {number} is in the pool twice"
            );
            node = *next;
        }
    }
    Ok(trie)
}

/// The number of each n-gram, as often as it occurs.
fn found_grams(grams: &NGrams, trie: &Trie, tokens: &[usize], unknown: usize) -> Vec<usize> {
    let longest = grams.longest.min(grams.counts.len() as u64);
    let max_skip = if longest > 1 { grams.max_skip.min(tokens.len() as u64) as usize } else { 0 };
    let mut found = vec![];
    for start in (0..tokens.len()).filter(|&start| tokens[start] != unknown) {
        for step in 1..=max_skip + 1 {
            let mut node = 0;
            for (len, token) in zip(1..=longest, tokens[start..].iter().step_by(step)) {
                let Some(&(next, ending)) = trie.get(&[node, *token]) else {
                    break;
                };
                // A single token skips nothing.
                found.extend(ending.filter(|_| len >= grams.shortest && (len > 1 || step == 1)));
                node = next;
            }
        }
    }
    found
}
