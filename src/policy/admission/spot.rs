//! What a spot pod gets.

use std::sync::Arc;

use super::{
    Fault, Mutation, Warning,
    options::PodOptions,
    review::Review,
    size::{MAX_GUEST_BYTES, Oversize},
};
use crate::{
    api::keys::{EARNED_PRIORITY_CLASS, SPOT_PRIORITY_CLASS},
    index::Devices,
    policy::{
        admission::earned::is_within_share,
        is_earned_class_usable,
        placement::claims_of,
        pods::{spot, tolerations},
    },
};

impl Review<'_> {
    pub(super) fn check_spot(&mut self) {
        let (tolerations, terms) = (self.spec.tolerations(), self.spec.required_anti_affinity());
        let faults = spot::faults(&self.world.rules, self.namespace, tolerations, terms);
        self.faults.extend(faults.map(Fault::Spot));
        if self.manifest.bytes > MAX_GUEST_BYTES {
            self.faults.push(Fault::Oversize(Oversize::Guest));
        }
    }

    pub(super) fn make_spot(&mut self, options: &PodOptions<'_>) {
        let names_class = self.spec.priority_class_name == SPOT_PRIORITY_CLASS;
        if self.spec.is_in_pod_group() && !names_class {
            self.faults.push(Fault::SpotLabelInPodGroup);
        }
        if let Some(class) = self.chosen_class().filter(|_| !self.spec.has_spot_class()) {
            self.warnings
                .push(Warning::PriorityClassReplaced(class.to_owned()));
        }
        let is_earned = options.spot && !names_class && self.has_earned();
        self.warnings.extend(
            (self.spec.has_earned_class() && !options.spot).then_some(Warning::EarnedClassNamed),
        );
        let class = if is_earned {
            EARNED_PRIORITY_CLASS
        } else {
            SPOT_PRIORITY_CLASS
        };
        self.mutate(Mutation::SetPriorityClass(class.to_owned()));
        self.tolerate([tolerations::for_spot()]);
        self.cap_grace();
    }

    fn has_earned(&mut self) -> bool {
        if !is_earned_class_usable(&self.world.rules) {
            return false;
        }
        let mut pod = self.as_pod();
        let spec = Arc::make_mut(&mut pod.spec);
        (spec.spot_class, spec.earned_class) = (true, true);
        // Devices that cannot be counted beforehand would come free of charge.
        let is_countable = pod.device_claims().len() <= Devices::MAX_CLAIMS
            && claims_of(&self.world.devices, &pod)
                .all(|claim| claim.spec().is_some_and(|spec| spec.is_exact()));
        let is_earned =
            is_countable && is_within_share(self.world, &self.memory.holds, &pod, self.now);
        self.promised = is_earned.then(|| Box::new(pod.abridged()));
        is_earned
    }

    /// Keeps it off the pools that lend only to other namespaces.
    pub(super) fn avoid_restricted_pools(&mut self) {
        let world = self.world;
        let refusing =
            (world.rules.pools()).filter(|pool| world.refuses_borrower(pool, self.namespace));
        let mut pools: Vec<_> = refusing.map(|pool| pool.id.clone()).collect();
        pools.sort();
        if !pools.is_empty() && self.spec.node_name.is_empty() {
            self.mutate(Mutation::AvoidPools(pools));
        }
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
