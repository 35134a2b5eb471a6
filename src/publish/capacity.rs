//! What a guest could get now, and each group's share.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{
    maintenance::maintenance_of,
    usage::{take_bytes, thousandths},
    vacancy::{Promised, Vacancy, is_for_guests_to_tolerate, own_taints},
};
use crate::{
    accounting::{offered, sum_of},
    api::{Amounts, Offer, Share, SiteSettings, Supply},
    model::{Holder, Node, gpu},
    policy::{
        World,
        placement::{cards_on, model_label},
        queue::{borrowed_by_group, share_of},
        whole_second,
    },
};

/// Stands for a pool's id on nodes that are in no grant.
pub const SHARED: &str = "shared";
/// A kubelet can invent models, resources and taints.
const MAX_MODELS: usize = 16;
const MAX_NAMES: usize = 12;
const MAX_OFFERS_BYTES: usize = 600 << 10;
const MAX_BORROWING_BYTES: usize = 50 << 10;
const MAX_SHARES_BYTES: usize = 400 << 10;

/// One for each holder and model, and for each model of the shared nodes.
pub fn offers(world: &World, now: Timestamp) -> Vec<Offer> {
    let (holders, promised) = (world.holders(), Promised::new(world));
    (holders.iter().map(Some).chain([None]))
        .flat_map(|holder| offers_of(world, &promised, holder, now))
        .collect()
}

fn offers_of(
    world: &World,
    promised: &Promised<'_>,
    holder: Option<&Holder>,
    now: Timestamp,
) -> Vec<Offer> {
    let nodes: Vec<&Node> = match holder {
        Some(holder) => world.held_by(holder).map(AsRef::as_ref).collect(),
        None => (world.nodes.values().map(AsRef::as_ref))
            .filter(|node| {
                !node.is_control_plane() && world.assignment(&node.name).holder().is_none()
            })
            .collect(),
    };
    let mut by_model = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        let model = offered(world, node)
            .into_iter()
            .find_map(|amount| amount.model);
        let model = model.unwrap_or_default();
        if by_model.len() < MAX_MODELS || by_model.contains_key(&model) {
            by_model.entry(model).or_default().push(node);
        }
    }
    let availability = (holder.and_then(|holder| world.rules.pool(holder.as_str())))
        .map(|pool| world.spot_availability(pool, now));
    let open = !availability.is_some_and(|availability| availability.is_closed());
    let of_pool = availability.and_then(|availability| availability.until());
    let offers = by_model.into_iter().map(|(model, nodes)| {
        let offer = offer_of(world, promised, &model, &nodes, now);
        Offer {
            pool: holder.map_or(SHARED, Holder::as_str).to_owned(),
            open,
            until: (offer.until.clone().filter(|_| open))
                .or(of_pool.map(|time| Time(whole_second(time)))),
            ..offer
        }
    });
    offers.collect()
}

fn add(supply: &mut Supply, allocatable: f64, free: f64) {
    supply.allocatable = thousandths(supply.allocatable + allocatable);
    supply.free = thousandths(supply.free + free);
    supply.most_on_one_node = supply.most_on_one_node.max(thousandths(free));
}

