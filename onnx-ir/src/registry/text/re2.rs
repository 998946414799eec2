//! Rewrites a pattern from RE2's syntax into that of the `regex` crate.
//!
//! The two look alike, but RE2's `\d`, `\s`, `\w` and `\b` know only ASCII, and it takes literally
//! much that means something to the crate: `\<`, a stray `{`, and `[`, `&&`, `--` and `~~` inside a
//! class.

use crate::Result;

pub fn translate(pattern: &str) -> Result<String> {
    let (mut rest, mut translated, mut depth) = (Rest(pattern), String::new(), 0usize);
    while !rest.0.is_empty() {
        translated += &match rest.next()? {
            '\\' if rest.eat("Q") => rest.quoted().chars().map(literal).collect(),
            '\\' if rest.eat("A") => r"\A".to_owned(),
            '\\' if rest.eat("z") => r"\z".to_owned(),
            '\\' if rest.eat("b") => r"(?-u:\b)".to_owned(),
            '\\' if rest.eat("B") => r"(?-u:\B)".to_owned(),
            '\\' => rest.escape()?.spelled(),
            '[' => rest.class()?,
            '{' => rest.repetition().unwrap_or_else(|| literal('{')),
            '(' => {
                depth += 1;
                rest.group()?
            }
            ')' => {
                depth = depth.checked_sub(1).ok_or_else(|| error!("a `)` closes nothing"))?;
                ")".to_owned()
            }
            operator @ ('.' | '*' | '+' | '?' | '|' | '^' | '$') => operator.to_string(),
            other => literal(other),
        };
    }
    ensure!(depth == 0, "a `(` is not closed");
    Ok(translated)
}

fn literal(character: char) -> String {
    if character.is_ascii_alphanumeric() {
        character.to_string()
    } else {
        format!(r"\x{{{:x}}}", u32::from(character))
    }
}

/// What may stand both inside and outside a class.
enum Item {
    Character(char),
    Set(String),
}

impl Item {
    fn spelled(self) -> String {
        match self {
            Self::Character(character) => literal(character),
            Self::Set(set) => set,
        }
    }
}

/// The part of a pattern that is yet to be read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn next(&mut self) -> Result<char> {
        let next = self.0.chars().next().ok_or_else(|| error!("it ends too early"))?;
        self.0 = &self.0[next.len_utf8()..];
        Ok(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).inspect(|rest| self.0 = rest).is_some()
    }

    /// The text before `end`, which is dropped.
    fn until(&mut self, end: &str) -> Result<&'a str> {
        let (text, rest) = self.0.split_once(end).ok_or_else(|| error!("a `{end}` is missing"))?;
        self.0 = rest;
        Ok(text)
    }

    /// After `\Q`.
    fn quoted(&mut self) -> &'a str {
        self.until(r"\E").unwrap_or_else(|_| std::mem::take(&mut self.0))
    }

    /// After `{`.
    fn repetition(&mut self) -> Option<String> {
        let (bounds, rest) = self.0.split_once('}')?;
        let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
        let is_number =
            |text: &str| text.parse::<u32>().is_ok_and(|number| number.to_string() == text);
        (is_number(least) && (most.is_empty() || is_number(most))).then(|| {
            self.0 = rest;
            format!("{{{bounds}}}")
        })
    }

    /// After `(`. Names are of no use to a match, and the crate is stricter about them.
    fn group(&mut self) -> Result<String> {
        if !self.0.starts_with("?<=")
            && !self.0.starts_with("?<!")
            && (self.eat("?P<") || self.eat("?<"))
        {
            self.until(">")?;
        } else if self.eat("?") {
            let (flags, rest) = self
                .0
                .split_at(self.0.find(|flag| !"imsU-".contains(flag)).unwrap_or(self.0.len()));
            ensure!(rest.starts_with([':', ')']), "RE2 has no group like `(?{}`", self.0);
            self.0 = rest;
            return Ok(format!("(?{flags}{}", if self.eat(":") { ":" } else { "" }));
        }
        Ok("(?:".to_owned())
    }

    /// After `[`. A `]` that comes first stands for itself.
    fn class(&mut self) -> Result<String> {
        let (negation, mut items) = (if self.eat("^") { "^" } else { "" }, String::new());
        while items.is_empty() || !self.eat("]") {
            items += &match self.class_item()? {
                Item::Character(first) if !self.0.starts_with("-]") && self.eat("-") => {
                    match self.class_item()? {
                        Item::Character(last) if first <= last => {
                            format!("{}-{}", literal(first), literal(last))
                        }
                        _ => bail!("the range from {first:?} has no valid end"),
                    }
                }
                item => item.spelled(),
            };
        }
        Ok(format!("[{negation}{items}]"))
    }

    fn class_item(&mut self) -> Result<Item> {
        const NAMES: &str =
            "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        match self.next()? {
            '\\' => self.escape(),
            '[' if self.0.get(1..).is_some_and(|rest| rest.contains(":]")) && self.eat(":") => {
                let name = self.until(":]")?;
                let is_known =
                    NAMES.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name));
                ensure!(is_known, "there is no class `[:{name}:]`");
                Ok(Item::Set(format!("[:{name}:]")))
            }
            other => Ok(Item::Character(other)),
        }
    }

    /// After a backslash.
    fn escape(&mut self) -> Result<Item> {
        let octal_len =
            self.0.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        // A lone digit other than zero would be a backreference.
        if octal_len > 1 || self.0.starts_with('0') {
            let digits;
            (digits, self.0) = self.0.split_at(octal_len);
            return code(digits, 8);
        }
        let letter = self.next()?;
        let set =
            |items| Item::Set(format!("[{}{items}]", if letter.is_uppercase() { "^" } else { "" }));
        Ok(match letter {
            'd' | 'D' => set("0-9"),
            's' | 'S' => set(r"\t\n\f\r "),
            'w' | 'W' => set("0-9A-Za-z_"),
            'p' | 'P' => {
                let name = if self.eat("{") {
                    self.until("}")?.to_owned()
                } else {
                    self.next()?.to_string()
                };
                let (letter_of_name, name) =
                    name.strip_prefix('^').map_or(('p', &*name), |name| ('P', name));
                // RE2's "other" characters leave out the unassigned ones.
                let exception = if name == "C" { r"--\p{Cn}" } else { "" };
                let negation = if letter == letter_of_name { "" } else { "^" };
                Item::Set(format!(r"[{negation}\p{{{name}}}{exception}]"))
            }
            'x' if self.eat("{") => code(self.until("}")?, 16)?,
            'x' => code(&String::from_iter([self.next()?, self.next()?]), 16)?,
            'a' => Item::Character('\x07'),
            'f' => Item::Character('\x0c'),
            'n' => Item::Character('\n'),
            'r' => Item::Character('\r'),
            't' => Item::Character('\t'),
            'v' => Item::Character('\x0b'),
            _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => Item::Character(letter),
            _ => bail!("the escape `\\{letter}` is not supported"),
        })
    }
}

fn code(digits: &str, radix: u32) -> Result<Item> {
    let character = u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
    character.map(Item::Character).ok_or_else(|| error!("{digits:?} is the code of no character"))
}
