//! A table in a text file, as a program or a spreadsheet has saved it.

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::Path,
};

use anyhow::{Context, bail};
use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// The header has to be within this many bytes.
const HEAD: u64 = 64 << 10;
const MAX_GIBIBYTES: u64 = 8;
const LEAST_COLUMNS: usize = 3;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// What keeps a row from being used.
pub enum Flaw {
    /// The row is left out, for a reason that others may share.
    Row(String),
    /// Leaving it out could hide a misreading of the whole file.
    File(String),
}

pub struct Table {
    pub name: String,
    reader: Reader<Box<dyn Read>>,
    header: ByteRecord,
    /// In lower case, with only their letters and digits.
    columns: Vec<String>,
    separator: u8,
    record: ByteRecord,
    /// The lines above the header that look like its rows, and not like a title.
    pub strays: Vec<u64>,
}

#[derive(Clone, Copy)]
pub struct Column {
    index: usize,
    pub name: &'static str,
}

pub struct Row<'a> {
    pub line: u64,
    table: &'a Table,
}

fn bare(name: &str) -> String {
    name.to_lowercase()
        .replace(|letter: char| !letter.is_alphanumeric(), "")
}

fn columns_of(record: &ByteRecord) -> Vec<String> {
    record
        .iter()
        .map(|cell| bare(&String::from_utf8_lossy(cell)))
        .collect()
}

fn reader<R: Read>(source: R, separator: u8, line_end: u8) -> Reader<R> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .terminator(Terminator::Any(line_end))
        // sacct does not quote, and a job's name can have any character.
        .quoting(separator != b'|')
        .from_reader(source)
}

impl Table {
    /// The header is the first row that has at least two of the `known` columns. `wanted` says what it should have.
    pub fn open(path: &Path, known: &[&str], wanted: &str) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let unreadable = || format!("cannot read {name}");
        let bytes: Box<dyn Read> = if name == "-" {
            Box::new(io::stdin())
        } else {
            let file = File::open(path).with_context(unreadable)?;
            if file.metadata()?.len() > MAX_GIBIBYTES << 30 {
                bail!(
                    "{name} is over the limit of {MAX_GIBIBYTES} GiB; take a shorter time, or fewer columns"
                );
            }
            Box::new(file)
        };
        let mut text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes.take(MAX_GIBIBYTES << 30));
        let mut head = Vec::new();
        (text.by_ref().take(HEAD).read_to_end(&mut head)).with_context(unreadable)?;
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        let known: Vec<_> = known.iter().map(|name| bare(name)).collect();
        let is_header = |record: &ByteRecord| {
            let columns = columns_of(record);
            known.iter().filter(|name| columns.contains(name)).count() >= 2
        };
        let separator = SEPARATORS.into_iter().find(|separator| {
            let mut records = reader(&*head, *separator, line_end).into_byte_records();
            records.any(|record| record.is_ok_and(|record| is_header(&record)))
        });
        let Some(separator) = separator else {
            bail!("{name} has no header row; it has to be {wanted}");
        };
        let whole: Box<dyn Read> = Box::new(Cursor::new(head).chain(text));
        let (mut reader, mut header) = (reader(whole, separator, line_end), ByteRecord::new());
        let mut strays = Vec::new();
        while reader.read_byte_record(&mut header)? && !is_header(&header) {
            let filled = header.iter().filter(|cell| !cell.trim_ascii().is_empty());
            strays.extend((filled.count() >= LEAST_COLUMNS).then(|| reader.position().line() - 1));
        }
        Ok(Self {
            name,
            reader,
            columns: columns_of(&header),
            header,
            separator,
            record: ByteRecord::new(),
            strays,
        })
    }

    /// The first of these that it has.
    pub fn column(&self, names: &[&'static str]) -> anyhow::Result<Option<Column>> {
        for &name in names {
            let mut found =
                (0..self.columns.len()).filter(|index| self.columns[*index] == bare(name));
            match (found.next(), found.next()) {
                (Some(index), None) => return Ok(Some(Column { index, name })),
                (Some(_), Some(_)) => bail!("{} has two columns {name}; remove one", self.name),
                (None, _) => {}
            }
        }
        Ok(None)
    }

    pub fn required(&self, names: &[&'static str], wanted: &str) -> anyhow::Result<Column> {
        let lacking = || {
            format!(
                "{} has no column {}; it has to be {wanted}",
                self.name, names[0]
            )
        };
        self.column(names)?.with_context(lacking)
    }

    /// Passes over empty rows, and the header of a file that was joined on.
    pub fn next_row(&mut self) -> anyhow::Result<Option<Row<'_>>> {
        loop {
            let before = self.reader.position().clone();
            let has_row = self.reader.read_byte_record(&mut self.record);
            if !has_row.with_context(|| format!("cannot read {}", self.name))? {
                return Ok(None);
            }
            let after = self.reader.position();
            let has_swallowed_rows = |cell: &[u8]| {
                let mut later = cell.split(|byte| *byte == b'\n').skip(1);
                later
                    .any(|line| line.split(|byte| *byte == self.separator).count() >= LEAST_COLUMNS)
            };
            if after.line() > before.line() + 1 && self.record.iter().any(has_swallowed_rows) {
                bail!(
                    "{}, line {}: a quotation mark is not closed; remove it",
                    self.name,
                    before.line()
                );
            }
            let cells = || self.record.iter().map(<[u8]>::trim_ascii);
            let is_header = cells()
                .skip(1)
                .eq(self.header.iter().skip(1).map(<[u8]>::trim_ascii));
            let line = (after.line() - 1).max(before.line()).max(after.record());
            let named = cells().filter(|cell| {
                !cell.is_empty() && self.header.iter().any(|name| name.trim_ascii() == *cell)
            });
            if !is_header && named.count() >= LEAST_COLUMNS {
                bail!(
                    "{}, line {line}: a second header has other columns than the first; give all rows the same",
                    self.name
                );
            } else if !is_header && cells().any(|cell| !cell.is_empty()) {
                return Ok(Some(Row { line, table: self }));
            }
        }
    }
}

