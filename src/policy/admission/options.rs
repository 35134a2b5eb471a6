use std::sync::Arc;

use super::{Fault, Warning, review::Review, warning::NoTier};
use crate::{
    api::{
        Affinity, SpotPolicy, Tier,
        keys::{AFFINITY_LABEL, POOL_LABEL, PRIORITY_LABEL, SPOT_LABEL},
    },
    model::Pool,
};

/// What a pod asks for by its labels, or its Namespace for it. A label that is at fault counts as absent.
pub struct PodOptions<'a> {
    pub spot: bool,
    /// Whether it has the affinity `borrow`, which makes it a spot pod too.
    pub borrows: bool,
    pub pool: Option<&'a Arc<Pool>>,
    pub affinity: Option<Affinity>,
    pub tier: Option<Tier>,
}

impl<'a> PodOptions<'a> {
    /// Only with `inherits` do its Namespace's labels count.
    pub(super) fn read(review: &mut Review<'a>, inherits: bool) -> Self {
        let (switch, switches) = ([("true", true), ("false", false)], "\"true\" or \"false\"");
        let wishes = [
            ("required", Wish::Affinity(Affinity::Required)),
            ("overflow", Wish::Affinity(Affinity::Overflow)),
            ("preferred", Wish::Affinity(Affinity::Preferred)),
            ("none", Wish::Affinity(Affinity::None)),
            ("borrow", Wish::Borrow),
        ];
        let affinities = "required, overflow, preferred, none or borrow";
        let own_spot = choice(review, SPOT_LABEL, &switch, switches);
        let own_wish = choice(review, AFFINITY_LABEL, &wishes, affinities);
        let (mut spot, mut wish) = (own_spot, own_wish);
        if inherits {
            // A pod that says whether it is spot has answered what `borrow` would.
            let is_open = |wish: &Wish| *wish != Wish::Borrow || own_spot.is_none();
            spot = spot.or_else(|| inherited(review, SPOT_LABEL, &switch, switches));
            wish = wish
                .or_else(|| inherited(review, AFFINITY_LABEL, &wishes, affinities).filter(is_open));
        }
        // With `nodeName` there is no place left to choose.
        let borrows = wish == Some(Wish::Borrow) && review.spec.node_name.is_empty();
        let spot = spot == Some(true) || borrows;
        let is_guest = (spot || review.entitlement.is_spot()) && !borrows;
        Self {
            spot,
            borrows,
            affinity: match wish {
                Some(Wish::Affinity(affinity)) => Some(affinity),
                Some(Wish::Borrow) | None => None,
            },
            pool: pool(review, is_guest),
            tier: tier(review),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Wish {
    Affinity(Affinity),
    Borrow,
}

/// A pod's author cannot mend their Namespace's label, so a bad one only draws a warning.
fn inherited<T: Copy>(
    review: &mut Review<'_>,
    key: &'static str,
    choices: &[(&str, T)],
    expected: &'static str,
) -> Option<T> {
    let value = review.world.rules.namespaces.label(review.namespace, key)?;
    let chosen = choices.iter().find(|(spelling, _)| *spelling == value);
    review
        .warnings
        .extend(chosen.is_none().then(|| Warning::BadNamespaceLabel {
            key,
            value: value.to_owned(),
            expected,
        }));
    chosen.map(|(_, meaning)| *meaning)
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
