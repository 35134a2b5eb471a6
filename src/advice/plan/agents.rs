//! Node agents that the planned taints would keep off, and what each has to tolerate.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    advice::writers::Writers,
    api::{Effect, keys::CLOSED_TAINT},
    model::{Name, ObjectKey, Taint, Toleration, tolerates_for_good},
    policy::{ManagedNode, World},
    publish::status,
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub object: String,
    pub nodes: BTreeSet<Name>,
    pub tolerations: Vec<Toleration>,
    pub blocks_no_execute: bool,
    /// Its namespace, if that would have to become a system namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs_system_namespace: Option<Name>,
    /// The nodes that it has to leave, since it is a user's or another group's.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub must_leave: BTreeSet<Name>,
}

pub fn find(world: &World, writers: &Writers, now: Timestamp) -> Vec<Agent> {
    let mut agents: BTreeMap<String, Agent> = BTreeMap::new();
    for managed in (world.nodes.keys()).filter_map(|name| world.managed_node(name, now)) {
        let managed = &managed;
        let kept_off = status::kept_off(world, managed).into_iter();
        let kept_off = kept_off.map(|agent| {
            (
                agent.kind == "DaemonSet",
                ObjectKey::new(&agent.namespace, &agent.name),
                false,
            )
        });
        let blocking = status::blockers(world, managed).into_iter().map(|pod| {
            let key = ObjectKey::new(&pod.namespace, &pod.name);
            let set = world
                .pods
                .get(&key)
                .and_then(|pod| world.daemon_set_of(pod));
            (set.is_some(), set.map_or(key, |set| set.key.clone()), true)
        });
        for (is_set, key, blocks) in kept_off.chain(blocking) {
            let (kind, present) = if is_set {
                (
                    "DaemonSet",
                    world.daemon_sets.get(&key).map(|set| &set.tolerations),
                )
            } else {
                ("Pod", world.pods.get(&key).map(|pod| &pod.spec.tolerations))
            };
            let is_system = world.rules.settings.is_system(&key.namespace);
            let is_own = managed
                .pool()
                .is_some_and(|pool| world.rules.is_member(pool, &key.namespace));
            let is_strangers = status::is_other_groups(world, managed, &key.namespace)
                || (!is_system && !is_own && writers.include_users(&key.namespace));
            if is_strangers && !blocks {
                continue;
            }
            let agent = agents.entry(format!("{kind}/{key}")).or_default();
            agent.blocks_no_execute |= blocks;
            if is_strangers {
                agent.must_leave.insert(managed.node.name.clone());
                continue;
            }
            if !is_system && !is_own {
                agent.needs_system_namespace = Some(key.namespace.clone());
            }
            agent.add(
                managed,
                present.map_or(&[], Vec::as_slice),
                is_own && !is_system,
            );
        }
    }
    agents
        .into_iter()
        .map(|(object, agent)| Agent { object, ..agent })
        .collect()
}

impl Agent {
    /// A group's own DaemonSet must tolerate its own pools alone, or it would reach other groups' nodes.
    fn add(&mut self, managed: &ManagedNode<'_>, present: &[Toleration], is_own: bool) {
        self.nodes.insert(managed.node.name.clone());
        // An agent has to start during a reservation too, even if none is on now.
        let closed = Taint::new(CLOSED_TAINT, managed.holder().as_str(), Effect::NoSchedule);
        let repelling = managed
            .taints
            .iter()
            .chain([&closed])
            .filter(|taint| taint.effect != Effect::PreferNoSchedule);
        for taint in repelling.filter(|taint| !tolerates_for_good(present, taint)) {
            let toleration = if is_own {
                Toleration::equal(&taint.key, &taint.value)
            } else {
                Toleration::exists(&taint.key)
            };
            if !self.tolerations.contains(&toleration) {
                self.tolerations.push(toleration);
            }
        }
    }
}
