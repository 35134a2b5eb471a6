//! Which pods are queued, in which line, and which gangs have lost a member.

use ahash::HashSet;
use derive_more::Display;
use itertools::Itertools;
use jiff::Timestamp;

use crate::{
    api::Affinity,
    index::Rules,
    model::{Intent, Name, Pod, Pool, PoolId, Reason, Uid},
    policy::{Class, ManagedNode, World, after, is_below_guests, world::entitlement::is_home},
};

#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Line {
    Pool(PoolId),
    /// Gangs of regular pods.
    #[display("shared")]
    Shared,
    #[display("guests")]
    Guests,
}

impl Line {
    /// A `borrow` pod stands in the guests' line too.
    pub fn of(pod: &Pod) -> Self {
        match pod.intent().pools.first() {
            Some(pool) => Self::Pool(pool.clone()),
            None if pod.spec.spot_class => Self::Guests,
            None => Self::Shared,
        }
    }
}

/// Whether all of the pool's owners wait their turn.
pub fn has_line(rules: &Rules, pool: &Pool) -> bool {
    rules.settings.queue.enabled && pool.queue.enabled
}

/// Whether a pod with no `nodeName` has to wait for its release.
pub fn needs_queue(
    rules: &Rules,
    intent: &Intent,
    is_spot: bool,
    is_in_gang: bool,
    now: Timestamp,
) -> bool {
    let settings = &rules.settings;
    // Only the queue can keep an owner from starting in a maintenance.
    let has_maintenance = |id: &PoolId, by: Timestamp| {
        let mut grants =
            (rules.pool(id.as_str()).into_iter()).flat_map(|pool| rules.grants_to(&pool.namespace));
        grants.any(|grant| !grant.maintenance.between(now, by).is_empty())
    };
    let is_on = |id| settings.queue.enabled || has_maintenance(id, Timestamp::MAX);
    let opts_out = |id: &PoolId| {
        rules
            .pool(id.as_str())
            .is_some_and(|pool| !pool.queue.enabled)
    };
    is_in_gang
        || match (intent.pools.first(), intent.affinity) {
            (None, _) => is_spot && (settings.queue.enabled || settings.earned_spot.enabled),
            (Some(_), _) if is_spot => true,
            (Some(_), Affinity::Overflow) => true,
            // An autoscaler cannot see pods in the queue, so such a pool has it only for as long as it must.
            (Some(pool), Affinity::Required) if opts_out(pool) => {
                has_maintenance(pool, after(now, settings.max_grace()))
            }
            (Some(pool), _) => is_on(pool),
        }
}

/// The guests whose gang has lost a member. Once they have their notice, that remembers it.
#[derive(Clone, Debug, Default)]
pub struct BrokenGangs(HashSet<Uid>);

impl BrokenGangs {
    pub fn include(&self, pod: &Pod) -> bool {
        self.0.contains(&pod.uid)
            || pod
                .notice
                .iter()
                .any(|notice| notice.reason == Reason::GangBroken)
    }
}

impl World {
    /// Whether the pod would be a guest on this node: a spot pod, unless it is at home there.
    pub fn is_guest(&self, pod: &Pod, node: &Name) -> bool {
        let is_at_home = || {
            self.pool_of(node)
                .is_some_and(|pool| is_home(&self.rules, pod.spec.home(), &pod.key.namespace, pool))
        };
        pod.spec.spot_class && !(pod.spec.borrows() && is_at_home())
    }

    /// Whether its author has ranked it below guests, so that it only fills room which nobody wants.
    pub fn is_filler(&self, pod: &Pod) -> bool {
        !pod.spec.spot_class && is_below_guests(&self.rules, pod.spec.rank().max(pod.spec.priority))
    }

    /// Whether the queue removes this pod for a guest. It does only if the pod's successor could not come straight back.
    pub fn yields_to_guests(&self, managed: &ManagedNode<'_>, pod: &Pod) -> bool {
        let class = || managed.class_of(pod);
        self.is_filler(pod)
            && managed
                .pool()
                .is_some_and(|pool| has_line(&self.rules, pool))
            && managed.yielding(pod, self.daemon_set_of(pod)).is_some()
            && (class() == Class::Owner || managed.excludes(class()))
    }

    /// Whether a pending pod would be a guest on the node that it is nominated for.
    pub fn comes_as_guest(&self, pod: &Pod) -> bool {
        pod.nominated_node()
            .is_some_and(|node| self.is_guest(pod, node))
    }

    /// Follows a change to a pod. Returns the nodes of the guests that have to leave along with it.
    pub(super) fn follow_gang(&mut self, old: &Pod, new: Option<&Pod>) -> Vec<Name> {
        let new = new.filter(|new| new.uid == old.uid);
        let is_leaving =
            old.termination.is_none() && new.is_none_or(|new| new.termination.is_some());
        let breaks = is_leaving
            && new.unwrap_or(old).disruption.is_some()
            && !self.broken_gangs.include(old);
        if new.is_none() && self.broken_gangs.0.contains(&old.uid) {
            self.broken_gangs.0.remove(&old.uid);
        }
        let is_guest = |pod: &Pod| {
            pod.node.iter().any(|node| self.is_guest(pod, node)) && self.holder_of(pod).is_some()
        };
        let size = old.spec.gang.as_ref().and_then(|gang| gang.size);
        let Some(size) = size.filter(|_| breaks && is_guest(old)) else {
            return Vec::new();
        };
        // A Job may run several gangs at once. Each was made up of the oldest pods that waited.
        let is_running = |other: &&Pod| {
            other.node.is_some() && other.termination.is_none() && !self.broken_gangs.include(other)
        };
        let others = (self
            .pods
            .in_namespace(&old.key.namespace)
            .map(AsRef::as_ref))
        .filter(|other| other.uid != old.uid && old.shares_gang_with(other))
        .filter(is_running);
        let all = others
            .chain([old])
            .sorted_by_key(|pod| (pod.created, &pod.key))
            .collect_vec();
        let gang = all
            .chunks(size)
            .find(|gang| gang.iter().any(|pod| pod.uid == old.uid));
        let (uids, nodes): (Vec<_>, Vec<_>) = (gang.into_iter().flatten())
            .filter(|other| other.uid != old.uid && is_guest(other))
            .filter_map(|other| Some((other.uid.clone(), other.node.clone()?)))
            .unzip();
        self.broken_gangs.0.extend(uids);
        nodes
    }
}
