//! What Condo does with one pod, and why it fits on each node or not.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ResourceQuota;
use serde::Serialize;

use super::{assume, limits, preview::Proposal, reported::Reported};
use crate::{
    api::{
        QueueEntry, Tier,
        keys::{CLOSED_TAINT, POOL_LABEL, POOL_TAINT},
    },
    index::Kind,
    model::{Invalid, Name, Notice, ObjectKey, Place, Pod, PoolId, Quantity, text},
    policy::{
        Class, Entitlement, World,
        admission::{Fault, Mutation, Refusal, Warning},
        placement::{self, Fit, NOT_MODELLED, Obstacle},
        preview_room,
        queue::as_released,
    },
    view::Visibility,
};

#[derive(educe::Educe, Serialize)]
#[educe(Default)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub subject: String,
    #[educe(Default = Class::Regular)]
    pub class: Class,
    /// Whether it has the affinity `borrow`, and so a class that depends on its node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub borrows: bool,
    /// Where the queue sent it, or would now send a pod under `Overflow`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Place>,
    #[serde(serialize_with = "text::each")]
    pub adds: Vec<Mutation>,
    #[serde(serialize_with = "text::each")]
    pub warnings: Vec<Warning>,
    #[serde(serialize_with = "text::optional")]
    pub refusal: Option<Refusal>,
    /// Where an existing pod stands in the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<Standing>,
    /// Where an existing pod is bound.
    pub node: Option<Name>,
    #[serde(serialize_with = "text::optional")]
    pub notice: Option<Notice>,
    /// The scheduler's own words on why an existing pod is pending.
    pub scheduler: Option<String>,
    /// The scheduler that the pod names, unless that is the default one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduler_name: Option<String>,
    /// What Condo would do for an owner that no preemption serves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room: Option<RoomPreview>,
    pub nodes: Vec<Fit>,
    /// If no node fits: a few that only other pods keep it from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nearest_misses: Vec<NearMiss>,
    #[serde(skip)]
    pub way_in: WayIn,
    /// Whether it is about one more pod of a workload.
    #[serde(skip)]
    pub is_workload: bool,
    pub not_modelled: Vec<&'static str>,
    pub missing_rights: Visibility,
}

#[derive(Serialize)]
pub struct Standing {
    pub pool: String,
    /// That of its workload, unless the operator has yet to publish it.
    #[serde(flatten)]
    pub entry: Option<QueueEntry>,
}

/// How a regular pod could get onto granted nodes.
#[derive(Default)]
pub enum WayIn {
    #[default]
    SpotLabel,
    /// Its namespace is a member of this pool.
    PoolLabel(PoolId),
    /// It has a keyless toleration, and so is fenced.
    SystemNamespace,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NearMiss {
    pub node: Name,
    /// The largest of the pods there that have what it lacks, as far as the user may see.
    #[serde(serialize_with = "text::each")]
    pub in_the_way: Vec<ObjectKey>,
}

#[derive(Serialize)]
pub struct RoomPreview {
    pub node: Name,
    #[serde(serialize_with = "text::each")]
    pub evicts: Vec<ObjectKey>,
}

/// Which of the cluster's pods a snapshot has.
pub enum Sight {
    All,
    /// Those that bear on confined pods.
    Nearby,
    /// Only the user's own, and the operator's sums of the rest.
    Figures(Reported),
}

/// A pod to explain, and all that can be said of it before the nodes are looked at.
pub struct Subject {
    pub pod: Pod,
    explanation: Explanation,
}

impl Subject {
    fn new(name: String, pod: Pod, class: Class, adds: Vec<Mutation>) -> Self {
        let explanation = Explanation {
            subject: name,
            class,
            borrows: pod.spec.borrows(),
            placement: pod.place,
            adds,
            scheduler_name: pod.scheduling().scheduler.clone(),
            not_modelled: NOT_MODELLED.to_vec(),
            ..Explanation::default()
        };
        Self { pod, explanation }
    }

