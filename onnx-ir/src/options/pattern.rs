//! Names in which each `*` stands for any text.

/// What each `*` stands for in `name`, if that matches. The earlier ones take as little as they can.
pub fn starred<'a>(pattern: &str, name: &'a str) -> Option<Vec<&'a str>> {
    let (Some((head, _)), Some((rest, tail))) = (pattern.split_once('*'), pattern.rsplit_once('*'))
    else {
        return (pattern == name).then(Vec::new);
    };
    let (mut name, mut texts) = (name.strip_prefix(head)?.strip_suffix(tail)?, Vec::new());
    for between in rest.split('*').skip(1) {
        let (text, after) = name.split_once(between)?;
        texts.push(text);
        name = after;
    }
    texts.push(name);
    Some(texts)
}

/// With a text in the place of each `*`.
pub fn filled(pattern: &str, texts: &[&str]) -> String {
    pattern
        .split('*')
        .zip(texts.iter().chain([&""]))
        .flat_map(|(fixed, text)| [fixed, text])
        .collect()
}

#[test]
fn stars_take_any_text() {
    for (pattern, name, texts) in [
        ("past.*.decoder.*", "past.10.decoder.key", Some(&["10", "key"][..])),
        ("past.*.decoder.*", "past.10.encoder.key", None),
        ("*.*", "a.b.c", Some(&["a", "b.c"])),
        ("ab*ba", "aba", None),
        ("**", "x", Some(&["", "x"])),
        ("x", "x", Some(&[])),
    ] {
        assert_eq!(starred(pattern, name).as_deref(), texts, "{pattern}");
        assert!(texts.is_none_or(|texts| filled(pattern, texts) == name));
    }
}
