//! Grants and pools that cannot be used, name nothing, or can be misused, and GPUs that have failed.

use itertools::Itertools;
use jiff::Timestamp;

use super::Finding;
use crate::{
    api::UnavailableReason,
    model::{RuleKey, RuleMeta},
    policy::{World, unprotected_labels},
    publish::status::failed_gpus,
    view::overview::Problem,
};

/// Whether a namespace has been granted machines, or is a member of a pool.
pub(super) fn is_owners(world: &World, namespace: &str) -> bool {
    let rules = &world.rules;
    rules.grants_to(namespace).next().is_some()
        || rules
            .pools()
            .any(|pool| pool.namespace == namespace || rules.is_member(pool, namespace))
}

/// `world` has to have every node and namespace.
pub fn check(world: &World, now: Timestamp) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (key, meta) in world.rule_metas.iter().sorted_by_key(|(key, _)| *key) {
        let object = match key {
            RuleKey::Grant(name) => format!("NodeGrant/{name}"),
            RuleKey::Pool(_) => format!("DedicatedNodePool/{}/{}", meta.namespace, meta.name),
        };
        let problem = meta.error.as_ref().map(ToString::to_string);
        findings.extend(problem.map(|problem| Finding::InvalidRule { object, problem }));
    }
    for spec in world.rules.grants() {
        let grant = || spec.name.clone();
        let covered = world.covered_by(&spec.name).count();
        let absent = (spec.nodes.names()).filter(|name| !world.nodes.contains_key(*name));
        let nodes: Vec<_> = absent.cloned().collect();
        if !nodes.is_empty() {
            findings.push(Finding::GrantNodesAbsent {
                grant: grant(),
                nodes,
            });
        } else if covered == 0 {
            findings.push(Finding::GrantEmpty(grant()));
        }
        let namespaces = world.rules.namespaces.absent(&spec.namespaces);
        if !namespaces.is_empty() {
            findings.push(Finding::GrantNamespacesAbsent {
                grant: grant(),
                namespaces,
            });
        }
        findings.extend(unprotected_labels(spec).into_iter().map(|label| {
            Finding::GrantUnprotected {
                grant: grant(),
                label,
            }
        }));
        if world.unconfirmed_nodes(&spec.name, now) > 0 {
            findings.push(Finding::GrantUnconfirmed {
                grant: grant(),
                nodes: covered,
            });
        }
    }
    let failed = world.nodes.values().flat_map(|node| failed_gpus(node));
    findings.extend(failed.map(Finding::GpusFailed));
    let statuses = world.rule_metas.values().map(RuleMeta::pool_status);
    for status in statuses.sorted_by(|a, b| a.id.cmp(&b.id)) {
        // A pool that takes all of a shared grant is meant to find some nodes held.
        let node = (status.unavailable_nodes.into_iter())
            .find(|node| node.reason != UnavailableReason::HeldByAnotherPool);
        let members = Some(status.absent_members).filter(|names| !names.is_empty());
        let problems =
            (node.map(Problem::Unavailable).into_iter()).chain(members.map(Problem::AbsentMembers));
        findings.extend(problems.map(|problem| Finding::PoolLacks {
            pool: status.id.clone(),
            problem: problem.to_string(),
        }));
    }
    findings
}