    /// A pod or workload that has not been applied. A pool that it names and the user cannot see
    /// is added to `world`.
    pub fn proposed(
        world: &mut World,
        visibility: &Visibility,
        quotas: &[ResourceQuota],
        name: String,
        proposal: Proposal<'_>,
        now: Timestamp,
    ) -> Result<Self, Invalid> {
        let namespace = proposal.key().namespace;
        let label = proposal.pod()["metadata"]["labels"][POOL_LABEL].as_str();
        let label = label
            .or(world.rules.pool_asked_by(&namespace))
            .map(str::to_owned);
        let assumed = match label.filter(|_| !visibility.sees_all(Kind::POOL)) {
            Some(id) => assume::pool(world, &id, &namespace, now)?,
            None => None,
        };
        let admitted = proposal.admit(world, now)?;
        // Such a pod of the workload that waits has passed the quotas, and would count against itself.
        let workload = format!("{}/{}", proposal.kind, admitted.pod.key.name);
        let has_waiting = world.pods.pending_in(&namespace).any(|other| {
            other.workload.as_deref() == Some(&workload)
                && admitted.pod.spec.requests.fits_in(&other.spec.requests)
        });
        let excesses = limits::faults(world, if has_waiting { &[] } else { quotas }, &admitted);
        let (mut decision, pod) = (admitted.decision, admitted.pod);
        if decision.faults.is_empty() {
            decision.faults = excesses;
        }
        let class = &*pod.scheduling().priority_class;
        if decision.faults.is_empty()
            && !class.is_empty()
            && visibility.sees_all(Kind::PRIORITY_CLASS)
            && !world.rules.priorities.0.contains_key(class)
        {
            decision
                .faults
                .push(Fault::UnknownPriorityClass(class.to_owned()));
        }
        if let Some(id) = assumed {
            decision
                .warnings
                .retain(|warning| !warning.is_about_nodes_of(&id));
            decision.warnings.push(Warning::PoolAssumed(id));
        }
        let class = decision.class.unwrap_or(Class::Regular);
        let mut subject = Self::new(name, pod, class, decision.mutations().to_vec());
        subject.explanation.refusal = decision.refusal();
        subject.explanation.warnings = decision.warnings;
        subject.explanation.is_workload = proposal.kind != "Pod";
        Ok(subject)
    }

    /// A pod in the cluster. One that is bound is explained as if it had to be placed again.
    pub fn existing(
        world: &mut World,
        visibility: &Visibility,
        mut pod: Pod,
        now: Timestamp,
    ) -> Result<Self, Invalid> {
        // Admission has checked these tolerations, so they are evidence of pools that cannot be seen.
        for toleration in &pod.spec.tolerations {
            if toleration.key == POOL_TAINT && !visibility.sees_all(Kind::POOL) {
                assume::pool(world, &toleration.value, &pod.key.namespace, now)?;
            }
        }
        let class = match pod
            .node
            .as_ref()
            .and_then(|node| world.managed_node(node, now))
        {
            Some(managed) => managed.class_of(&pod),
            None => Entitlement::of_pod(&world.rules, &pod).class(),
        };
        let (name, adds) = (format!("Pod/{}", pod.key), traces_of_admission(&pod, class));
        let (node, notice) = (pod.node.take(), pod.notice.take());
        let scheduler = pod.scheduler_message().map(str::to_owned);
        let mut subject = Self::new(name, as_released(world, pod, now), class, adds);
        subject.explanation.node = node;
        subject.explanation.notice = notice.map(|notice| *notice);
        subject.explanation.scheduler = scheduler;
        Ok(subject)
    }

    /// The nodes that could take the pod, if it is confined to pools and has no rule about pods of
    /// other namespaces. Only the pods there, and its own namespace's, then bear on where it fits.
    pub fn confinement(&self, world: &World) -> Option<Vec<Name>> {
        let pod = &self.pod;
        let nodes = (world.nodes.values())
            .filter(|node| placement::lasting_obstacles(world, node, pod).is_empty());
        (self.explanation.class == Class::Owner
            && !pod.pinned_pools().is_empty()
            && !pod.looks_beyond_its_namespace())
        .then(|| nodes.map(|node| node.name.clone()).collect())
    }

