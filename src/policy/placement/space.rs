//! What one node has left for some newcomers, as its residents are counted in one by one.

use super::{
    devices::{DeviceDemand, is_served_by_devices},
    obstacle::Obstacle,
};
use crate::{
    index::Snapshot,
    model::{Node, Pod, Quantity, Resources},
};

const SLOTS: &str = "pods";

pub struct Space<'a> {
    node: &'a Node,
    /// Only the resources that the newcomers want, in the order of their names.
    supplies: Vec<Supply<'a>>,
    devices: DeviceDemand<'a>,
}

struct Supply<'a> {
    resource: &'a str,
    wanted: Quantity,
    free: Quantity,
}

fn demand(pod: &Pod, resource: &str) -> Quantity {
    if resource == SLOTS {
        Quantity::ONE
    } else {
        pod.spec.requests.get(resource)
    }
}

impl<'a> Space<'a> {
    /// For all of `newcomers` together, beside the pods that stay.
    pub fn new(
        snapshot: &'a Snapshot,
        node: &'a Node,
        newcomers: &[&'a Pod],
        staying: &[&Pod],
    ) -> Self {
        let requested = newcomers.iter().flat_map(|pod| pod.spec.requests.iter());
        let mut resources: Vec<_> = requested.map(|(name, _)| name).chain([SLOTS]).collect();
        resources.sort_unstable();
        resources.dedup();
        resources.retain(|name| !is_served_by_devices(&snapshot.devices, node, name));
        let supply = |resource: &'a str| {
            let sum = |pods: &[&Pod]| {
                pods.iter()
                    .map(|pod| demand(pod, resource))
                    .sum::<Quantity>()
            };
            let unseen = node.unseen.iter().map(|pods| pods.lasting.get(resource));
            let taken = sum(staying).plus(unseen.sum());
            Supply {
                resource,
                wanted: sum(newcomers),
                free: node.allocatable.get(resource).minus(taken),
            }
        };
        let mut devices = DeviceDemand::new(snapshot, node, newcomers);
        for resident in staying {
            devices.keep(resident);
        }
        Self {
            node,
            supplies: resources.into_iter().map(supply).collect(),
            devices,
        }
    }

    pub fn is_enough(&self) -> bool {
        self.has_beside(|_| Quantity::ZERO) && self.devices.is_met()
    }

    fn has_beside(&self, taken: impl Fn(&str) -> Quantity) -> bool {
        (self.supplies.iter())
            .all(|supply| supply.wanted <= supply.free.minus(taken(supply.resource)))
    }

    fn take(&mut self, taken: impl Fn(&str) -> Quantity) {
        for supply in &mut self.supplies {
            supply.free = supply.free.minus(taken(supply.resource));
        }
    }

    /// Counts one more resident in, if there is still enough beside it.
    pub fn try_to_keep(&mut self, resident: &Pod) -> bool {
        let taken = |resource: &str| demand(resident, resource);
        let mut devices = self.devices.clone();
        let is_enough = self.has_beside(taken) && (!devices.keep(resident) || devices.is_met());
        if is_enough {
            self.take(taken);
            self.devices = devices;
        }
        is_enough
    }

    /// Counts in pods that are known only by their sum. Returns whether there is still enough.
    pub fn keep_sum(&mut self, sum: &Resources) -> bool {
        self.take(|resource| sum.get(resource));
        self.has_beside(|_| Quantity::ZERO)
    }

    pub fn shortages(&self) -> impl Iterator<Item = Obstacle> {
        let short = self.supplies.iter().filter(|one| one.wanted > one.free);
        let short = short.map(|supply| {
            let (resource, requested) = (supply.resource.to_owned(), supply.wanted);
            match self.node.allocatable.get(supply.resource) {
                allocatable if allocatable < requested => Obstacle::TooSmall {
                    resource,
                    requested,
                    allocatable,
                },
                _ => Obstacle::Full {
                    resource,
                    requested,
                },
            }
        });
        short.chain((!self.devices.is_met()).then(|| {
            let wanted = self.devices.resources.iter().map(ToString::to_string);
            if self.devices.could_ever_be_met() {
                Obstacle::DevicesInUse(wanted.collect())
            } else {
                Obstacle::DevicesLacking(wanted.collect())
            }
        }))
    }
}
