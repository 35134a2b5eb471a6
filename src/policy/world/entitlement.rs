//! Which pools a pod may use as an owner. Every other module asks here.
//!
//! A pod owns every pool of its namespace. A pod of a member namespace owns a pool only if it asks
//! for it by name: with the label `kubecondo.io/pool`, on itself or on its Namespace, or with a
//! toleration of that pool's id. Otherwise a pool could list a stranger's namespace, and draw its
//! pods and their Secrets to its own machine.
//!
//! A spot pod owns no pool, unless admission has given it a **home** for its affinity `borrow`.
//!
//! A toleration that names no pool, such as one with no key, is not such a request: it brings a
//! member's pod no steering and no more tolerations, and the pod is fenced off like any other. But
//! if that pod is on the pool's node already, it counts as an owner there. It has the pool's
//! consent and tolerates its taint, so evicting it would serve nobody.

use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    api::{
        Effect,
        keys::{NODE_POOL_LABEL, POOL_LABEL, POOL_TAINT},
    },
    index::{Rules, Snapshot},
    model::{Holder, NodeConstraint, ObjectKey, Pod, PodSpec, Pool, PoolId, Taint, Toleration},
};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[derive(derive_more::Display)]
#[display("{}", self.as_str())]
pub enum Class {
    System,
    Spot,
    Owner,
    Regular,
}

/// The value for a pool's `status.daemonSetMembers`: its present and former members, for as long as
/// they have a DaemonSet that names the pool.
pub fn daemon_set_members(snapshot: &Snapshot, pool: &Pool) -> Vec<String> {
    let names_pool = |toleration: &Toleration| {
        toleration.key == POOL_TAINT && toleration.only_value() == Some(pool.id.as_str())
    };
    let has_one = |namespace: &&str| {
        (snapshot.daemon_sets.range(ObjectKey::new(namespace, "")..))
            .take_while(|(key, _)| *key.namespace == **namespace)
            .any(|(_, set)| set.is_abridged || set.tolerations.iter().any(names_pool))
    };
    let known = pool.daemon_set_members.iter().map(String::as_str);
    let members = snapshot.rules.members_of(pool).chain(known).filter(has_one);
    members.sorted().dedup().map(str::to_owned).collect()
}

/// Like any owner, it stays one if its node moves to another of the group's pools.
pub(super) fn is_home(rules: &Rules, home: &[PoolId], namespace: &str, pool: &Pool) -> bool {
    home.iter()
        .any(|id| PoolId::belongs_to(id.as_str(), &pool.namespace))
        && rules.is_member(pool, namespace)
}

/// What one pod's rights follow from.
#[derive(Clone, Copy, Debug)]
pub struct Entitlement<'a> {
    rules: &'a Rules,
    namespace: &'a str,
    tolerations: &'a [Toleration],
    /// The pool that its label names, or else its Namespace's.
    labelled: Option<&'a Arc<Pool>>,
    is_system: bool,
    is_spot: bool,
    home: &'a [PoolId],
}

impl<'a> Entitlement<'a> {
    /// For a pod in the cluster. Its pool label counts only until it is bound, since labels can be
    /// edited, and the label of a pending pod has yet to be turned into tolerations.
    pub fn of_pod(rules: &'a Rules, pod: &'a Pod) -> Self {
        let namespace = &*pod.key.namespace;
        let label = pod.node.is_none().then(|| pod.labels.get(POOL_LABEL));
        Self {
            rules,
            namespace,
            tolerations: &pod.spec.tolerations,
            labelled: match label.flatten() {
                Some(label) => rules.resolve(namespace, label),
                None => rules.group_pool(namespace),
            },
            is_system: pod.spec.mirror || rules.settings.is_system(namespace),
            home: pod.spec.home(),
            is_spot: pod.spec.spot_class && rules.priorities.spot_is_opt_in(),
        }
    }

    /// For a manifest, apart from its labels. The mirror annotation is not believed here, because
    /// anybody can write it.
    pub fn of_spec(rules: &'a Rules, namespace: &'a str, spec: &'a PodSpec) -> Self {
        Self {
            rules,
            namespace,
            tolerations: spec.tolerations(),
            labelled: None,
            home: &[],
            is_system: rules.settings.is_system(namespace),
            is_spot: spec.has_spot_class() && rules.priorities.spot_is_opt_in(),
        }
    }

    /// Adds what a new pod asks for by its labels.
    pub fn with_labels(self, spot: bool, pool: Option<&'a Arc<Pool>>) -> Self {
        Self {
            is_spot: self.is_spot || spot,
            labelled: pool.or_else(|| self.rules.group_pool(self.namespace)),
            ..self
        }
    }

