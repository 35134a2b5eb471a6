//! How full each node is by the operator's figures, for a user who may not list other people's pods.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;

use crate::{
    api::{CapacityReportSpec, NodeUsage, Split},
    model::{Manifest, Node, ObjectKey, Pod, Quantity, Resources, RuleMeta, SpecSummary},
    policy::{
        World, highest_guest_value,
        placement::{Fit, Obstacle, least_needed},
    },
};

/// Stands for the victims, whose names are not known.
const GUESTS: &str = "spot pods";
/// The figures do not tell earned pods from other guests.
const PLAIN_GUESTS: &str = "spot pods, unless those are earned too";
/// The figures are rounded to thousandths.
const TOLERANCE: f64 = 0.0005;

pub struct Reported(HashMap<String, NodeUsage>);

impl Reported {
    pub fn new(world: &World, capacity: CapacityReportSpec) -> Self {
        let pools = world.rule_metas.values().filter_map(RuleMeta::read_usage);
        let nodes = (pools
            .chain(capacity.unclaimed)
            .flat_map(|usage| usage.nodes))
        .chain(capacity.shared_nodes);
        Self(nodes.map(|node| (node.name.clone(), node)).collect())
    }

    /// Puts a pod on each node that stands for those, other than guests, that `world` lacks. `Overflow`
    /// and preemption then come out right.
    pub fn add_stand_ins(&self, world: &mut World, now: Timestamp) {
        for node in world.nodes.values().cloned().collect::<Vec<_>>() {
            let Some(usage) = self.0.get(&*node.name) else {
                continue;
            };
            let mut requests = Resources::default();
            for (name, split) in usage
                .resources
                .iter()
                .filter(|(name, _)| node.allocatable.has(name))
            {
                requests.set(
                    name,
                    format!("{:.3}", split.owner + split.other)
                        .parse()
                        .unwrap_or_default(),
                );
            }
            for pod in world.pods.on(&node.name).filter(|pod| !pod.spec.spot_class) {
                requests.subtract(&pod.spec.requests);
            }
            if requests.iter().any(|(_, amount)| amount > Quantity::ZERO) {
                let mut pod =
                    Pod::from_manifest(ObjectKey::named(&node.name), Manifest::default(), now);
                (pod.uid, pod.node) = (node.name.as_ref().into(), Some(node.name.clone()));
                pod.spec = Arc::new(SpecSummary {
                    requests,
                    priority: i32::MAX,
                    ..SpecSummary::default()
                });
                world.put(pod, now);
            }
        }
    }

    /// Corrects verdicts that counted only the pods in `world`. `home` is the node that the pod is on already.
    pub fn correct(&self, world: &World, pod: &Pod, home: Option<&str>, fits: &mut [Fit]) {
        let may_preempt = pod.node.is_none()
            && !pod.spec.never_preempts
            && !pod.has_other_scheduler()
            && (pod.spec.earned_class || pod.spec.priority > highest_guest_value(&world.rules));
        for fit in fits.iter_mut().filter(|fit| Some(&*fit.name) != home) {
            let Some((usage, node)) = self.0.get(&*fit.name).zip(world.nodes.get(&fit.name)) else {
                fit.obstacles.extend(fit.fits.then_some(Obstacle::Unseen));
                (fit.fits, fit.victims) = (false, Vec::new());
                continue;
            };
            let (shortages, guests_would_do) = shortages(world, node, usage, pod);
            fit.obstacles.retain(|obstacle| {
                !matches!(obstacle, Obstacle::Full { .. }) || shortages.is_empty()
            });
            let would_do = may_preempt && guests_would_do && fit.obstacles.is_empty();
            if would_do && !shortages.is_empty() {
                let victims = if pod.spec.earned_class {
                    PLAIN_GUESTS
                } else {
                    GUESTS
                };
                fit.victims = vec![ObjectKey::new("", victims)];
            }
            fit.obstacles.extend(shortages);
            // Huge pages and ephemeral storage are not among the figures.
            if fit.obstacles.is_empty()
                && (pod.spec.requests.iter()).any(|(name, _)| {
                    node.allocatable.has(name) && !usage.resources.contains_key(name)
                })
            {
                fit.obstacles.push(Obstacle::Unseen);
            }
            fit.fits = fit.obstacles.is_empty();
        }
        if fits.iter().any(|fit| fit.fits) {
            for fit in fits {
                fit.victims.clear();
            }
        }
    }
}

/// Also answers whether preempting the node's spot pods would mend them all.
fn shortages(world: &World, node: &Node, usage: &NodeUsage, pod: &Pod) -> (Vec<Obstacle>, bool) {
    let (mut shortages, mut guests_would_do) = (Vec::new(), true);
    for (resource, requested) in least_needed(world, pod).iter() {
        let wanted = requested.as_f64() - TOLERANCE;
        let is_short = |split: &&Split| split.free < wanted && wanted <= split.allocatable;
        if let Some(split) = usage.resources.get(resource).filter(is_short) {
            // The scheduler does not preempt for DRA devices, which are not among a node's own resources.
            guests_would_do &= node.allocatable.has(resource)
                && wanted <= split.allocatable - split.owner - split.other;
            shortages.push(Obstacle::Full {
                resource: resource.to_owned(),
                requested,
            });
        }
    }
    let slots = node.allocatable.get("pods").as_count();
    if slots > 0 && usage.pods >= slots {
        guests_would_do &= usage.resources.values().any(|split| split.spot > 0.0);
        shortages.push(Obstacle::Full {
            resource: "pods".to_owned(),
            requested: Quantity::ONE,
        });
    }
    (shortages, guests_would_do)
}
