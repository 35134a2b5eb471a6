use std::sync::Arc;

use super::{Fault, review::Review};
use crate::{
    api::{
        Affinity, SpotPolicy,
        keys::{AFFINITY_LABEL, POOL_LABEL, SPOT_LABEL},
    },
    model::Pool,
};

/// What a pod asks for by its labels. A label that is at fault counts as absent.
pub struct PodOptions<'a> {
    pub spot: bool,
    pub pool: Option<&'a Arc<Pool>>,
    pub affinity: Option<Affinity>,
}

impl<'a> PodOptions<'a> {
    pub(super) fn read(review: &mut Review<'a>) -> Self {
        let switch = [("true", true), ("false", false)];
        let spot = choice(review, SPOT_LABEL, &switch, "\"true\" or \"false\"") == Some(true);
        let is_spot = spot || review.entitlement.is_spot();
        let strengths = [
            ("required", Affinity::Required),
            ("preferred", Affinity::Preferred),
            ("none", Affinity::None),
        ];
        Self {
            spot,
            affinity: choice(
                review,
                AFFINITY_LABEL,
                &strengths,
                "required, preferred or none",
            ),
            pool: pool(review, is_spot),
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

fn pool<'a>(review: &mut Review<'a>, spot: bool) -> Option<&'a Arc<Pool>> {
    let label = review.manifest.label(POOL_LABEL)?;
    let fault = match review.world.rules.resolve(review.namespace, label) {
        None => Fault::UnknownPool(label.to_owned()),
        Some(pool) if spot && pool.spot == SpotPolicy::Deny => {
            Fault::PoolDeniesSpot(pool.id.clone())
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
