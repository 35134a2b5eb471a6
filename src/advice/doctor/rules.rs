//! Grants and pools that cannot be used, name nothing, or can be misused.

use jiff::Timestamp;

use super::Finding;
use crate::{
    api::{DedicatedNodePoolStatus, UnavailableReason},
    model::{RuleKey, RuleMeta},
    policy::{World, unprotected_labels},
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
    let mut invalid: Vec<_> = world
        .rule_metas
        .iter()
        .filter_map(|(key, meta)| Some((key, meta, meta.error.as_ref()?)))
        .collect();
    invalid.sort_by_key(|(key, ..)| *key);
    let mut findings = invalid
        .into_iter()
        .map(|(key, meta, error)| Finding::InvalidRule {
            object: match key {
                RuleKey::Grant(name) => format!("NodeGrant/{name}"),
                RuleKey::Pool(_) => {
                    format!("DedicatedNodePool/{}/{}", meta.namespace, meta.name)
                }
            },
            problem: error.to_string(),
        })
        .collect::<Vec<_>>();
    for spec in world.rules.grants() {
        let grant = || spec.name.clone();
        let covered = world.covered_by(&spec.name).count();
        let nodes: Vec<_> = (spec
            .nodes
            .names()
            .filter(|name| !world.nodes.contains_key(*name))
            .cloned())
        .collect();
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
    let mut statuses: Vec<DedicatedNodePoolStatus> = world
        .rule_metas
        .values()
        .map(RuleMeta::read_status)
        .collect();
    statuses.sort_by(|a, b| a.id.cmp(&b.id));
    for status in statuses {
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