/// All that its nodes say of an offer.
fn offer_of(
    world: &World,
    promised: &Promised<'_>,
    model: &str,
    nodes: &[&Node],
    now: Timestamp,
) -> Offer {
    let (mut taints, mut cards) = (BTreeSet::new(), Supply::default());
    let mut offer = Offer {
        model: model.to_owned(),
        nodes: nodes.len(),
        maintenance: maintenance_of(world, nodes, now),
        ..Offer::default()
    };
    for node in nodes {
        if let Some((key, _)) = model_label(world, node).filter(|(_, value)| *value == model) {
            offer.model_label.get_or_insert_with(|| key.to_owned());
        }
        let managed = world.managed_node(&node.name, now);
        let vacancy = Vacancy::of(world, promised, node, managed.as_ref());
        if let Some(managed) = &managed {
            offer.restricted |= managed.effective.is_restricted();
            let max_run = managed.effective.max_run().map(|length| length.as_secs());
            offer.max_run_seconds = offer.max_run_seconds.into_iter().chain(max_run).min();
            // A node can have reservations and maintenance of its own.
            let closing = managed.next_check().filter(|_| vacancy.is_some());
            let closing = closing.map(|time| Time(whole_second(time)));
            offer.until = offer.until.take().into_iter().chain(closing).min();
        }
        let vacancy = vacancy.unwrap_or_default();
        let tolerable =
            own_taints(node).filter(|taint| is_for_guests_to_tolerate(managed.as_ref(), taint));
        taints.extend(tolerable.map(ToString::to_string));
        let amounts = offered(world, node);
        for resource in amounts.iter().map(|amount| &*amount.resource).unique() {
            let amount = sum_of(&amounts, resource).as_f64();
            if offer.resources.len() < MAX_NAMES || offer.resources.contains_key(resource) {
                let supply = offer.resources.entry(resource.to_owned()).or_default();
                add(supply, amount, vacancy.free.get(resource).as_f64());
            }
        }
        add(
            &mut cards,
            cards_on(world, node).iter().map(|cards| cards.count).sum(),
            vacancy.cards,
        );
    }
    let units = offer.resources.iter().filter(|(name, _)| gpu::is_any(name));
    let is_plain = units
        .exactly_one()
        .is_ok_and(|(name, supply)| gpu::is_whole(name) && *supply == cards);
    Offer {
        cards: (!is_plain && cards.allocatable > 0.0).then_some(cards),
        required_tolerations: taints.into_iter().take(MAX_NAMES).collect(),
        ..offer
    }
}

/// Leaves out those with the fewest free GPUs, until the rest fit in one object.
pub fn shorten(offers: &mut Vec<Offer>) {
    let free_gpus = |offer: &Offer| {
        let gpus = offer.resources.iter().filter(|(name, _)| gpu::is_any(name));
        gpus.fold(0.0, |sum, (_, supply)| sum + supply.free)
    };
    offers.sort_by(|a, b| free_gpus(b).total_cmp(&free_gpus(a)));
    *offers = take_bytes(MAX_OFFERS_BYTES, offers.drain(..));
    offers.sort_by(|a, b| (&a.pool, &a.model).cmp(&(&b.pool, &b.model)));
}

/// For the groups that have pools, since it is shown beside those.
pub fn borrowing(world: &World) -> BTreeMap<String, Amounts> {
    let groups = (borrowed_by_group(world).into_iter())
        .filter(|(group, amounts)| !amounts.is_empty() && !world.rules.pools_in(group).is_empty());
    let rounded = groups.map(|(group, amounts)| {
        let amounts = amounts
            .into_iter()
            .map(|(name, amount)| (name, thousandths(amount)));
        (group.to_owned(), amounts.collect())
    });
    take_bytes(MAX_BORROWING_BYTES, rounded)
        .into_iter()
        .collect()
}

/// For the groups that have `offered`, and then for those that borrow.
pub fn shares(world: &World, offered: BTreeMap<String, Amounts>) -> BTreeMap<String, Share> {
    if !world.rules.settings.earned_spot.enabled {
        return BTreeMap::new();
    }
    let used = borrowed_by_group(world);
    let others = used.keys().filter(|group| !offered.contains_key(**group));
    let others = others
        .map(|group| ((*group).to_owned(), Amounts::new()))
        .collect_vec();
    let share = |(group, lent): (String, Amounts)| {
        let mut share = share_of(world, Some(&lent));
        let mut used = used.get(&*group).cloned().unwrap_or_default();
        for name in used.keys() {
            share.entry(name.clone()).or_default();
        }
        for (name, amount) in &mut share {
            *amount = thousandths(*amount);
            used.entry(name.clone()).or_default();
        }
        (group, Share { lent, share, used })
    };
    let shares = offered.into_iter().chain(others).map(share);
    take_bytes(MAX_SHARES_BYTES, shares).into_iter().collect()
}

pub fn site_settings(world: &World) -> SiteSettings {
    let settings = &world.rules.settings;
    SiteSettings {
        max_grace_period_seconds: settings.max_grace_period_seconds,
        owner_classes: settings.owner_classes.enabled,
        earned_spot: settings.earned_spot.enabled,
        base: share_of(world, None),
        days: settings.earned_spot.days,
        weights: settings.earned_spot.weights.clone(),
    }
}
