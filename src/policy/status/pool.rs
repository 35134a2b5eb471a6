use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{
    Conditions, MAX_LISTED, blockers, invalid, is_true, kept_off, marking,
    unavailable::{no_nodes, unavailable},
};
use crate::{
    api::{Blocker, DedicatedNodePoolStatus, Effect, SpotStatus},
    model::{Holder, Pod, Pool, PoolId, Submission},
    policy::{
        Class, Closure, Stance, Tenure, Terms, World, after, list, seconds, spot_class_problem,
        stance, whole_second,
    },
};

/// Time for every API server and replica to see a new namespace in the webhook configuration.
const SETTLING: SignedDuration = SignedDuration::from_millis(500);

type State = Result<(&'static str, String), (&'static str, String)>;

/// The status, and when it changes by the clock alone.
pub fn pool_status(
    world: &World,
    submission: &Submission,
    now: Timestamp,
) -> (DedicatedNodePoolStatus, Option<Timestamp>) {
    let old: DedicatedNodePoolStatus = submission.read_status();
    // A restarted operator sees every namespace anew, and Ready must not flicker for that.
    let settling = if is_true(&old.conditions, "Ready") {
        SignedDuration::ZERO
    } else {
        SETTLING
    };
    let mut conditions = Conditions::new(submission, old.conditions, now);
    let id = PoolId::new(&submission.namespace, &submission.name);
    let holder = Holder::Pool(id.clone());
    let nodes: Vec<_> = world.held_by(&holder).collect();
    let mut status = DedicatedNodePoolStatus {
        observed_generation: submission.generation,
        id: id.to_string(),
        node_count: nodes.len(),
        ready_node_count: nodes.iter().filter(|node| node.ready).count(),
        nodes: nodes
            .iter()
            .take(MAX_LISTED)
            .map(|node| node.name.to_string())
            .collect(),
        allocatable: world
            .allocatable(&holder)
            .iter()
            .map(|(name, amount)| (name.to_owned(), amount.to_string()))
            .collect(),
        ..DedicatedNodePoolStatus::default()
    };
    let Some(pool) = world.rules.pool(id.as_str()) else {
        conditions.set(
            "Ready",
            Err(invalid(
                submission.error.as_deref().unwrap_or_default(),
                false,
            )),
        );
        status.conditions = conditions.new;
        return (status, None);
    };
    let tenures: Vec<_> = nodes
        .iter()
        .filter_map(|node| world.tenure(&node.name, now))
        .collect();
    let closure = closure_of(world, pool, now);
    let steered_from = world
        .steered
        .get(&pool.namespace)
        .map(|seen| after(*seen, settling));
    let kept_off: BTreeSet<_> = tenures
        .iter()
        .flat_map(|tenure| kept_off(world, tenure))
        .collect();
    status.kept_off = kept_off.into_iter().take(MAX_LISTED).collect();
    status.blockers = tenures
        .iter()
        .flat_map(|tenure| blockers(world, tenure))
        .take(MAX_LISTED)
        .collect();
    status.unavailable_nodes = unavailable(world, pool);
    let spot = spot_status(world, closure, &tenures);

    let ready = match &submission.error {
        Some(error) => Err(invalid(error, true)),
        None if nodes.is_empty() => Err(no_nodes(world, pool, &status.unavailable_nodes)),
        None => readiness(&tenures, steered_from.is_some_and(|from| from <= now)),
    };
    conditions.set("Ready", ready);
    conditions.set("SpotAvailable", spot_availability(world, closure, &spot));
    conditions.set("WithinLimits", within_limits(&tenures));
    conditions.set("MarksApplied", marks_applied(&tenures));
    if tenures
        .iter()
        .any(|tenure| tenure.evicting_taints().next().is_some())
    {
        conditions.set("Drained", drained(world, &tenures, &status.blockers));
    }
    status.spot = Some(spot);
    status.conditions = conditions.new;
    let wake = closure
        .next_check()
        .into_iter()
        .chain(steered_from.filter(|from| *from > now));
    (status, wake.min())
}

/// Grants can raise the notice of some nodes; the pool counts as closed once the first of them is.
pub fn closure_of<'a>(world: &World, pool: &'a Pool, now: Timestamp) -> Closure<'a> {
    let terms = world
        .held_by(&pool.holder())
        .filter_map(|node| world.claim(&node.name).terms());
    let notice = terms.map(Terms::notice).max();
    let notice = notice.unwrap_or(seconds(pool.eviction.toleration_seconds.into()));
    Closure::new(pool, notice, &world.rules.settings, now)
}

