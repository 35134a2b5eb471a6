//! The parts of the cluster that a unit may go to. Each is gathered once in a round, if at all.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use ahash::HashMap;

use crate::{
    model::{Name, Node, Pool, PoolId},
    policy::{
        World,
        queue::sites::{Nodes, sites},
    },
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Area {
    Pools,
    Shared,
    Granted,
    Everywhere,
}

type Key<'a> = (Area, Vec<&'a PoolId>);

/// Whether a gang uses GPUs, and a node that it runs on already.
type Needs<'a> = (bool, Option<&'a Name>);

pub struct Areas<'a> {
    world: &'a World,
    nodes: RefCell<HashMap<Key<'a>, Nodes<'a>>>,
    sites: RefCell<HashMap<(Key<'a>, Needs<'a>), Vec<Nodes<'a>>>>,
}

fn key<'a>(area: Area, pools: &[&'a Arc<Pool>]) -> Key<'a> {
    let pools = pools.iter().filter(|_| area == Area::Pools);
    (area, pools.map(|pool| &pool.id).collect())
}

impl<'a> Areas<'a> {
    pub fn new(world: &'a World) -> Self {
        Self {
            world,
            nodes: RefCell::default(),
            sites: RefCell::default(),
        }
    }

    pub fn nodes(&self, area: Area, pools: &[&'a Arc<Pool>]) -> Nodes<'a> {
        let world = self.world;
        let is_in = |node: &&Node| {
            area == Area::Everywhere
                || world.assignment(&node.name).holder().is_some() == (area == Area::Granted)
        };
        let gather = || {
            Rc::new(if area == Area::Pools {
                (pools.iter().flat_map(|pool| world.held_by(&pool.holder())))
                    .map(AsRef::as_ref)
                    .collect()
            } else {
                world
                    .nodes
                    .values()
                    .map(AsRef::as_ref)
                    .filter(is_in)
                    .collect()
            })
        };
        let mut known = self.nodes.borrow_mut();
        known.entry(key(area, pools)).or_insert_with(gather).clone()
    }

    /// Where in an area a gang could run as a whole.
    pub fn sites(
        &self,
        area: Area,
        pools: &[&'a Arc<Pool>],
        has_gpus: bool,
        has_place: Option<&'a Node>,
    ) -> Vec<Nodes<'a>> {
        let needs = (has_gpus, has_place.map(|node| &node.name));
        let gather = || sites(self.world, has_gpus, &self.nodes(area, pools), has_place);
        let mut known = self.sites.borrow_mut();
        known
            .entry((key(area, pools), needs))
            .or_insert_with(gather)
            .clone()
    }
}
