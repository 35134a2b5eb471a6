use std::{borrow::Cow, collections::BTreeMap, fmt::Write};

use super::catalog::Metric;

/// Gauges and counters, written straight to text. For the tens of thousands of series that 500
/// pools have, the library's objects would cost many times the text.
#[derive(Default)]
pub struct Exposition(BTreeMap<&'static str, String>);

impl Exposition {
    /// `values` are in the order of the catalog's labels.
    pub fn add(&mut self, metric: Metric, values: &[&str], amount: impl Into<f64>) {
        let Metric { name, help, .. } = metric;
        let header = || format!("# HELP {name} {help}\n# TYPE {name} {}\n", metric.kind());
        let lines = self.0.entry(name).or_insert_with(header);
        lines.push_str(name);
        for (index, (label, value)) in metric.labels.iter().zip(values).enumerate() {
            let separator = if index == 0 { "{" } else { "," };
            lines.extend([separator, label, "=\"", &escaped(value), "\""]);
        }
        let close = if values.is_empty() { "" } else { "}" };
        // Writing to a String cannot fail.
        let _ = writeln!(lines, "{close} {}", amount.into());
    }

    pub fn into_text(self) -> String {
        self.0.into_values().collect()
    }
}

fn escaped(value: &str) -> Cow<'_, str> {
    if !value.bytes().any(|byte| b"\\\"\n".contains(&byte)) {
        return value.into();
    }
    let value = value.replace('\\', "\\\\").replace('"', "\\\"");
    value.replace('\n', "\\n").into()
}
