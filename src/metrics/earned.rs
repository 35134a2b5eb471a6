//! Each group's share.

use super::{
    catalog::{SHARE, SHARE_USED},
    exposition::Exposition,
};
use crate::{policy::World, publish::capacity::shares};

pub fn collect(out: &mut Exposition, world: &World) {
    let lent = world.earnings.by_group.clone().into_iter().collect();
    for (group, share) in shares(world, lent) {
        for (metric, amounts) in [(SHARE, share.share), (SHARE_USED, share.used)] {
            for (resource, amount) in amounts {
                out.add(metric, &[&group, &resource], amount);
            }
        }
    }
}
