use std::collections::BTreeSet;

use itertools::{Itertools, chain};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{
    MAX_LISTED, WaitingOwners,
    agents::{blockers, helpers_kept_off, kept_off, preemptible},
    conditions::{Conditions, State, fails, holds, invalid, is_true, marking},
    unavailable::{no_nodes, unavailable},
};
use crate::{
    api::{Blocker, DedicatedNodePoolStatus, Effect, FailedGpus, SpotStatus, Tier},
    model::{
        Holder, Node, Pool, RuleMeta,
        text::{behind, list},
    },
    policy::{
        Class, EffectivePool, ManagedNode, SpotAvailability, TaintImpact, World, after,
        daemon_set_members, spot_class_problem, taint_impact, tier_problem, whole_second,
    },
    publish::maintenance::maintenance_of,
};

/// Time for every API server and replica to see a new namespace in the webhook configuration.
const SETTLING: SignedDuration = SignedDuration::from_millis(500);

/// The status without its usage, and when it changes by the clock alone.
pub fn pool_status(
    world: &World,
    meta: &RuleMeta,
    waiting: &WaitingOwners<'_>,
    now: Timestamp,
) -> (DedicatedNodePoolStatus, Option<Timestamp>) {
    let old = meta.pool_status();
    // A restarted operator sees every namespace anew, and Ready must not flicker for that.
    let settling = if is_true(&old.conditions, "Ready") {
        SignedDuration::ZERO
    } else {
        SETTLING
    };
    let mut conditions = Conditions::new(meta, old.conditions, now);
    let id = meta.pool_id();
    let holder = Holder::Pool(id.clone());
    let nodes: Vec<_> = world.held_by(&holder).collect();
    let mut status = DedicatedNodePoolStatus {
        observed_generation: meta.generation,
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
        if let Some(error) = &meta.error {
            conditions.set("Ready", Err(invalid(error, false)));
        }
        status.daemon_set_members = old.daemon_set_members;
        status.conditions = conditions.new;
        return (status, None);
    };
    let managed_nodes = world.managed_by(&holder, now);
    let availability = world.spot_availability(pool, now);
    let steered_from = world
        .steered
        .get(&pool.namespace)
        .map(|seen| after(*seen, settling));
    status.effect = managed_nodes
        .first()
        .map(|managed| managed.effective.effect());
    name_agents(world, &managed_nodes, &mut status);
    let group_wake = name_members(world, pool, &old.group_namespaces, now, &mut status);
    status.maintenance =
        maintenance_of(world, &nodes.iter().map(|node| &***node).collect_vec(), now);
    status.failed_gpus = nodes
        .iter()
        .flat_map(|node| failed_gpus(node))
        .take(MAX_LISTED)
        .collect();
    status.waiting = waiting.summary(world, &holder);
    status.unavailable_nodes = unavailable(world, pool);
    let spot = spot_status(world, availability, &managed_nodes);

    let ready = match &meta.error {
        Some(error) => Err(invalid(error, true)),
        None if nodes.is_empty() => Err(no_nodes(world, pool, &status.unavailable_nodes)),
        None => readiness(&managed_nodes, steered_from.is_some_and(|from| from <= now)),
    };
    conditions.set("Ready", ready);
    conditions.set(
        "SpotAvailable",
        spot_availability(world, availability, &spot),
    );
    conditions.set(
        "GuestsPreemptible",
        guests_preemptible(world, &managed_nodes),
    );
    conditions.set("WithinLimits", within_limits(&managed_nodes));
    conditions.set("MarksApplied", marks_applied(&managed_nodes));
    if world.rules.settings.owner_classes.enabled {
        conditions.set("TiersAvailable", tiers_available(world));
    }
    if managed_nodes
        .iter()
        .any(|managed| managed.evicting_taints().next().is_some())
    {
        conditions.set("Drained", drained(world, &managed_nodes, &status.blockers));
    }
    status.spot = Some(spot);
    status.conditions = conditions.new;
    let checks = chain(
        availability.next_check(),
        managed_nodes.iter().filter_map(ManagedNode::next_check),
    );
    let checks = checks
        .chain(status.maintenance.iter().map(|window| window.end.0))
        .collect_vec();
    let steering = steered_from.filter(|from| *from > now);
    (status, chain!(checks, steering, group_wake).min())
}

