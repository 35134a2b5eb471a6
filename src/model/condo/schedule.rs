use std::{collections::BTreeMap, iter::successors};

use itertools::Itertools;
use jiff::{
    SignedDuration, Timestamp, ToSpan,
    civil::{Date, DateTime, Time},
    tz::{AmbiguousOffset, TimeZone},
};

use crate::{
    api::{Day, Maintenance, Reservation, ReservationLimit},
    model::Invalid,
};

const DAY_SECONDS: i64 = 86_400;
const WEEK: SignedDuration = SignedDuration::from_secs(7 * DAY_SECONDS);
/// In Unix time. Weeks begin on Monday in UTC.
const FIRST_MONDAY: i64 = 4 * DAY_SECONDS;

/// A reserved time. The end is not part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window<'a> {
    pub name: &'a str,
    pub start: Timestamp,
    pub end: Timestamp,
}

/// A pool's reservations, or a grant's maintenance.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule(Vec<Entry>);

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    name: String,
    /// `None` for the whole pool.
    nodes: Option<Vec<String>>,
    when: When,
}

#[derive(Clone, Debug, PartialEq)]
enum When {
    Once(Timestamp, Timestamp),
    /// On these days, from one time of day to another.
    Weekly(Vec<Day>, [Time; 2], TimeZone),
}

impl Schedule {
    pub fn new(reservations: &[Reservation]) -> Result<Self, Invalid> {
        let entries = reservations.iter().enumerate().map(|(index, reservation)| {
            let when = When::new(reservation).map_err(|(field, problem)| Invalid {
                field: format!("spec.reservations[{index}]{field}"),
                problem,
            })?;
            Ok(Entry {
                name: reservation.name.clone(),
                nodes: reservation.node_names.clone(),
                when,
            })
        });
        entries.collect::<Result<_, _>>().map(Self)
    }

    pub fn of_maintenance(windows: &[Maintenance]) -> Result<Self, Invalid> {
        let entries = windows.iter().enumerate().map(|(index, window)| {
            if window.end.0 <= window.start.0 {
                return Err(Invalid::new(
                    format!("spec.maintenance[{index}].end"),
                    "end must be after start",
                ));
            }
            Ok(Entry {
                name: window.name.clone(),
                nodes: window.node_names.clone(),
                when: When::Once(window.start.0, window.end.0),
            })
        });
        entries.collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The nodes that have reservations of their own.
    pub fn nodes(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|entry| entry.nodes.iter().flatten())
    }

