//! The sets of nodes on which a unit could run as a whole.

use std::rc::Rc;

use ahash::HashMap;
use itertools::Itertools;

use super::{floor::Site, models::model_of, units::in_some_order};
use crate::{
    model::{Node, Pod, gpu},
    policy::{
        World,
        placement::{Obstacle, Simulation, lasting_obstacles, least_needed},
    },
};

pub type Nodes<'a> = Rc<Site<'a>>;

/// Where among `nodes` to try a gang, in order. It runs on one model, and on one pool if any
/// can hold it. `has_place` is a node that it runs on already.
pub fn sites<'a>(
    world: &'a World,
    has_gpus: bool,
    nodes: &Nodes<'a>,
    has_place: Option<&'a Node>,
) -> Vec<Nodes<'a>> {
    let model = |node: &'a Node| {
        model_of(world, node)
            .filter(|_| has_gpus)
            .map(|(_, model)| model)
    };
    let holder = |node: &Node| world.assignment(&node.name).holder();
    // A member that needs no GPU may run on a node that has none.
    let (plain, others): (Vec<&Node>, Vec<&Node>) =
        nodes.iter().partition(|node| model(node).is_none());
    let mut by_model = others
        .into_iter()
        .into_group_map_by(|node| model(node))
        .into_iter()
        .sorted_by_key(|(model, _)| *model)
        .collect_vec();
    if let Some(running) = has_place.and_then(model) {
        by_model.retain(|(model, _)| *model == Some(running));
    }
    let lacks_gpus = |node: &&&Node| {
        !world
            .devices
            .allocatable(node)
            .iter()
            .any(|(name, _)| gpu::is_any(name))
    };
    let mut wholes = (by_model.into_iter())
        .map(|(_, nodes)| {
            nodes
                .into_iter()
                .chain(plain.iter().filter(lacks_gpus).copied())
                .collect_vec()
        })
        .collect_vec();
    wholes.extend((!plain.is_empty()).then_some(plain));
    let parts = (wholes.iter())
        .flat_map(|nodes| nodes.iter().copied().into_group_map_by(|node| holder(node)))
        .sorted_by_key(|(pool, _)| {
            (
                has_place.is_some_and(|node| holder(node) != *pool),
                pool.clone(),
            )
        })
        .map(|(_, nodes)| nodes)
        .collect_vec();
    wholes.retain(|nodes| !nodes.iter().map(|node| holder(node)).all_equal());
    parts
        .into_iter()
        .chain(wholes)
        .map(|nodes| Rc::new(Site::from_iter(nodes)))
        .collect()
}

/// Whether the node would take the pod if it were empty, online and open.
pub fn could_ever_take<'a>(world: &'a World, node: &'a Node, pod: &'a Pod) -> bool {
    let has_devices = || {
        let empty = Simulation::new(world, |_| false);
        let obstacles = empty.obstacles(&empty.candidate(pod), node);
        !obstacles
            .iter()
            .any(|obstacle| matches!(obstacle, Obstacle::DevicesLacking(_)))
    };
    let needed = if pod.spec.claims_devices {
        world.devices.counted(&pod.spec.requests)
    } else {
        least_needed(world, pod)
    };
    (world.devices.countable(needed)).fits_in(&world.devices.allocatable(node))
        && lasting_obstacles(world, node, pod)
            .iter()
            .all(Obstacle::passes)
        && (world.devices.classes.is_empty() || has_devices())
}

/// Whether these nodes are enough for all of a gang's pods, going by their sizes.
pub fn could_ever_hold<'a>(world: &'a World, nodes: &[&'a Node], kinds: &[Vec<&'a Pod>]) -> bool {
    let attempt = |kinds: &[Vec<&'a Pod>]| {
        let mut left = HashMap::default();
        let failed = kinds.iter().position(|kind| {
            let (needed, mut unplaced) = (
                world.devices.countable(least_needed(world, kind[0])),
                kind.len(),
            );
            !nodes
                .iter()
                .filter(|node| could_ever_take(world, node, kind[0]))
                .any(|node| {
                    let room = left
                        .entry(&node.name)
                        .or_insert_with(|| world.devices.allocatable(node).into_owned());
                    while unplaced > 0 && needed.fits_in(room) {
                        room.subtract(&needed);
                        unplaced -= 1;
                    }
                    unplaced == 0
                })
        });
        failed.map_or(Ok(()), Err)
    };
    in_some_order(kinds, attempt).is_some()
}
