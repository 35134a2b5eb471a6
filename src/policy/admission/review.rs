use jiff::Timestamp;

use super::{
    Decision, Fault, Mutation, Warning,
    size::{MAX_POOL_MENTIONS, MAX_TOLERATIONS, Oversize},
};
use crate::{
    api::Tier,
    model::{Intent, Manifest, ObjectKey, Pod, PodSpec, PoolId, Toleration},
    policy::{Entitlement, World, priority::tier_named},
};

/// One pod or template under review. The neighbouring files each add their checks to it.
pub struct Review<'a> {
    pub world: &'a World,
    pub namespace: &'a str,
    pub manifest: &'a Manifest,
    pub spec: &'a PodSpec,
    pub entitlement: Entitlement<'a>,
    pub now: Timestamp,
    pub mutations: Vec<Mutation>,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Warning>,
    /// Whether the class that its author chose is too high, and is taken away.
    pub loses_class: bool,
    pub is_queued: bool,
    /// It becomes the [`Decision`]'s.
    pub guaranteed_for: Option<PoolId>,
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
            loses_class: false,
            is_queued: false,
            guaranteed_for: None,
        }
    }

    pub fn mutate(&mut self, mutation: Mutation) {
        if let Mutation::RequirePools(pools)
        | Mutation::Fence(pools)
        | Mutation::AvoidPools(pools)
        | Mutation::Intend(Intent { pools, .. }) = &mutation
            && pools.len() * self.spec.required_terms().len() > MAX_POOL_MENTIONS
        {
            self.faults.push(Fault::Oversize(Oversize::PoolMentions));
        } else if !mutation.is_met_by(self.manifest) {
            self.mutations.push(mutation);
        }
    }

    pub fn tolerate(&mut self, tolerations: impl IntoIterator<Item = Toleration>) {
        let wanted = Vec::from_iter(tolerations);
        if wanted.is_empty() {
            return;
        }
        let count = self.spec.tolerations().len() + self.added_tolerations().count();
        let room = MAX_TOLERATIONS.saturating_sub(count);
        let missing: Vec<_> = Toleration::beyond(&wanted, self.spec.tolerations())
            .filter(|new| self.added_tolerations().all(|added| added != *new))
            .collect();
        if missing.len() > room {
            self.faults.push(Fault::Oversize(Oversize::Tolerations));
        }
        (self.mutations).extend(
            missing
                .into_iter()
                .take(room)
                .cloned()
                .map(Mutation::Tolerate),
        );
    }

    pub fn as_pod(&self) -> Pod {
        Pod::from_manifest(
            ObjectKey::new(self.namespace, ""),
            self.manifest.clone(),
            self.now,
        )
    }

    pub fn added_tolerations(&self) -> impl Iterator<Item = &Toleration> {
        self.mutations.iter().filter_map(|mutation| match mutation {
            Mutation::Tolerate(toleration) => Some(toleration),
            _ => None,
        })
    }

    /// The class that its author chose, if the pod may keep it.
    pub fn chosen_class(&self) -> Option<&'a str> {
        self.written_class().filter(|_| !self.loses_class)
    }

    /// By now the API server has filled in the global default's name, which does not count.
    pub fn written_class(&self) -> Option<&'a str> {
        let default = self.world.rules.priorities.global_default();
        Some(&*self.spec.priority_class_name).filter(|name| {
            !name.is_empty() && default.is_none_or(|default| *default.metadata.name != **name)
        })
    }

    pub fn finish(mut self) -> Decision {
        // Under `Warn` an oversized pod is admitted, with no affinity to confine it.
        let mut has_to_lose_class = self.loses_class;
        if (self.faults.iter()).any(|fault| matches!(fault, Fault::Oversize(_))) {
            self.mutations
                .retain(|mutation| *mutation != Mutation::Gate);
            (self.mutations).retain(|mutation| !matches!(mutation, Mutation::SetPriorityClass(name) if Tier::of_class(name).is_some()));
            has_to_lose_class |=
                tier_named(&self.world.rules, &self.spec.priority_class_name).is_some();
        }
        let replaces_class = |mutation: &Mutation| {
            matches!(
                mutation,
                Mutation::SetPriorityClass(_) | Mutation::ClearPriorityClass
            )
        };
        if has_to_lose_class && !self.mutations.iter().any(replaces_class) {
            self.mutations.push(Mutation::ClearPriorityClass);
        }
        Decision {
            class: Some(self.entitlement.class()),
            mutations: self.mutations,
            faults: self.faults,
            warnings: self.warnings,
            guaranteed_for: self.guaranteed_for,
            rests_on_latest_pools: false,
        }
    }
}
