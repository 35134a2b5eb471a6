//! Writing to the terminal, or to a pipe that may close.

use std::{
    fmt::Display,
    io::{ErrorKind, Write, stdout},
};

use clap::ValueEnum;
use console::style;
use serde::Serialize;
use tabwriter::TabWriter;

pub use crate::model::text::count;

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

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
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

/// For text that somebody else wrote, which must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
