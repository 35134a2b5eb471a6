//! Putting a pod into the queue. The webhook only marks it, and the leader decides when there is room.

use super::{Fault, Mutation, Warning, review::Review};
use crate::{
    api::{
        Affinity,
        keys::{GANG_LABEL, GANG_SIZE_LABEL, POOL_TAINT},
    },
    index::Rules,
    model::{Gang, Intent, Pod, PodSpec, Resources, Retries, Toleration, gpu},
    policy::world::queueing::{has_line, needs_queue},
};

/// Only what Kubernetes makes, and service accounts, have names that begin so.
fn is_person(sender: &str) -> bool {
    !sender.starts_with("system:")
}

fn wants_devices(requests: &Resources, claims_devices: bool) -> bool {
    claims_devices || requests.iter().any(|(name, _)| gpu::is_any(name))
}

/// A gate cannot be added to a pod that exists, so its new toleration would be a way round the line.
pub(super) fn update_fault(rules: &Rules, spec: &PodSpec, added: &Toleration) -> Option<Fault> {
    let pool = rules
        .pool(&added.value)
        .filter(|_| added.key == POOL_TAINT)?;
    let is_outside = spec.node_name.is_empty() && spec.queue_gate().is_none();
    (is_outside && has_line(rules, pool)).then(|| Fault::JoinsLate(pool.id.clone()))
}

impl Review<'_> {
    /// Its gang's size, if it is in one.
    fn gang_size(&mut self) -> Option<usize> {
        let Some(text) = self.manifest.label(GANG_SIZE_LABEL) else {
            self.faults.extend(
                self.manifest
                    .label(GANG_LABEL)
                    .map(|_| Fault::GangWithoutSize),
            );
            return None;
        };
        let size = Gang::parse_size(text);
        self.faults.extend(size.is_none().then(|| Fault::BadLabel {
            key: GANG_SIZE_LABEL,
            value: text.to_owned(),
            expected: "the number of pods that start together, from 1 to 2000",
        }));
        size.filter(|size| *size > 1)
    }

    /// For every pod that may be queued.
    pub(super) fn enqueue(&mut self, intent: Intent) {
        let (rules, is_in_gang) = (&self.world.rules, self.gang_size().is_some());
        if !self.spec.node_name.is_empty() {
            self.faults
                .extend(is_in_gang.then_some(Fault::GangWithNodeName));
            if self.entitlement.is_spot() {
                self.check_jump_past_guests();
            } else {
                self.check_queue_jump();
            }
        } else if self.spec.queue_gate().is_some()
            || needs_queue(
                rules,
                &intent,
                self.entitlement.is_spot(),
                is_in_gang,
                self.now,
            )
        {
            self.is_queued = true;
            self.mutate(Mutation::Gate);
            return self.mutate(Mutation::Intend(intent));
        }
        // It must not give itself a tier or a home by writing the annotation.
        if self.manifest.metadata.annotations.intent().is_some() {
            self.mutate(Mutation::Intend(Intent::default()));
        }
        let pools = intent.pools.iter().filter_map(|id| rules.pool(id.as_str()));
        let limit = pools.filter_map(|pool| pool.queue.max_run_seconds).min();
        if let Some(seconds) = limit.filter(|_| intent.affinity == Affinity::Required) {
            self.mutate(Mutation::LimitRun(seconds));
        }
    }

    /// A person cannot claim another's name. A service account, such as a hub's or the Job
    /// controller's, passes on whatever name it is given.
    pub(super) fn name_user(&mut self, sender: Option<&str>) {
        if let Some(person) = sender.filter(|sender| self.is_queued && is_person(sender)) {
            let claimed = self.manifest.metadata.annotations.user.as_deref();
            (self.warnings).extend(
                claimed
                    .filter(|name| *name != person)
                    .map(|_| Warning::UserReplaced),
            );
            self.mutate(Mutation::NameUser(person.to_owned()));
        }
    }

    /// For a pod, whose gang needs a name if no controller gives it one.
    pub(super) fn check_gang_name(&mut self) {
        let is_nameless = self
            .manifest
            .metadata
            .gang()
            .is_some_and(|gang| gang.id.is_empty());
        self.faults
            .extend(is_nameless.then_some(Fault::GangWithoutName));
    }

    /// For a Job, which has to be able to make each of its gangs whole.
    pub(super) fn check_gang_of_job(&mut self, job: Retries) {
        let size = self
            .manifest
            .label(GANG_SIZE_LABEL)
            .and_then(Gang::parse_size);
        let Some(size) = size.filter(|_| self.manifest.label(GANG_LABEL).is_none()) else {
            return;
        };
        // No parallelism at all is a way to pause a Job.
        let is_short = usize::try_from(job.parallelism).is_ok_and(|pods| (1..size).contains(&pods));
        if is_short || job.completions.is_some_and(|pods| pods % size != 0) {
            self.faults.push(Fault::GangOfJob { size });
        }
    }

    fn check_jump_past_guests(&mut self) {
        let waits = |pod: &Pod| {
            pod.is_queued()
                && pod.spec.spot_class
                && wants_devices(&pod.spec.requests, pod.spec.claims_devices)
        };
        if wants_devices(&self.spec.requests(), !self.spec.resource_claims.is_empty())
            && self.world.pods.pending().any(|pod| waits(pod))
        {
            self.faults
                .push(Fault::JumpsGuests(self.spec.node_name.clone()));
        }
    }

    /// A pod with `nodeName` can have no gate.
    fn check_queue_jump(&mut self) {
        let (world, node) = (self.world, &self.spec.node_name);
        let Some(pool) = world.pool_of(node) else {
            return;
        };
        let waits = |pod: &Pod| {
            pod.is_queued()
                && pod.intent().pools.contains(&pool.id)
                && wants_devices(&pod.spec.requests, pod.spec.claims_devices)
        };
        if wants_devices(&self.spec.requests(), !self.spec.resource_claims.is_empty())
            && world.pending_in_namespaces_of(pool).any(|pod| waits(pod))
        {
            self.faults.push(Fault::JumpsQueue {
                node: node.clone(),
                pool: pool.id.clone(),
            });
        }
    }
}
