use jiff::SignedDuration;

use crate::{
    model::Pod,
    policy::{Class, ManagedNode},
};

/// A pod on a granted node.
pub struct Resident<'a> {
    pub managed: &'a ManagedNode<'a>,
    pub pod: &'a Pod,
    pub class: Class,
}

impl<'a> Resident<'a> {
    pub fn new(managed: &'a ManagedNode<'a>, pod: &'a Pod) -> Self {
        let class = managed.class_of(pod);
        Self {
            managed,
            pod,
            class,
        }
    }

    /// The grace period of its delete. A kubelet keeps to that of the first delete, so the cap has
    /// to be in it from the start.
    pub fn grace(&self) -> SignedDuration {
        match self.class {
            Class::Owner => self.pod.spec.grace,
            _ => self.pod.spec.grace.min(self.grace_cap()),
        }
    }

    pub fn grace_cap(&self) -> SignedDuration {
        self.managed.rules.settings.max_grace()
    }

    /// Whether it is a regular pod that somebody has deleted with more grace than the cap.
    pub fn has_overlong_termination(&self) -> bool {
        let termination = self.pod.termination.as_ref();
        self.class == Class::Regular
            && termination.is_some_and(|termination| termination.grace > self.grace_cap())
    }
}
