//! Node agents that the planned taints would keep off, and what each has to tolerate.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{
    api::{Effect, keys::CLOSED_TAINT},
    model::{Name, ObjectKey, Taint, Toleration, tolerates_for_good},
    policy::{Tenure, World, status},
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub object: String,
    pub nodes: BTreeSet<Name>,
    pub tolerations: Vec<Toleration>,
    pub blocks_no_execute: bool,
}

pub fn find(world: &World, tenures: &[Tenure<'_>]) -> Vec<Agent> {
    let mut agents: BTreeMap<String, Agent> = BTreeMap::new();
    for tenure in tenures {
        let kept_off = status::kept_off(world, tenure).into_iter();
        let kept_off = kept_off.map(|own| {
            (
                own.kind == "DaemonSet",
                ObjectKey::new(&own.namespace, &own.name),
                false,
            )
        });
        let blocking = status::blockers(world, tenure).into_iter().map(|own| {
            let key = ObjectKey::new(&own.namespace, &own.name);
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
                (
                    "Pod",
                    world.pods.get(&key).map(|pod| &pod.shape.tolerations),
                )
            };
            let agent = agents.entry(format!("{kind}/{key}")).or_default();
            agent.add(tenure, present.map_or(&[], Vec::as_slice));
            agent.blocks_no_execute |= blocks;
        }
    }
    agents
        .into_iter()
        .map(|(object, agent)| Agent { object, ..agent })
        .collect()
}

impl Agent {
    fn add(&mut self, tenure: &Tenure<'_>, present: &[Toleration]) {
        self.nodes.insert(tenure.node.name.clone());
        // An agent has to start during a reservation too, even if none is on now.
        let closed = Taint::new(
            CLOSED_TAINT,
            tenure.terms.holder().as_str(),
            Effect::NoSchedule,
        );
        let repelling = tenure
            .taints
            .iter()
            .chain([&closed])
            .filter(|own| own.effect != Effect::PreferNoSchedule);
        for taint in repelling.filter(|own| !tolerates_for_good(present, own)) {
            if !self.tolerations.iter().any(|own| own.key == taint.key) {
                self.tolerations.push(Toleration::exists(&taint.key));
            }
        }
    }
}
