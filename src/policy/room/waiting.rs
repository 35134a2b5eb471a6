//! Which pods Condo makes room for.

use std::{cmp::Reverse, sync::Arc};

use super::choice::Board;
use crate::{
    index::{Resolved, Rules},
    model::{Name, ObjectKey, Pod, PodLabels, Pool, Scheduling, SpecSummary, device::ClaimSpec},
    policy::{Class, Entitlement, ManagedNode, World, fit::claims_of},
};

/// Whether it may preempt, and the model knows enough of it.
pub fn may_have_room(pod: &Pod) -> bool {
    let is_plain = |scheduling: &Arc<Scheduling>| {
        // Claims for volumes are not watched, so only the scheduler can tell that one is missing or unbound.
        let message = scheduling.scheduler_message.as_deref().unwrap_or_default();
        !scheduling.is_abridged && !message.to_lowercase().contains("persistentvolumeclaim")
    };
    pod.spec.abridged_from.is_none()
        && !pod.spec.never_preempts
        && pod.scheduling.as_ref().is_none_or(is_plain)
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

/// In the order in which the scheduler would serve them.
pub fn waiting_owners<'a>(world: &'a World, pool: &'a Pool) -> Vec<&'a Pod> {
    let namespaces = pool
        .members
        .iter()
        .filter(|member| **member != pool.namespace)
        .chain([&pool.namespace]);
    let pending = namespaces.flat_map(|namespace| world.pods.pending_in(namespace));
    let resizing = world
        .held_by(&pool.holder())
        .flat_map(|node| world.pods.on(&node.name));
    let mut waiting: Vec<&Pod> = (pending.chain(resizing).map(AsRef::as_ref))
        .filter(|pod| pod.wait.is_some() && waits_for(&world.rules, pool, pod))
        .collect();
    waiting.sort_by_key(|pod| (Reverse(pod.spec.priority), pod.created, &pod.key));
    waiting
}

/// Whether another of the pod's pools has room for it, or is making some, or the scheduler is.
pub fn is_served_elsewhere(world: &World, here: &ManagedNode<'_>, pod: &Pod) -> bool {
    let pools = Entitlement::of_pod(&world.rules, pod).pools();
    let others = pools
        .iter()
        .map(|pool| pool.holder())
        .filter(|holder| *holder != here.holder());
    let nodes: Vec<_> = others
        .flat_map(|holder| world.managed_by(&holder, here.now))
        .collect();
    let has_room = |managed: &ManagedNode<'_>| {
        world
            .rooms_on(&managed.node.name)
            .iter()
            .any(|room| room.uid == pod.uid && room.closes_node())
    };
    let nominated = pod.wait.as_ref().and_then(|wait| wait.nominated.as_ref());
    let is_nominated = |managed: &&ManagedNode<'_>| Some(&managed.node.name) == nominated;
    let is_preempting = (Board::new(world).best(pod, nodes.iter().filter(is_nominated)))
        .is_some_and(|choice| {
            choice
                .leaving
                .iter()
                .all(|victim| victim.termination.is_some())
        });
    is_preempting || nodes.iter().any(has_room)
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
