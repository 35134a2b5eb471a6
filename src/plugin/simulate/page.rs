//! The answer as one page that needs nothing else.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::answer::{Answer, Comparison, DELAY, MEANINGS, hours, percent};
use crate::{board, model::text::count, replay::Delays};

const LEFT_OUT: [&str; 4] = [
    "All GPUs are taken to be alike, and cores, memory and data never hold a job up.",
    "Jobs start and stop at once. No image is pulled, and no grace period is used.",
    "No machine fails or is reserved, and every job is willing to borrow.",
    "People submit what they did, however long they wait.",
];

/// A bar for each policy, with its figure beside it. All share one scale.
fn chart(id: &str, rows: &[(Comparison, String)], figure: fn(&Delays) -> Option<f64>) -> Markup {
    let all = rows.iter().flat_map(|(one, _)| &one.delays);
    let longest = all.filter_map(figure).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        ul.cards id=(id) {
            @for (one, detail) in rows {
                li.card {
                    .row { h3 { (one.name) } span.soft.small { (detail) } }
                    dl.bars {
                        @for ((name, _), delays) in MEANINGS.iter().zip(&one.delays) {
                            dt { (name) }
                            dd {
                                span.track aria-hidden="true" {
                                    span class=(name.to_lowercase()) style={ "width:" (format!("{:.1}", figure(delays).unwrap_or(0.0) / longest * 100.0)) "%" } {}
                                }
                                span.number { @if figure(delays).is_some() { (hours(figure(delays))) " h" } @else if delays.jobs > 0 { "none ran" } }
                                @if figure(delays).is_some() && delays.unfinished > 0 {
                                    span.soft.small { (count(delays.unfinished, "job")) " could not run" }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub fn page(answer: &Answer<'_>) -> Markup {
    let jobs = |one: &Comparison| count(one.delays[0].jobs, "job");
    let groups = answer.groups().map(|(one, gpus)| {
        let detail = format!("{}, {}", count(gpus as usize, "GPU"), jobs(&one));
        (one, detail)
    });
    let sizes = answer.sizes().map(|one| {
        let detail = jobs(&one);
        (one, detail)
    });
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "What sharing machines would gain" }
                style { (PreEscaped(board::STYLE)) (PreEscaped(include_str!("page.css"))) }
            }
            body { main {
                h1 { (answer.headline()) }
                p { (answer.remarks().join(" ")) }
                p.soft { "From " (answer.extent()) ", played through Condo's own queue. " (DELAY) }
                ul.cards.narrow #policies {
                    @for ((name, meaning), outcome) in MEANINGS.iter().zip(&answer.policies) {
                        li.card {
                            h2 { (name) }
                            p.soft.small { (meaning) }
                            p { span.figure { (hours(outcome.comparable.mean_delay_hours)) " h" } " is the labs' mean delay" }
                            p { (percent(outcome.gpus_busy)) " of GPUs are busy, and " (percent(outcome.work_lost)) " of borrowed work is lost." }
                        }
                    }
                }
                h2 { "Each group's mean delay" }
                (chart("groups", &groups.collect::<Vec<_>>(), |delays| delays.mean_delay_hours))
                h2 { "The labs' longest delays, by the size of the job" }
                p.soft { "Of 100 jobs, 99 are delayed by no more than this." }
                (chart("sizes", &sizes.collect::<Vec<_>>(), |delays| delays.p99_delay_hours))
                @if !answer.notes.is_empty() {
                    h2 { "Notes on the file of jobs" }
                    ul.list #notes { @for note in &answer.notes { li { (note) } } }
                }
                h2 { "What the simulation leaves out" }
                ul.list { @for line in LEFT_OUT { li { (line) } } }
            } }
        }
    }
}
