//! Pod affinity and anti-affinity, gathered once by topology domain so that each node is a look-up.

use std::collections::{BTreeMap, HashMap};

use super::{
    obstacle::{Obstacle, Preference, SoftRule},
    spread::Skew,
};
use crate::{
    index::Snapshot,
    model::{NAMESPACE_LABEL, Node, Pod, PodAffinityTerm, Scheduling, Selector},
};

/// The pods that one rule counts, by the value of its topology label on their nodes.
struct Domains<'a> {
    topology_key: &'a str,
    pods: HashMap<&'a str, Vec<&'a Pod>>,
}

impl<'a> Domains<'a> {
    fn new(topology_key: &'a str) -> Self {
        Self {
            topology_key,
            pods: HashMap::new(),
        }
    }

    fn add(&mut self, snapshot: &'a Snapshot, pod: &'a Pod) {
        let node = pod.node.as_ref().and_then(|name| snapshot.nodes.get(name));
        if let Some(domain) = node.and_then(|node| node.label(self.topology_key)) {
            self.pods.entry(domain).or_default().push(pod);
        }
    }

    fn near(&self, node: &Node) -> &[&'a Pod] {
        let pods = (node.label(self.topology_key)).and_then(|domain| self.pods.get(domain));
        pods.map_or(&[], Vec::as_slice)
    }
}

/// How the bound pods bear on where one pod can go.
#[derive(Default)]
pub struct Neighbours<'a> {
    attracting: Vec<Domains<'a>>,
    /// The first of a group of pods that attract each other may go anywhere.
    is_first: bool,
    repelling: Vec<(Obstacle, Domains<'a>)>,
    skews: Vec<Skew<'a>>,
    preferred: Vec<(SoftRule, Domains<'a>)>,
}

fn selects(selector: Option<&Selector>, pod: &Pod) -> bool {
    selector.is_some_and(|selector| selector.matches_by(|key| pod.labels.get(key)))
}

/// Whether a term of `author` is about `other`.
pub fn is_about(snapshot: &Snapshot, term: &PodAffinityTerm, author: &Pod, other: &Pod) -> bool {
    let namespace = &*other.key.namespace;
    let by_labels = |selector: &Selector| match snapshot.rules.namespaces.labels(namespace) {
        Some(labels) => selector.matches(labels),
        // Every namespace has this label, even one that the user may not read.
        None => selector.matches_by(|key| (key == NAMESPACE_LABEL).then_some(namespace)),
    };
    let in_scope = match (&*term.namespaces, &term.namespace_selector) {
        ([], None) => author.key.namespace == other.key.namespace,
        (names, selector) => {
            names.iter().any(|name| name == namespace) || selector.as_ref().is_some_and(by_labels)
        }
    };
    in_scope && selects(term.label_selector.as_ref(), other)
}

/// Whether required anti-affinity keeps two pods from being on these two nodes.
pub fn repel_each_other(snapshot: &Snapshot, one: (&Pod, &Node), other: (&Pod, &Node)) -> bool {
    [(one, other), (other, one)]
        .into_iter()
        .any(|((author, here), (subject, there))| {
            author.spec.anti_affinity.iter().any(|term| {
                here.label(&term.topology_key)
                    .is_some_and(|domain| there.label(&term.topology_key) == Some(domain))
                    && is_about(snapshot, term, author, subject)
            })
        })
}

/// The pods other than `pod` that pass a test.
fn gather<'a>(
    snapshot: &'a Snapshot,
    pod: &Pod,
    topology_key: &'a str,
    counts: impl Fn(&Pod) -> bool,
) -> Domains<'a> {
    let mut domains = Domains::new(topology_key);
    for other in snapshot.pods.all() {
        if other.uid != pod.uid && counts(other) {
            domains.add(snapshot, other);
        }
    }
    domains
}

fn repelling<'a>(snapshot: &'a Snapshot, pod: &'a Pod) -> Vec<(Obstacle, Domains<'a>)> {
    let avoided = pod.spec.anti_affinity.iter().map(|term| {
        let topology_key = term.topology_key.clone();
        let counts = |other: &Pod| is_about(snapshot, term, pod, other);
        let domains = gather(snapshot, pod, &term.topology_key, counts);
        (Obstacle::AntiAffinity { topology_key }, domains)
    });
    let mut objectors = BTreeMap::new();
    for other in snapshot
        .pods
        .repelling()
        .filter(|other| other.uid != pod.uid)
    {
        for term in &other.spec.anti_affinity {
            if is_about(snapshot, term, other, pod) {
                let key = &term.topology_key;
                let domains = objectors.entry(key).or_insert_with(|| Domains::new(key));
                domains.add(snapshot, other);
            }
        }
    }
    let objecting = objectors.into_iter().map(|(key, domains)| {
        let topology_key = key.clone();
        (Obstacle::Repelled { topology_key }, domains)
    });
    avoided.chain(objecting).collect()
}

