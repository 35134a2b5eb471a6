//! Watches the cluster and notes every broken promise. It shares no code with `policy`.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::{StreamExt, stream};
use kube_runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::lab::*;

/// A pod with this label has to outlive the run.
pub const STAYS: &str = "stays";
/// The run itself deletes a pod with this label.
pub const ENDS: &str = "ends";
/// The run changes this annotation whenever it removes one of Condo's taints itself.
pub const DRIFT: &str = "drift";
/// A node with this label is granted all the time.
pub const GRANTED: &str = "always-granted";
/// A node with this label belongs to the pool that is its value, through every prune and registration.
pub const HELD_BY: &str = "held-by";
/// A pod with this label is a stranger's, and must never get a node.
pub const INTRUDER: &str = "intruder";
/// A pod with this label is on a pool that allows it no more than the default priority.
pub const LIMITED: &str = "limited";
/// No pool in the run gives less.
pub const LEAST_NOTICE: i64 = 2;

#[derive(Default)]
pub struct Findings {
    pub violations: BTreeSet<String>,
    pub evictions: usize,
    pub reclaimed: usize,
    last_seen: HashMap<Value, Value>,
    /// By gang, the pods that have been given a node by the queue.
    nominated: HashMap<Value, BTreeSet<String>>,
}

pub struct Checker {
    pub findings: Arc<Mutex<Findings>>,
    _watch: JoinSet<()>,
}

impl Checker {
    pub fn watch(cluster: &Cluster) -> Self {
        let findings: Arc<Mutex<Findings>> = Arc::default();
        let mut events = stream::select(
            cluster.client().watch(PODS.all()),
            cluster.client().watch(NODES.all()),
        );
        let (shared, mut watch) = (findings.clone(), JoinSet::new());
        let (listed, lists) = std::sync::mpsc::channel();
        let follow = async move {
            while let Some(event) = events.next().await {
                match event {
                    Some(
                        Event::Apply(ref raw) | Event::InitApply(ref raw) | Event::Delete(ref raw),
                    ) => {
                        let is_change = !matches!(event, Some(Event::InitApply(_)));
                        shared
                            .lock()
                            .see(serde_json::from_str(raw.json()).unwrap(), is_change);
                    }
                    Some(Event::InitDone) => drop(listed.send(())),
                    _ => {}
                }
            }
        };
        watch.spawn_on(follow, RUNTIME.handle());
        assert_eq!(lists.iter().take(2).count(), 2);
        Self {
            findings,
            _watch: watch,
        }
    }
}

fn deadline(pod: &Value) -> Option<(Timestamp, Timestamp)> {
    let given = text(&condition(pod, NOTICE)?["lastTransitionTime"])
        .parse()
        .unwrap();
    Some((
        given,
        text(&pod["metadata"]["annotations"][EVICT_AT])
            .parse()
            .unwrap(),
    ))
}

impl Findings {
    fn see(&mut self, new: Value, is_change: bool) {
        if let Some(old) = self.last_seen.remove(&new["metadata"]["uid"]) {
            let name = text(&new["metadata"]["name"]);
            let broken = if new["spec"]["containers"].is_array() {
                self.judge_pod(&old, &new)
            } else {
                judge_node(&old, &new)
            };
            if !broken.is_empty() {
                // The object is gone by the end of the run, and with it the evidence.
                eprintln!("{} {broken:?}: {new}", Timestamp::now());
            }
            self.violations.extend(
                broken
                    .into_iter()
                    .map(|promise| format!("{promise}: {name}")),
            );
        }
        let name = text(&new["metadata"]["name"]);
        self.violations
            .extend(judge_admission(&new).map(|promise| format!("{promise}: {name}")));
        let labels = &new["metadata"]["labels"];
        if let Ok(size) = text(&labels[GANG_SIZE]).parse::<usize>() {
            let nominated = self
                .nominated
                .entry(labels["kubecondo.io/gang"].clone())
                .or_default();
            nominated.extend(condition(&new, "kubecondo.io/Released").map(|_| name.to_owned()));
            // A new list shows a gang's pods in any order, so only a change is judged.
            if is_change && !is_queued(&new) && nominated.len() < size {
                self.violations
                    .insert(format!("a gang's pod started without the rest: {name}"));
            }
        }
        if labels[HELD_BY].is_string()
            && labels[POOL_LABEL].is_string()
            && labels[HELD_BY] != labels[POOL_LABEL]
        {
            self.violations.insert(format!(
                "a node changed hands: {}",
                text(&new["metadata"]["name"])
            ));
        }
        self.last_seen.insert(new["metadata"]["uid"].clone(), new);
    }

