//! What happens to a pod, or a workload's pod template, when it is submitted.

mod access;
mod fault;
mod labels;
mod patch;
mod spot;
mod steering;
mod submission;

use std::sync::Arc;

use jiff::Timestamp;

pub use self::{fault::Fault, submission::review_submission};
use self::{labels::Wishes, patch::Patch};
use super::{Class, JsonPatch, World, owner_tolerations, repair::defies_closure};
use crate::{
    api::keys::{POOL_TAINT, SPOT_LABEL, SPOT_PRIORITY_CLASS},
    model::{Manifest, PodSpec, Pool, Rules, Toleration},
};

/// A pod can have thousands of faulty tolerations.
const MAX_FAULTS: usize = 10;

#[derive(Clone, Debug)]
pub struct Decision {
    pub class: Class,
    /// That of a template says what its pods will get, and is not applied.
    pub patch: JsonPatch,
    /// The patch in words.
    additions: Vec<String>,
    pub faults: Vec<Fault>,
    pub warnings: Vec<String>,
}

impl Decision {
    pub fn untouched(class: Class) -> Self {
        Self {
            class,
            patch: JsonPatch::default(),
            additions: Vec::new(),
            faults: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// The message of the refusal, if it is one.
    pub fn refusal(&self) -> Option<String> {
        let faults: Vec<_> = self
            .faults
            .iter()
            .take(MAX_FAULTS)
            .map(Fault::to_string)
            .collect();
        (!faults.is_empty()).then(|| faults.join(". Also, "))
    }

    /// What is added, in words. A pod that is refused gets nothing.
    pub fn adds(&self) -> &[String] {
        if self.faults.is_empty() {
            &self.additions
        } else {
            &[]
        }
    }

    /// Turns refusals into warnings under `admission.mode: Warn`.
    fn under_mode(mut self, rules: &Rules) -> Self {
        if rules.settings.only_warns() {
            let faults = self.faults.drain(..);
            self.warnings
                .extend(faults.map(|fault| format!("Condo would refuse this: {fault}")));
        }
        self
    }
}

/// One manifest under review.
struct Review<'a> {
    world: &'a World,
    namespace: &'a str,
    manifest: &'a Manifest,
    spec: &'a PodSpec,
    now: Timestamp,
    patch: Patch<'a>,
    faults: Vec<Fault>,
    warnings: Vec<String>,
}

impl<'a> Review<'a> {
    fn new(world: &'a World, namespace: &'a str, manifest: &'a Manifest, now: Timestamp) -> Self {
        Self {
            world,
            namespace,
            manifest,
            spec: &manifest.spec,
            now,
            patch: Patch::new(&manifest.spec),
            faults: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn finish(mut self, class: Class) -> Decision {
        self.faults.truncate(MAX_FAULTS);
        let (patch, additions) = self.patch.finish();
        Decision {
            class,
            patch,
            additions,
            faults: self.faults,
            warnings: self.warnings,
        }
    }

    /// The namespace's own pools, and those of others that the pod asks for by label or toleration.
    fn own_pools(&self, picked: Option<&'a Arc<Pool>>) -> Vec<&'a Arc<Pool>> {
        let rules = &self.world.rules;
        let named = self
            .spec
            .tolerations()
            .iter()
            .filter(|own| own.key == POOL_TAINT);
        let asked = named
            .filter_map(|own| rules.pool(own.only_value()?))
            .chain(picked);
        let mut pools: Vec<_> = rules.pools_in(self.namespace).iter().collect();
        for pool in asked.filter(|pool| pool.members.contains(self.namespace)) {
            if !pools.iter().any(|other| other.id == pool.id) {
                pools.push(pool);
            }
        }
        pools
    }

    fn pod(mut self) -> Decision {
        let wishes = Wishes::read(&mut self);
        if wishes.spot {
            self.check_spot();
            self.make_spot();
            self.check_node_name(None);
            self.steer_spot(&wishes);
            return self.finish(Class::Spot);
        }
        let pools = self.own_pools(wishes.pool);
        self.check_tolerations();
        self.check_node_name(Some(&pools));
        self.patch
            .tolerate(pools.iter().flat_map(|pool| owner_tolerations(pool)));
        if !self.steer_owner(&wishes) {
            self.fence(&pools);
        }
        self.finish(class_with(&pools))
    }

    /// Its pods never reach the webhook, so labels do nothing and nothing can be added.
    fn daemon_set(mut self) -> Decision {
        let wishes = Wishes::read(&mut self);
        if is_spot(&self.world.rules, self.spec) {
            self.check_spot();
            self.warn_of_uncut_grace();
            return self.finish(Class::Spot);
        }
        if wishes.spot {
            self.warnings.push(format!(
                "the label {SPOT_LABEL} does nothing on a DaemonSet; write priorityClassName: {SPOT_PRIORITY_CLASS} and the toleration {}",
                Toleration::exists(POOL_TAINT)
            ));
        }
        let pools = self.own_pools(None);
        self.check_daemon_set(&pools);
        self.finish(class_with(&pools))
    }
}

/// The class of a pod that is not spot.
fn class_with(own_pools: &[&Arc<Pool>]) -> Class {
    if own_pools.is_empty() {
        Class::Regular
    } else {
        Class::Owner
    }
}

fn is_spot(rules: &Rules, spec: &PodSpec) -> bool {
    spec.has_spot_class() && rules.priorities.spot_is_opt_in()
}

pub fn review_pod(world: &World, namespace: &str, pod: &Manifest, now: Timestamp) -> Decision {
    if world.rules.settings.is_system(namespace) {
        return Decision::untouched(Class::System);
    }
    Review::new(world, namespace, pod, now)
        .pod()
        .under_mode(&world.rules)
}

/// An update is judged only on the tolerations that it adds.
pub fn review_pod_update(rules: &Rules, namespace: &str, old: &PodSpec, new: &PodSpec) -> Decision {
    if rules.settings.is_system(namespace) {
        return Decision::untouched(Class::System);
    }
    let spot = is_spot(rules, new);
    let mut decision = Decision::untouched(if spot { Class::Spot } else { Class::Regular });

    decision.faults.extend(
        Toleration::beyond(new.tolerations(), old.tolerations()).filter_map(|added| {
            if added.key.is_empty() {
                Some(Fault::KeylessUpdate(added.clone()))
            } else if spot {
                defies_closure(added).then(|| Fault::SpotDefiesClosure(added.clone()))
            } else {
                access::toleration_fault(rules, namespace, added)
            }
        }),
    );
    decision.under_mode(rules)
}

/// A workload's pod template. An update is judged only on the faults that it adds, so that a
/// workload from before a grant can still be changed and scaled.
pub fn review_template(
    world: &World,
    kind: &str,
    namespace: &str,
    template: &Manifest,
    old: Option<&Manifest>,
    now: Timestamp,
) -> Decision {
    if world.rules.settings.is_system(namespace) {
        return Decision::untouched(Class::System);
    }
    let review = |manifest| match Review::new(world, namespace, manifest, now) {
        review if kind == "DaemonSet" => review.daemon_set(),
        review => review.pod(),
    };
    let mut decision = review(template);
    let old_faults = old.map(|old| review(old).faults).unwrap_or_default();
    let (inherited, added): (Vec<_>, _) = decision
        .faults
        .into_iter()
        .partition(|fault| old_faults.contains(fault));
    decision.faults = added;
    let inherited = inherited.iter().filter(|fault| !fault.is_reach());
    decision
        .warnings
        .extend(inherited.map(|fault| format!("Condo refuses such pods: {fault}")));
    decision.under_mode(&world.rules)
}
