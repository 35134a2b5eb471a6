//! The soft rules that raise or lower a node's score for one pod.

use ahash::HashMap;

use super::{
    Preference, Simulation, SoftRule,
    neighbours::{is_about, within_reach},
};
use crate::{
    api::Effect,
    index::Snapshot,
    model::{Node, Pod, first_match},
};

/// The most that one of the scheduler's soft rules weighs.
const FULL_WEIGHT: i64 = 100;
/// A spread constraint with this `maxSkew` is always met.
pub const NO_SKEW_LIMIT: usize = 1_000_000;

pub struct Preferences<'a> {
    pod: &'a Pod,
    /// For each rule about other pods: its topology label, and how many pods it counts in each domain.
    rules: Vec<(SoftRule, &'a str, HashMap<&'a str, usize>)>,
}

impl<'a> Preferences<'a> {
    /// The pods that the simulation has promised a node count as being there.
    pub fn new(snapshot: &'a Snapshot, pod: &'a Pod, simulation: &Simulation<'a>) -> Self {
        let mut rules = Vec::new();
        let mut add = |rule, key: &'a str, counts: &dyn Fn(&Pod) -> bool| {
            let mut domains = HashMap::default();
            let others = within_reach(snapshot, pod).chain(simulation.promised());
            let counted = others.filter(|(other, _)| counts(other));
            for domain in counted.filter_map(|(_, node)| node.label(key)) {
                *domains.entry(domain).or_default() += 1;
            }
            rules.push((rule, key, domains));
        };
        if let Some(scheduling) = &pod.scheduling {
            let attracting = (scheduling.pod_affinity.preferred.iter().flatten())
                .map(|soft| (SoftRule::Affinity(soft.weight), &soft.pod_affinity_term));
            let repelling = (scheduling.preferred_anti_affinity.iter())
                .map(|soft| (SoftRule::AntiAffinity(soft.weight), &soft.pod_affinity_term));
            for (rule, term) in attracting.chain(repelling) {
                add(rule, &term.topology_key, &|other| {
                    is_about(snapshot, term, pod, other)
                });
            }
            let spread = scheduling.spread.iter();
            for soft in spread.filter(|one| {
                one.when_unsatisfiable == "ScheduleAnyway" && one.max_skew < NO_SKEW_LIMIT
            }) {
                add(SoftRule::Spread, &soft.topology_key, &|other| {
                    other.key.namespace == pod.key.namespace
                        && other.is_selected_by(soft.label_selector.as_ref())
                });
            }
        }
        Self { pod, rules }
    }

    /// How much the pod would like the node. Only the order of nodes means anything.
    pub fn score(&self, node: &Node) -> i64 {
        let weigh = |preference: Preference| match preference {
            Preference::NodeAffinity { weight, .. } => weight.into(),
            Preference::Taint(_) => -FULL_WEIGHT,
            Preference::Neighbours { rule, count, .. } => {
                i64::try_from(count).unwrap_or_default()
                    * match rule {
                        SoftRule::Affinity(weight) => weight.into(),
                        SoftRule::AntiAffinity(weight) => -i64::from(weight),
                        SoftRule::Spread => -FULL_WEIGHT / 10,
                    }
            }
        };
        self.on(node).into_iter().map(weigh).sum()
    }

    pub fn on(&self, node: &Node) -> Vec<Preference> {
        let met = self
            .pod
            .scheduling()
            .preferred_nodes
            .iter()
            .filter(|preferred| preferred.preference.matches(&node.name, &node.labels))
            .map(|preferred| Preference::NodeAffinity {
                weight: preferred.weight,
                term: preferred.preference.clone(),
            });
        let discouraging = node.taints.iter().filter(|taint| {
            taint.effect == Effect::PreferNoSchedule
                && first_match(&self.pod.spec.tolerations, taint).is_none()
        });
        let neighbours = self.rules.iter().filter_map(|(rule, key, domains)| {
            Some(Preference::Neighbours {
                rule: *rule,
                count: *domains.get(node.label(key)?)?,
                topology_key: (*key).to_owned(),
            })
        });
        met.chain(discouraging.cloned().map(Preference::Taint))
            .chain(neighbours)
            .collect()
    }
}
