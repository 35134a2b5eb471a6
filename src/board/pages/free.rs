//! Where a guest could start now, and a manifest for it.

use itertools::Itertools;
use jiff::Timestamp;
use maud::{Markup, html};

use super::{
    Page, Query,
    query::link,
    words::{more, number, pool_link, time},
};
use crate::{
    api::{CapacityReportSpec, Offer, Supply},
    model::{gpu::UNKNOWN_MODEL, text::list},
    view::{
        free::{OfferFilter, by_model, cores_of, offers, part_name, preemptions, stay},
        job::Job,
        order::{Choice, Order},
        overview::describe,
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
    let most = if query.get("all").is_empty() {
        OFFERS_SHOWN
    } else {
        usize::MAX
    };
    let choice = Some(query.get("pool"))
        .filter(|pool| !pool.is_empty())
        .map(|pool| Choice {
            pool,
            model: query.get("with"),
            resource: query.get("as"),
        });
    let order = Order::new(report, &wanted, choice);
    let filter = [("gpus", query.get("gpus")), ("model", query.get("model"))];
    let all = link("./", &[filter[0], filter[1], ("all", "1")]);
    let body = html! {
        p.soft { "Idle machines that anybody can borrow as a guest, until their owners need them." }
        div #models data-live {
            @if has_sample_data { p.alert { strong { "Sample data. " } "The counts of preempted guests come from a made-up history." } }
            (models(report, query.get("gpus"), (most, &all)))
        }
        h2 #where { "Where" }
        form action="./#where" {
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
                (table(&offers[..offers.len().min(most)], &wanted, &filter, now))
                (more(offers.len().saturating_sub(most), "offer", &all))
            }
        }
        div #start data-live {
            h2 { "Start a job" @if let Some(choice) = choice { " on " (choice.pool) } }
            @match order {
                Some(order) => (start(order, namespace)),
                None => p.card { "No node has a GPU model like “" (wanted.model) "”. Pick one of those above." },
            }
        }
    };
    Page::new("Free now", report.changed.as_ref().map(|time| time.0), body)
}

fn start(order: Order, namespace: Option<&str>) -> Markup {
    let job = Job {
        namespace: namespace.map(str::to_owned),
        ..order.job
    };
    let documents = job.claim_template().into_iter().chain([job.manifest()]);
    let manifest =
        (documents.filter_map(|object| serde_saphyr::to_string(&object).ok())).join("---\n");
    html! {
        @if order.would_wait { p.alert { "Nothing has room for this Job now, so it would wait." } }
        @if order.has_loose_model { p.alert { "No node label names this model, so the Job cannot ask for it, and may get another." } }
        p {
            "Save this as " code { "job.yaml" } ", put in your image and command, and run " code { "kubectl create -f job.yaml" } ". "
            @if job.devices.is_some() { "If the template for its GPUs exists already, the Job uses that one. " }
            "A guest that is preempted gets SIGTERM, and at most " (job.grace_seconds) " s to save its work. This Job then starts again."
        }
        button type="button" data-copy="manifest" { "Copy the manifest" }
        pre #manifest .scroll tabindex="0" { (manifest) }
    }
}

fn models(report: &CapacityReportSpec, count: &str, (most, all): (usize, &str)) -> Markup {
    let mut models = Vec::from_iter(by_model(report));
    models.sort_by(|(_, a), (_, b)| b.free.total_cmp(&a.free));
    html! {
        ul.cards.narrow {
            @for (model, gpus) in models.iter().take(most) {
                li.card {
                    p { span.figure.free[gpus.free > 0.0] { (number(gpus.free)) } " of " (number(gpus.allocatable)) " free" }
                    h3 { a href={ (link("./", &[("gpus", count), ("model", model)])) "#where" } { (if *model == UNKNOWN_MODEL { "Unknown model" } else { &**model }) } }
                    p.soft.small { @if gpus.free > 0.0 { "Up to " (number(gpus.most_on_one_node)) " on one node" } @else { "None can be borrowed now" } }
                }
            }
        }
        (more(models.len().saturating_sub(most), "model", all))
    }
}

fn table(
    offers: &[&Offer],
    wanted: &OfferFilter,
    filter: &[(&str, &str); 2],
    now: Timestamp,
) -> Markup {
    html! {
        div.scroll { table.stack {
            thead { tr {
                th { "Pool" } th { "Model" } th.number { "Free GPUs" } th.number { "On one node" } th.number { "Free cores" }
                th { "Longest stay" } th.number { "Guests preempted" } th { span.unseen { "Manifest" } }
            } }
            tbody { @for offer in offers {
                @let resources = wanted.gpus_of(offer);
                @if resources.is_empty() { (row(offer, None, filter, now)) }
                @for gpus in resources { (row(offer, Some(gpus), filter, now)) }
            } }
        } }
    }
}

fn row(
    offer: &Offer,
    gpus: Option<(&str, Supply)>,
    filter: &[(&str, &str); 2],
    now: Timestamp,
) -> Markup {
    let resource = gpus.map_or("", |(name, _)| name);
    let choice = [
        filter[0],
        filter[1],
        ("pool", &offer.pool),
        ("with", &offer.model),
        ("as", resource),
    ];
    html! {
        tr {
            th scope="row" {
                (pool_link(&offer.pool))
                @if offer.restricted { div.soft.small { "Lends only to some namespaces" } }
                @if !offer.required_tolerations.is_empty() { div.soft.small { "Tolerate " (list(&offer.required_tolerations)) } }
                @if let Some(window) = offer.maintenance.first() { div.soft.small { "Maintenance: " (describe(window, time)) } }
            }
            td.whole.model {
                @if offer.model.is_empty() { span.soft { "No GPUs" } } @else { (offer.model) }
                @if let Some(name) = gpus.and_then(|(name, _)| part_name(offer, name)) { div.soft.small { "as " (name) } }
            }
            td.number data-label="Free GPUs" { @if let Some((_, gpus)) = gpus { strong { (number(gpus.free)) } span.soft { " of " (number(gpus.allocatable)) } } }
            td.number data-label="On one node" { @if let Some((_, gpus)) = gpus { (number(gpus.most_on_one_node)) } }
            td.number data-label="Free cores" { (number(cores_of(offer).free.floor())) }
            td data-label="Longest stay" { (stay(offer, now)) }
            td.number data-label="Preempted" { @if let Some(guests) = preemptions(offer) { (guests) span.soft { " in 7 days" } } }
            td { @if offer.open { a href={ (link("./", &choice)) "#start" } { "Use" span.unseen { " " (offer.pool) } } } }
        }
    }
}
