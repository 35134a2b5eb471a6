//! What one node has left for some pods, as its residents are counted in one by one.

use super::{
    devices::{DeviceDemand, is_served_by_devices},
    obstacle::Obstacle,
};
use crate::{
    index::Snapshot,
    model::{Node, Pod, Quantity, Resources},
};

#[derive(Clone)]
pub struct Space<'a> {
    node: &'a Node,
    wanted: Resources,
    free: Resources,
    devices: DeviceDemand<'a>,
}

fn demand(pod: &Pod) -> Resources {
    let mut requests = pod.spec.requests.clone();
    requests.set("pods", Quantity::ONE);
    requests
}

impl<'a> Space<'a> {
    /// For all of `newcomers` together, beside the pods that stay.
    pub fn new(
        snapshot: &'a Snapshot,
        node: &'a Node,
        newcomers: &[&'a Pod],
        staying: &[&Pod],
    ) -> Self {
        let mut wanted = Resources::default();
        for pod in newcomers {
            for (name, amount) in demand(pod).iter() {
                if !is_served_by_devices(&snapshot.devices, node, name) {
                    wanted.increase(name, amount);
                }
            }
        }
        let devices = DeviceDemand::new(snapshot, node, newcomers);
        let mut space = Self {
            node,
            wanted,
            free: node.allocatable.clone(),
            devices,
        };
        for resident in staying {
            space.free.subtract(&demand(resident));
            space.devices.keep(resident);
        }
        space
    }

    pub fn is_enough(&self) -> bool {
        self.wanted.fits_in(&self.free) && self.has_devices()
    }

    pub fn has_devices(&self) -> bool {
        self.devices.is_met()
    }

    /// Counts one more resident in, if there is still enough beside it.
    pub fn try_to_keep(&mut self, resident: &Pod) -> bool {
        let (mut free, mut devices) = (self.free.clone(), self.devices.clone());
        free.subtract(&demand(resident));
        let is_enough = self.wanted.fits_in(&free) && (!devices.keep(resident) || devices.is_met());
        if is_enough {
            (self.free, self.devices) = (free, devices);
        }
        is_enough
    }

    pub fn shortages(&self) -> Vec<Obstacle> {
        let short = (self.wanted.iter()).filter(|(name, amount)| *amount > self.free.get(name));
        let obstacle = |(name, requested): (&str, Quantity)| {
            let (resource, allocatable) = (name.to_owned(), self.node.allocatable.get(name));
            if allocatable < requested {
                Obstacle::TooSmall {
                    resource,
                    requested,
                    allocatable,
                }
            } else {
                Obstacle::Full {
                    resource,
                    requested,
                }
            }
        };
        let devices = (!self.has_devices()).then(|| Obstacle::Devices {
            resources: self
                .devices
                .resources
                .iter()
                .map(ToString::to_string)
                .collect(),
            are_in_use: self.devices.could_ever_be_met(),
        });
        short.map(obstacle).chain(devices).collect()
    }
}
