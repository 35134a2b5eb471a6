//! When a pool, or one of its nodes, is closed to spot pods.

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{Lending, ReservationLimit, SpotPolicy},
    model::{Pool, Settings, Window},
    policy::time::after,
};

/// A longer chain of reservations counts as having no end. Following one costs time under the
/// cache's lock, and any researcher can write one that never ends.
const MAX_CHAIN: usize = 32;
const FREE_NOTICE: SignedDuration = SignedDuration::from_mins(5);

/// How much of the time before a reservation counts against a grant's limit on reserved hours. With
/// a day's notice, a minute's reservation each day would otherwise keep a pool closed for good.
pub(super) fn charged_lead(notice: SignedDuration) -> SignedDuration {
    (notice - FREE_NOTICE).max(SignedDuration::ZERO)
}

#[derive(Clone, Copy, Debug)]
pub struct SpotAvailability<'a> {
    pool: &'a Pool,
    /// `None` for the pool as a whole.
    node: Option<&'a str>,
    /// How long before a reservation the pool closes: one notice and the longest grace period.
    lead: SignedDuration,
    charged_lead: SignedDuration,
    lending: Option<Lending>,
    now: Timestamp,
    /// The reservation that is on, or comes next.
    pub window: Option<Window<'a>>,
}

impl<'a> SpotAvailability<'a> {
    pub fn new(
        pool: &'a Pool,
        node: Option<&'a str>,
        notice: SignedDuration,
        lending: Option<Lending>,
        settings: &Settings,
        now: Timestamp,
    ) -> Self {
        let mut availability = Self {
            pool,
            node,
            lead: notice + settings.max_grace(),
            charged_lead: charged_lead(notice),
            lending,
            now,
            window: None,
        };
        availability.window = availability.next_window(now);
        availability
    }

    pub fn limit(&self) -> Option<ReservationLimit> {
        Some(ReservationLimit {
            hours_per_week: self.lending?.max_reserved_hours_per_week?,
            lead_seconds: self.charged_lead.as_secs(),
        })
    }

    fn next_window(&self, time: Timestamp) -> Option<Window<'a>> {
        let schedule = &self.pool.schedule;
        match self.limit() {
            Some(limit) => schedule.next_within(self.node, time, limit),
            None => schedule.next(self.node, time),
        }
    }

    pub fn is_denied(&self) -> bool {
        self.pool.spot == SpotPolicy::Deny && self.lending.is_none()
    }

    pub fn is_reserved(&self) -> bool {
        self.window
            .is_some_and(|window| self.closing(window) <= self.now)
    }

    pub fn is_closed(&self) -> bool {
        self.is_denied() || self.is_reserved()
    }

    /// The next time at which the answers may differ.
    pub fn next_check(&self) -> Option<Timestamp> {
        let window = self.window?;
        Some(if self.is_reserved() {
            window.end
        } else {
            self.closing(window)
        })
    }

    /// When the pool next opens or closes.
    pub fn until(&self) -> Option<Timestamp> {
        let mut time = self.next_check().filter(|_| !self.is_denied())?;
        for _ in 0..MAX_CHAIN {
            match self.next_window(time) {
                Some(next) if self.is_reserved() && self.closing(next) <= time => time = next.end,
                _ => return Some(time),
            }
        }
        None
    }

    fn closing(&self, window: Window<'_>) -> Timestamp {
        after(window.start, -self.lead)
    }
}
