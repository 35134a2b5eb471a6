use jiff::Timestamp;

use super::{
    Decision, Fault, Mutation, Warning,
    size::{MAX_POOL_MENTIONS, MAX_TOLERATIONS, Oversize},
};
use crate::{
    model::{Manifest, PodSpec, Toleration},
    policy::{Entitlement, World},
};

/// One pod or template under review. The neighbouring files each add their checks to it.
pub struct Review<'a> {
    pub world: &'a World,
    pub namespace: &'a str,
    pub manifest: &'a Manifest,
    pub spec: &'a PodSpec,
    pub entitlement: Entitlement<'a>,
    pub now: Timestamp,
    mutations: Vec<Mutation>,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Warning>,
}

impl<'a> Review<'a> {
    pub fn new(
        world: &'a World,
        namespace: &'a str,
        manifest: &'a Manifest,
        now: Timestamp,
    ) -> Self {
        Self {
            world,
            namespace,
            manifest,
            spec: &manifest.spec,
            entitlement: Entitlement::of_spec(&world.rules, namespace, &manifest.spec),
            now,
            mutations: Vec::new(),
            faults: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn mutate(&mut self, mutation: Mutation) {
        if let Mutation::RequirePools(pools) | Mutation::Fence(pools) = &mutation
            && pools.len() * self.spec.required_terms().len() > MAX_POOL_MENTIONS
        {
            self.faults.push(Fault::Oversize(Oversize::PoolMentions));
        } else if !mutation.is_met_by(self.spec) {
            self.mutations.push(mutation);
        }
    }

    pub fn tolerate(&mut self, tolerations: impl IntoIterator<Item = Toleration>) {
        let wanted = Vec::from_iter(tolerations);
        let missing = Toleration::beyond(&wanted, self.spec.tolerations());
        let room = MAX_TOLERATIONS.saturating_sub(self.spec.tolerations().len());
        let mut missing = missing.cloned().map(Mutation::Tolerate);
        self.mutations.extend(missing.by_ref().take(room));
        self.faults.extend(
            missing
                .next()
                .map(|_| Fault::Oversize(Oversize::Tolerations)),
        );
    }

    pub fn finish(self) -> Decision {
        Decision {
            class: Some(self.entitlement.class()),
            mutations: self.mutations,
            faults: self.faults,
            warnings: self.warnings,
            rests_on_latest_pools: false,
        }
    }
}
