//! Warnings about workloads that are admitted, but will not do what their authors mean.

use std::collections::BTreeSet;

use super::{Warning, review::Review, steering::is_cheap};
use crate::{
    api::keys::{
        AFFINITY_LABEL, CLOSED_TAINT, GANG_LABEL, GANG_SIZE_LABEL, POOL_LABEL, PRIORITY_LABEL,
        SPOT_LABEL,
    },
    model::Template,
    policy::pods::tolerations,
};

impl Review<'_> {
    pub(super) fn advise_on_labels(&mut self, kind: &str, template: &Template) {
        for key in [
            SPOT_LABEL,
            POOL_LABEL,
            AFFINITY_LABEL,
            PRIORITY_LABEL,
            GANG_LABEL,
            GANG_SIZE_LABEL,
        ] {
            let Some(value) = template.outer_labels.get(key) else {
                continue;
            };
            let is_moot = key == SPOT_LABEL && (value != "true" || self.spec.has_spot_class());
            if is_moot || self.manifest.label(key).is_some() {
                continue;
            }
            self.warnings.extend(match kind {
                "DaemonSet" => (key == SPOT_LABEL).then_some(Warning::SpotLabelOnDaemonSet),
                _ => Some(Warning::LabelOutsideTemplate {
                    key,
                    kind: kind.to_owned(),
                }),
            });
        }
    }

    /// For requests that count for nothing where they are.
    pub(super) fn advise_on_requests(&mut self) {
        if self.manifest.metadata.annotations.spot.is_some() && !self.entitlement.is_spot() {
            self.warnings.push(Warning::SpotAnnotation);
        }
        let rules = &self.world.rules;
        if let Some(label) = rules.pool_asked_by(self.namespace)
            && rules.group_pool(self.namespace).is_none()
            && !self.entitlement.is_spot()
        {
            self.warnings.push(Warning::GroupNotJoined {
                namespace: self.namespace.to_owned(),
                label: label.to_owned(),
            });
        }
    }

    /// A DaemonSet's pods get no tolerations from Condo, and its controller skips a node in silence.
    pub(super) fn advise_on_skipped_pools(&mut self) {
        let (world, rules, constraint) =
            (self.world, &self.world.rules, self.spec.node_constraint());
        if !is_cheap(&constraint) {
            return;
        }
        let group = rules
            .group_pool(self.namespace)
            .filter(|pool| pool.namespace != self.namespace);
        let skipped = (rules.pools_in(self.namespace).iter().chain(group)).find_map(|pool| {
            let mut allowed = (world.held_by(&pool.holder()))
                .filter(|node| node.is_assumed || constraint.allows(&node.name, &node.labels));
            let managed = world.managed_node(&allowed.next()?.name, self.now)?;
            let repelling: BTreeSet<_> = (managed.taints.iter())
                .filter(|taint| taint.repels(self.spec.tolerations()))
                .map(|taint| &taint.key)
                .collect();
            let needed = tolerations::for_owner(pool).filter(|toleration| {
                repelling.contains(&toleration.key) || toleration.key == CLOSED_TAINT
            });
            (!repelling.is_empty()).then(|| Warning::DaemonSetSkipsPool {
                pool: pool.id.clone(),
                tolerations: needed.collect(),
            })
        });
        self.warnings.extend(skipped);
    }
}
