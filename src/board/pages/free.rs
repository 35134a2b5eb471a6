//! Where a guest could start now, and a manifest for it.

use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::json;

use super::{
    Page, Query,
    query::link,
    words::{number, pool_link},
};
use crate::{
    api::{CapacityReportSpec, Offer, keys::UNCLAIMED},
    model::{
        gpu::{self, UNKNOWN_MODEL},
        text::list,
    },
    publish::capacity::SHARED,
    view::{
        free::{OfferFilter, by_model, cores_of, gpus_of, offers, preemptions, stay},
        job::{Job, Standing},
    },
};

const OFFERS_SHOWN: usize = 25;

pub fn free(
    report: &CapacityReportSpec,
    query: &Query,
    namespace: Option<&str>,
    has_sample_data: bool,
    now: Timestamp,
) -> Page {
    let wanted = OfferFilter {
        gpus: query.get("gpus").parse().unwrap_or_default(),
        model: query.get("model").to_owned(),
    };
    let offers = offers(report, &wanted);
    let mut shown = offers.clone();
    if query.get("all").is_empty() {
        shown.truncate(OFFERS_SHOWN);
    }
    let chosen = (offers.iter().copied())
        .find(|offer| offer.pool == query.get("pool") && offer.model == query.get("with"));
    let filter = [("gpus", query.get("gpus")), ("model", query.get("model"))];
    let body = html! {
        p.soft { "Idle machines that anybody can borrow as a guest, until their owners need them." }
        div #models data-live {
            @if has_sample_data { p.alert { strong { "Sample data. " } "The counts of preempted guests come from a made-up history." } }
            (models(report))
        }
        h2 { "Where" }
        form action="./" {
            label { "GPUs on one node" input type="number" name="gpus" min="0" value=(query.get("gpus")) placeholder="any"; }
            label { "Model" input name="model" value=(wanted.model) placeholder="any"; }
            button { "Find" }
        }
        div #offers data-live {
            @if report.offers.is_empty() {
                p.card { "There is nothing to borrow yet. Nodes appear here once they have joined the cluster." }
            } @else if offers.is_empty() {
                p.card { "Nothing like that is free now. " a href="./" { "Show everything" } }
            } @else {
                (table(&shown, &filter, now))
                @if shown.len() < offers.len() {
                    p { a href=(link("./", &[filter[0], filter[1], ("all", "1")])) { "Show all " (offers.len()) } }
                }
            }
        }
        div #start data-live {
            h2 { "Start a job" @if let Some(offer) = chosen { " on " (offer.pool) } }
            p {
                "Save this as " code { "job.yaml" } ", put in your image and command, and run " code { "kubectl create -f job.yaml" } ". "
                "A guest that is preempted gets SIGTERM, and at most " (report.settings.max_grace_period_seconds) " s to save its work. This Job then starts again."
            }
            button type="button" data-copy="manifest" { "Copy the manifest" }
            pre #manifest .scroll tabindex="0" { (manifest(chosen, offers.first().copied(), wanted.gpus, namespace, report.settings.max_grace_period_seconds)) }
        }
    };
    Page::new("Free now", report.changed.as_ref().map(|time| time.0), body)
}

fn models(report: &CapacityReportSpec) -> Markup {
    let mut models = Vec::from_iter(by_model(report));
    models.sort_by(|(_, a), (_, b)| b.free.total_cmp(&a.free));
    html! {
        ul.cards.narrow {
            @for (model, gpus) in models.iter().take(OFFERS_SHOWN) {
                li.card {
                    p { span.figure.free[gpus.free > 0.0] { (number(gpus.free)) } " of " (number(gpus.allocatable)) " free" }
                    h3 { a href=(link("./", &[("model", model)])) { (if *model == UNKNOWN_MODEL { "Unknown model" } else { &**model }) } }
                    p.soft.small { @if gpus.free > 0.0 { "Up to " (number(gpus.most_on_one_node)) " on one node" } @else { "None can be borrowed now" } }
                }
            }
        }
    }
}

fn table(offers: &[&Offer], filter: &[(&str, &str); 2], now: Timestamp) -> Markup {
    html! {
        div.scroll { table.stack {
            thead { tr {
                th { "Pool" } th { "Model" } th.number { "Free GPUs" } th.number { "On one node" } th.number { "Free cores" }
                th { "Longest stay" } th.number { "Guests preempted" } th { span.unseen { "Manifest" } }
            } }
            tbody { @for offer in offers {
                @let gpus = gpus_of(offer).first().copied();
                tr {
                    th scope="row" {
                        (pool_link(&offer.pool))
                        @if offer.restricted { div.soft.small { "Lends only to some namespaces" } }
                        @if !offer.required_tolerations.is_empty() { div.soft.small { "Tolerate " (list(&offer.required_tolerations)) } }
                    }
                    td.whole.model {
                        @if offer.model.is_empty() { span.soft { "No GPUs" } } @else { (offer.model) }
                        @if let Some((name, _)) = gpus.filter(|(name, _)| !gpu::is_whole(name)) { div.soft.small { "as " (name) } }
                    }
                    td.number data-label="Free GPUs" { @if let Some((_, gpus)) = gpus { strong { (number(gpus.free)) } span.soft { " of " (number(gpus.allocatable)) } } }
                    td.number data-label="On one node" { @if let Some((_, gpus)) = gpus { (number(gpus.most_on_one_node)) } }
                    td.number data-label="Free cores" { (number(cores_of(offer).free.floor())) }
                    td data-label="Longest stay" { (stay(offer, now)) }
                    td.number data-label="Preempted" { @if let Some(guests) = preemptions(offer) { (guests) span.soft { " in 7 days" } } }
                    td { @if offer.open {
                        a href={ (link("./", &[filter[0], filter[1], ("pool", &offer.pool), ("with", &offer.model)])) "#start" } { "Use" span.unseen { " " (offer.pool) } }
                    } }
                }
            } }
        } }
    }
}

fn manifest(
    chosen: Option<&Offer>,
    best: Option<&Offer>,
    gpus: u32,
    namespace: Option<&str>,
    grace_seconds: u32,
) -> String {
    let pool = chosen.filter(|offer| ![SHARED, UNCLAIMED].contains(&&*offer.pool));
    let keys = (chosen.iter().flat_map(|offer| &offer.required_tolerations))
        .filter_map(|taint| taint.split(['=', ':']).next());
    let resource = chosen
        .or(best)
        .and_then(|offer| gpus_of(offer).first().copied())
        .map(|(name, _)| name.to_owned());
    let job = Job {
        namespace: namespace.map(str::to_owned),
        image: "busybox:1.37".to_owned(),
        command: ["sleep", "600"].map(str::to_owned).into(),
        standing: Standing::Spot,
        gpus: resource
            .clone()
            .filter(|name| name.contains('/'))
            .map(|name| (name, gpus.max(1))),
        pool: pool.map(|offer| offer.pool.clone()),
        models: chosen
            .and_then(|offer| Some((offer.model_label.clone()?, vec![offer.model.clone()]))),
        tolerated_keys: keys.map(str::to_owned).collect(),
        grace_seconds,
        ..Job::default()
    };
    // As a JSON string, other people's text cannot end the comment.
    let hint = resource.filter(|name| !name.contains('/')).map(|class| {
        format!(
            "# For a GPU, add a claim for the DeviceClass {}.\n",
            json!(class)
        )
    });
    hint.unwrap_or_default() + &serde_saphyr::to_string(&job.manifest()).unwrap_or_default()
}
