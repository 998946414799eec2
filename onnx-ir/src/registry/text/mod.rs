//! Operators on strings and tokens.

mod re2;

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::MsMurmurHash3, 1, murmur_hash),
    rule(Onnx::MsTokenizer, 1, tokenizer).limits("Its patterns are as RegexFullMatch's."),
    rule(Onnx::RegexFullMatch, 20, regex_full_match)
        .limits("No `\\C`. Some malformed patterns are reported only at run time.")
        .needs_feature("regex", cfg!(feature = "regex")),
    rule(Onnx::StringConcat, 20, string_concat),
    rule(Onnx::StringNormalizer, 10, string_normalizer).limits(
        "Case changes letter by letter. The locales C, POSIX, tr, az, crh and ku are errors.",
    ),
    rule(Onnx::StringSplit, 20, string_split),
    rule(Onnx::TfIdfVectorizer, 9, tf_idf_vectorizer),
];

fn string_concat(node: &mut Reader) -> Result<Lowered> {
    let [a, b] = node.inputs()?;
    Call::StringConcat(Pair { a, b }).returns(node.fact(a).broadcast(&node.fact(b)))
}

fn string_split(node: &mut Reader) -> Result<Lowered> {
    let (x, delimiter) = (node.input(0)?, node.get_or_default("delimiter")?);
    // A negative limit is none, as in Python.
    let max_splits = node.get::<i64>("maxsplit")?.and_then(|limit| limit.try_into().ok());
    let shape = node.fact(x).shape.map(|shape| [shape, vec![Dim::UNKNOWN]].concat());
    StringSplit { x, delimiter, max_splits }
        .returns_all([Fact::new(Element::String, shape), node.fact(x).with_element(Element::I64)])
}

fn string_normalizer(node: &mut Reader) -> Result<Lowered> {
    let (x, stopwords) = (node.input(0)?, node.get_or_default("stopwords")?);
    let case = node.variant("case_change_action")?;
    let (is_case_sensitive, locale) =
        (node.flag("is_case_sensitive", false)?, node.get_or("locale", "")?);
    // These change only ASCII letters, or pair `i` with a dotted capital.
    let is_special = matches!(locale, "C" | "POSIX")
        || matches!(locale.split(['_', '-', '.']).next(), Some("tr" | "az" | "crh" | "ku"));
    ensure!(
        !is_special,
        "attribute \"locale\": {locale:?} has its own rules of case, which are not supported"
    );
    let shape = node.fact(x).rank().map(|rank| vec![Dim::UNKNOWN; rank]);
    StringNormalizer { x, stopwords, is_case_sensitive, case }
        .returns(Fact::new(Element::String, shape))
}

/// The pattern is a constant, so that the runtime can keep its compiled form.
fn regex_full_match(node: &mut Reader) -> Result<Lowered> {
    let (x, pattern) = (node.input(0)?, node.required("pattern")?);
    let pattern = translated(pattern)?;
    let pattern = node.constant(Tensor::strings(vec![format!(r"\A(?:{pattern})\z")]));
    RegexFullMatch { x, pattern }.returns(node.fact(x).with_element(Element::Bool))
}

fn translated(pattern: &str) -> Result<String> {
    re2::translate(pattern).map_err(|error| error.within(format_args!("the pattern {pattern:?}")))
}

fn tokenizer(node: &mut Reader) -> Result<Lowered> {
    let separators = node.get_or_default::<Vec<String>>("separators")?;
    let (token, are_separators) = (node.get_or("tokenexp", "")?, !separators.is_empty());
    ensure!(are_separators || !token.is_empty(), "it needs \"separators\" or \"tokenexp\"");
    let patterns = match &separators[..] {
        [] if token == "." => None,
        [] => Some(vec![translated(token)?]),
        [only] if only.is_empty() => None,
        all => Some(all.iter().map(|pattern| translated(pattern)).collect::<Result<_>>()?),
    };
    let call = Tokenizer {
        x: node.input(0)?,
        patterns: patterns.map(|patterns| node.constant(Tensor::strings(patterns))),
        are_separators,
        shortest: node.positive("mincharnum", None)?,
        marks: node.required("mark")?,
        padding: node.required("pad_value")?,
    };
    // An empty input gains no axis.
    call.returns(Fact::new(Element::String, None))
}

fn murmur_hash(node: &mut Reader) -> Result<Lowered> {
    let (x, seed, is_unsigned) =
        (node.input(0)?, node.int("seed", 0)?, node.flag("positive", true)?);
    let element = if is_unsigned { Element::U32 } else { Element::I32 };
    MurmurHash { x, seed, is_unsigned }.returns(node.fact(x).with_element(element))
}

fn tf_idf_vectorizer(node: &mut Reader) -> Result<Lowered> {
    let pool = match (node.get("pool_int64s")?, node.get("pool_strings")?) {
        (Some(ints), None) => Tensor::ints(ints),
        (None, Some(strings)) => Tensor::strings(strings),
        _ => bail!("it needs exactly one of the attributes \"pool_int64s\" and \"pool_strings\""),
    };
    let counts = gram_counts(node.required("ngram_counts")?, pool.count())?;
    let (columns, total) =
        (node.required::<List<usize>>("ngram_indexes")?, counts.iter().sum::<usize>());
    let weights: Option<List<f64>> = node.get("weights")?;
    for (name, len) in [
        ("ngram_indexes", columns.len()),
        ("weights", weights.as_ref().map_or(total, |all| all.len())),
    ] {
        ensure!(
            len == total,
            "attribute {name:?}: expected a number for each of {total} n-grams, found {len}"
        );
    }
    let (shortest, longest) =
        (node.required("min_gram_length")?, node.required("max_gram_length")?);
    ensure!(
        (1..=longest).contains(&shortest),
        "n-grams cannot have from {shortest} to {longest} tokens"
    );
    let max_skip = node.required("max_skip_count")?;
    node.required::<&str>("mode")?;
    let mode = node.choice("mode", &["TF", "IDF", "TFIDF"])?;
    let (weights, counts_once) =
        (weights.filter(|_| mode != "TF").unwrap_or_default(), mode == "IDF");

    let (x, width) = (node.input(0)?, columns.iter().max().map_or(0, |last| last + 1));
    let shape = node
        .fact(x)
        .shape
        .map(|shape| [&shape[..shape.len().saturating_sub(1)], &[width.into()]].concat());
    let grams = NGrams { counts, columns, weights, shortest, longest, max_skip, counts_once };
    TfIdfVectorizer { x, pool: node.constant(pool), grams }.returns(Fact::new(Element::F32, shape))
}

/// How many 1-grams, 2-grams and so on a pool holds, from where each kind starts.
fn gram_counts(mut bounds: Vec<usize>, pool_len: usize) -> Result<List<usize>> {
    bounds.push(pool_len);
    let count = |(len, pair): (usize, &[usize])| {
        pair[1]
            .checked_sub(pair[0])
            .filter(|tokens| tokens.is_multiple_of(len))
            .map(|tokens| tokens / len)
    };
    let counts: Option<List<_>> = (1..).zip(bounds.windows(2)).map(count).collect();
    counts
        .filter(|_| bounds[0] == 0)
        .ok_or_else(|| error!("\"ngram_counts\" does not fit a pool of {pool_len} tokens"))
}
