//! A pod that is an owner on its own pools, and a guest anywhere else. A class cannot change, so it has the spot class.

use std::sync::Arc;

use super::{access::ids, options::PodOptions, review::Review};
use crate::{
    model::{Intent, Pool},
    policy::pods::tolerations,
};

impl<'a> Review<'a> {
    /// The pools on which a spot pod is an owner. Empty unless it has the affinity `borrow`.
    pub(super) fn home(&mut self, options: &PodOptions<'a>) -> Vec<&'a Arc<Pool>> {
        if options.borrows {
            self.target_pools(options)
        } else {
            Vec::new()
        }
    }

    pub(super) fn steer_borrower(&mut self, home: &[&'a Arc<Pool>], options: &PodOptions<'a>) {
        let rules = &self.world.rules;
        let tier = (rules.settings.owner_classes.enabled)
            .then(|| self.cap_tier(home, options.tier))
            .flatten();
        let rank = rules
            .priorities
            .default_value()
            .saturating_add(tier.map_or(0, crate::api::Tier::offset));
        self.tolerate(home.iter().flat_map(|pool| tolerations::for_owner(pool)));
        self.avoid_restricted_pools(home);
        self.enqueue(Intent {
            pools: ids(home),
            rank: Some(rank),
            ..Intent::default()
        });
    }
}
