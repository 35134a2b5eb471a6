use std::sync::Arc;

use super::{Fault, Warning, review::Review, warning::NoTier};
use crate::{
    api::{
        Affinity, SpotPolicy, Tier,
        keys::{AFFINITY_LABEL, POOL_LABEL, PRIORITY_LABEL, SPOT_LABEL},
    },
    model::Pool,
};

/// What a pod asks for by its labels. A label that is at fault counts as absent.
pub struct PodOptions<'a> {
    pub spot: bool,
    pub pool: Option<&'a Arc<Pool>>,
    pub affinity: Option<Affinity>,
    pub tier: Option<Tier>,
}

impl<'a> PodOptions<'a> {
    pub(super) fn read(review: &mut Review<'a>) -> Self {
        let switch = [("true", true), ("false", false)];
        let spot = choice(review, SPOT_LABEL, &switch, "\"true\" or \"false\"") == Some(true);
        let is_spot = spot || review.entitlement.is_spot();
        let strengths = [
            ("required", Affinity::Required),
            ("overflow", Affinity::Overflow),
            ("preferred", Affinity::Preferred),
            ("none", Affinity::None),
        ];
        Self {
            spot,
            affinity: choice(
                review,
                AFFINITY_LABEL,
                &strengths,
                "required, overflow, preferred or none",
            ),
            pool: pool(review, is_spot),
            tier: tier(review),
        }
    }
}

fn choice<T: Copy>(
    review: &mut Review<'_>,
    key: &'static str,
    choices: &[(&str, T)],
    expected: &'static str,
) -> Option<T> {
    let value = review.manifest.label(key)?;
    let chosen = choices.iter().find(|(spelling, _)| *spelling == value);
    if chosen.is_none() {
        let value = value.to_owned();
        review.faults.push(Fault::BadLabel {
            key,
            value,
            expected,
        });
    }
    chosen.map(|(_, meaning)| *meaning)
}

fn tier(review: &mut Review<'_>) -> Option<Tier> {
    review.manifest.label(PRIORITY_LABEL)?;
    if !review.world.rules.settings.owner_classes.enabled {
        review
            .warnings
            .push(Warning::TierIgnored(NoTier::ClassesOff));
        return None;
    }
    let tiers = [
        ("high", Tier::High),
        ("normal", Tier::Normal),
        ("low", Tier::Low),
    ];
    choice(review, PRIORITY_LABEL, &tiers, "high, normal or low")
}

fn pool<'a>(review: &mut Review<'a>, spot: bool) -> Option<&'a Arc<Pool>> {
    let label = review.manifest.label(POOL_LABEL)?;
    let world = review.world;
    let fault = match world.rules.resolve(review.namespace, label) {
        None => Fault::UnknownPool(label.to_owned()),
        Some(pool) if spot && pool.spot == SpotPolicy::Deny && world.lending(pool).is_none() => {
            Fault::PoolDeniesSpot(pool.id.clone())
        }
        Some(pool) if spot && world.refuses_borrower(pool, review.namespace) => {
            Fault::NotABorrower {
                pool: pool.id.clone(),
                namespace: review.namespace.to_owned(),
            }
        }
        Some(pool) if !spot && !review.entitlement.may_ask_for(pool) => Fault::NotAMember {
            pool: pool.id.clone(),
            namespace: review.namespace.to_owned(),
        },
        Some(pool) => return Some(pool),
    };
    review.faults.push(fault);
    None
}
