//! What some machines did on each day of a month.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{
    shapes::{self, KINDS, percent},
    words::number,
};
use crate::{
    model::{Month, day_of},
    view::ledger::Day,
};

const HEIGHT: f64 = 200.0;

pub fn days(month: Month, days: &BTreeMap<i8, Day>, unit: &str) -> Markup {
    let sum = |index: usize| days.values().map(|day| parts(*day)[index]).sum::<f64>();
    let whole: f64 = (0..4).map(sum).sum();
    html! {
        ul.cards.narrow {
            li.card { div.figure { (number(whole)) } span.soft { (unit) " owned" } }
            @for (index, what) in ["used by owners", "lent to guests", "used by others", "idle"].iter().enumerate() {
                li.card { div.figure { (format!("{:.0}%", sum(index) / whole * 100.0)) } span.soft { (what) ": " (number(sum(index))) } }
            }
        }
        (shapes::legend(&["Used by owners", "Lent", "Other", "Idle"]))
        (chart(month, days, unit))
    }
}

fn parts(day: Day) -> [f64; 4] {
    [day.owner, day.lent, day.other, day.idle()]
}

/// The least round number that is at least this.
fn ceiling(most: f64) -> f64 {
    let power = 10_f64.powf(most.log10().floor());
    let steps = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 6.0, 8.0, 10.0].map(|step| step * power);
    steps.into_iter().find(|step| *step >= most).unwrap_or(most)
}

fn chart(month: Month, days: &BTreeMap<i8, Day>, unit: &str) -> Markup {
    let length = day_of(month.start()).days_in_month();
    let totals = days.values().map(|day| parts(*day).iter().sum());
    let top = ceiling(totals.fold(0.0, f64::max));
    let across = |day: i8, within: f64| percent((f64::from(day - 1) + within) / f64::from(length));
    let y = |hours: f64| format!("{:.1}", HEIGHT - hours / top * HEIGHT);
    html! {
        div.card.plot {
            svg.chart height=(HEIGHT + 24.0) role="img" aria-label={ (unit) " by day. The same figures follow as a table." } {
                @for level in [0.0, top / 2.0, top] {
                    line x1="0" x2="100%" y1=(y(level)) y2=(y(level)) {}
                    text x="-6" y=(y(level)) dy="4" text-anchor="end" { (if level >= 1e4 { format!("{}k", number(level / 1e3)) } else { number(level) }) }
                }
                @for day in [1, 5, 10, 15, 20, 25, length] { text x=(across(day, 0.5)) y=(HEIGHT + 18.0) text-anchor="middle" { (day) } }
                @for (number_of_day, day) in days {
                    @let parts = parts(*day);
                    g {
                        title { "Day " (number_of_day) ": " (number(day.owner)) " used, " (number(day.lent)) " lent, " (number(day.idle())) " idle" }
                        @for (index, kind) in KINDS.iter().enumerate().filter(|(index, _)| parts[*index] > 0.0) {
                            rect class=(kind) x=(across(*number_of_day, 0.15)) y=(y(parts[..=index].iter().sum())) width=(across(1, 0.7)) height=(format!("{:.1}", parts[index] / top * HEIGHT)) {}
                        }
                    }
                }
            }
        }
        details {
            summary { "The " (unit) " of each day, as a table" }
            div.scroll { table {
                thead { tr { th { "Day" } @for name in ["Used", "Lent", "Other", "Idle"] { th.number { (name) } } } }
                tbody { @for (day, hours) in days { tr { th scope="row" { (day) } @for part in parts(*hours) { td.number { (number(part)) } } } } }
            } }
        }
    }
}