    pub fn is_spot(&self) -> bool {
        self.is_spot
    }

    /// The pools that it owns: its namespace's, the oldest first, and then those that it asks for.
    pub fn pools(&self) -> Vec<&'a Arc<Pool>> {
        if self.is_system {
            return Vec::new();
        } else if self.is_spot {
            let named = self
                .home
                .iter()
                .filter_map(|id| self.rules.pool(id.as_str()));
            let pools = named
                .chain(self.rules.pools_in(self.namespace))
                .chain(self.labelled);
            return pools
                .filter(|pool| is_home(self.rules, self.home, self.namespace, pool))
                .unique_by(|pool| &pool.id)
                .collect();
        }
        let mut pools: Vec<_> = self.rules.pools_in(self.namespace).iter().collect();
        for pool in self.requested().filter(|pool| self.may_ask_for(pool)) {
            if !pools.iter().any(|other| other.id == pool.id) {
                pools.push(pool);
            }
        }
        pools
    }

    /// Its class wherever it may go: an owner if it owns any pool.
    pub fn class(&self) -> Class {
        self.class_given(|| {
            !self.rules.pools_in(self.namespace).is_empty()
                || self.requested().any(|pool| self.may_ask_for(pool))
        })
    }

    /// Its class on a node that it is bound to. `pool` is `None` if no pool holds that node.
    pub fn class_on(&self, pool: Option<&Pool>) -> Class {
        let tolerates = |pool: &Pool| {
            !Taint::new(POOL_TAINT, pool.id.as_str(), Effect::NoSchedule).repels(self.tolerations)
        };
        if !self.is_system
            && pool.is_some_and(|pool| is_home(self.rules, self.home, self.namespace, pool))
        {
            return Class::Owner;
        }
        self.class_given(|| {
            pool.is_some_and(|pool| {
                pool.namespace == self.namespace
                    || (self.may_ask_for(pool) && (tolerates(pool) || self.names(pool)))
            })
        })
    }

    /// Whether the pool takes pods of this namespace as owners.
    pub fn may_ask_for(&self, pool: &Pool) -> bool {
        self.rules.is_member(pool, self.namespace)
    }

    /// For a DaemonSet's pod: whether its right to the pool was that of a member, and has ended. An
    /// admin's DaemonSet may name any pool, so being no member is not enough to go by.
    pub fn has_lost(&self, pool: &Pool) -> bool {
        pool.daemon_set_members.contains(self.namespace)
            && !self.may_ask_for(pool)
            && self.names(pool)
    }

    /// Whether it asks for this pool, whether or not it may have it.
    pub fn names(&self, pool: &Pool) -> bool {
        self.requested().any(|other| other.id == pool.id)
    }

    /// Its pools that a node selector and affinity confine it to. Empty if they allow any other node.
    pub fn confining_pools(&self, constraint: &NodeConstraint) -> Vec<&'a Arc<Pool>> {
        let pinned = constraint.pinned_values(NODE_POOL_LABEL);
        if pinned.is_empty() {
            return Vec::new();
        }
        let mut pools = self.pools();
        let is_confined = (pinned.iter()).all(|id| pools.iter().any(|pool| pool.id.as_str() == id));
        pools.retain(|pool| is_confined && pinned.iter().any(|id| id == pool.id.as_str()));
        pools
    }

    /// Whether it may tolerate the pool with this id. One of its own namespace need not exist yet.
    pub fn may_tolerate(&self, id: &str) -> bool {
        PoolId::belongs_to(id, self.namespace)
            || (self.rules.pool(id)).is_some_and(|pool| self.may_ask_for(pool))
    }

    /// Whether it may be put straight onto a node of this holder, past the scheduler.
    pub fn may_be_placed_on(&self, holder: &Holder) -> bool {
        PoolId::belongs_to(holder.as_str(), self.namespace)
            || self.pools().iter().any(|pool| pool.holder() == *holder)
    }

    /// The pools that it names, whether or not it may have them.
    fn requested(&self) -> impl Iterator<Item = &'a Arc<Pool>> {
        (self.tolerations.iter())
            .filter(|toleration| toleration.key == POOL_TAINT)
            .filter_map(|toleration| self.rules.pool(toleration.only_value()?))
            .chain(self.labelled)
    }

    fn class_given(&self, is_owner: impl FnOnce() -> bool) -> Class {
        if self.is_system {
            Class::System
        } else if self.is_spot {
            Class::Spot
        } else if is_owner() {
            Class::Owner
        } else {
            Class::Regular
        }
    }
}

impl Class {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Spot => "spot",
            Self::Owner => "owner",
            Self::Regular => "regular",
        }
    }
}
