//! Required anti-affinity over a zone keeps the pods that it is about off every node there. From a
//! shared node, where no owner can preempt it, one pod could so close another group's whole pool.

use std::collections::BTreeSet;

use super::{
    Fault, Mutation, Warning,
    review::Review,
    size::{MAX_POOL_MENTIONS, Oversize},
};
use crate::model::{NAMESPACE_LABEL, Operator, Requirement, Selector};

impl<'a> Review<'a> {
    /// The namespaces whose pods can be owners on nodes where this pod is none.
    fn other_groups(&self) -> BTreeSet<&'a str> {
        let (world, rules) = (self.world, &self.world.rules);
        (rules.pools())
            .filter(|pool| !rules.is_member(pool, self.namespace))
            .filter(|pool| world.held_by(&pool.holder()).next().is_some())
            .flat_map(|pool| rules.members_of(pool).chain([&*pool.namespace]))
            .collect()
    }

    /// A selector is narrowed, since its author most likely means other pods. A DaemonSet cannot be changed.
    pub(super) fn spare_other_groups(&mut self, can_change: bool) {
        let terms = self.spec.required_anti_affinity().iter().enumerate();
        let terms: Vec<_> = terms
            .filter(|(_, term)| term.reaches_other_groups(self.namespace))
            .collect();
        if terms.is_empty() {
            return;
        }
        let (rules, others) = (&self.world.rules, self.other_groups());
        if terms.len() * others.len() > MAX_POOL_MENTIONS {
            return self.faults.push(Fault::Oversize(Oversize::Repulsion));
        }
        for (index, term) in terms {
            let selects = |name: &&str| {
                (term.namespace_selector.as_ref())
                    .zip(rules.namespaces.labels(name))
                    .is_some_and(|(selector, labels)| selector.matches(labels))
            };
            let selected: Vec<_> = others.iter().copied().filter(selects).collect();
            let mut listed = term.namespaces.iter().map(String::as_str);
            let unavoidable = (listed.find(|name| others.contains(name)))
                .or(selected.first().copied().filter(|_| !can_change));
            let topology_key = term.topology_key.clone();
            if let Some(namespace) = unavoidable {
                self.faults.push(Fault::RepelsGroup {
                    topology_key,
                    namespace: namespace.to_owned(),
                    is_of_agent: !can_change,
                });
            } else if let Some(Selector(written)) = &term.namespace_selector
                && !selected.is_empty()
            {
                let enforced = !rules.settings.only_warns();
                let spared = Requirement {
                    operator: Operator::NotIn,
                    ..Requirement::one_of(NAMESPACE_LABEL, selected)
                };
                if enforced {
                    let selector = [&written[..], &[spared]].concat();
                    self.mutate(Mutation::SpareGroups { index, selector });
                }
                self.warnings.push(Warning::GroupsSpared {
                    topology_key,
                    enforced,
                });
            }
        }
    }
}