pub fn failed_gpus(node: &Node) -> impl Iterator<Item = FailedGpus> {
    node.failed_gpus().map(|odd| FailedGpus {
        node: node.name.to_string(),
        resource: odd.resource.to_string(),
        count: odd.failed,
    })
}

fn name_agents(world: &World, nodes: &[ManagedNode<'_>], status: &mut DedicatedNodePoolStatus) {
    let kept_off = nodes.iter().flat_map(|managed| kept_off(world, managed));
    let kept_off = kept_off.chain(helpers_kept_off(world, nodes));
    status.kept_off = kept_off.sorted().dedup().take(MAX_LISTED).collect();
    let blockers = nodes.iter().flat_map(|managed| blockers(world, managed));
    status.blockers = blockers.take(MAX_LISTED).collect();
    let agents = nodes.iter().flat_map(|managed| preemptible(world, managed));
    status.preemptible_agents = agents.sorted().dedup().take(MAX_LISTED).collect();
}

/// Returns when a namespace that has just joined the group will be named. `named` are those that were before.
fn name_members(
    world: &World,
    pool: &Pool,
    named: &[String],
    now: Timestamp,
    status: &mut DedicatedNodePoolStatus,
) -> Option<Timestamp> {
    let rules = &world.rules;
    status.daemon_set_members = daemon_set_members(world, pool);
    status.absent_members = rules.namespaces.absent(&pool.listed_members);
    status.absent_members.truncate(MAX_LISTED);
    let group = (rules.members_of(pool)).filter(|name| {
        rules
            .group_pool(name)
            .is_some_and(|asked| asked.id == pool.id)
    });
    let (steered, settling): (BTreeSet<_>, BTreeSet<_>) = group
        .filter_map(|name| Some((name, after(*world.steered.get(name)?, SETTLING))))
        .partition(|(name, from)| *from <= now || named.iter().any(|other| other == name));
    status.group_namespaces = (steered.iter().take(MAX_LISTED))
        .map(|(name, _)| (*name).to_owned())
        .collect();
    settling.into_iter().map(|(_, from)| from).min()
}

fn tiers_available(world: &World) -> State {
    let problem = |tier| {
        Some(format!(
            "The tier {tier} is refused: {}",
            tier_problem(&world.rules, tier)?
        ))
    };
    let problems: Vec<_> = Tier::ALL.into_iter().filter_map(problem).collect();
    if problems.is_empty() {
        holds(
            "Available",
            "Pods that are confined to the pool get an owner class",
        )
    } else {
        Err(("TierUnusable", problems.join(". ")))
    }
}

fn readiness(managed_nodes: &[ManagedNode<'_>], is_steered: bool) -> State {
    if let Some(marking) = marking(managed_nodes) {
        Err(marking)
    } else if !is_steered {
        fails(
            "NotSteering",
            "The webhook does not steer this namespace's pods yet",
        )
    } else {
        holds(
            "Dedicated",
            "Its nodes are marked, and new pods are steered",
        )
    }
}

fn spot_status(
    world: &World,
    availability: SpotAvailability<'_>,
    managed_nodes: &[ManagedNode<'_>],
) -> SpotStatus {
    let extras = managed_nodes
        .iter()
        .flat_map(|managed| managed.effective.extra_taints());
    let repelling = extras.filter(|taint| taint.effect != Effect::PreferNoSchedule);
    let required: BTreeSet<_> = repelling.map(|taint| taint.to_string()).collect();
    let closed: Vec<_> = managed_nodes
        .iter()
        .filter(|managed| managed.is_closed())
        .collect();
    let guests = |managed: &&ManagedNode<'_>| {
        let pods = world.pods.on(&managed.node.name);
        pods.filter(|pod| managed.class_of(pod) == Class::Spot)
            .count()
    };
    let singled_out = closed.iter().filter(|_| !availability.is_closed());
    SpotStatus {
        closed_nodes: singled_out
            .take(MAX_LISTED)
            .map(|managed| managed.node.name.to_string())
            .collect(),
        remaining_pods: (availability.is_closed() || !closed.is_empty())
            .then(|| closed.iter().map(guests).sum()),
        open: !availability.is_closed(),
        until: availability.until().map(|time| Time(whole_second(time))),
        required_tolerations: required.into_iter().collect(),
        restricted: (managed_nodes.iter()).any(|managed| managed.effective.is_restricted()),
        reservation_limit: availability.limit(),
    }
}

fn spot_availability(
    world: &World,
    availability: SpotAvailability<'_>,
    spot: &SpotStatus,
) -> State {
    let until = behind(" until ", spot.until.as_ref().map(|time| time.0));
    let until = match &*spot.closed_nodes {
        [] => until,
        nodes => format!("{until}, except on {}", list(nodes)),
    };
    if availability.is_denied() {
        fails("Denied", "spot.policy is Deny")
    } else if let Some(window) = availability.window.filter(|_| availability.is_reserved()) {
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

/// A pod keeps the priority that it was created with, so a lower default leaves earlier guests level with owners.
fn guests_preemptible(world: &World, managed_nodes: &[ManagedNode<'_>]) -> State {
    let default = world.rules.priorities.default_value();
    let level =
        (world.residents(managed_nodes)).filter(|(managed, pod)| managed.is_level_with_owners(pod));
    match level.count() {
        0 => holds(
            "Preemptible",
            "Every guest has a lower priority than owners",
        ),
        count => Err((
            "PriorityNotBelowDefault",
            format!(
                "Guests whose priority is not below the default of {default}: {count}. The scheduler will not preempt them, so an owner waits 10 s longer, until Condo makes room"
            ),
        )),
    }
}

fn within_limits(managed_nodes: &[ManagedNode<'_>]) -> State {
    let terms = managed_nodes.iter().map(|managed| managed.effective);
    let by_grant = terms.unique_by(|effective| &effective.grant.name);
    let violations: BTreeSet<_> = by_grant.flat_map(EffectivePool::violations).collect();
    if violations.is_empty() {
        holds("WithinLimits", "It keeps to its grants' limits")
    } else {
        Err((
            "Clamped",
            format!("It is clamped to its grants' limits: {}", list(violations)),
        ))
    }
}

fn marks_applied(managed_nodes: &[ManagedNode<'_>]) -> State {
    let conflicts = managed_nodes
        .iter()
        .flat_map(|managed| &managed.conflicts)
        .collect_vec();
    if conflicts.is_empty() {
        holds("NoConflict", "No extra label or taint is in conflict")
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

fn drained(world: &World, managed_nodes: &[ManagedNode<'_>], blockers: &[Blocker]) -> State {
    let bystanders = world.residents(managed_nodes).filter(|(managed, pod)| {
        let set = world.daemon_set_of(pod);
        let class = managed.class_of(pod);
        let is_stranger = managed.excludes(class);
        class != Class::Owner
            && !managed.never_evicts(pod, set)
            && (managed.evicting_taints()).any(|taint| {
                is_stranger || taint_impact(managed, pod, set, taint) == TaintImpact::Pending
            })
    });
    let count = bystanders.count();
    // Nothing tells who wrote a DaemonSet that Condo did not check, so such a pod is spared. It must not go unseen.
    let occupants = world.residents(managed_nodes).filter(|(managed, pod)| {
        managed.excludes(managed.class_of(pod)) && !managed.is_agent_sized(pod)
    });
    let occupants = occupants.map(|(_, pod)| &pod.key).collect_vec();
    let unconfirmed = managed_nodes
        .iter()
        .find_map(|managed| managed.unconfirmed.as_ref());
    if let Some(grant) = unconfirmed {
        Err((
            "Unconfirmed",
            format!("Only spot pods are evicted until an admin confirms NodeGrant {grant}"),
        ))
    } else if count > 0 {
        Err(("BystandersLeaving", format!("Pods still to leave: {count}")))
    } else if !occupants.is_empty() {
        Err((
            "Occupied",
            format!(
                "Pods of other namespaces' DaemonSets hold devices or much of a node: {}; ask an admin to delete those DaemonSets, or to move them to a system namespace",
                list(occupants)
            ),
        ))
    } else if !blockers.is_empty() {
        let pods = list((blockers.iter()).map(|pod| format!("{}/{}", pod.namespace, pod.name)));
        Err((
            "Blocked",
            format!(
                "NoExecute is held back, because it would evict {pods}; give them the toleration in status.blockers, or move them"
            ),
        ))
    } else if managed_nodes
        .iter()
        .any(|managed| managed.staged_taints().next().is_some())
    {
        fails(
            "Staging",
            "NoExecute waits until the controller manager has seen every pod's tolerations",
        )
    } else {
        holds(
            "Drained",
            "The NoExecute taints stand, and no bystander is left",
        )
    }
}
