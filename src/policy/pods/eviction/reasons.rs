//! One function for each reason why a pod has to leave. Each says whether it applies, and when.

use jiff::{SignedDuration, Timestamp};

use super::Resident;
use crate::{
    api::Effect,
    model::{Period, Reason, Window, first_match, pattern_matches},
    policy::{
        Class, SpotAvailability, is_below_guests,
        pods::spot,
        time::{after, seconds, whole_second},
        world::managed_node::Yielding,
    },
};

/// The API server cuts the times that it stores to seconds, so the event itself was up to this later.
pub const ROUNDING: SignedDuration = seconds(1);
/// How long the scheduler waits for volumes between choosing a node and binding the pod to it.
const VOLUME_WAIT: SignedDuration = seconds(600);

pub struct Cause {
    pub reason: Reason,
    pub timing: Timing,
    /// The end of the notice's sentence, which begins with who holds the node.
    pub detail: String,
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub deadline: Deadline,
    /// Whether to announce it now even if it is far off. Usually that waits, because a deadline
    /// that has been announced can never be brought forward.
    pub announce_now: bool,
    /// How long after the announced deadline the delete follows.
    pub margin: SignedDuration,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deadline {
    /// When the pool's notice has run.
    AfterNotice,
    /// At this time, or later if the pool's notice would not have run by then.
    NotBefore(Timestamp),
    /// At this time, however little notice that leaves.
    Exactly(Timestamp),
}

impl Timing {
    const AFTER_NOTICE: Self = Self {
        deadline: Deadline::AfterNotice,
        announce_now: true,
        margin: SignedDuration::ZERO,
    };

