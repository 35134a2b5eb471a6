//! Text that fits the terminal.

use console::{Term, measure_text_width, truncate_str};

use super::output::{printable, table};

/// For a pipe, unless `COLUMNS` says otherwise.
const DEFAULT_WIDTH: usize = 80;
const LEAST_WIDTH: usize = 40;
/// A table loses columns before a cell is cut shorter than this.
const LONG_CELL: usize = 24;

#[derive(Clone, Copy)]
pub struct Layout {
    pub width: usize,
    /// Whether tables are cut to that width. In a pipe they are not, so that `grep` finds every name.
    cuts: bool,
}

impl Layout {
    pub fn of_terminal() -> Self {
        let asked = std::env::var("COLUMNS")
            .ok()
            .and_then(|text| text.parse().ok());
        let measured = || Some(Term::stdout().size_checked()?.1.into());
        let known = asked.or_else(measured);
        Self {
            width: known.unwrap_or(DEFAULT_WIDTH).max(LEAST_WIDTH),
            cuts: known.is_some(),
        }
    }

    /// Folds at spaces. Lines after the first are indented further.
    pub fn paragraph(self, indent: &str, text: &str) -> String {
        let (mut lines, mut line) = (String::new(), indent.to_owned());
        for (index, word) in text.split(' ').enumerate() {
            if index > 0 && measure_text_width(&line) + 1 + measure_text_width(word) > self.width {
                lines = lines + line.trim_end() + "\n";
                line = format!("{indent}  ");
            } else if index > 0 {
                line.push(' ');
            }
            line += word;
        }
        lines + &line + "\n"
    }

    /// A heading with other people's text below it, or nothing if there is none.
    pub fn section(
        self,
        indent: &str,
        heading: &str,
        items: impl IntoIterator<Item = String>,
    ) -> String {
        let inner = format!("{indent}  ");
        let body: String = (items.into_iter())
            .map(|item| self.paragraph(&inner, &printable(&item)))
            .collect();
        if body.is_empty() {
            body
        } else {
            format!("{indent}{}\n{body}", console::style(heading).bold())
        }
    }

    /// Cuts long cells, and then leaves out columns from the right, until it fits.
    pub fn table(self, indent: &str, mut rows: Vec<Vec<String>>) -> String {
        loop {
            let text = table(indent, &rows);
            let excess = (text.lines().map(measure_text_width).max())
                .unwrap_or_default()
                .saturating_sub(self.width);
            let longest = rows
                .iter()
                .flatten()
                .map(|cell| measure_text_width(cell))
                .max();
            let columns = rows.iter().map(Vec::len).max().unwrap_or_default();
            match longest {
                _ if !self.cuts => return text,
                Some(longest) if excess > 0 && longest > LONG_CELL => {
                    let most = (longest - excess.div_ceil(2).min(longest)).max(LONG_CELL);
                    for cell in rows
                        .iter_mut()
                        .flatten()
                        .filter(|cell| measure_text_width(cell) > most)
                    {
                        *cell = truncate_str(cell, most, "…").into_owned();
                    }
                }
                _ if excess > 0 && columns > 1 => {
                    for row in &mut rows {
                        row.truncate(columns - 1);
                    }
                }
                _ => return text,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_cuts_long_names_before_it_drops_columns() {
        let rows = || vec![["n".repeat(60), "ready".to_owned(), "x".repeat(20)].to_vec()];
        let [wide, narrow] = [60, 40].map(|width| Layout { width, cuts: true }.table("", rows()));
        assert_eq!(
            wide,
            format!("{}…   ready   {}\n", "n".repeat(28), "x".repeat(20))
        );
        assert_eq!(narrow, format!("{}…   ready\n", "n".repeat(23)));
    }
}
