//! Each group's share.

use super::{
    catalog::{EARNED_CLASS_VALID, SHARE, SHARE_USED},
    family::Family,
};
use crate::{
    policy::{World, is_earned_class_usable},
    publish::capacity::shares,
};

pub fn collect(world: &World) -> [Family; 3] {
    let mut families = [EARNED_CLASS_VALID, SHARE, SHARE_USED].map(Family::new);
    let [valid, allowed, used] = &mut families;
    if world.rules.settings.earned_spot.enabled {
        valid.add(&[], is_earned_class_usable(&world.rules));
    }
    for (group, share) in shares(
        world,
        world.earnings.by_group.clone().into_iter().collect(),
        jiff::Timestamp::now(),
    ) {
        for (family, amounts) in [(&mut *allowed, share.share), (&mut *used, share.used)] {
            for (resource, amount) in amounts {
                family.add(&[&group, &resource], amount);
            }
        }
    }
    families
}