impl<'a> Row<'a> {
    /// Fails if its cells have slipped out of their columns.
    pub fn check_width(&self) -> Result<(), Flaw> {
        let mut extra = self.table.record.iter().skip(self.table.columns.len());
        if extra.any(|cell| !cell.trim_ascii().is_empty()) {
            return Err(Flaw::Row(
                "there are more cells than the header has".to_owned(),
            ));
        }
        Ok(())
    }

    pub fn reaches(&self, column: Column) -> bool {
        column.index < self.table.record.len()
    }

    /// Empty if the row or the table lacks the column.
    pub fn text(&self, column: impl Into<Option<Column>>) -> Result<&'a str, Flaw> {
        let cell = column
            .into()
            .and_then(|column| self.table.record.get(column.index));
        let text = str::from_utf8(cell.unwrap_or_default())
            .map_err(|_| Flaw::File("this is not UTF-8; save the file as UTF-8".to_owned()))?;
        Ok(text.trim().trim_matches('"').trim())
    }

    pub fn number(&self, column: Column) -> Result<f64, Flaw> {
        let text = self.text(column)?;
        let plain = text.replace([' ', '\u{a0}', '\u{202f}', '\'', '’', '_'], "");
        let is_thousands = |mark: char| {
            let mut parts = plain.split(['.', ',']);
            let first = parts.next().unwrap_or_default();
            let groups = plain.matches(mark).count();
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && parts.take(groups).all(|part| part.len() == 3)
        };
        let marks: Vec<_> = plain
            .chars()
            .filter(|letter| ".,".contains(*letter))
            .collect();
        let thousands = match (&*marks, self.table.separator) {
            ([], _) | (['.'], b',') => None,
            ([mark], separator) if separator != b',' && is_thousands(*mark) => {
                return Err(Flaw::File(format!(
                    "{text} in the column {} could be thousands or a fraction; save the numbers whole, with no mark for thousands",
                    column.name
                )));
            }
            ([mark, ..], _) => Some(*mark).filter(|mark| is_thousands(*mark)),
        };
        let number = plain
            .replace(|letter| Some(letter) == thousands, "")
            .replace(',', ".")
            .parse();
        (number.ok().filter(|number: &f64| number.is_finite()))
            .ok_or_else(|| Flaw::Row(format!("{} is not a number", column.name)))
    }

    pub fn count(&self, column: Column) -> Result<u32, Flaw> {
        let number = self.number(column)?;
        (whole(number).filter(|count| f64::from(*count).total_cmp(&number.abs()).is_eq()))
            .ok_or_else(|| Flaw::Row(format!("{} is not a whole number from 0 up", column.name)))
    }
}

/// The nearest whole number, if it is in range.
#[expect(clippy::cast_possible_truncation, reason = "the cast saturates")]
pub fn whole(number: f64) -> Option<u32> {
    u32::try_from(number.round() as i64)
        .ok()
        .filter(|_| number >= 0.0)
}
