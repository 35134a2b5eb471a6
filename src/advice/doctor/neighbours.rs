//! Other tools that act on taints and priorities. `docs/neighbours.md` says what each needs.

use serde::Deserialize;
use serde_json::Value;

use super::Finding;
use crate::{
    advice::preview::Proposal,
    api::keys::{CLOSED_TAINT, POOL_TAINT},
    model::{Labels, ObjectKey, Taint, Toleration, json::items},
    policy::World,
};

const OUR_TAINTS: [&str; 2] = [POOL_TAINT, CLOSED_TAINT];
const TAINT_STRATEGY: &str = "RemovePodsViolatingNodeTaints";
const DEFAULT_CUTOFF: i32 = -10;

pub enum Neighbour {
    /// With the ConfigMaps that it mounts, one of which has its policy.
    Descheduler(ObjectKey, Vec<String>),
    /// With its arguments.
    Autoscaler(ObjectKey, Vec<String>),
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

/// Goes by the names of a workload's images.
pub fn recognize(kind: &str, object: &Value) -> Option<Neighbour> {
    let workload = Proposal {
        kind,
        object,
        by_admin: false,
    };
    let spec = &workload.pod()["spec"];
    items(&spec["containers"]).find_map(|container| {
        let image = container["image"].as_str()?.rsplit('/').next()?;
        if image.starts_with("descheduler") {
            let maps =
                items(&spec["volumes"]).filter_map(|volume| volume["configMap"]["name"].as_str());
            return Some(Neighbour::Descheduler(
                workload.key(),
                maps.map(str::to_owned).collect(),
            ));
        }
        let words = texts(&container["command"]).chain(texts(&container["args"]));
        let words = words
            .flat_map(|word| word.split(['=', ' ']))
            .map(str::to_owned);
        (image.starts_with("cluster-autoscaler"))
            .then(|| Neighbour::Autoscaler(workload.key(), words.collect()))
    })
}

/// `files` are the contents of its ConfigMaps.
pub fn descheduler(workload: ObjectKey, files: &[String]) -> Option<Finding> {
    let documents = files
        .iter()
        .filter_map(|file| serde_saphyr::from_str::<Value>(file).ok());
    let policies: Vec<_> = documents
        .filter(|document| document["kind"] == "DeschedulerPolicy")
        .collect();
    if policies.is_empty() {
        return Some(Finding::DeschedulerUnknown(workload));
    }
    let reaches_ours = |arguments: &Value| match texts(&arguments["includedTaints"]).next() {
        Some(_) => texts(&arguments["includedTaints"])
            .any(|taint| OUR_TAINTS.iter().any(|key| taint.starts_with(key))),
        None => !OUR_TAINTS
            .iter()
            .all(|key| texts(&arguments["excludedTaints"]).any(|taint| taint == *key)),
    };
    let evicts = |policy: &Value| {
        let older = &policy["strategies"][TAINT_STRATEGY];
        (older["enabled"] == true && reaches_ours(&older["params"]))
            || items(&policy["profiles"]).any(|profile| {
                let configuration =
                    items(&profile["pluginConfig"]).find(|plugin| plugin["name"] == TAINT_STRATEGY);
                texts(&profile["plugins"]["deschedule"]["enabled"])
                    .any(|name| name == TAINT_STRATEGY)
                    && reaches_ours(configuration.map_or(&Value::Null, |plugin| &plugin["args"]))
            })
    };
    policies
        .iter()
        .any(evicts)
        .then_some(Finding::DeschedulerEvicts(workload))
}

pub fn autoscaler(world: &World, workload: &ObjectKey, arguments: &[String]) -> Vec<Finding> {
    let values_of = |flags: &'static [&str]| {
        arguments
            .windows(2)
            .filter(move |pair| flags.contains(&&*pair[0]))
            .map(|pair| &*pair[1])
    };
    let overlooks = values_of(&["--startup-taint", "--ignore-taint", "--status-taint"])
        .any(|key| OUR_TAINTS.contains(&key));
    let cutoff =
        values_of(&["--expendable-pods-priority-cutoff"]).find_map(|value| value.parse().ok());
    let (cutoff, spot) = (
        cutoff.unwrap_or(DEFAULT_CUTOFF),
        world.rules.settings.spot_priority,
    );
    let findings = [
        overlooks.then(|| Finding::AutoscalerOverlooks(workload.clone())),
        (spot < cutoff).then(|| Finding::AutoscalerCutoff {
            workload: workload.clone(),
            cutoff,
            spot,
        }),
    ];
    findings.into_iter().flatten().collect()
}

pub fn karpenter(world: &World, node_pool: &Value) -> Option<Finding> {
    let name = node_pool["metadata"]["name"].as_str()?;
    let declared = items(&node_pool["spec"]["template"]["spec"]["taints"])
        .find(|taint| taint["key"] == POOL_TAINT);
    let nodes =
        (world.nodes.values()).filter(|node| node.label("karpenter.sh/nodepool") == Some(name));
    let mut holders = nodes.filter_map(|node| world.assignment(&node.name).holder());
    if holders.any(|holder| declared.is_none_or(|taint| taint["value"] != holder.as_str())) {
        Some(Finding::KarpenterSurprised(name.to_owned()))
    } else {
        declared
            .is_none()
            .then(|| Finding::KarpenterUnprepared(name.to_owned()))
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct FlavorSpec {
    node_labels: Labels,
    node_taints: Vec<Taint>,
    tolerations: Vec<Toleration>,
    topology_name: Option<String>,
}

pub fn kueue(world: &World, flavor: &Value) -> Option<Finding> {
    let name = flavor["metadata"]["name"].as_str()?.to_owned();
    let spec = FlavorSpec::deserialize(&flavor["spec"]).ok()?;
    if (spec.node_taints.iter())
        .any(|taint| OUR_TAINTS.contains(&&*taint.key) && taint.repels(&spec.tolerations))
    {
        return Some(Finding::KueueTaint(name));
    }
    let mut granted =
        (world.nodes.values()).filter(|node| world.assignment(&node.name).holder().is_some());
    let reaches_granted = granted.any(|node| {
        spec.node_labels
            .iter()
            .all(|(key, value)| node.label(key) == Some(value))
    });
    (spec.topology_name.is_some() && reaches_granted).then_some(Finding::KueueTopology(name))
}
