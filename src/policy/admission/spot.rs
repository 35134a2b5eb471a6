//! What a spot pod gets, and what it may not have.

use super::{Fault, Review};
use crate::{
    api::keys::{POOL_TAINT, SPOT_LABEL, SPOT_PRIORITY_CLASS},
    model::Toleration,
    policy::{repair::defies_closure, spot_class_problem},
};

impl Review<'_> {
    pub(super) fn check_spot(&mut self) {
        let defiant = self
            .spec
            .tolerations()
            .iter()
            .filter(|own| defies_closure(own));
        self.faults
            .extend(defiant.cloned().map(Fault::SpotDefiesClosure));
        let repelling = self.spec.repels_strangers(self.namespace);
        self.faults
            .extend(repelling.map(|term| Fault::SpotRepelsStrangers(term.topology_key.clone())));
        self.faults
            .extend(spot_class_problem(&self.world.rules).map(Fault::SpotClassUnusable));
    }

    pub(super) fn make_spot(&mut self) {
        let own = &*self.spec.priority_class_name;
        if own != SPOT_PRIORITY_CLASS {
            // By now the API server has filled in the global default's name.
            let default = self.world.rules.priorities.global_default();
            if !own.is_empty() && default.is_none_or(|class| &*class.metadata.name != own) {
                self.warnings.push(format!("the label {SPOT_LABEL} replaces priorityClassName {own} with {SPOT_PRIORITY_CLASS}"));
            }
            self.patch.set_priority_class(SPOT_PRIORITY_CLASS);
        }
        self.patch.tolerate([Toleration::exists(POOL_TAINT)]);
        self.cap_grace();
    }

    pub(super) fn warn_of_uncut_grace(&mut self) {
        let cap = self.world.rules.settings.max_grace_period_seconds;
        let seconds = self.spec.grace_seconds();
        if seconds > i64::from(cap) {
            self.warnings.push(format!(
                "spec.terminationGracePeriodSeconds is {seconds}, but a spot pod that takes over {cap} s to stop is deleted by force; write {cap} or less"
            ));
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
                self.warnings.push(format!(
                    "spec.{field} is cut from {seconds} to {cap}, the most that a spot pod gets"
                ));
                self.patch.set(&path, cap, format!("{field} cut to {cap}"));
            }
        }
    }
}