fn preferred<'a>(
    snapshot: &'a Snapshot,
    pod: &Pod,
    scheduling: &'a Scheduling,
) -> Vec<(SoftRule, Domains<'a>)> {
    let attracting = (scheduling.pod_affinity.preferred.iter().flatten()).map(|soft| {
        (
            SoftRule::Affinity {
                weight: soft.weight,
            },
            &soft.pod_affinity_term,
        )
    });
    let repelling = (scheduling.preferred_anti_affinity.iter()).map(|soft| {
        (
            SoftRule::AntiAffinity {
                weight: soft.weight,
            },
            &soft.pod_affinity_term,
        )
    });
    let affinities = attracting.chain(repelling).map(|(rule, term)| {
        let counts = |other: &Pod| is_about(snapshot, term, pod, other);
        (rule, gather(snapshot, pod, &term.topology_key, counts))
    });
    let spreading = (scheduling.spread.iter())
        .filter(|constraint| constraint.when_unsatisfiable == "ScheduleAnyway")
        .map(|constraint| {
            let counts = |other: &Pod| {
                other.key.namespace == pod.key.namespace
                    && selects(constraint.label_selector.as_ref(), other)
            };
            (
                SoftRule::Spread,
                gather(snapshot, pod, &constraint.topology_key, counts),
            )
        });
    affinities.chain(spreading).collect()
}

impl<'a> Neighbours<'a> {
    pub fn new(snapshot: &'a Snapshot, pod: &'a Pod) -> Self {
        let soft = pod
            .scheduling
            .as_ref()
            .map(|scheduling| preferred(snapshot, pod, scheduling));
        Self {
            preferred: soft.unwrap_or_default(),
            ..Self::required(snapshot, pod)
        }
    }

    /// Without the preferences, each of which takes a look at every pod.
    pub fn required(snapshot: &'a Snapshot, pod: &'a Pod) -> Self {
        let Some(scheduling) = &pod.scheduling else {
            return Self::default();
        };
        Self {
            repelling: repelling(snapshot, pod),
            skews: Skew::all(snapshot, pod, scheduling),
            ..Self::attracting(snapshot, pod)
        }
    }

    /// With only its required affinity.
    pub fn attracting(snapshot: &'a Snapshot, pod: &'a Pod) -> Self {
        let Some(scheduling) = &pod.scheduling else {
            return Self::default();
        };
        // The scheduler counts a pod towards affinity only if it matches every term.
        let wanted = &scheduling.pod_affinity.required;
        let attracts = |other: &Pod| {
            wanted
                .iter()
                .all(|term| is_about(snapshot, term, pod, other))
        };
        let attracting: Vec<_> = (wanted.iter())
            .map(|term| gather(snapshot, pod, &term.topology_key, attracts))
            .collect();
        Self {
            is_first: attracts(pod) && attracting.iter().all(|domains| domains.pods.is_empty()),
            attracting,
            ..Self::default()
        }
    }

    /// The affinities and hard spread constraints that the pod would break on a node.
    pub fn unmet_affinity(&self, node: &Node) -> impl Iterator<Item = Obstacle> {
        let is_met = |domains: &Domains<'_>| {
            !domains.near(node).is_empty()
                || (self.is_first && node.label(domains.topology_key).is_some())
        };
        let skewed = self.skews.iter().filter(move |skew| !skew.allows(node));
        (self.attracting.iter())
            .filter(move |domains| !is_met(domains))
            .map(|domains| Obstacle::PodAffinity {
                topology_key: domains.topology_key.to_owned(),
            })
            .chain(skewed.map(|skew| Obstacle::Spread {
                topology_key: skew.constraint.topology_key.clone(),
            }))
    }

    /// Whether a hard spread constraint would count this pod, once it is bound.
    pub fn spreads_with(&self, other: &Pod) -> bool {
        self.skews.iter().any(|skew| skew.counts(other))
    }

    /// The anti-affinity rules that the pod would break on a node, and the pods that it would break them with.
    pub fn conflicts(&self, node: &Node) -> (Vec<Obstacle>, Vec<&'a Pod>) {
        let (mut obstacles, mut rivals) = (Vec::new(), Vec::new());
        for (obstacle, domains) in &self.repelling {
            let near = domains.near(node);
            if !near.is_empty() && obstacles.last() != Some(obstacle) {
                obstacles.push(obstacle.clone());
            }
            rivals.extend(near);
        }
        (obstacles, rivals)
    }

    pub fn preferences(&self, node: &Node) -> impl Iterator<Item = Preference> {
        self.preferred.iter().filter_map(|(rule, domains)| {
            let count = domains.near(node).len();
            (count > 0).then(|| Preference::Neighbours {
                rule: *rule,
                count,
                topology_key: domains.topology_key.to_owned(),
            })
        })
    }
}
