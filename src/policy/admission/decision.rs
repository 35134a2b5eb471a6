use super::{Fault, JsonPatch, Mutation, Refusal, Warning, patch::Patch};
use crate::{index::Rules, model::PodSpec, policy::Class};

#[derive(Clone, Debug, Default)]
pub struct Decision {
    /// The class of a pod, or of a template's pods. Other objects have none.
    pub class: Option<Class>,
    pub(super) mutations: Vec<Mutation>,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Warning>,
    pub(super) rests_on_latest_pools: bool,
}

/// A fact that can lift a template's fault, and that only the API server knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Whoever may patch nodes could remove Condo's taints anyway, so their DaemonSet may go anywhere.
    SenderMayPatchNodes,
    /// A LimitRange gives its defaults to pods but not to templates, so only the pods can be judged.
    NamespaceHasLimitRange,
}

impl Question {
    pub(super) const ALL: [Self; 2] = [Self::SenderMayPatchNodes, Self::NamespaceHasLimitRange];

    pub(super) fn lifts(self, fault: &Fault) -> bool {
        match self {
            Self::SenderMayPatchNodes => matches!(fault, Fault::DaemonSetReach { .. }),
            Self::NamespaceHasLimitRange => matches!(fault, Fault::NotGuaranteed { .. }),
        }
    }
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

    /// The mutations as a JSON patch for the pod or template that has this spec.
    pub fn patch(&self, spec: &PodSpec) -> JsonPatch {
        Patch::build(spec, self.mutations())
    }

    /// Whether a pool that the watch has yet to deliver could change it. One `kubectl apply` can
    /// send a pool and a pod that names it, or many pools, faster than that.
    pub fn may_be_premature(&self) -> bool {
        self.rests_on_latest_pools
            || (self.faults.iter()).any(|fault| matches!(fault, Fault::UnknownPool(_)))
    }

    /// Takes the answer to a question to be yes.
    pub fn affirm(&mut self, question: Question) {
        let lifted = self.faults.extract_if(.., |fault| question.lifts(fault));
        match question {
            Question::SenderMayPatchNodes => lifted.for_each(drop),
            Question::NamespaceHasLimitRange => {
                self.warnings.extend(lifted.map(Warning::UnlessLimitRange));
            }
        }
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
