//! Puts the objects that were read from files into a world.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::input::Document;
use crate::{
    advice::{assume, preview::Proposal},
    index::{Kind, Watched},
    model::{Grant, NAME, ObjectKey, Pool, PoolId, Rule, Settings},
    policy::World,
};

/// Adds the files' grants, pools, nodes and the like. A pool or grant that cannot be used is an error.
pub fn overlay<'a>(
    world: &mut World,
    documents: impl IntoIterator<Item = &'a Document>,
) -> anyhow::Result<()> {
    let now = Timestamp::now();
    for document in documents {
        let Some(kind) = Kind::named(document.kind()) else {
            continue;
        };
        if kind == Kind::POOL {
            world.put(usable(document, pool(world, document)?)?, now);
        } else if kind == Kind::GRANT {
            world.put(usable(document, grant(world, document)?)?, now);
        } else if let Some(value) = other_object(world, kind, document) {
            let change = kind.decode(&value.to_string());
            world.apply(change.map_err(|error| document.invalid(&error))?, now);
        }
    }
    assume::classes(world, now);
    Ok(())
}

/// The JSON of a document that is part of the cluster's set-up. Pods are not: they are what is judged.
fn other_object(world: &World, kind: Kind, document: &Document) -> Option<Value> {
    let mut value = document.value.clone();
    if kind == Kind::DAEMON_SET {
        // Applying the file edits the DaemonSet of that name, whose pods stay its own.
        let old = (world.daemon_sets).get(&ObjectKey::new(document.namespace(), document.name()));
        value["metadata"]["uid"] = json!(old.map_or("", |old| &old.uid));
    }
    let is_settings = document.name() == NAME && value["data"][Settings::FILE].is_string();
    (kind != Kind::POD && (kind != Kind::SETTINGS || is_settings)).then_some(value)
}

pub fn pool(world: &World, document: &Document) -> anyhow::Result<Rule<Pool>> {
    let id = PoolId::new(document.namespace(), document.name());
    rule(
        document,
        world.rules.pool(id.as_str()).map(|old| old.created),
    )
}

pub fn grant(world: &World, document: &Document) -> anyhow::Result<Rule<Grant>> {
    rule(
        document,
        world.rules.grant(document.name()).map(|old| old.created),
    )
}

/// Applying a file edits the pool or grant of that name, which keeps its age.
fn rule<T: Watched>(document: &Document, created: Option<Timestamp>) -> anyhow::Result<T> {
    let mut value = document.value.clone();
    value["metadata"]["creationTimestamp"] = json!(created.filter(|time| *time != Timestamp::MAX));
    value["spec"] = value.get("spec").cloned().unwrap_or(json!({}));
    T::decode(&value.to_string()).map_err(|error| document.invalid(&error))
}

pub fn usable<Spec>(document: &Document, rule: Rule<Spec>) -> anyhow::Result<Rule<Spec>> {
    match &rule.meta.error {
        Some(error) => Err(document.invalid(error)),
        None => Ok(rule),
    }
}

pub fn proposal(document: &Document, by_admin: bool) -> Proposal<'_> {
    Proposal {
        kind: document.kind(),
        object: &document.value,
        by_admin,
    }
}
