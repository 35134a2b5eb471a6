//! Where a guest could start now.

use std::{borrow::Cow, collections::BTreeMap};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;

use crate::{
    api::{CapacityReportSpec, Offer, Share, Supply},
    model::{gpu, text},
    publish::capacity::SHARED,
};

#[derive(Clone, Debug, Default)]
pub struct OfferFilter {
    /// On one node.
    pub gpus: u32,
    /// Words of the model's name, in any case.
    pub model: String,
}

#[derive(Serialize)]
pub struct Free<'a> {
    /// Those with the most free GPUs first.
    pub offers: Vec<&'a Offer>,
    /// `None` unless earned priority is on.
    pub share: Option<GroupShare>,
    pub changed: Option<&'a Time>,
}

#[derive(Serialize)]
pub struct GroupShare {
    pub group: String,
    #[serde(flatten)]
    pub amounts: Share,
}

/// Each resource that a guest could ask an offer's GPUs by. Whole cards come first among those with any free.
pub fn gpus_of(offer: &Offer) -> Vec<(&str, Supply)> {
    let gpus = offer.resources.iter().filter(|(name, _)| gpu::is_any(name));
    let mut gpus: Vec<_> = gpus.map(|(name, supply)| (&**name, *supply)).collect();
    gpus.sort_by_key(|(name, supply)| (supply.free <= 0.0, !gpu::is_whole(name)));
    gpus
}

pub fn cards_of(offer: &Offer) -> Option<Supply> {
    offer.cards.or_else(|| Some(gpus_of(offer).first()?.1))
}

/// What a resource of an offer stands for, unless that is whole cards.
pub fn part_name<'a>(offer: &Offer, resource: &'a str) -> Option<&'a str> {
    let is_only = gpus_of(offer).len() == 1;
    match resource.rsplit('/').next() {
        name if !gpu::is_whole(resource) => name,
        _ => (is_only
            && offer
                .cards
                .is_some_and(|cards| cards.allocatable < offer.resources[resource].allocatable))
        .then_some("parts of cards"),
    }
}

pub fn cores_of(offer: &Offer) -> Supply {
    offer.resources.get("cpu").copied().unwrap_or_default()
}

impl OfferFilter {
    fn matches(&self, offer: &Offer) -> bool {
        (self.gpus == 0 || !self.gpus_of(offer).is_empty())
            && gpu::is_meant(&offer.model, &self.model)
    }

    /// Those of an offer's GPUs of which one node has enough.
    pub fn gpus_of<'a>(&self, offer: &'a Offer) -> Vec<(&'a str, Supply)> {
        let mut gpus = gpus_of(offer);
        gpus.retain(|(_, supply)| supply.most_on_one_node >= self.gpus.into());
        gpus
    }
}

pub fn offers<'a>(report: &'a CapacityReportSpec, filter: &OfferFilter) -> Vec<&'a Offer> {
    let mut offers: Vec<_> = report
        .offers
        .iter()
        .filter(|offer| filter.matches(offer))
        .collect();
    let gpus = |offer| cards_of(offer).map_or(-1.0, |cards| cards.free);
    offers.sort_by(|a, b| {
        (gpus(b).total_cmp(&gpus(a))).then(cores_of(b).free.total_cmp(&cores_of(a).free))
    });
    offers
}

/// The cards of each model, summed over the offers.
pub fn by_model(report: &CapacityReportSpec) -> BTreeMap<Cow<'_, str>, Supply> {
    let mut models = BTreeMap::<_, Supply>::new();
    for offer in &report.offers {
        if let Some(supply) = cards_of(offer) {
            let sum = models.entry(gpu::model_name(&offer.model)).or_default();
            sum.allocatable += supply.allocatable;
            sum.free += supply.free;
            sum.most_on_one_node = sum.most_on_one_node.max(supply.most_on_one_node);
        }
    }
    models
}

/// A group that the report does not list has the base.
pub fn group_share(report: &CapacityReportSpec, group: &str) -> Option<GroupShare> {
    let base = &report.settings.base;
    let mut amounts = (report.shares.get(group).cloned()).unwrap_or_else(|| Share {
        share: base.clone(),
        ..Share::default()
    });
    for name in base.keys() {
        amounts.lent.entry(name.clone()).or_default();
        amounts.used.entry(name.clone()).or_default();
    }
    (report.settings.earned_spot).then(|| GroupShare {
        group: group.to_owned(),
        amounts,
    })
}

/// How long a guest that starts now may stay, unless it is preempted.
pub fn stay(offer: &Offer, now: Timestamp) -> String {
    let until =
        (offer.until.as_ref()).map(|time| time.0.duration_since(now).max(SignedDuration::ZERO));
    let limit = offer.max_run_seconds.map(SignedDuration::from_secs);
    match (offer.open, until) {
        (false, Some(wait)) => format!("opens in {}", text::duration(wait)),
        (false, None) => "closed".to_owned(),
        (true, _) => {
            (until.into_iter().chain(limit).min()).map_or("no limit".to_owned(), text::duration)
        }
    }
}

/// `None` for shared nodes, where nobody counts them.
pub fn preemptions(offer: &Offer) -> Option<u32> {
    (offer.pool != SHARED).then_some(offer.preemptions_this_week)
}
