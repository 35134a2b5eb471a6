use super::{Fault, JsonPatch, Mutation, Refusal, Warning, patch::Patch};
use crate::{
    index::Rules,
    model::{Manifest, PoolId},
    policy::Class,
};

#[derive(Clone, Debug, Default)]
pub struct Decision {
    /// The class of a pod, or of a template's pods. Other objects have none.
    pub class: Option<Class>,
    pub(super) mutations: Vec<Mutation>,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Warning>,
    pub(super) guaranteed_for: Option<PoolId>,
    pub(super) rests_on_latest_pools: bool,
}

impl Decision {
    pub(super) fn untouched(class: Class) -> Self {
        Self {
            class: Some(class),
            ..Self::default()
        }
    }

    pub fn refused(fault: Fault) -> Self {
        Self {
            faults: vec![fault],
            ..Self::default()
        }
    }

    pub fn refusal(&self) -> Option<Refusal> {
        Refusal::new(&self.faults)
    }

    /// What Condo adds. An object that is refused gets nothing.
    pub fn mutations(&self) -> &[Mutation] {
        if self.faults.is_empty() {
            &self.mutations
        } else {
            &[]
        }
    }

    /// For a preview, which also shows what the queue will add.
    pub fn foresee(&mut self, later: Vec<Mutation>) {
        self.mutations.extend(later);
    }

    /// The mutations as a JSON patch for this pod or template.
    pub fn patch(&self, manifest: &Manifest) -> JsonPatch {
        Patch::build(manifest, self.mutations())
    }

    /// Whether an object that the watch has yet to deliver could change it. One `kubectl apply` can
    /// send a pool and a pod that names it, a LimitRange and a workload, or many pools, faster than that.
    pub fn may_be_premature(&self) -> bool {
        self.rests_on_latest_pools
            || (self.faults.iter()).any(|fault| {
                matches!(
                    fault,
                    Fault::UnknownPool(_)
                        | Fault::PinnedToNoPool(_)
                        | Fault::NotAMember { .. }
                        | Fault::NotGuaranteed { .. }
                )
            })
    }

    /// Whether it matters if the sender may patch nodes, which only the API server knows.
    pub fn rests_on_sender(&self) -> bool {
        self.faults.iter().any(Fault::is_lifted_for_admins)
    }

    /// Whoever may patch nodes could remove Condo's taints anyway, so their pods may go anywhere.
    pub fn trust_sender(&mut self) {
        self.faults.retain(|fault| !fault.is_lifted_for_admins());
    }

    /// For a real pod, which a later webhook may yet change. The chart's policy judges its QoS class
    /// after that, by the label that it gets here.
    pub fn defer_qos(&mut self) {
        self.faults
            .retain(|fault| !matches!(fault, Fault::NotGuaranteed { .. }));
        self.mutations
            .extend(self.guaranteed_for.take().map(Mutation::RequireGuarantee));
    }

    /// Takes out the faults that the object had before an update. An update is refused only for
    /// those that it adds, so that an older object can still be edited.
    pub(super) fn take_inherited(&mut self, old: &[Fault]) -> Vec<Fault> {
        (self.faults.extract_if(.., |fault| {
            old.iter().any(|old| fault.is_no_worse_than(old))
        }))
        .collect()
    }

    /// Turns refusals into warnings under `admission.mode: Warn`.
    pub(super) fn under_mode(mut self, rules: &Rules) -> Self {
        if rules.settings.only_warns() {
            (self.warnings).extend(self.faults.drain(..).map(Warning::WouldRefuse));
        }
        self
    }
}
