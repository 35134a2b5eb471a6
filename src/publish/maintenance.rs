//! The maintenance that lies ahead of some nodes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::{api::Maintenance, model::Node, policy::World};

const MAX_WINDOWS: usize = 10;
const MAX_NODES: usize = 100;

/// The first windows that have not ended. Each names its nodes, unless it is for all of these.
pub fn maintenance_of(world: &World, nodes: &[&Node], now: Timestamp) -> Vec<Maintenance> {
    let mut windows = BTreeMap::<_, Vec<&str>>::new();
    for node in nodes {
        let grants = (world.assignment(&node.name).effective().into_iter())
            .flat_map(|terms| &terms.maintainers);
        for (window, names) in
            grants.flat_map(|grant| grant.maintenance.between(now, Timestamp::MAX))
        {
            if names.is_none_or(|names| names.iter().any(|name| **name == *node.name)) {
                let covered = windows
                    .entry((window.start, window.end, window.name))
                    .or_default();
                covered.extend((covered.last() != Some(&&*node.name)).then_some(&*node.name));
            }
        }
    }
    let describe = |((start, end, name), covered): ((_, _, &str), Vec<&str>)| Maintenance {
        name: name.to_owned(),
        start: Time(start),
        end: Time(end),
        node_names: (covered.len() < nodes.len()).then(|| {
            covered
                .into_iter()
                .take(MAX_NODES)
                .map(str::to_owned)
                .collect()
        }),
    };
    windows
        .into_iter()
        .take(MAX_WINDOWS)
        .map(describe)
        .collect()
}