    /// Of the windows that have not ended by `time`, the one that starts first. With no `node`, only
    /// those of the whole pool count.
    pub fn next(&self, node: Option<&str>, time: Timestamp) -> Option<Window<'_>> {
        let windows = self.entries(node).filter_map(|entry| entry.next(time));
        windows.min_by_key(|window| window.start)
    }

    /// Every window that touches this time, in order, with its nodes unless it is for the whole pool.
    pub fn between(
        &self,
        start: Timestamp,
        end: Timestamp,
    ) -> Vec<(Window<'_>, Option<&[String]>)> {
        let windows = self.0.iter().flat_map(|entry| {
            (entry.between(start, end)).map(|window| (window, entry.nodes.as_deref()))
        });
        windows.sorted_by_key(|(window, _)| window.start).collect()
    }

    fn entries(&self, node: Option<&str>) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(move |entry| {
            (entry.nodes.as_ref())
                .is_none_or(|names| names.iter().any(|name| Some(&**name) == node))
        })
    }

    /// What counts of the next week's windows from `between`. One for several nodes counts while it does on any.
    pub fn cut<'a>(
        &'a self,
        windows: &[(Window<'a>, Option<&'a [String]>)],
        limit: ReservationLimit,
        now: Timestamp,
    ) -> Vec<(Window<'a>, Option<&'a [String]>)> {
        let (budget, lead) = lengths(limit);
        let counted = |node: Option<&'a str>| {
            let weeks = [week_of(now), week_of(now + WEEK)].into_iter();
            let spans = weeks.flat_map(|week| self.counted_in_week(node, week, budget, lead));
            let is_cut = self.busiest_week(node, lead) > budget;
            is_cut.then(|| spans.map(|span| (span.start, span.end)).collect_vec())
        };
        let (mut known, mut kept) = (BTreeMap::new(), Vec::new());
        for &(window, names) in windows {
            let mut parts = Vec::new();
            let nodes = names.into_iter().flatten().map(|name| Some(&**name));
            for node in nodes.chain(names.is_none().then_some(None)) {
                let whole = [(window.start, window.end)];
                let spans = known.entry(node).or_insert_with(|| counted(node));
                let inside = (spans.as_deref().unwrap_or(&whole).iter())
                    .map(|(start, end)| (window.start.max(*start), window.end.min(*end)));
                parts.extend(inside.filter(|(start, end)| start < end && *end > now));
            }
            let joined = (parts.into_iter().sorted()).coalesce(|a, b| {
                if a.1 >= b.0 {
                    Ok((a.0, a.1.max(b.1)))
                } else {
                    Err((a, b))
                }
            });
            kept.extend(joined.map(|(start, end)| {
                (
                    Window {
                        start,
                        end,
                        ..window
                    },
                    names,
                )
            }));
        }
        kept
    }

    /// Like `next`, if only so much of each week counts.
    pub fn next_within(
        &self,
        node: Option<&str>,
        time: Timestamp,
        limit: ReservationLimit,
    ) -> Option<Window<'_>> {
        let (budget, lead) = lengths(limit);
        if self.busiest_week(node, lead) <= budget {
            return self.next(node, time);
        }
        // Once this week's budget is spent, the next window is in the first week that has any.
        let this = week_of(self.next(node, time)?.start.max(time));
        let in_week = |week| {
            (self.counted_in_week(node, week, budget, lead)).find(|window| window.end > time)
        };
        in_week(this).or_else(|| {
            let end = this.checked_add(WEEK).ok()?;
            in_week(week_of(self.next(node, end)?.start.max(end)))
        })
    }

    fn counted_in_week(
        &self,
        node: Option<&str>,
        week: Timestamp,
        mut budget: SignedDuration,
        lead: SignedDuration,
    ) -> impl Iterator<Item = Window<'_>> {
        let end = week.checked_add(WEEK).unwrap_or(week);
        let windows = (self.entries(node)).flat_map(|entry| entry.between(week, end));
        let mut counted = week;
        windows
            .sorted_by_key(|window| window.start)
            .filter_map(move |window| {
                let start = window.start.max(counted);
                budget -= lead.min(start.duration_since(counted));
                let length = Some(window.end.min(end).duration_since(start).min(budget))
                    .filter(SignedDuration::is_positive)?;
                (counted, budget) = (start.checked_add(length).ok()?, budget - length);
                Some(Window {
                    start,
                    end: counted,
                    ..window
                })
            })
    }

    /// The most time that is reserved in any one week. Each window begins `lead` early. Weekly hours
    /// count as the clocks of each zone show them, and are added to the one-off reservations of that week.
    pub fn busiest_week(&self, node: Option<&str>, lead: SignedDuration) -> SignedDuration {
        let (week, lead) = (WEEK.as_secs(), lead.as_secs());
        let (mut weekly, mut once) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for entry in self.entries(node) {
            match &entry.when {
                // Two weeks are sure to hold a whole one.
                When::Once(start, end) => {
                    let [start, end] = [start, end].map(|time| time.as_second() - FIRST_MONDAY);
                    once.push((start - lead, end.min(start + 2 * week)));
                }
                When::Weekly(days, times, zone) => {
                    let [from, to] =
                        times.map(|time| time.duration_since(Time::midnight()).as_secs());
                    let length = if to > from {
                        to - from
                    } else {
                        to - from + DAY_SECONDS
                    };
                    let starts = days.iter().map(|day| *day as i64 * DAY_SECONDS + from);
                    // Sunday night runs into Monday.
                    weekly.entry(zone.iana_name()).or_default().extend(
                        starts
                            .flat_map(|start| [start - week, start, start + week])
                            .map(|start| (start - lead, start + length)),
                    );
                }
            }
        }
        let recurring: i64 = (weekly.into_values())
            .filter_map(|spans| by_week(spans).remove(&0))
            .sum();
        let most = by_week(once).into_values().max().unwrap_or_default();
        SignedDuration::from_secs((recurring + most).min(week))
    }
}

