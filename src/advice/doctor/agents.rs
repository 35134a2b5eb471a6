//! Node agents that Condo keeps off or would, and those that an owner could preempt.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;

use super::{Finding, rules::is_owners};
use crate::{
    advice::{plan::find_agents, writers::Writers},
    api::{
        Effect,
        keys::{CLOSED_TAINT, POOL_TAINT},
    },
    model::{DaemonSet, Node, ObjectKey, RuleMeta, Taint, tolerates_for_good},
    policy::World,
};

pub fn check(world: &World, writers: &Writers, now: Timestamp) -> Vec<Finding> {
    let (rules, mut findings) = (&world.rules, BTreeMap::new());
    let mut kept_off: BTreeMap<_, _> = find_agents(world, writers, now)
        .into_iter()
        .map(|agent| (agent.object.clone(), agent))
        .collect();
    // A group's own DaemonSets are its own business, and its pool's status names them.
    let agents = world.daemon_sets.values().filter(|set| {
        rules.settings.is_system(&set.key.namespace) || !is_owners(world, &set.key.namespace)
    });
    for set in agents {
        let object = format!("DaemonSet/{}", set.key);
        let outside = Some(set.key.namespace.to_string())
            .filter(|namespace| !rules.settings.is_system(namespace));
        let keys = untolerated(set);
        let runs_anywhere = || world.nodes.values().any(|node| runs_on_worker(set, node));
        let finding = if outside.is_some() && writers.include_users(&set.key.namespace) {
            // Keeping a user's DaemonSet off is what Condo is for.
            if !keys.is_empty() || !runs_anywhere() {
                continue;
            }
            Finding::AgentOpenToUsers(set.key.clone())
        } else if let Some(agent) = kept_off.remove(&object) {
            let keys = agent
                .tolerations
                .into_iter()
                .map(|toleration| toleration.key)
                .collect();
            Finding::AgentKeptOff {
                object: agent.object,
                nodes: agent.nodes.into_iter().collect(),
                keys,
                outside,
            }
        } else if !runs_anywhere() {
            continue;
        } else if !keys.is_empty() {
            Finding::AgentUnprepared {
                set: set.key.clone(),
                keys,
                outside,
            }
        } else if outside.is_some() {
            Finding::AgentOutsideSystem(set.key.clone())
        } else {
            continue;
        };
        findings.insert((object, false), finding);
    }
    // The operator sees every pod, which would take this command a long time.
    let statuses = world.rule_metas.values().map(RuleMeta::pool_status);
    for status in statuses.sorted_by(|a, b| b.id.cmp(&a.id)) {
        for pod in status.kept_off.iter().filter(|agent| agent.kind == "Pod") {
            let pod = ObjectKey::new(&pod.namespace, &pod.name);
            let (key, pool) = ((format!("Pod/{pod}"), false), status.id.clone());
            findings.insert(key, Finding::SystemPodKeptOff { pod, pool });
        }
        for agent in &status.preemptible_agents {
            let object = format!("{}/{}/{}", agent.kind, agent.namespace, agent.name);
            let (key, pool) = ((object.clone(), true), status.id.clone());
            findings.insert(key, Finding::AgentPreemptible { object, pool });
        }
    }
    findings.into_values().collect()
}

fn runs_on_worker(set: &DaemonSet, node: &Node) -> bool {
    !node.is_control_plane()
        && set.nodes.allows(&node.name, &node.labels)
        && !node.foreign_taints().any(|taint| set.is_repelled_by(taint))
}

/// The keys of Condo's taints that it does not tolerate for every pool.
fn untolerated(set: &DaemonSet) -> Vec<String> {
    let taints = [
        (POOL_TAINT, Effect::NoSchedule),
        (POOL_TAINT, Effect::NoExecute),
        (CLOSED_TAINT, Effect::NoSchedule),
    ];
    let lacking = taints.into_iter().filter(|(key, effect)| {
        !tolerates_for_good(&set.tolerations, &Taint::new(key, "any.pool", *effect))
    });
    lacking.map(|(key, _)| key.to_owned()).dedup().collect()
}