    /// For a deadline that counts from a time which the API server has cut to seconds.
    fn from_stored_time(deadline: Deadline) -> Self {
        Self {
            deadline,
            announce_now: false,
            margin: ROUNDING,
        }
    }
}

pub fn causes(resident: &Resident<'_>) -> impl Iterator<Item = Cause> {
    let is_spared = resident.managed.unconfirmed.is_some() && resident.class != Class::Spot;
    Reason::ALL
        .into_iter()
        .filter(move |_| !is_spared)
        .filter_map(|reason| {
            let (timing, detail) = match reason {
                Reason::Trespass => trespass(resident),
                Reason::Dedicated => dedicated(resident),
                Reason::Closed => closed(resident),
                Reason::Reserved => [reserved(resident), maintained(resident)]
                    .into_iter()
                    .flatten()
                    .min_by_key(|(timing, _)| timing.deadline),
                Reason::MaxRun => max_run(resident),
                Reason::TolerationExpired => toleration_expired(resident),
                Reason::Reclaimed => reclaimed(resident).or_else(|| ousted(resident)),
                Reason::GangBroken => gang_broken(resident),
                Reason::OverShare => over_share(resident),
            }?;
            Some(Cause {
                reason,
                timing,
                detail,
            })
        })
}

/// The pod was bound with no right to the node, as can happen in an outage.
fn trespass(resident: &Resident<'_>) -> Option<(Timing, String)> {
    let Resident { managed, pod, .. } = resident;
    let blocks_owners = resident.class == Class::Spot
        && managed.effective.effect() != Effect::PreferNoSchedule
        && spot::anti_affinity_fault(&pod.key.namespace, &pod.spec.anti_affinity).is_some();
    let (history, namespace) = (&managed.history, &pod.key.namespace);
    let was_barred = |period: &&Period| {
        !period
            .admits
            .iter()
            .any(|pattern| pattern_matches(pattern, namespace))
    };
    let mut periods = [&history.present]
        .into_iter()
        .chain(history.earlier.iter().filter(was_barred));
    let applies = (managed.excludes(resident.class) || blocks_owners)
        && periods.any(|period| came_after_start(period, resident))
        && !managed.rules.settings.only_warns();
    applies.then(|| {
        let detail = "this pod came without a right to it".to_owned();
        (Timing::AFTER_NOTICE, detail)
    })
}

fn came_after_start(period: &Period, Resident { pod, .. }: &Resident<'_>) -> bool {
    if period.joined {
        // A pod with `nodeName` can wait for its node, and arrives when that joins. One that was
        // bound before then ran on an earlier Node of this name.
        !pod.has_binding_time || pod.bound >= period.since
    } else if pod.spec.has_claims && pod.created <= period.since {
        // The scheduler may have chosen the node in time, and then waited for the pod's volumes.
        pod.bound > after(period.since, VOLUME_WAIT)
    } else {
        pod.bound > period.since
    }
}

/// The pool has a NoExecute taint, and the pod has no right to the node or does not tolerate it.
fn dedicated(resident: &Resident<'_>) -> Option<(Timing, String)> {
    let Resident { managed, pod, .. } = resident;
    let taint = managed.evicting_taints().find(|taint| {
        managed.excludes(resident.class)
            || (resident.class != Class::Owner
                && first_match(&pod.spec.tolerations, taint).is_none())
    })?;
    let detail = format!("this pod may not stay under its taint {taint}");
    Some((Timing::AFTER_NOTICE, detail))
}

fn closed(resident: &Resident<'_>) -> Option<(Timing, String)> {
    let (managed, namespace) = (resident.managed, &resident.pod.key.namespace);
    let detail = if lending_terms(resident)?.is_denied() {
        "the pool takes no spot pods".to_owned()
    } else {
        managed.effective.refusing(managed.rules, namespace)?;
        format!("the pool does not lend to namespace {namespace}")
    };
    Some((Timing::AFTER_NOTICE, detail))
}

/// A guest is deleted one grace period before a reservation, and is told when the pool closes.
fn reserved(resident: &Resident<'_>) -> Option<(Timing, String)> {
    let availability = lending_terms(resident)?;
    Some(before(
        resident,
        "its reservation",
        availability.window?,
        availability.is_reserved(),
    ))
}

/// An admin's maintenance is the same to a guest.
fn maintained(resident: &Resident<'_>) -> Option<(Timing, String)> {
    let window = (resident.managed.maintenance).filter(|_| resident.class == Class::Spot)?;
    Some(before(
        resident,
        "the maintenance",
        window,
        resident.managed.is_closed_for_maintenance(),
    ))
}

fn before(
    resident: &Resident<'_>,
    what: &str,
    window: Window<'_>,
    is_closed: bool,
) -> (Timing, String) {
    let timing = Timing {
        deadline: Deadline::NotBefore(after(whole_second(window.start), -resident.grace())),
        announce_now: is_closed,
        margin: SignedDuration::ZERO,
    };
    (
        timing,
        format!("{what} {} starts at {}", window.name, window.start),
    )
}

fn max_run(resident: &Resident<'_>) -> Option<(Timing, String)> {
    let limit = resident
        .managed
        .effective
        .max_run()
        .filter(|_| resident.class == Class::Spot)?;
    let deadline = Deadline::NotBefore(after(resident.pod.bound, limit));
    let detail = format!("a spot pod may stay there for {} s", limit.as_secs());
    Some((Timing::from_stored_time(deadline), detail))
}

/// The pod set this time itself, and Kubernetes enforces it too, so no notice can move it.
fn toleration_expired(resident: &Resident<'_>) -> Option<(Timing, String)> {
    let Resident { managed, pod, .. } = resident;
    let expiries = managed.evicting_taints().filter_map(|taint| {
        let limit = first_match(&pod.spec.tolerations, taint)?.toleration_seconds?;
        let start = managed.standing_since(taint)?.max(pod.bound);
        Some((after(start, seconds(limit.max(0))), taint, limit))
    });
    let (end, taint, limit) = expiries.min_by_key(|(end, ..)| *end)?;
    let detail = format!("this pod tolerates its taint {taint} for only {limit} s");
    Some((Timing::from_stored_time(Deadline::Exactly(end)), detail))
}

/// With no notice but the grace period, as in a preemption.
fn at_once(resident: &Resident<'_>, reason: Reason) -> Timing {
    let announced = (resident.pod.notice.as_ref()).filter(|notice| notice.reason == reason);
    let time = announced.map_or(whole_second(resident.managed.now), |notice| notice.deadline);
    Timing {
        deadline: Deadline::Exactly(time),
        ..Timing::AFTER_NOTICE
    }
}

/// The pod is in the way of a waiting owner.
fn reclaimed(resident: &Resident<'_>) -> Option<(Timing, String)> {
    let Resident { managed, pod, .. } = resident;
    let mut rooms = managed
        .rooms
        .iter()
        .filter(|room| !room.for_guest && room.leaving.contains(&pod.uid))
        .peekable();
    rooms.peek()?;
    let (room, timing) = match managed.yielding(pod, None)? {
        Yielding::AtOnce => (rooms.next()?, at_once(resident, Reason::Reclaimed)),
        Yielding::AfterNotice => (rooms.next()?, Timing::AFTER_NOTICE),
        Yielding::ToHigherRank => (
            rooms.find(|room| room.rank > Some(pod.spec.rank()))?,
            at_once(resident, Reason::Reclaimed),
        ),
    };
    // The name of somebody else's pod is not for a guest to see.
    Some((
        timing,
        format!(
            "an owner in namespace {} needs the room",
            room.owner.namespace
        ),
    ))
}

/// The pod is a filler, and a guest has come for its room.
fn ousted(resident: &Resident<'_>) -> Option<(Timing, String)> {
    let Resident { managed, pod, .. } = resident;
    let is_wanted =
        (managed.rooms.iter()).any(|room| room.for_guest && room.leaving.contains(&pod.uid));
    (is_wanted && !pod.spec.spot_class && is_below_guests(managed.rules, pod.spec.priority)).then(
        || {
            let detail =
                "this pod's priority is below that of a guest which needs the room".to_owned();
            match managed.yielding(pod, None) {
                Some(Yielding::AfterNotice) => (Timing::AFTER_NOTICE, detail),
                _ => (at_once(resident, Reason::Reclaimed), detail),
            }
        },
    )
}

/// The pod's group borrows more than its share, and another's guest waits within its own.
fn over_share(resident: &Resident<'_>) -> Option<(Timing, String)> {
    let Resident { managed, pod, .. } = resident;
    let room = managed
        .rooms
        .iter()
        .find(|room| room.for_guest && room.leaving.contains(&pod.uid))?;
    let group = managed.rules.group_of(&room.owner.namespace);
    let detail =
        format!("this pod's group is over its share while group {group} waits within its own");
    (resident.class == Class::Spot).then_some((Timing::AFTER_NOTICE, detail))
}

/// The rest of a gang would only hold their GPUs idle.
fn gang_broken(resident: &Resident<'_>) -> Option<(Timing, String)> {
    (resident.managed.gang_is_broken && resident.class == Class::Spot).then(|| {
        let detail = "another pod of this one's gang has lost its place".to_owned();
        (at_once(resident, Reason::GangBroken), detail)
    })
}

/// When the pool takes guests, if this pod is one.
fn lending_terms<'a>(resident: &Resident<'a>) -> Option<SpotAvailability<'a>> {
    (resident.managed.spot).filter(|_| resident.class == Class::Spot)
}
