//! `kubectl condo doctor`

mod checks;

use console::style;
use serde_json::{Value, json};

use self::checks::{Check, run_all};
use super::{
    Exit,
    connection::Connection,
    layout::Layout,
    output::{Output, count, printable},
};
use crate::advice::doctor::{Finding, Severity};

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(
    after_help = "It changes nothing, and also works before Condo is installed.

Examples:
  kubectl condo doctor
  kubectl condo doctor -o json"
)]
pub struct Arguments {
    #[command(flatten)]
    output: Output,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<Exit> {
    let mut session = connection.open()?;
    let checks = run_all(&mut session).await?;
    let findings = checks.iter().flat_map(|check| {
        check.findings.iter().map(|finding| json!({"check": check.name, "severity": finding.severity(), "message": finding.to_string(), "remedy": finding.remedy()}))
    });
    let unchecked = checks
        .iter()
        .filter(|check| !check.is_whole)
        .map(|check| check.name);
    let data = json!({"findings": findings.collect::<Value>(), "unchecked": unchecked.collect::<Value>(), "missingRights": session.visibility});
    (arguments.output).show(&data, || render(&checks, Layout::of_terminal()))?;
    session.mention_rights_alone();
    Ok(if tally(&checks, Severity::Fault) > 0 {
        Exit::Negative
    } else {
        Exit::Success
    })
}

fn tally(checks: &[Check], severity: Severity) -> usize {
    (checks.iter().flat_map(|check| &check.findings))
        .filter(|finding| finding.severity() == severity)
        .count()
}

fn mark(severity: Severity) -> String {
    match severity {
        Severity::Fault => style("✗").red(),
        Severity::Warning => style("!").yellow(),
    }
    .to_string()
}

fn render(checks: &[Check], layout: Layout) -> String {
    let mut lines = Vec::new();
    for Check {
        name,
        findings,
        is_whole,
    } in checks
    {
        let sign = match findings.iter().map(Finding::severity).min() {
            Some(worst) => mark(worst),
            None if *is_whole => style("✓").green().to_string(),
            None => "?".to_owned(),
        };
        lines.push(format!(
            "{sign} {}{}\n",
            style(name).bold(),
            if *is_whole {
                ""
            } else {
                " (not fully checked)"
            }
        ));
        for finding in findings {
            lines.push(layout.paragraph(
                "  ",
                &format!(
                    "{} {}.",
                    mark(finding.severity()),
                    printable(&finding.to_string())
                ),
            ));
            lines.push(layout.paragraph("    ", &format!("→ {}", printable(&finding.remedy()))));
        }
    }
    let [faults, warnings] =
        [Severity::Fault, Severity::Warning].map(|severity| tally(checks, severity));
    format!(
        "{}\n{}, {}\n",
        lines.concat(),
        count(faults, "fault"),
        count(warnings, "warning")
    )
}
