//! Says at the start what is missing, instead of failing piecemeal later.

use std::time::Duration;

use anyhow::{anyhow, bail};
use futures::future::try_join_all;
use http::StatusCode;
use itertools::Itertools;
use tracing::warn;

use super::{Arguments, registration::SECRET};
use crate::{
    cluster::{
        Client, NAME, Raw, Result, Target,
        resource::{
            ACCESS_REVIEWS, CAPACITY_REPORTS, CONFIG_MAPS, CUSTOM_RESOURCES, DAEMON_SETS,
            DEPARTURE_REPORTS, EVENTS, GRANTS, LEASES, MUTATING_WEBHOOKS, NODES, PODS, POOLS,
            PRIORITY_CLASSES, QUEUE_REPORTS, QUOTAS, SECRETS, USAGE_REPORTS, USER_REPORTS,
            VALIDATING_WEBHOOKS,
        },
    },
    index::{Kind, Watched},
    model::Settings,
    policy::ManagedClass,
};

const REMEDY: &str =
    "install or upgrade the Helm chart, and run the operator under its ServiceAccount";

/// Waits for the API server, however long it takes: after a power cut it may start last.
pub async fn check(client: &Client, arguments: &Arguments) -> anyhow::Result<()> {
    loop {
        match find_missing(client, arguments).await {
            Ok(missing) if missing.is_empty() => return Ok(()),
            Ok(missing) => bail!("cannot start without {}; {REMEDY}", missing.join(", ")),
            Err(error) if error.is(StatusCode::UNAUTHORIZED) => {
                return Err(anyhow!("{error}; check the credentials"));
            }
            Err(error) => warn!(%error, "waiting for the API server"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn find_missing(client: &Client, arguments: &Arguments) -> Result<Vec<String>> {
    let mut missing = Vec::new();
    for resource in CUSTOM_RESOURCES {
        if !client.serves(resource).await? {
            let name = format!("{}.{}", resource.plural, resource.group);
            missing.push(format!("the CustomResourceDefinition {name}"));
        }
    }
    let rights = rights(arguments);
    let questions = (rights.iter())
        .map(|(verbs, target)| try_join_all(verbs.iter().map(|verb| client.may(verb, *target))));
    let answers = try_join_all(questions).await?;
    for ((verbs, target), allowed) in rights.iter().zip(answers) {
        let denied = verbs.iter().zip(allowed).filter(|(_, allowed)| !allowed);
        let denied = denied.map(|(verb, _)| verb).join("/");
        missing.extend((!denied.is_empty()).then(|| format!("the right to {denied} {target}")));
    }
    if missing.is_empty() {
        let target = Kind::SETTINGS.target(&arguments.namespace);
        // Defaults would not do: they could make bystanders of pods in the admin's system namespaces.
        let stored = client.get::<Raw>(target).await?;
        match stored.map(|raw| Settings::decode(raw.json())) {
            Some(Ok(_)) => {}
            Some(Err(error)) => missing.push(format!("valid settings in {target} ({error})")),
            None => missing.push(format!(
                "the ConfigMap {NAME} in namespace {}",
                arguments.namespace
            )),
        }
    }
    Ok(missing)
}

/// The verbs that the operator needs, and on what.
fn rights(arguments: &Arguments) -> Vec<(Vec<&'static str>, Target<'_>)> {
    let home = &arguments.namespace;
    let secret = if arguments.external_certificates {
        "list watch"
    } else {
        "list watch create patch"
    };
    let beyond_watching = [
        ("patch", POOLS.all().subresource("status")),
        ("patch", GRANTS.all().subresource("status")),
        ("get patch", NODES.all()),
        ("get patch delete", PODS.all()),
        ("patch", PODS.all().subresource("status")),
        ("create", PODS.all().subresource("eviction")),
        ("get", DAEMON_SETS.all()),
        ("get list create update delete", USAGE_REPORTS.all()),
        ("get list create update delete", DEPARTURE_REPORTS.all()),
        ("get list create update delete", USER_REPORTS.all()),
        ("get create update", CAPACITY_REPORTS.all()),
        ("list create patch delete", QUEUE_REPORTS.all()),
        ("create patch delete", QUOTAS.all()),
        ("create", EVENTS.all()),
        ("create", ACCESS_REVIEWS.all()),
        ("create", PRIORITY_CLASSES.all()),
        ("patch", MUTATING_WEBHOOKS.named(NAME)),
        ("list watch patch", VALIDATING_WEBHOOKS.named(NAME)),
        ("get", CONFIG_MAPS.at(home, NAME)),
        (secret, SECRETS.at(home, SECRET)),
        ("create", LEASES.within(home)),
        ("get update", LEASES.at(home, NAME)),
    ];
    let mut rights = Vec::from(
        beyond_watching.map(|(verbs, target)| (verbs.split(' ').collect::<Vec<_>>(), target)),
    );
    rights.extend(
        ManagedClass::ALL.map(|class| (vec!["delete"], PRIORITY_CLASSES.named(class.name()))),
    );
    for watched in Kind::ALL.iter().map(|kind| kind.target(home)) {
        match rights
            .iter_mut()
            .find(|(_, target)| target.to_string() == watched.to_string())
        {
            Some((verbs, _)) => {
                verbs.extend(["list", "watch"]);
                verbs.sort_by_key(|verb| !["get", "list", "watch"].contains(verb));
            }
            None => rights.push((vec!["list", "watch"], watched)),
        }
    }
    rights
}