fn readiness(tenures: &[Tenure<'_>], is_steered: bool) -> State {
    if let Some(marking) = marking(tenures) {
        Err(marking)
    } else if !is_steered {
        Err((
            "NotSteering",
            "The webhook does not steer this namespace's pods yet".to_owned(),
        ))
    } else {
        Ok((
            "Dedicated",
            "Its nodes are marked, and new pods are steered".to_owned(),
        ))
    }
}

fn spot_status(world: &World, closure: Closure<'_>, tenures: &[Tenure<'_>]) -> SpotStatus {
    let extras = tenures
        .iter()
        .flat_map(|tenure| tenure.terms.extra_taints());
    let repelling = extras.filter(|taint| taint.effect != Effect::PreferNoSchedule);
    let required: BTreeSet<_> = repelling.map(|taint| taint.to_string()).collect();
    let guests = |tenure: &Tenure<'_>| {
        let pods = world.pods.on(&tenure.node.name);
        pods.filter(|pod| tenure.class_of(pod) == Class::Spot)
            .count()
    };
    SpotStatus {
        remaining_pods: closure
            .is_closed()
            .then(|| tenures.iter().map(guests).sum()),
        open: !closure.is_closed(),
        until: closure.until().map(|time| Time(whole_second(time))),
        required_tolerations: required.into_iter().collect(),
    }
}

fn spot_availability(world: &World, closure: Closure<'_>, spot: &SpotStatus) -> State {
    let until = spot
        .until
        .as_ref()
        .map(|time| format!(" until {}", time.0))
        .unwrap_or_default();
    if closure.is_denied() {
        Err(("Denied", "spot.policy is Deny".to_owned()))
    } else if let Some(window) = closure.window.filter(|_| closure.is_reserved()) {
        Err((
            "Reserved",
            format!("Closed for the reservation {}{until}", window.name),
        ))
    } else if let Some(problem) = spot_class_problem(&world.rules) {
        Err((
            "PriorityClassUnusable",
            format!("Spot pods are refused: {problem}"),
        ))
    } else if spot.required_tolerations.is_empty() {
        Ok(("Open", format!("Open to spot pods{until}")))
    } else {
        let taints = list(&spot.required_tolerations);
        Ok((
            "Open",
            format!("Open{until} to spot pods that tolerate {taints}"),
        ))
    }
}

fn within_limits(tenures: &[Tenure<'_>]) -> State {
    let violations: BTreeSet<_> = tenures
        .iter()
        .flat_map(|tenure| tenure.terms.violations())
        .collect();
    if violations.is_empty() {
        Ok(("WithinLimits", "It keeps to its grants' limits".to_owned()))
    } else {
        Err((
            "Clamped",
            format!("It is clamped to its grants' limits: {}", list(violations)),
        ))
    }
}

fn marks_applied(tenures: &[Tenure<'_>]) -> State {
    let conflicts: Vec<_> = tenures
        .iter()
        .flat_map(|tenure| &tenure.conflicts)
        .collect();
    if conflicts.is_empty() {
        Ok((
            "NoConflict",
            "No extra label or taint is in conflict".to_owned(),
        ))
    } else {
        Err((
            "Conflict",
            format!(
                "Somebody else set another value, which Condo does not overwrite: {}",
                list(conflicts)
            ),
        ))
    }
}

fn drained(world: &World, tenures: &[Tenure<'_>], blockers: &[Blocker]) -> State {
    let bystanders = tenures.iter().flat_map(|tenure| {
        let is_bystander = move |pod: &Pod| {
            let set = world.daemon_set_of(pod);
            let class = tenure.class_of(pod);
            let is_stranger = tenure.excludes(class);
            class != Class::Owner
                && !tenure.never_evicts(pod, set)
                && (tenure.evicting_taints())
                    .any(|taint| is_stranger || stance(tenure, pod, set, taint) == Stance::Pending)
        };
        world
            .pods
            .on(&tenure.node.name)
            .filter(move |pod| is_bystander(pod))
    });
    let count = bystanders.count();
    if count > 0 {
        Err(("BystandersLeaving", format!("Pods still to leave: {count}")))
    } else if !blockers.is_empty() {
        let pods = list(
            blockers
                .iter()
                .map(|pod| format!("{}/{}", pod.namespace, pod.name)),
        );
        Err((
            "Blocked",
            format!(
                "NoExecute is held back, because it would evict {pods}; give them the toleration in status.blockers, or move them"
            ),
        ))
    } else if tenures
        .iter()
        .any(|tenure| tenure.staged_taints().next().is_some())
    {
        Err((
            "Staging",
            "NoExecute waits until the controller manager has seen every pod's tolerations"
                .to_owned(),
        ))
    } else {
        Ok((
            "Drained",
            "The NoExecute taints stand, and no bystander is left".to_owned(),
        ))
    }
}
