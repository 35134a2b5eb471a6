//! Which namespaces the owner entry selects. Anybody who may make a pool can change that, so it is
//! paced.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    index::{Load, Snapshot},
    model::{NAMESPACE_LABEL, json::items},
};

/// The list changes once in this time in the long run, and a few times in a row after a quiet spell.
const INTERVAL: Duration = Duration::from_secs(1);
const HEADROOM: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Steering {
    /// The selected namespaces, and since when each has had no pool.
    namespaces: BTreeMap<String, Option<Instant>>,
    busy_until: Option<Instant>,
}

impl Steering {
    /// A namespace stays for the release delay after its last pool has gone, or it has become light.
    pub fn requirement(&mut self, snapshot: &Snapshot, now: Instant) -> Value {
        let rules = &snapshot.rules;
        let before: Vec<_> = self.namespaces.keys().cloned().collect();
        let delay = rules.settings.release_delay().unsigned_abs();
        let is_steered = |name: &str| {
            !rules.pools_in(name).is_empty()
                || rules.group_pool(name).is_some()
                || rules.namespaces.has_pod_labels(name)
                || snapshot.load(name) > Load::Light
        };
        let groups = (rules.namespaces.names().map(AsRef::as_ref)).filter(|name| is_steered(name));
        let steered = rules.pools().map(|pool| &*pool.namespace).chain(groups);
        self.namespaces
            .extend(steered.map(|name| (name.to_owned(), None)));
        self.namespaces
            .retain(|name, emptied| is_steered(name) || now - *emptied.get_or_insert(now) < delay);
        if !self.namespaces.keys().eq(&before) {
            self.busy_until = Some(self.busy_until.unwrap_or(now).max(now) + INTERVAL);
        }
        // `In` may not have an empty list. Every namespace has this label, so the other matches none.
        if self.namespaces.is_empty() {
            json!({"key": NAMESPACE_LABEL, "operator": "DoesNotExist"})
        } else {
            json!({"key": NAMESPACE_LABEL, "operator": "In", "values": self.namespaces.keys().collect::<Vec<_>>()})
        }
    }

    /// How long the next change has to wait.
    pub fn pause(&self, now: Instant) -> Duration {
        let busy_until = self.busy_until.unwrap_or(now);
        busy_until.saturating_duration_since(now + HEADROOM)
    }
}

/// The change that gives a selector our requirement. Platforms such as AKS add terms that leave
/// their own namespaces out, and put them back if they are removed, so those stay.
pub fn selector_patch(selector: &Value, ours: &Value) -> Option<Value> {
    let is_exclusion = |term: &&Value| {
        term["operator"] == "NotIn"
            || (term["operator"] == "DoesNotExist" && term["key"] != NAMESPACE_LABEL)
    };
    let terms = items(&selector["matchExpressions"]);
    let (exclusions, others): (Vec<_>, Vec<_>) = terms.partition(is_exclusion);
    (others != [ours] || !selector["matchLabels"].is_null()).then(
        || json!({"matchLabels": null, "matchExpressions": ([vec![ours], exclusions].concat())}),
    )
}