    pub fn explain(
        self,
        world: &World,
        sight: &Sight,
        visibility: &Visibility,
        now: Timestamp,
    ) -> Explanation {
        let mut explanation = self.explanation;
        explanation.not_modelled.extend(match sight {
            Sight::All => None,
            Sight::Nearby => Some("the anti-affinity of pods on other nodes"),
            Sight::Figures(_) => Some("other namespaces' host ports and anti-affinity"),
        });
        if !visibility.sees_all(Kind::NODE) {
            explanation
                .warnings
                .retain(|warning| !warning.needs_real_nodes());
        } else if explanation.refusal.is_some() {
            explanation.nodes = world.nodes.keys().map(Fit::refused).collect();
        } else {
            explanation.nodes = placement::on_every_node(world, &self.pod);
            if !visibility.sees_all(Kind::DEVICE_CLASS) || !visibility.sees_all(Kind::SLICE) {
                for fit in &mut explanation.nodes {
                    fit.obstacles
                        .retain(|obstacle| !obstacle.is_about_devices());
                    fit.fits = fit.obstacles.is_empty();
                }
            }
            if let Sight::Figures(reported) = sight {
                reported.complete(
                    world,
                    &self.pod,
                    explanation.node.as_deref(),
                    &mut explanation.nodes,
                );
            } else if self.pod.node.is_none()
                && explanation
                    .nodes
                    .iter()
                    .all(|fit| !fit.fits && fit.victims.is_empty())
            {
                explanation.room = preview_room(world, &self.pod, now)
                    .map(|(node, evicts)| RoomPreview { node, evicts });
            }
        }
        explanation.way_in = way_in(world, &self.pod);
        explanation.nearest_misses = nearest_misses(world, &self.pod, &explanation.nodes);
        explanation.missing_rights = visibility.clone();
        let is_unseen = |fit: &Fit| fit.obstacles.contains(&Obstacle::Unseen);
        if visibility.sees_all(Kind::NODE)
            && !self.pod.looks_beyond_its_namespace()
            && !explanation.nodes.iter().any(is_unseen)
        {
            explanation.missing_rights.waive(Kind::POD);
        }
        explanation
    }
}

fn way_in(world: &World, pod: &Pod) -> WayIn {
    let mut pools = world
        .rules
        .pools()
        .filter(|pool| world.rules.is_member(pool, &pod.key.namespace));
    match pools.next() {
        Some(pool) => WayIn::PoolLabel(pool.id.clone()),
        None if pod
            .spec
            .tolerations
            .iter()
            .any(|toleration| toleration.key.is_empty()) =>
        {
            WayIn::SystemNamespace
        }
        None => WayIn::SpotLabel,
    }
}

fn nearest_misses(world: &World, pod: &Pod, fits: &[Fit]) -> Vec<NearMiss> {
    if fits.iter().any(|fit| fit.fits || !fit.victims.is_empty()) {
        return Vec::new();
    }
    let mut near: Vec<_> = (fits.iter())
        .filter(|fit| fit.obstacles.iter().all(Obstacle::is_up_to_other_pods))
        .collect();
    near.sort_by_key(|fit| fit.obstacles.len());
    let miss = |fit: &Fit| {
        let lacked = fit.obstacles.iter().find_map(|obstacle| match obstacle {
            Obstacle::Full { resource, .. } => Some(resource),
            _ => None,
        });
        let size = |other: &Pod| {
            lacked
                .map(|resource| other.spec.requests.get(resource))
                .unwrap_or_default()
        };

        let others = (world.pods.on(&fit.name))
            .filter(|other| other.uid != pod.uid && size(other) > Quantity::ZERO);
        let largest = others.sorted_by_key(|other| Reverse(size(other))).take(5);
        NearMiss {
            node: fit.name.clone(),
            in_the_way: largest.map(|other| other.key.clone()).collect(),
        }
    };
    near.into_iter().take(3).map(miss).collect()
}

/// The parts of an existing pod that Condo would have added.
fn traces_of_admission(pod: &Pod, class: Class) -> Vec<Mutation> {
    let name = &*pod.scheduling().priority_class;
    let priority = (class == Class::Spot || Tier::of_class(name).is_some())
        .then(|| Mutation::SetPriorityClass(name.to_owned()));
    let tolerations = (pod.spec.tolerations.iter())
        .filter(|toleration| [POOL_TAINT, CLOSED_TAINT].contains(&&*toleration.key))
        .cloned()
        .map(Mutation::Tolerate);
    let pools: Vec<_> = pod
        .pinned_pools()
        .iter()
        .map(|id| PoolId::from_value(id))
        .collect();
    let affinity = (!pools.is_empty()).then_some(Mutation::RequirePools(pools));
    let place = pod.place.map(Mutation::Place);
    itertools::chain!(priority, place, tolerations, affinity).collect()
}
