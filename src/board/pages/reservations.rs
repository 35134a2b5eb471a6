//! A pool's week ahead.

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::{
    shapes::percent,
    words::{more, time},
};
use crate::{
    api::ReservationLimit,
    model::{Schedule, day_of, start_of, text::list},
    policy::after,
};

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// It lists `most` of them, and `all` is the address that has the rest.
pub fn reservations(
    schedule: &Schedule,
    limit: Option<ReservationLimit>,
    (most, all): (usize, &str),
    now: Timestamp,
) -> Markup {
    let start = start_of(day_of(now));
    let asked = schedule.between(now, after(now, DAY * 7));
    let windows = limit.map_or_else(|| asked.clone(), |limit| schedule.cut(&asked, limit, now));
    let across = |time: Timestamp| {
        time.duration_since(start)
            .div_duration_f64(DAY * 8)
            .clamp(0.0, 1.0)
    };
    html! {
        h2 { "Reserved in the next 7 days" }
        @if let Some(limit) = limit.filter(|_| windows != asked) {
            p.soft { "The pool asks for more, but its grant allows " (limit.hours_per_week) " h a week. These are the times that count." }
        }
        @if windows.is_empty() {
            p.soft { "Nothing is reserved." }
        } @else {
            div.card {
                svg.chart height="52" aria-hidden="true" {
                    @for day in (0..8).map(|day| after(start, DAY * day)) {
                        line x1=(percent(across(day))) x2=(percent(across(day))) y1="0" y2="52" {}
                        text x=(percent(across(day))) dx="4" y="12" { (day.strftime("%a").to_string()) }
                    }
                    @for (window, _) in &windows {
                        rect.owner x=(percent(across(window.start))) y="22" width=(percent(across(window.end) - across(window.start))) height="24" rx="2" {}
                    }
                    line.now x1=(percent(across(now))) x2=(percent(across(now))) y1="16" y2="52" {}
                }
                p.soft.small { "The thin line is now. Days are in UTC." }
                ul.list { @for (window, nodes) in windows.iter().take(most) { li {
                    strong { (window.name) } ": " (time(window.start)) " to " (time(window.end))
                    @if let Some(nodes) = nodes { ", on " (list(*nodes)) }
                } } }
                (more(windows.len().saturating_sub(most), "reservation", all))
            }
        }
    }
}
