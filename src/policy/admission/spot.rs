//! What a spot pod gets.

use super::{Fault, Mutation, Warning, review::Review};
use crate::{
    api::keys::SPOT_PRIORITY_CLASS,
    policy::{spot, tolerations},
};

impl Review<'_> {
    pub(super) fn check_spot(&mut self) {
        let (tolerations, terms) = (self.spec.tolerations(), self.spec.required_anti_affinity());
        let faults = spot::faults(&self.world.rules, self.namespace, tolerations, terms);
        self.faults.extend(faults.map(Fault::Spot));
    }

    pub(super) fn make_spot(&mut self) {
        if self.spec.is_in_pod_group() && !self.spec.has_spot_class() {
            self.faults.push(Fault::SpotLabelInPodGroup);
        }
        if let Some(class) = self
            .chosen_class()
            .filter(|class| *class != SPOT_PRIORITY_CLASS)
        {
            self.warnings
                .push(Warning::PriorityClassReplaced(class.to_owned()));
        }
        self.mutate(Mutation::SetPriorityClass(SPOT_PRIORITY_CLASS.to_owned()));
        self.tolerate([tolerations::for_spot()]);
        self.cap_grace();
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
