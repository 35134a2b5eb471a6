//! A pool's pending owners, and why each waits.

use std::{rc::Rc, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::{
    api::{WaitReason, Waiting, WaitingPod},
    model::{
        Holder, Name, Pod, PoolId,
        text::{behind, list},
    },
    policy::{
        Entitlement, World, after,
        placement::{Misfit, group_alike, least_needed},
    },
};

const LISTED: usize = 5;
const MAX_MESSAGE: usize = 500;
/// How long a scheduler may take over a pod before that counts as waiting.
const PATIENCE: SignedDuration = SignedDuration::from_secs(5);
/// How many kinds of pod are tried on every node, the oldest first.
const MAX_KINDS: usize = 200;

#[derive(Default)]
pub struct WaitingOwners<'a> {
    /// The oldest first, each with the reason why no node could ever take it, if that is so.
    pods: Vec<(&'a Pod, Option<Rc<str>>)>,
}

/// When a pending pod begins to count as waiting.
pub fn waits_from(pod: &Pod) -> Timestamp {
    let scheduling = pod.scheduling();
    if pod.wait.is_some() || scheduling.has_other_gate {
        Timestamp::MIN
    } else {
        after(
            scheduling
                .release
                .as_ref()
                .map_or(pod.created, |release| release.time),
            PATIENCE,
        )
    }
}

pub fn waiting_owners<'a>(world: &'a World, id: &PoolId, now: Timestamp) -> WaitingOwners<'a> {
    let Some(pool) = world.rules.pool(id.as_str()) else {
        return WaitingOwners::default();
    };
    let asks = |pod: &Pod| {
        let pinned = if pod.is_queued() {
            pod.intent().pools.iter().map(ToString::to_string).collect()
        } else {
            pod.pinned_pools()
        };
        (pinned.is_empty() || pinned.iter().any(|other| other == id.as_str()))
            && (Entitlement::of_pod(&world.rules, pod).pools().iter()).any(|other| other.id == *id)
    };
    let waiting = (world.pending_in_namespaces_of(pool).map(AsRef::as_ref)).filter(|pod| {
        pod.termination.is_none() && pod.spec.daemon_set.is_none() && waits_from(pod) <= now
    });
    let kinds = group_alike(world, waiting.collect())
        .into_iter()
        .filter(|kind| asks(kind[0]));
    let mut pods = Vec::new();
    for (number, kind) in kinds.enumerate() {
        let verdict = (number < MAX_KINDS && !kind[0].is_queued())
            .then(|| never_fits(world, kind[0]))
            .flatten();
        pods.extend(kind.into_iter().map(|pod| (pod, verdict.clone())));
    }
    pods.sort_by_key(|(pod, _)| (pod.created, &pod.key));
    WaitingOwners { pods }
}

fn never_fits(world: &World, pod: &Pod) -> Option<Rc<str>> {
    let entitlement = Entitlement::of_pod(&world.rules, pod);
    let constraint = pod.node_constraint();
    let confining = entitlement.confining_pools(&constraint);
    let is_confined = !confining.is_empty();
    let pools = if is_confined {
        confining
    } else {
        entitlement.pools()
    };
    let nodes = (pools.iter().flat_map(|pool| world.held_by(&pool.holder()))).map(AsRef::as_ref);
    let needed = least_needed(world, pod);
    let cause = Misfit::find(world, nodes, &constraint, &needed, |taint| {
        taint.repels(&pod.spec.tolerations)
    })
    .filter(|_| !pod.is_abridged())?;
    if !is_confined && cause == Misfit::NoneSelected {
        return None;
    }
    let remedy = behind("; ", cause.remedy(is_confined));
    let pools = list(pools.iter().map(|pool| &pool.id));
    Some(format!("No node of pool {pools} could ever fit this pod: {cause}{remedy}").into())
}

impl<'a> WaitingOwners<'a> {
    /// The pods that no node could ever take, each with the reason in words.
    pub fn misfits(&self) -> impl Iterator<Item = (&'a Pod, &str)> {
        (self.pods.iter()).filter_map(|(pod, misfit)| Some((*pod, misfit.as_deref()?)))
    }

    pub(super) fn summary(&self, world: &World, holder: &Holder) -> Option<Waiting> {
        let entry = |(pod, misfit): &(&Pod, Option<Rc<str>>)| {
            let (reason, message) = match misfit {
                Some(misfit) => (WaitReason::NeverFits, misfit.to_string()),
                None => reason(world, holder, pod),
            };
            WaitingPod {
                namespace: pod.key.namespace.to_string(),
                name: pod.key.name.to_string(),
                since: Time(pod.created),
                reason,
                message: message.chars().take(MAX_MESSAGE).collect(),
            }
        };
        (!self.pods.is_empty()).then(|| Waiting {
            count: self.pods.len(),
            pods: self.pods.iter().take(LISTED).map(entry).collect(),
        })
    }
}

fn reason(world: &World, holder: &Holder, pod: &Pod) -> (WaitReason, String) {
    let has_room = |node: &&Name| {
        (world.rooms_on(node).iter()).any(|room| room.uid == pod.uid && room.closes_node())
    };
    let cleared = (pod.nominated_node())
        .or_else(|| world.held_by(holder).map(|node| &node.name).find(has_room));
    if let Some(node) = cleared.filter(|_| pod.wait.is_some() || pod.is_queued()) {
        let message = format!("Other pods are leaving node {node} for it");
        return (WaitReason::MakingRoom, message);
    } else if pod.scheduling().has_other_gate {
        return (WaitReason::Gated, "A scheduling gate holds it back".into());
    } else if pod.wait.is_none() && !pod.is_queued() {
        let name = (pod.scheduling().scheduler.as_deref()).unwrap_or("default-scheduler");
        return (
            WaitReason::NoScheduler,
            format!("The scheduler {name} has not answered"),
        );
    }
    let is_guest = |other: &Arc<Pod>| other.node.iter().any(|node| world.is_guest(other, node));
    if pod.spec.never_preempts
        && (world.held_by(holder)).any(|node| world.pods.on(&node.name).any(is_guest))
    {
        let class = &pod.scheduling().priority_class;
        let message = format!(
            "Its PriorityClass {class} has preemptionPolicy: Never, so no guest makes way for it; name another class, or none"
        );
        return (WaitReason::NeverPreempts, message);
    }
    if pod.is_queued() {
        return (
            WaitReason::Queued,
            "It waits for its turn; see: kubectl condo queue".into(),
        );
    }
    // The rest is about preemption and devices, and says the same again.
    let words = pod.scheduler_message().unwrap_or("No node has room for it");
    let first = words.split(". ").next().unwrap_or(words);
    (WaitReason::Unschedulable, first.to_owned())
}
