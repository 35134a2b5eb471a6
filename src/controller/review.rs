//! Follows changes to nodes, rules and DaemonSets through to the pools and grants that they show in.

use std::{collections::BTreeSet, mem, sync::Arc};

use itertools::Itertools;
use jiff::Timestamp;

use super::{Context, Outcome, in_millis, pods, work_queue::Lane};
use crate::{
    model::{Holder, ObjectKey, Pod, RuleKey},
    policy::{Entitlement, Touched, World, placement::group_alike},
    publish::status::{has_waiting_helpers, pools_that_misstate},
};

/// While more nodes than this wait to be marked, a status would be out of date as it is written.
const BUSY: usize = 64;
/// Changes within this time share one review.
const BATCH_MILLIS: u64 = 200;
/// Each DaemonSet or pending system pod is held against every granted node, so those wait longer.
const AGENT_MILLIS: u64 = 1000;

/// What has changed since the last review.
#[derive(Default)]
pub struct Stale {
    /// `None` if only DaemonSets have.
    touched: Option<Touched>,
    daemon_sets: BTreeSet<ObjectKey>,
}

pub fn push(cx: &Context, touched: Touched) {
    cx.stale.lock().touched.get_or_insert_default().add(touched);
    cx.reviews.push_at((), in_millis(BATCH_MILLIS));
}

pub fn push_daemon_set(cx: &Context, key: ObjectKey) {
    cx.stale.lock().daemon_sets.insert(key);
    cx.reviews.push_at((), in_millis(AGENT_MILLIS));
}

/// For a system pod that waits, or did. Any pool may be what keeps it off.
pub fn push_helper(cx: &Context) {
    cx.stale.lock().touched = Some(Touched::Everything);
    cx.reviews.push_at((), in_millis(AGENT_MILLIS));
}

pub async fn reconcile(cx: Arc<Context>, (): ()) -> Outcome {
    if cx.nodes.backlog() > BUSY {
        return Ok(Some(in_millis(BATCH_MILLIS)));
    }
    let stale = mem::take(&mut *cx.stale.lock());
    cx.on_copy(move |cx, world| {
        review_daemon_sets(cx, world, &stale.daemon_sets);
        match stale.touched {
            // Whether a system pod is kept off depends on every node.
            Some(Touched::Rules(keys)) if !has_waiting_helpers(world) => {
                for key in keys {
                    review_rule(cx, world, key);
                }
            }
            Some(_) => review_everything(cx, world),
            None => {}
        }
    })
    .await;
    Ok(None)
}

fn review_daemon_sets(cx: &Context, world: &World, keys: &BTreeSet<ObjectKey>) {
    let pods = keys.iter().flat_map(|key| {
        let is_its_own =
            |pod: &&Arc<Pod>| pod.spec.daemon_set.iter().any(|set| *set.0 == *key.name);
        world.pods.in_namespace(&key.namespace).filter(is_its_own)
    });
    let mut pools = pools_that_misstate(world, keys, Timestamp::now());
    for node in pods.filter_map(|pod| pod.node.as_ref()) {
        if let Some(holder) = world.assignment(node).holder() {
            pools.extend(world.pool_of(node).map(|pool| pool.id.clone()));
            cx.nodes
                .assign(node, Some(holder.clone()))
                .push(node.clone(), Lane::Normal);
            cx.rooms.push(holder, Lane::Normal);
        }
    }
    for pool in pools {
        cx.statuses.push(RuleKey::Pool(pool), Lane::Normal);
    }
}

fn push_rule(cx: &Context, key: RuleKey) {
    if let RuleKey::Pool(id) = &key {
        cx.rooms.push(Holder::Pool(id.clone()), Lane::Normal);
        cx.usages.push_at(id.clone(), Timestamp::now());
    }
    cx.statuses.push(key, Lane::Normal);
}

fn review_rule(cx: &Context, world: &World, key: RuleKey) {
    if let RuleKey::Pool(id) = &key
        && let Some(pool) = world.rules.pool(id.as_str())
    {
        let pending = world
            .pending_in_namespaces_of(pool)
            .map(AsRef::as_ref)
            .collect_vec();
        for pod in &pending {
            pods::push_if_due(cx, world, pod);
        }
        // Whether a pod could ever fit depends on all of its pools, and each of them says so.
        for kind in group_alike(world, pending) {
            for other in Entitlement::of_pod(&world.rules, kind[0]).pools() {
                cx.statuses
                    .push(RuleKey::Pool(other.id.clone()), Lane::Normal);
            }
        }
    }
    push_rule(cx, key);
}

fn review_everything(cx: &Context, world: &World) {
    for key in world.rule_metas.keys() {
        push_rule(cx, key.clone());
    }
    for pod in world.pods.pending() {
        pods::push_if_due(cx, world, pod);
    }
    cx.room_memory
        .lock()
        .retain(|holder, _| world.rules.pool(holder.as_str()).is_some());
    cx.metrics.actions.lock().set_pools(&world.holders());
}
