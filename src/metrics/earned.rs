//! Each group's share.

use super::{
    catalog::{EARNED_CLASS_VALID, SHARE, SHARE_USED},
    exposition::Exposition,
};
use crate::{
    policy::{World, is_earned_class_usable},
    publish::capacity::shares,
};

pub fn collect(out: &mut Exposition, world: &World) {
    if world.rules.settings.earned_spot.enabled {
        out.add(
            EARNED_CLASS_VALID,
            &[],
            is_earned_class_usable(&world.rules),
        );
    }
    let lent = world.earnings.by_group.clone().into_iter().collect();
    for (group, share) in shares(world, lent, jiff::Timestamp::now()) {
        for (metric, amounts) in [(SHARE, share.share), (SHARE_USED, share.used)] {
            for (resource, amount) in amounts {
                out.add(metric, &[&group, &resource], amount);
            }
        }
    }
}
