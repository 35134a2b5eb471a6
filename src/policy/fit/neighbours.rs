//! Pod affinity and anti-affinity, gathered once by topology domain so that each node is a look-up.

use std::collections::{BTreeMap, HashMap};

use super::{Surroundings, Tenant};
use crate::{
    model::{Labels, Node, PodAffinity, PodAffinityTerm, Selector},
    policy::World,
};

/// Pods by the value of one node label.
type Domains<'a> = HashMap<&'a str, Vec<&'a Tenant>>;

struct Rule<'a> {
    topology_key: &'a str,
    domains: Domains<'a>,
    text: String,
}

impl<'a> Rule<'a> {
    fn pods_near(&self, node: &Node) -> &[&'a Tenant] {
        let pods = node
            .label(self.topology_key)
            .and_then(|domain| self.domains.get(domain));
        pods.map_or(&[], Vec::as_slice)
    }
}

pub struct Neighbours<'a> {
    attracting: Vec<Rule<'a>>,
    /// The first of a group of pods that attract each other may go anywhere.
    is_first: bool,
    repelling: Vec<Rule<'a>>,
    preferred: Vec<Rule<'a>>,
}

fn required(affinity: Option<&PodAffinity>) -> &[PodAffinityTerm] {
    affinity.map_or(&[], |own| &own.required)
}

fn selects(selector: Option<&Selector>, labels: &Labels) -> bool {
    selector.is_some_and(|selector| selector.matches(labels))
}

impl Surroundings {
    /// Whether a term of `author` is about `other`.
    fn is_about(&self, term: &PodAffinityTerm, author: &Tenant, other: &Tenant) -> bool {
        let namespace = &*other.key.namespace;
        let by_labels = |selector: &Selector| match self.namespace_labels.get(namespace) {
            Some(labels) => selector.matches(labels),
            None => selector.matches(
                &[(
                    "kubernetes.io/metadata.name".to_owned(),
                    namespace.to_owned(),
                )]
                .into(),
            ),
        };
        let in_scope = match (&*term.namespaces, &term.namespace_selector) {
            ([], None) => author.key.namespace == other.key.namespace,
            (names, selector) => {
                names.iter().any(|name| name == namespace)
                    || selector.as_ref().is_some_and(by_labels)
            }
        };
        in_scope
            && selects(
                term.label_selector.as_ref(),
                &other.manifest.metadata.labels,
            )
    }
}

impl<'a> Neighbours<'a> {
    pub fn new(world: &'a World, around: &'a Surroundings, pod: &'a Tenant) -> Self {
        let others = || around.tenants.iter().filter(|other| other.key != pod.key);
        let domain = |other: &Tenant, key: &str| {
            world.nodes.get(&*other.manifest.spec.node_name)?.label(key)
        };
        let rule = |topology_key: &'a str, text: String, counts: &dyn Fn(&Tenant) -> bool| {
            let mut domains = Domains::new();
            for other in others().filter(|other| counts(other)) {
                if let Some(domain) = domain(other, topology_key) {
                    domains.entry(domain).or_default().push(other);
                }
            }
            Rule {
                topology_key,
                domains,
                text,
            }
        };
        let spec = &pod.manifest.spec;
        // The scheduler counts a pod towards affinity only if it matches every term.
        let wanted = required(spec.pod_affinity());
        let attracts = |other: &Tenant| wanted.iter().all(|term| around.is_about(term, pod, other));
        let attracting: Vec<_> = (wanted.iter().map(|term| &*term.topology_key))
            .map(|key| {
                rule(
                    key,
                    format!("pod affinity: no matching pod shares the node's {key}"),
                    &attracts,
                )
            })
            .collect();
        let mut repelling: Vec<_> = (required(spec.pod_anti_affinity()).iter())
            .map(|term| {
                let text = format!(
                    "pod anti-affinity: a matching pod shares the node's {}",
                    term.topology_key
                );
                rule(&term.topology_key, text, &|other| {
                    around.is_about(term, pod, other)
                })
            })
            .collect();
        let mut objectors: BTreeMap<&str, Domains<'a>> = BTreeMap::new();
        for other in others() {
            let terms = required(other.manifest.spec.pod_anti_affinity()).iter();
            for key in terms
                .filter(|term| around.is_about(term, other, pod))
                .map(|term| &*term.topology_key)
            {
                if let Some(domain) = domain(other, key) {
                    objectors
                        .entry(key)
                        .or_default()
                        .entry(domain)
                        .or_default()
                        .push(other);
                }
            }
        }
        repelling.extend(objectors.into_iter().map(|(topology_key, domains)| Rule {
            topology_key,
            domains,
            text: format!(
                "pod anti-affinity: a pod that shares the node's {topology_key} keeps this one away"
            ),
        }));
        let mut preferred = Vec::new();
        for (effect, affinity) in [
            ("up: pod affinity", spec.pod_affinity()),
            ("down: pod anti-affinity", spec.pod_anti_affinity()),
        ] {
            for own in affinity
                .iter()
                .flat_map(|own| own.preferred.iter().flatten())
            {
                let (term, text) = (
                    &own.pod_affinity_term,
                    format!("{effect} of weight {}", own.weight),
                );
                preferred.push(rule(&term.topology_key, text, &|other| {
                    around.is_about(term, pod, other)
                }));
            }
        }
        let soft = spec
            .topology_spread_constraints
            .iter()
            .flatten()
            .filter(|own| own.when_unsatisfiable == "ScheduleAnyway");
        preferred.extend(soft.map(|own| {
            rule(&own.topology_key, "down: spreading".to_owned(), &|other| {
                other.key.namespace == pod.key.namespace
                    && selects(own.label_selector.as_ref(), &other.manifest.metadata.labels)
            })
        }));
        Self {
            is_first: attracts(pod) && attracting.iter().all(|rule| rule.domains.is_empty()),
            attracting,
            repelling,
            preferred,
        }
    }

    pub fn unmet_affinity(&self, node: &Node) -> impl Iterator<Item = String> {
        let is_met = |rule: &Rule<'_>| {
            !rule.pods_near(node).is_empty()
                || (self.is_first && node.label(rule.topology_key).is_some())
        };
        self.attracting
            .iter()
            .filter(move |rule| !is_met(rule))
            .map(|rule| rule.text.clone())
    }

    /// The pods that anti-affinity sets against this one on a node, each with the rule.
    pub fn conflicts(&self, node: &Node) -> Vec<(&'a Tenant, &str)> {
        let near = self.repelling.iter().flat_map(|rule| {
            rule.pods_near(node)
                .iter()
                .map(|other| (*other, &*rule.text))
        });
        near.collect()
    }

    pub fn preferences(&self, node: &Node) -> impl Iterator<Item = String> {
        self.preferred
            .iter()
            .filter_map(|rule| match rule.pods_near(node).len() {
                0 => None,
                count => Some(format!(
                    "{}, for {count} with the same {}",
                    rule.text, rule.topology_key
                )),
            })
    }
}
