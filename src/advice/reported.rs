//! How full each node is by the operator's figures, for a user who may not list other people's pods.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::{
    api::{CapacityReportSpec, NodeUsage},
    model::{Node, ObjectKey, Pod, Quantity, RuleMeta, Unseen},
    policy::{
        World,
        placement::{Fit, Obstacle, least_needed},
        spot_value,
    },
};

/// Stands for the victims, whose names are not known.
const GUESTS: &str = "spot pods";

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

    /// Tells each node what the figures have on it beyond the pods in `world`.
    pub fn note_unseen(&self, world: &mut World, now: Timestamp) {
        let seen = world.clone();
        for (node, usage) in seen
            .nodes
            .values()
            .filter_map(|node| Some((node, self.0.get(&*node.name)?)))
        {
            let mut unseen = Unseen::default();
            for (name, split) in &usage.resources {
                unseen.guests.set(name, Quantity::nearest(split.spot));
                unseen
                    .lasting
                    .set(name, Quantity::nearest(split.owner + split.other));
            }
            let mut count = usage.pods;
            for pod in seen.pods.on(&node.name) {
                let sum = if seen.is_guest(pod, &node.name) {
                    &mut unseen.guests
                } else {
                    &mut unseen.lasting
                };
                sum.subtract(&pod.spec.requests);
                count = count.saturating_sub(1);
            }
            // The figures do not say how many of the pods are guests, only whether any is.
            let guests = count.min(unseen.guests.iter().next().is_some().into());
            unseen.guests.set("pods", Quantity::whole(guests));
            unseen.lasting.set("pods", Quantity::whole(count - guests));
            world.put(
                Node {
                    unseen: Some(unseen.into()),
                    ..Node::clone(node)
                },
                now,
            );
        }
    }

    /// Adds what the simulation cannot tell from sums. `home` is the node that the pod is on already.
    pub fn complete(&self, world: &World, pod: &Pod, home: Option<&str>, fits: &mut [Fit]) {
        let outranks_guests = pod.spec.priority > spot_value(&world.rules);
        let needed = least_needed(world, pod);
        for fit in fits.iter_mut().filter(|fit| Some(&*fit.name) != home) {
            let figures = self.0.get(&*fit.name).zip(world.nodes.get(&fit.name));
            let known = fit.obstacles.len();
            let mut is_unseen = figures.is_none();
            for ((usage, node), (resource, requested)) in
                needed.iter().filter_map(|need| figures.zip(Some(need)))
            {
                match usage.resources.get(resource) {
                    // Huge pages and ephemeral storage are not among the figures.
                    None => is_unseen |= node.allocatable.has(resource),
                    // Of DRA devices the figures have only a count.
                    Some(split) if !node.allocatable.has(resource) => {
                        let is_full = Quantity::nearest(split.free) < requested
                            && requested.as_f64() <= split.allocatable;
                        fit.obstacles.extend(is_full.then(|| Obstacle::Full {
                            resource: resource.to_owned(),
                            requested,
                        }));
                    }
                    Some(_) => {}
                }
            }
            fit.obstacles
                .extend((is_unseen && fit.obstacles.is_empty()).then_some(Obstacle::Unseen));
            fit.fits = fit.obstacles.is_empty();
            if figures.is_none()
                || fit.obstacles.len() > known
                || (fit.displaces_unseen && !outranks_guests)
            {
                fit.victims.clear();
            } else if fit.displaces_unseen {
                fit.victims = vec![ObjectKey::new("", GUESTS)];
            }
        }
    }
}