    fn judge_pod(&mut self, old: &Value, new: &Value) -> Vec<&'static str> {
        let mut broken = Vec::new();
        if let (Some((was_given, was)), Some((given, is))) = (deadline(old), deadline(new))
            && was_given == given
            && is < was
        {
            broken.push("a deadline was brought forward");
        }
        if new["metadata"]["labels"][STAYS].is_string()
            && deadline(new).is_some()
            && new["metadata"]["labels"][HELD_BY].is_string()
        {
            broken.push("a pod got notice for a prune");
        }
        if old["metadata"]["deletionTimestamp"].is_null()
            && new["metadata"]["deletionTimestamp"].is_string()
            && new["metadata"]["labels"][ENDS].is_null()
            && !is_surplus(new)
        {
            self.evictions += 1;
            let makes_room = ["room", "line-0", "line-1"].contains(&text(&new["spec"]["nodeName"]))
                && condition(new, NOTICE).is_some_and(|notice| notice["reason"] == "Reclaimed");
            self.reclaimed += usize::from(makes_room);
            let was_fair = deadline(new).is_some_and(|(given, at)| {
                Timestamp::now() >= at && (makes_room || at >= given + seconds(LEAST_NOTICE))
            });
            // These guests are not queued, so one can slip into a released owner's room.
            let is_preempted = new["spec"]["priorityClassName"] == "spot-low-priority"
                && text(&new["spec"]["nodeName"]).starts_with("line-")
                && condition(new, "DisruptionTarget")
                    .is_some_and(|mark| mark["reason"] == "PreemptionByScheduler");
            if new["metadata"]["labels"][STAYS].is_string() {
                broken.push("a pod that should stay was evicted");
            } else if !was_fair && !is_preempted {
                broken.push("a pod left before its deadline");
            }
        }
        broken
    }
}

/// While its cache lags, a ReplicaSet makes too many pods, and then deletes those that have no node. Condo marks a pod before it deletes one.
fn is_surplus(pod: &Value) -> bool {
    pod["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet"
        && pod["spec"]["nodeName"].is_null()
        && condition(pod, "DisruptionTarget").is_none()
}

/// What must be true of a pod from its first version on, in an outage too.
fn judge_admission(pod: &Value) -> impl Iterator<Item = &'static str> {
    let (labels, spec) = (&pod["metadata"]["labels"], &pod["spec"]);
    let (is_guest, is_bound) = (
        spec["priorityClassName"] == "spot-low-priority",
        spec["nodeName"].is_string(),
    );
    let rules = [
        (
            labels[INTRUDER].is_string() && is_bound,
            "a stranger got onto a granted node",
        ),
        (
            labels[LIMITED].is_string() && is_bound && spec["priority"].as_i64() > Some(0),
            "a pod outranks its limit",
        ),
        (
            labels["kubecondo.io/spot"] == "true" && !is_guest,
            "a pod with the spot label is no guest",
        ),
        (
            is_guest && pod.to_string().len() > 550_000,
            "a guest is too large to remove",
        ),
    ];
    rules
        .into_iter()
        .filter_map(|(is_broken, promise)| is_broken.then_some(promise))
}

fn judge_node(old: &Value, new: &Value) -> Vec<&'static str> {
    let mut broken = Vec::new();
    let is_shut = |node: &Value| {
        taints(node)
            .iter()
            .any(|taint| taint.starts_with(POOL_TAINT) && taint.ends_with(":NoSchedule"))
    };
    let drift = |node: &Value| node["metadata"]["annotations"][DRIFT].clone();
    if new["metadata"]["labels"][GRANTED].is_string()
        && is_shut(old)
        && !is_shut(new)
        && drift(old) == drift(new)
    {
        broken.push("a granted node was opened");
    }
    let foreign = |node: &Value| {
        let labels = node["metadata"]["labels"]
            .as_object()
            .unwrap()
            .keys()
            .cloned();
        taints(node)
            .into_iter()
            .chain(labels)
            .filter(|mark| mark.starts_with("foreign"))
            .collect::<BTreeSet<_>>()
    };
    if !foreign(old).is_subset(&foreign(new)) {
        broken.push("a foreign mark was lost");
    }
    broken
}
