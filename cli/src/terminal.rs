//! All that the command prints. A model's text passes through here, and cannot steer a terminal.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// What a verb has found.
pub trait Report: Serialize {
    fn is_good(&self) -> bool;

    fn write(&self, page: &mut Page);
}

/// Prints a report, and gives its verdict.
pub fn show(report: &impl Report, as_json: bool) -> Result<bool> {
    let mut page = Page::default();
    if as_json {
        page.0 = json(report)?;
    } else {
        report.write(&mut page);
    }
    print(&page.0).map(|()| report.is_good())
}

pub fn complain(error: &anyhow::Error, as_json: bool) {
    let (mut page, message) = (Page::default(), format!("{error:#}"));
    page.lines(&format!("error: {message}"));
    // There is nowhere left to say that this failed.
    let _ = io::stderr().write_all(page.0.as_bytes());
    if as_json {
        let _ = json(&serde_json::json!({ "error": message })).and_then(|text| print(&text));
    }
}

/// A reader such as `head` may leave early.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause.into()),
        _ => Ok(()),
    }
}

/// Control characters, and those that break a line or turn its direction.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn inert(text: &str) -> String {
    text.chars()
        .map(|c| if steers(c) { c.escape_default().collect() } else { c.to_string() })
        .collect()
}

fn json(report: &impl Serialize) -> Result<String> {
    let mut text = String::new();
    // JSON itself escapes only the first 32 characters.
    for c in serde_json::to_string_pretty(report)?.chars() {
        match c {
            _ if steers(c) && c != '\n' => write!(text, "\\u{:04x}", u32::from(c))?,
            _ => text.push(c),
        }
    }
    Ok(text + "\n")
}

#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, text: &str) {
        self.0 += inert(text).trim_end();
        self.0.push('\n');
    }

    /// For a message of ours, which quotes what it takes from a model.
    pub fn lines(&mut self, text: &str) {
        text.split('\n').for_each(|line| self.line(line));
    }

    /// It starts a section.
    pub fn title(&mut self, title: &str) {
        if !self.0.is_empty() {
            self.line("");
        }
        self.line(title);
    }

    /// A section, unless there are no rows. The first `numbers` columns are set to the right.
    pub fn table<const N: usize>(
        &mut self,
        title: &str,
        numbers: usize,
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        /// One long name must not push all rows apart.
        const WIDEST: usize = 48;
        let rows = Vec::from_iter(rows.into_iter().map(|row| row.map(|cell| inert(&cell))));
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count().min(WIDEST)).max().unwrap_or(0)
        });
        if !rows.is_empty() {
            self.title(title);
        }
        for row in rows {
            let cell = |(column, (cell, width)): (usize, (&String, usize))| match column < numbers {
                true => format!("  {cell:>width$}"),
                false => format!("  {cell:width$}"),
            };
            self.line(&row.iter().zip(widths).enumerate().map(cell).collect::<String>());
        }
    }
}

/// On standard error, if that is a terminal. It goes when it is dropped.
pub fn progress(task: &'static str, steps: Option<usize>) -> ProgressBar {
    let (bar, template) = match steps {
        Some(steps) => (ProgressBar::new(steps as u64), "{msg} {bar:30} {pos}/{len}"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg} {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = bar.with_style(style).with_message(task).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar
}

pub fn megabytes(bytes: u64) -> String {
    match bytes {
        ..100_000 => format!("{bytes} bytes"),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