/// The budget of a week, and what each window costs beyond its length.
fn lengths(limit: ReservationLimit) -> (SignedDuration, SignedDuration) {
    (
        SignedDuration::from_hours(limit.hours_per_week.into()),
        SignedDuration::from_secs(limit.lead_seconds),
    )
}

fn week_of(time: Timestamp) -> Timestamp {
    let into = (time.as_second() - FIRST_MONDAY).rem_euclid(WEEK.as_secs());
    Timestamp::from_second(time.as_second() - into).unwrap_or(time)
}

/// How many seconds of each week these spans cover. They are in seconds from a Monday.
fn by_week(mut spans: Vec<(i64, i64)>) -> BTreeMap<i64, i64> {
    spans.sort_unstable();
    let (week, mut covered, mut counted) = (WEEK.as_secs(), BTreeMap::new(), i64::MIN);
    for (start, end) in spans {
        counted = counted.max(start);
        while counted < end {
            let number = counted.div_euclid(week);
            let stop = end.min((number + 1) * week);
            *covered.entry(number).or_default() += stop - counted;
            counted = stop;
        }
    }
    covered
}

impl Entry {
    fn between(&self, start: Timestamp, end: Timestamp) -> impl Iterator<Item = Window<'_>> {
        successors(self.next(start), |last| self.next(last.end))
            .take_while(move |window| window.start < end)
    }

    fn next(&self, time: Timestamp) -> Option<Window<'_>> {
        let (start, end) = self.when.next(time)?;
        Some(Window {
            name: &self.name,
            start,
            end,
        })
    }
}

impl When {
    fn new(reservation: &Reservation) -> Result<Self, (&'static str, String)> {
        let time = |field, text: &str| {
            let problem = format!("{text:?} is not a time of day; write \"HH:MM\"");
            Time::strptime("%H:%M", text).map_err(|_| (field, problem))
        };
        match (&reservation.start, &reservation.end, &reservation.weekly) {
            (Some(start), Some(end), None) if start.0 < end.0 => Ok(Self::Once(start.0, end.0)),
            (Some(_), Some(_), None) => Err((".end", "end must be after start".to_owned())),
            (None, None, Some(weekly)) => {
                let times = [
                    time(".weekly.from", &weekly.from)?,
                    time(".weekly.to", &weekly.to)?,
                ];
                match TimeZone::get(&weekly.time_zone) {
                    Ok(zone) if !zone.is_unknown() => {
                        Ok(Self::Weekly(weekly.days.clone(), times, zone))
                    }
                    _ => Err((
                        ".weekly.timeZone",
                        format!(
                            "unknown time zone {:?}; use an IANA name such as America/New_York or UTC",
                            weekly.time_zone
                        ),
                    )),
                }
            }
            _ => Err(("", "set either both start and end, or weekly".to_owned())),
        }
    }

    fn next(&self, time: Timestamp) -> Option<(Timestamp, Timestamp)> {
        let (days, [from, to], zone) = match self {
            Self::Once(start, end) => return (*end > time).then_some((*start, *end)),
            Self::Weekly(days, times, zone) => (days, *times, zone),
        };
        let listed = |date: &Date| {
            let weekday = date.weekday().to_monday_zero_offset();
            days.iter().any(|day| *day as i8 == weekday)
        };
        // Yesterday's window may run overnight, and next week's may fall into a skipped hour.
        let yesterday = zone.to_datetime(time).date().yesterday().ok()?;
        let dates = yesterday.series(1.day()).take(17).filter(listed);
        let mut windows = dates.filter_map(|date| {
            let last = if to <= from {
                date.tomorrow().ok()?
            } else {
                date
            };
            let (start, _) = instants(zone, date.to_datetime(from))?;
            let (_, end) = instants(zone, last.to_datetime(to))?;
            Some((start, end))
        });
        windows.find(|(start, end)| start < end && *end > time)
    }
}

