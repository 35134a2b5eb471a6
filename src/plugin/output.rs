//! Writing to the terminal, or to a pipe that may close.

use std::{
    fmt::{Display, Write as _},
    io::{ErrorKind, Write, stdout},
};

use clap::ValueEnum;
use console::style;
use serde::Serialize;
use tabwriter::TabWriter;

use crate::model::text::steers;
pub use crate::model::text::{count, printable};

/// The parameters of the escape sequences that `style` writes here: reset, bold, dim and the colours.
const STYLES: [&str; 7] = ["0m", "1m", "2m", "31m", "32m", "33m", "35m"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Output {
    /// Print data instead of text
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

impl Output {
    /// Prints `data` if a format was asked for, and otherwise the text.
    pub fn show(self, data: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        print(&match self.output {
            Some(Format::Json) => serde_json::to_string_pretty(data)? + "\n",
            Some(Format::Yaml) => serde_saphyr::to_string(data)?,
            None => text(),
        })
    }
}

/// The text with nothing that steers a terminal but line breaks and our own styles. The rest is
/// spelt as JSON and YAML spell it in a quoted string, so data means what it did.
fn harmless(text: &str, has_styles: bool) -> String {
    let mut safe = String::with_capacity(text.len());
    for (place, letter) in text.char_indices() {
        let is_style = || {
            let rest = text[place..].strip_prefix("\x1b[");
            has_styles
                && rest.is_some_and(|rest| STYLES.iter().any(|style| rest.starts_with(style)))
        };
        if steers(letter) && !"\n\t".contains(letter) && !is_style() {
            let _ = write!(safe, "\\u{:04x}", u32::from(letter));
        } else {
            safe.push(letter);
        }
    }
    safe
}

/// Everything that the plugin prints goes through here. A reader that has seen enough, such as
/// `head`, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let text = harmless(text, console::colors_enabled());
    match stdout()
        .write_all(text.as_bytes())
        .and_then(|()| stdout().flush())
    {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Aligns columns, whatever colours they hold.
pub fn table(indent: &str, rows: &[Vec<String>]) -> String {
    let mut writer = TabWriter::new(Vec::new()).minwidth(0).padding(3).ansi(true);
    for row in rows {
        // Writing to memory cannot fail.
        let _ = writeln!(writer, "{}\t", row.join("\t"));
    }
    let aligned = writer.into_inner().unwrap_or_default();
    (String::from_utf8_lossy(&aligned).lines())
        .flat_map(|line| [indent, line.trim_end(), "\n"])
        .collect()
}

/// A heading with its items, or nothing if there are none.
pub fn section(heading: &str, items: impl IntoIterator<Item = impl Display>) -> String {
    let lines: Vec<_> = items
        .into_iter()
        .map(|item| format!("  {item}\n"))
        .collect();
    if lines.is_empty() {
        String::new()
    } else {
        format!("{}\n{}", style(heading).bold(), lines.concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_styles_reach_the_terminal() {
        let text = "\x1b[1mpool\x1b[0m \x1b[2J\x1b]0;x\x07\u{9b}\r\n";
        let foreign = r" \u001b[2J\u001b]0;x\u0007\u009b\u000d";
        assert_eq!(
            harmless(text, true),
            format!("\x1b[1mpool\x1b[0m{foreign}\n")
        );
        assert!(!harmless(text, false).contains('\x1b'));
    }
}
