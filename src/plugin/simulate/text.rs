//! The answer on a terminal.

use itertools::{Itertools, chain};

use super::answer::{Answer, Comparison, DELAY, MEANINGS, hours, percent};
use crate::{
    plugin::{layout::Layout, output::printable},
    replay::Delays,
};

fn cell(delays: &Delays) -> String {
    let (mean, worst) = (
        hours(delays.mean_delay_hours),
        hours(delays.p99_delay_hours),
    );
    match (delays.mean_delay_hours, delays.unfinished) {
        (None, _) => mean,
        (_, 0) => format!("{mean} ({worst})"),
        (_, unfinished) => format!("{mean} ({worst}), {unfinished} not run"),
    }
}

fn row(one: &Comparison, gpus: Option<u32>) -> Vec<String> {
    let counts = chain(
        gpus.map(|gpus| gpus.to_string()),
        [one.delays[0].jobs.to_string()],
    );
    chain!([printable(&one.name)], counts, one.delays.iter().map(cell)).collect()
}

pub fn text(answer: &Answer<'_>) -> String {
    let layout = Layout::of_terminal();
    let table = |first: &[&str], rows: Vec<Vec<String>>| {
        let header = chain(first.iter().copied(), MEANINGS.map(|(name, _)| name));
        layout.table(
            "",
            chain([header.map(str::to_uppercase).collect()], rows).collect(),
        )
    };
    let site = |name: &str, part: fn(&_) -> f64| {
        chain(
            [name.to_owned()],
            answer.policies.iter().map(|outcome| percent(part(outcome))),
        )
        .collect()
    };
    let legend = format!(
        "From {}. The tables have the mean delay in hours, and in brackets its 99th percentile. {DELAY} {}",
        answer.extent(),
        MEANINGS
            .map(|(name, meaning)| format!("{}: {meaning}", name.to_uppercase()))
            .join(" ")
    );
    [
        chain([answer.headline()], answer.remarks())
            .map(|line| layout.paragraph("", &line))
            .join(""),
        table(
            &["Group", "GPUs", "Jobs"],
            answer
                .groups()
                .map(|(one, gpus)| row(&one, Some(gpus)))
                .collect(),
        ),
        table(
            &["Labs' jobs of", "Jobs"],
            answer.sizes().map(|one| row(&one, None)).collect(),
        ),
        table(
            &["The site"],
            vec![
                site("GPUs busy", |outcome| outcome.gpus_busy),
                site("Borrowed work lost", |outcome| outcome.work_lost),
            ],
        ),
        layout.paragraph("", &legend),
    ]
    .join("\n")
}
