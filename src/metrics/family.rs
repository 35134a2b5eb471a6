use std::{borrow::Cow, fmt::Write};

use super::catalog::Metric;

/// The series of one gauge or counter, written straight to text. For the tens of thousands that
/// 500 pools have, the library's objects would cost many times the text.
pub struct Family {
    metric: Metric,
    lines: String,
}

impl Family {
    pub fn new(metric: Metric) -> Self {
        Self {
            metric,
            lines: String::new(),
        }
    }

    /// `values` are in the order of the catalog's labels.
    pub fn add(&mut self, values: &[&str], amount: impl Into<f64>) {
        self.lines.push_str(self.metric.name);
        for (index, (label, value)) in self.metric.labels.iter().zip(values).enumerate() {
            self.lines.extend([
                if index == 0 { "{" } else { "," },
                label,
                "=\"",
                &escaped(value),
                "\"",
            ]);
        }
        let close = if values.is_empty() { "" } else { "}" };
        // Writing to a String cannot fail.
        let _ = writeln!(self.lines, "{close} {}", amount.into());
    }

    pub fn write_to(self, text: &mut String) {
        let Metric { name, help, .. } = self.metric;
        if !self.lines.is_empty() {
            text.extend([
                "# HELP ",
                name,
                " ",
                help,
                "\n# TYPE ",
                name,
                " ",
                self.metric.kind(),
                "\n",
                &self.lines,
            ]);
        }
    }
}

fn escaped(value: &str) -> Cow<'_, str> {
    if !value.bytes().any(|byte| b"\\\"\n".contains(&byte)) {
        return value.into();
    }
    let value = value.replace('\\', "\\\\").replace('"', "\\\"");
    value.replace('\n', "\\n").into()
}
