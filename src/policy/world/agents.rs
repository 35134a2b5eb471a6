//! Which pods Condo leaves alone as node agents. Nothing that a pod says of itself is enough.

use std::collections::BTreeMap;

use super::{World, managed_node::ManagedNode};
use crate::{
    api::keys::POOL_TAINT,
    model::{DaemonSet, Name, Node, Pod, Resources, gpu},
    policy::{Class, Entitlement},
};

/// The most of any of a node's resources that one agent takes, and that all of one namespace's do.
const AGENT_SHARE: f64 = 0.25;
const NAMESPACE_SHARE: f64 = 0.5;

fn is_within(requests: &Resources, share: f64, node: &Node) -> bool {
    (requests.iter())
        .all(|(name, amount)| amount.as_f64() <= node.allocatable.get(name).as_f64() * share)
}

impl World {
    /// See [`ManagedNode::crowding`].
    pub fn crowding(&self, node: &Node) -> Vec<Name> {
        let agents = (self.pods.on(&node.name))
            .filter(|pod| {
                pod.spec.daemon_set.is_some() && !self.rules.settings.is_system(&pod.key.namespace)
            })
            .filter(|pod| is_within(&pod.spec.requests, AGENT_SHARE, node));
        let mut sums = BTreeMap::<_, Resources>::new();
        for pod in agents {
            sums.entry(&pod.key.namespace)
                .or_default()
                .add(&pod.spec.requests);
        }
        sums.retain(|_, sum| !is_within(sum, NAMESPACE_SHARE, node));
        sums.into_keys().cloned().collect()
    }
}

impl ManagedNode<'_> {
    /// Whether Condo leaves a pod alone whatever it tolerates. `set` is the DaemonSet that it names.
    pub fn never_evicts(&self, pod: &Pod, set: Option<&DaemonSet>) -> bool {
        let entitlement = Entitlement::of_pod(self.rules, pod);
        let class = entitlement.class_on(self.pool());
        let has_lost_right = self.pool().is_some_and(|pool| entitlement.has_lost(pool));
        match set.filter(|set| set.made(pod)) {
            _ if class == Class::System => true,
            Some(set) if class != Class::Spot && !has_lost_right => {
                // An agent that nobody has prepared for our taints has no right here, but the node
                // may not work without it. A pod that names the pool came by a right that has ended.
                let names_pool = self.pool().is_some_and(|pool| entitlement.names(pool));
                class == Class::Owner
                    || self.admits(set, pod)
                    || (!names_pool && self.is_agent_sized(pod))
            }
            _ => false,
        }
    }

    /// Only an admin can write a DaemonSet that tolerates another group's taints, unless it is of
    /// guests. Its template can change under a running pod, so both have to tolerate them.
    fn admits(&self, set: &DaemonSet, pod: &Pod) -> bool {
        !set.is_of_guests
            && !set.is_abridged
            && set.nodes.allows(&self.node.name, &self.node.labels)
            && !(self.taints.iter().filter(|taint| taint.key == POOL_TAINT))
                .any(|taint| set.is_repelled_by(taint) || taint.repels(&pod.spec.tolerations))
    }

    /// Whether it takes no device and little of the rest, and keeps no other namespace's pod away.
    pub fn is_agent_sized(&self, pod: &Pod) -> bool {
        let (spec, namespace) = (&pod.spec, &pod.key.namespace);
        !spec.claims_devices
            && !spec.requests.iter().any(|(name, _)| gpu::is_any(name))
            && is_within(&spec.requests, AGENT_SHARE, self.node)
            && !self.crowding.contains(namespace)
            && !spec
                .anti_affinity
                .iter()
                .any(|term| term.looks_beyond(namespace))
    }
}
