//! What a guest could get now, and each group's share.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::usage::{take_bytes, thousandths};
use crate::{
    accounting::offered,
    api::{Amounts, Effect, Offer, Share, SiteSettings, keys::POOL_TAINT},
    model::{Holder, Node, NodeState, Taint, gpu},
    policy::{
        EffectivePool, World,
        placement::Simulation,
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
const MAX_SHARES_BYTES: usize = 400 << 10;

/// The offers of one holder, or with `None` those of the shared nodes.
pub fn offers(world: &World, holder: Option<&Holder>, now: Timestamp) -> Vec<Offer> {
    let nodes: Vec<&Node> = match holder {
        Some(holder) => world.held_by(holder).map(AsRef::as_ref).collect(),
        None => (world.nodes.values().map(AsRef::as_ref))
            .filter(|node| {
                !node.is_control_plane() && world.assignment(&node.name).holder().is_none()
            })
            .collect(),
    };
    let availability = (holder.and_then(|holder| world.rules.pool(holder.as_str())))
        .map(|pool| world.spot_availability(pool, now));
    let mut offers: BTreeMap<String, (Offer, BTreeSet<String>)> = BTreeMap::new();
    // A new guest has the lowest priority, so every nomination keeps its room from it.
    let simulation = Simulation::new(world, |_| true);
    for node in nodes {
        let amounts = offered(world, node);
        let model = amounts.iter().find_map(|amount| amount.model.as_deref());
        let model = model.unwrap_or_default();
        if offers.len() >= MAX_MODELS && !offers.contains_key(model) {
            continue;
        }
        let (offer, taints) = offers.entry(model.to_owned()).or_default();
        let effective = world.assignment(&node.name).effective();
        offer.nodes += 1;
        if offer.model_label.is_none() && !model.is_empty() {
            let mut labels = world.rules.settings.usage.model_labels.iter();
            offer.model_label = labels.find(|key| node.label(key) == Some(model)).cloned();
        }
        offer.restricted |= effective.is_some_and(EffectivePool::is_restricted);
        let max_run = effective.and_then(|effective| Some(effective.max_run()?.as_secs()));
        offer.max_run_seconds = offer.max_run_seconds.into_iter().chain(max_run).min();
        let repelling = (node.taints.iter())
            .filter(|taint| taint.effect != Effect::PreferNoSchedule && taint.key != POOL_TAINT);
        let (closing, tolerable): (Vec<&Taint>, Vec<_>) = repelling
            .partition(|taint| taint.key.starts_with("kubecondo.io/") || taint.is_node_condition());
        taints.extend(tolerable.into_iter().map(ToString::to_string));
        let is_open = node.state() == NodeState::Ready && closing.is_empty();
        // A node can have reservations of its own.
        let spot = effective
            .and_then(|pool| pool.spot_availability(&node.name, &world.rules.settings, now));
        let closing =
            (spot.filter(|spot| is_open && !spot.is_closed())).and_then(|spot| spot.until());
        offer.until = (offer.until.take().into_iter())
            .chain(closing.map(|time| Time(whole_second(time))))
            .min();
        for amount in &amounts {
            if offer.resources.len() < MAX_NAMES || offer.resources.contains_key(&*amount.resource)
            {
                let supply = offer.resources.entry(amount.resource.to_string());
                supply.or_default().allocatable += amount.quantity.as_f64();
            }
        }
        if !is_open {
            continue;
        }
        for (resource, free) in simulation.free(node).iter() {
            if let Some(supply) = offer.resources.get_mut(resource) {
                let free = free.as_f64();
                supply.free = thousandths(supply.free + free);
                supply.most_on_one_node = supply.most_on_one_node.max(thousandths(free));
            }
        }
    }
    let open = !availability.is_some_and(|availability| availability.is_closed());
    let finish = |(model, (offer, taints)): (String, (Offer, BTreeSet<String>))| Offer {
        pool: holder.map_or(SHARED, Holder::as_str).to_owned(),
        model,
        open,
        until: offer.until.clone().filter(|_| open).or(availability
            .and_then(|availability| availability.until())
            .map(|time| Time(whole_second(time)))),
        required_tolerations: taints.into_iter().take(MAX_NAMES).collect(),
        ..offer
    };
    offers.into_iter().map(finish).collect()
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