/// The first and the last instant at which clocks show `local`. For a time that they skip, both
/// are the instant at which they jump.
fn instants(zone: &TimeZone, local: DateTime) -> Option<(Timestamp, Timestamp)> {
    let candidates = zone.to_ambiguous_timestamp(local);
    let (earlier, later) = (candidates.earlier().ok()?, candidates.later().ok()?);
    if matches!(candidates.offset(), AmbiguousOffset::Gap { .. }) {
        let jump = zone.following(earlier).next()?.timestamp();
        return Some((jump, jump));
    }
    Some((earlier, later))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn weekly(day: &str, from: &str, to: &str, zone: &str) -> Result<Schedule, Invalid> {
        let weekly = json!({"days": [day], "from": from, "to": to, "timeZone": zone});
        Schedule::new(&[serde_json::from_value(json!({"name": "r", "weekly": weekly})).unwrap()])
    }

    fn next(day: &str, from: &str, to: &str, time: &str) -> String {
        let schedule = weekly(day, from, to, "America/New_York").unwrap();
        let window = schedule.next(None, time.parse().unwrap()).unwrap();
        format!("{} {}", window.start, window.end)
    }

    #[test]
    fn a_window_excludes_its_end() {
        let monday = |time| next("Mon", "09:00", "18:00", time);
        assert_eq!(
            monday("2026-01-05T22:59:59Z"),
            "2026-01-05T14:00:00Z 2026-01-05T23:00:00Z"
        );
        assert_eq!(
            monday("2026-01-05T23:00:00Z"),
            "2026-01-12T14:00:00Z 2026-01-12T23:00:00Z"
        );
    }

    #[test]
    fn sunday_night_runs_across_midnight_into_the_next_week() {
        assert_eq!(
            next("Sun", "22:00", "06:00", "2026-01-05T08:00:00Z"),
            "2026-01-05T03:00:00Z 2026-01-05T11:00:00Z"
        );
    }

    #[test]
    fn equal_times_make_a_whole_day_of_23_or_25_hours_when_clocks_change() {
        let sunday = |time| next("Sun", "00:00", "00:00", time);
        assert_eq!(
            sunday("2026-03-07T00:00:00Z"),
            "2026-03-08T05:00:00Z 2026-03-09T04:00:00Z"
        );
        assert_eq!(
            sunday("2026-10-31T00:00:00Z"),
            "2026-11-01T04:00:00Z 2026-11-02T05:00:00Z"
        );
    }

    #[test]
    fn a_skipped_time_rounds_forward_to_the_jump() {
        assert_eq!(
            next("Sun", "02:30", "04:00", "2026-03-07T00:00:00Z"),
            "2026-03-08T07:00:00Z 2026-03-08T08:00:00Z"
        );
    }

    #[test]
    fn a_window_inside_the_skipped_hour_misses_that_week() {
        assert_eq!(
            next("Sun", "02:10", "02:50", "2026-03-01T12:00:00Z"),
            "2026-03-15T06:10:00Z 2026-03-15T06:50:00Z"
        );
    }

    #[test]
    fn a_window_inside_the_repeated_hour_covers_both_passes() {
        assert_eq!(
            next("Sun", "01:15", "01:45", "2026-10-31T00:00:00Z"),
            "2026-11-01T05:15:00Z 2026-11-01T06:45:00Z"
        );
    }

    #[test]
    fn an_unknown_zone_is_refused_by_name() {
        let error = weekly("Mon", "09:00", "10:00", "Mars/Olympus").unwrap_err();
        assert_eq!(error.field, "spec.reservations[0].weekly.timeZone");
        assert!(error.problem.contains("\"Mars/Olympus\""));
    }
}
