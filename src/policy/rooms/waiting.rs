//! Which pods Condo makes room for.

use std::{cmp::Reverse, sync::Arc};

use super::choice::{Board, Choice};
use crate::{
    index::{Resolved, Rules},
    model::{
        Holder, Name, ObjectKey, Pod, PodLabels, Pool, Room, Scheduling, SpecSummary,
        device::ClaimSpec,
    },
    policy::{Class, Entitlement, ManagedNode, World, placement::claims_of},
};

/// Whether it may preempt, and the model knows enough of it.
pub fn may_have_room(pod: &Pod) -> bool {
    !pod.is_abridged()
        && !pod.spec.never_preempts
        && !pod.wait.as_ref().is_some_and(|wait| wait.lacks_volume)
}

pub fn waits_for(rules: &Rules, pool: &Pool, pod: &Pod) -> bool {
    let entitlement = Entitlement::of_pod(rules, pod);
    let is_owner = || match pod.node {
        Some(_) => entitlement.class_on(Some(pool)) == Class::Owner,
        None => entitlement.pools().iter().any(|other| other.id == pool.id),
    };
    pod.wait.is_some()
        && pod.termination.is_none()
        && !pod.finished
        && may_have_room(pod)
        && is_owner()
}

/// Whether Condo or the scheduler is making room on this node. A guest that came past the scheduler
/// now could reach the kubelet just before the owner, which would then fail for want of room.
pub fn is_being_cleared(world: &World, pool: &Pool, node: &str) -> bool {
    let is_nominated = |pod: &Pod| {
        pod.wait
            .as_ref()
            .is_some_and(|wait| wait.nominated.as_deref() == Some(node))
    };
    world.rooms_on(node).iter().any(Room::closes_node)
        || world
            .pending_in_namespaces_of(pool)
            .any(|pod| is_nominated(pod) && waits_for(&world.rules, pool, pod))
}

/// In the order in which the scheduler would serve them.
pub fn waiting_owners<'a>(world: &'a World, pool: &'a Pool) -> Vec<&'a Pod> {
    let resizing = world
        .held_by(&pool.holder())
        .flat_map(|node| world.pods.on(&node.name));
    let mut waiting: Vec<&Pod> = (world
        .pending_in_namespaces_of(pool)
        .chain(resizing)
        .map(AsRef::as_ref))
    .filter(|pod| pod.wait.is_some() && waits_for(&world.rules, pool, pod))
    .collect();
    waiting.sort_by_key(|pod| (Reverse(pod.spec.priority), pod.created, &pod.key));
    waiting
}

/// How many device selectors it takes to try the pod on a node.
pub fn count_selectors(world: &World, pod: &Pod) -> usize {
    let specs = claims_of(&world.devices, pod).filter_map(Resolved::spec);
    specs
        .flat_map(|spec| spec.requests.iter().flatten())
        .map(|request| request.selectors.len())
        .sum()
}

/// Another of the pod's pools that is making room for it, or could at less cost than `choice`.
pub fn better_pool(world: &World, choice: &Choice<'_>, pod: &Pod) -> Option<Holder> {
    let (here, pools) = (
        choice.managed.holder(),
        Entitlement::of_pod(&world.rules, pod).pools(),
    );
    let others = pools
        .iter()
        .map(|pool| pool.holder())
        .filter(|holder| *holder != here);
    let nodes: Vec<_> = others
        .flat_map(|holder| world.managed_by(&holder, choice.managed.now))
        .collect();
    let rooms = |managed: &ManagedNode<'_>| world.rooms_on(&managed.node.name);
    let has_begun = |managed: &&ManagedNode<'_>| {
        rooms(managed)
            .iter()
            .any(|room| room.uid == pod.uid && room.closes_node())
    };
    nodes
        .iter()
        .find(has_begun)
        .map(ManagedNode::holder)
        .or_else(|| {
            let other = Board::new(world).best(
                pod,
                nodes.iter().filter(|managed| rooms(managed).is_empty()),
            )?;
            (other.cost < choice.cost).then(|| other.managed.holder())
        })
}

/// What a pod's fit depends on. Where one pod finds no node, so will all that are like it.
#[derive(PartialEq, Eq, Hash)]
pub struct Likeness<'a> {
    place: (&'a Name, Option<&'a Name>),
    spec: &'a SpecSummary,
    labels: Option<&'a PodLabels>,
    scheduling: Option<Scheduling>,
    claims: Vec<(Option<&'a Arc<ClaimSpec>>, Option<&'a ObjectKey>)>,
}

impl<'a> Likeness<'a> {
    pub fn of(world: &'a World, pod: &'a Pod) -> Self {
        let claims = claims_of(&world.devices, pod).map(|resolved| match resolved {
            Resolved::Claim(claim) if claim.is_allocated => (None, Some(&claim.key)),
            other => (other.spec(), None),
        });
        let scheduling = pod.scheduling.as_deref();
        // The pods of an indexed Job differ in their labels, which only rules between pods look at.
        let labels_matter = world.pods.repelling().next().is_some()
            || scheduling.is_some_and(|one| {
                !one.pod_affinity.required.is_empty()
                    || one
                        .spread
                        .iter()
                        .any(|rule| rule.when_unsatisfiable == "DoNotSchedule")
            });
        Self {
            place: (&pod.key.namespace, pod.node.as_ref()),
            spec: &pod.spec,
            labels: labels_matter.then_some(&pod.labels),
            scheduling: scheduling.map(|whole| Scheduling {
                device_claims: Vec::new(),
                scheduler_message: None,
                ..whole.clone()
            }),
            claims: claims.collect(),
        }
    }
}
