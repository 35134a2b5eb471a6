//! What a spot pod gets.

use std::sync::Arc;

use super::{
    Fault, Mutation, Warning,
    review::Review,
    size::{MAX_GUEST_BYTES, Oversize},
    steering::is_cheap,
};
use crate::{
    api::keys::SPOT_PRIORITY_CLASS,
    model::{Pool, Toleration},
    policy::{
        placement::Misfit,
        pods::{spot, tolerations},
    },
};

impl Review<'_> {
    /// `home` are the pools on which it is an owner, and which are never closed to it.
    pub(super) fn check_spot(&mut self, home: &[&Arc<Pool>]) {
        let is_owners = |toleration: &&Toleration| {
            home.iter()
                .any(|pool| tolerations::for_owner(pool).any(|own| own == **toleration))
        };
        let others: Vec<_> = self
            .spec
            .tolerations()
            .iter()
            .filter(|one| !is_owners(one))
            .cloned()
            .collect();
        let faults = spot::faults(
            &self.world.rules,
            self.namespace,
            &others,
            self.spec.required_anti_affinity(),
        );
        self.faults.extend(faults.map(Fault::Spot));
        if self.manifest.bytes > MAX_GUEST_BYTES {
            self.faults.push(Fault::Oversize(Oversize::Guest));
        }
    }

    pub(super) fn make_spot(&mut self) {
        let names_class = self.spec.priority_class_name == SPOT_PRIORITY_CLASS;
        if self.spec.is_in_pod_group() && !names_class {
            self.faults.push(Fault::SpotLabelInPodGroup);
        }
        if let Some(class) = self.chosen_class().filter(|_| !self.spec.has_spot_class()) {
            self.warnings
                .push(Warning::PriorityClassReplaced(class.to_owned()));
        }
        self.mutate(Mutation::SetPriorityClass(SPOT_PRIORITY_CLASS.to_owned()));
        self.tolerate([tolerations::for_spot()]);
        self.cap_grace();
    }

    /// Keeps it off the pools that lend only to other namespaces.
    pub(super) fn avoid_restricted_pools(&mut self, home: &[&Arc<Pool>]) {
        let world = self.world;
        let refusing =
            (world.rules.pools()).filter(|pool| world.refuses_borrower(pool, self.namespace));
        let mut pools: Vec<_> = refusing.map(|pool| pool.id.clone()).collect();
        pools.retain(|id| home.iter().all(|pool| pool.id != *id));
        pools.sort();
        if !pools.is_empty() && self.spec.node_name.is_empty() {
            self.mutate(Mutation::AvoidPools(pools));
        }
    }

    /// Taints are left out, since most of them pass.
    pub(super) fn warn_if_no_node_fits(&mut self) {
        let (world, spec, constraint) = (self.world, self.spec, self.spec.node_constraint());
        let is_told = self
            .warnings
            .iter()
            .any(|warning| matches!(warning, Warning::NeverFits { .. }));
        if is_told
            || !spec.node_name.is_empty()
            || !is_cheap(&constraint)
            || world.nodes.values().any(|node| node.is_assumed)
        {
            return;
        }
        let requests = spec.requests();
        let needed = (world.devices).least_needed(self.namespace, &requests, &spec.resource_claims);
        let misfit = Misfit::find(
            world,
            world.nodes.values().map(AsRef::as_ref),
            &constraint,
            &needed,
            |_| false,
        );
        self.warnings.extend(
            misfit
                .filter(|misfit| *misfit != Misfit::NoNodes)
                .map(Warning::FitsNowhere),
        );
    }

    pub(super) fn warn_of_uncut_grace(&mut self) {
        let cap = i64::from(self.world.rules.settings.max_grace_period_seconds);
        let seconds = self.spec.grace_seconds();
        if seconds > cap {
            self.warnings.push(Warning::GraceTooLong { seconds, cap });
        }
    }

    /// An owner waits out its victim's whole grace period, and no later delete shortens it.
    fn cap_grace(&mut self) {
        let cap = i64::from(self.world.rules.settings.max_grace_period_seconds);
        let spec = self.spec;
        let mut periods = vec![(
            "terminationGracePeriodSeconds".to_owned(),
            Some(spec.grace_seconds()),
        )];
        for (list, containers) in [
            ("containers", &spec.containers),
            ("initContainers", &spec.init_containers),
        ] {
            for (index, container) in containers.iter().enumerate() {
                let fields = [
                    (
                        "livenessProbe/terminationGracePeriodSeconds",
                        container.liveness_probe.termination_grace_period_seconds,
                    ),
                    (
                        "startupProbe/terminationGracePeriodSeconds",
                        container.startup_probe.termination_grace_period_seconds,
                    ),
                    (
                        "lifecycle/preStop/sleep/seconds",
                        container.lifecycle.pre_stop.sleep.seconds,
                    ),
                ];
                let set = fields.into_iter().filter(|(_, seconds)| seconds.is_some());
                periods.extend(
                    set.map(|(field, seconds)| (format!("{list}/{index}/{field}"), seconds)),
                );
            }
        }
        for (path, seconds) in periods {
            if let Some(seconds) = seconds.filter(|seconds| *seconds > cap) {
                let field = path.replace('/', ".");
                self.warnings.push(Warning::GraceCut {
                    field,
                    seconds,
                    cap,
                });
                self.mutate(Mutation::CapGrace { path, seconds: cap });
            }
        }
    }
}
