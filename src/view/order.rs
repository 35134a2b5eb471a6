//! The Job for a search of the offers. It asks for what was searched for, whether or not that is free.

use itertools::Itertools;

use super::{
    free::{OfferFilter, gpus_of, part_name},
    job::{Devices, Job, Nodes, Standing},
};
use crate::{
    api::{CapacityReportSpec, Offer, keys::UNCLAIMED},
    model::gpu,
    publish::capacity::SHARED,
};

/// One row of the offers. The report may no longer have it.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub pool: &'a str,
    pub model: &'a str,
    /// Empty for no GPUs.
    pub resource: &'a str,
}

impl Choice<'_> {
    fn is(self, offer: &Offer) -> bool {
        offer.pool == self.pool && offer.model == self.model
    }
}

pub struct Order {
    pub job: Job,
    pub would_wait: bool,
    /// Whether a model was asked for that neither a label nor a device attribute can select.
    pub has_loose_model: bool,
}

/// The resource to ask for, and the offers that have it. Without a choice, parts of cards are only for a site that has nothing else.
fn candidates<'a>(
    report: &'a CapacityReportSpec,
    wanted: &OfferFilter,
    choice: Option<Choice<'a>>,
) -> (Option<&'a str>, Vec<&'a Offer>) {
    if let Some(choice) = choice {
        let resource = Some(choice.resource).filter(|name| !name.is_empty());
        return (
            resource,
            report
                .offers
                .iter()
                .filter(|offer| choice.is(offer))
                .collect(),
        );
    }
    let meant = (report.offers.iter()).filter(|offer| gpu::is_meant(&offer.model, &wanted.model));
    let ways = (meant.clone())
        .flat_map(|offer| {
            gpus_of(offer)
                .into_iter()
                .map(move |(name, supply)| (offer, name, supply))
        })
        .min_set_by_key(|(offer, name, _)| part_name(offer, name).is_some());
    match ways
        .iter()
        .max_by(|a, b| a.2.most_on_one_node.total_cmp(&b.2.most_on_one_node))
    {
        Some(&(_, best, _)) => {
            let alike = ways.iter().filter(|(_, name, _)| *name == best);
            (Some(best), alike.map(|(offer, ..)| *offer).collect())
        }
        None => (
            (wanted.gpus > 0).then_some(gpu::USUAL_RESOURCE),
            meant.collect(),
        ),
    }
}

/// The key and value of a taint that is written as `key=value:Effect`.
fn tolerated(taint: &str) -> (String, Option<String>) {
    let pair = taint.split(':').next().unwrap_or_default();
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    (key.to_owned(), Some(value.to_owned()))
}

impl Order {
    /// `None` if the site has no such model.
    pub fn new(
        report: &CapacityReportSpec,
        wanted: &OfferFilter,
        choice: Option<Choice<'_>>,
    ) -> Option<Self> {
        let (count, (resource, suitable)) =
            (wanted.gpus.max(1), candidates(report, wanted, choice));
        let has_room = |offer: &&Offer| {
            let (name, least) = resource.map_or(("cpu", 1), |name| (name, count));
            (offer.resources.get(name))
                .is_some_and(|supply| supply.most_on_one_node >= least.into())
        };
        let mut models = match choice {
            Some(choice) => vec![choice.model.to_owned()],
            None if wanted.model.is_empty() => Vec::new(),
            None if suitable.is_empty() => return None,
            None => suitable
                .iter()
                .map(|offer| offer.model.clone())
                .unique()
                .collect(),
        };
        let has_model = models.iter().any(|model| !model.is_empty());
        models.retain(|model| !["", gpu::UNKNOWN_MODEL].contains(&&**model));
        let class = resource.filter(|name| !name.contains('/'));
        let has_gone = suitable.is_empty() && class.is_none();
        let alike =
            (report.offers.iter()).filter(|offer| has_gone && models.contains(&offer.model));
        let label = (suitable.iter().copied().chain(alike))
            .find_map(|offer| offer.model_label.as_deref())
            .or(has_gone.then_some(gpu::MODEL_LABELS[0]))
            .filter(|_| !models.is_empty());
        let taints = suitable
            .iter()
            .flat_map(|offer| &offer.required_tolerations);
        let has_loose_model = has_model && (models.is_empty() || label.or(class).is_none());
        let job = Job {
            image: "busybox:1.37".to_owned(),
            command: ["sleep", "600"].map(str::to_owned).into(),
            standing: Standing::Spot,
            gpus: (resource.filter(|_| class.is_none())).map(|name| (name.to_owned(), count)),
            devices: class.map(|class| Devices {
                class: class.to_owned(),
                count,
                models: if label.is_none() {
                    models.clone()
                } else {
                    Vec::new()
                },
            }),
            nodes: match choice.map(|choice| choice.pool) {
                None => Nodes::Any,
                Some(SHARED) => Nodes::Shared,
                Some(UNCLAIMED) => Nodes::Unclaimed,
                Some(pool) => Nodes::Pool(pool.to_owned()),
            },
            models: label.map(|label| (label.to_owned(), models)),
            tolerated: taints.map(|taint| tolerated(taint)).unique().collect(),
            grace_seconds: report.settings.max_grace_period_seconds,
            ..Job::default()
        };
        Some(Self {
            job,
            would_wait: !suitable.iter().any(has_room),
            has_loose_model,
        })
    }
}
