//! The one form of a pod that decisions are made on, whether it runs, waits or is only proposed.

mod stored;

use std::sync::{Arc, LazyLock};

use itertools::chain;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{
    manifest::{PreferredNodeTerm, PreferredPodTerm, SpreadConstraint},
    metadata::Annotations,
};
use crate::{
    api::{
        Tier,
        keys::{NODE_POOL_LABEL, POOL_LABEL},
    },
    model::{
        Gang, HostPort, Intent, Labels, Manifest, Metadata, Name, NodeConstraint, NodeTerm, Notice,
        ObjectKey, Place, PodAffinity, PodAffinityTerm, PodClaim, PodSpec, PoolId, Release,
        Resources, Selector, Toleration, Uid,
        resource::{PODS, Target},
    },
};

/// No name, UID or time is longer, though a pod's author may write any text in their place.
const MAX_NAME: usize = 253;
/// The DaemonSet controller gives this label to each pod that it makes.
const DAEMON_POD_LABEL: &str = "pod-template-generation";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "stored::Wire")]
#[expect(
    clippy::struct_excessive_bools,
    reason = "independent facts about a pod"
)]
pub struct Pod {
    pub key: ObjectKey,
    /// Empty for a pod that is only proposed.
    pub uid: Uid,
    pub node: Option<Name>,
    pub created: Timestamp,
    /// When it was bound to its node. The API server cuts this to whole seconds.
    pub bound: Timestamp,
    /// Whether `bound` is known. If not, it is the time of its creation.
    pub has_binding_time: bool,
    pub finished: bool,
    /// Whether its JSON is so long that only a few such pods should be fetched at once.
    pub is_large: bool,
    /// What controls it, such as `Job/sweep`.
    pub workload: Option<Name>,
    pub labels: Arc<PodLabels>,
    pub spec: Arc<SpecSummary>,
    /// The index drops this once the pod is bound, to save memory.
    pub scheduling: Option<Arc<Scheduling>>,
    pub wait: Option<Box<Wait>>,
    pub termination: Option<Box<Termination>>,
    pub disruption: Option<Disruption>,
    pub notice: Option<Box<Notice>>,
    /// Whether only the cache has the notice, since the pod is too large to store one.
    pub is_notice_unwritten: bool,
    /// The `evict-at` annotation, which anybody may have edited.
    pub shown_deadline: Option<Name>,
    /// The `placement` annotation. Anybody may have edited that too, so it is only for show.
    pub place: Option<Place>,
}

/// The parts of a pod's spec that matter for as long as it lives. The pods of one workload have
/// equal summaries, and share one in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "independent facts about a pod"
)]
pub struct SpecSummary {
    /// Whether it has the spot class or the retired one above it.
    pub spot_class: bool,
    pub owner_class: bool,
    pub mirror: bool,
    pub has_claims: bool,
    pub claims_devices: bool,
    pub never_preempts: bool,
    pub priority: i32,
    /// The name and UID of its DaemonSet, if it was made by one.
    pub daemon_set: Option<(String, String)>,
    pub tolerations: Vec<Toleration>,
    pub requests: Resources,
    /// Only of a pod with an owner class, which Condo may have to charge to a quota.
    pub limits: Resources,
    pub grace: SignedDuration,
    /// Its `activeDeadlineSeconds`.
    pub time_limit: Option<SignedDuration>,
    pub gang: Option<Box<Gang>>,
    /// Only a pod that has been queued has these two.
    intent: Option<Box<Intent>>,
    user: Option<Name>,
    /// Its required anti-affinity, which keeps other pods away.
    pub anti_affinity: Vec<PodAffinityTerm>,
    pub host_ports: Vec<HostPort>,
    /// If the cache has kept only a part of all this: a hash of the whole.
    pub abridged_from: Option<u64>,
}

/// The parts of a pod that matter only until it has a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scheduling {
    pub node_selector: Labels,
    pub required_nodes: Vec<NodeTerm>,
    pub preferred_nodes: Vec<PreferredNodeTerm>,
    pub pod_affinity: PodAffinity,
    pub preferred_anti_affinity: Vec<PreferredPodTerm>,
    pub spread: Vec<SpreadConstraint>,
    /// The names of its PersistentVolumeClaims.
    pub volume_claims: Vec<String>,
    pub device_claims: Vec<PodClaim>,
    /// `None` for the default one.
    pub scheduler: Option<String>,
    pub priority_class: String,
    /// Whether it has the queue's gate.
    pub is_queued: bool,
    pub has_other_gate: bool,
    /// It is written just before the gate is removed.
    pub release: Option<Release>,
    /// The scheduler's own words on why it has found no node.
    pub scheduler_message: Option<String>,
    /// Whether the cache has dropped the constraints, for their size.
    pub is_abridged: bool,
}

/// A pod's labels in one string, since a map for each of 150,000 pods would double the cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodLabels(Box<str>);

/// A scheduler has found the pod no node, or its kubelet has put off its resize for want of room.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub since: Timestamp,
    /// The node on which the scheduler has preempted for it.
    pub nominated: Option<Name>,
    /// Claims for volumes are not watched, so only the scheduler can tell that one is missing or unbound.
    pub lacks_volume: bool,
}

/// A delete in progress.
#[derive(Clone, Debug, PartialEq)]
pub struct Termination {
    pub began: Timestamp,
    pub grace: SignedDuration,
    pub has_finalizers: bool,
}

/// Who set the `DisruptionTarget` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disruption {
    Preemption,
    Other,
}

impl Pod {
    /// The pod that a manifest would become if it were created now.
    pub fn from_manifest(key: ObjectKey, manifest: Manifest, now: Timestamp) -> Self {
        let Manifest { metadata, spec, .. } = manifest;
        Self {
            key,
            uid: Uid::default(),
            node: (!spec.node_name.is_empty()).then(|| spec.node_name.as_str().into()),
            created: now,
            bound: now,
            has_binding_time: false,
            finished: false,
            is_large: false,
            workload: metadata
                .workload()
                .filter(|name| name.len() <= MAX_NAME * 2)
                .map(Name::from),
            labels: Arc::new(PodLabels::new(&metadata.labels)),
            spec: Arc::new(SpecSummary::new(&metadata, &spec)),
            scheduling: Some(Arc::new(Scheduling::new(spec))),
            wait: None,
            termination: None,
            disruption: None,
            notice: None,
            is_notice_unwritten: false,
            place: metadata.annotations.place(),
            shown_deadline: (metadata.annotations.evict_at)
                .map(|text| text[..text.floor_char_boundary(MAX_NAME)].into()),
        }
    }

    pub fn target(&self) -> Target<'_> {
        PODS.at(&self.key.namespace, &self.key.name)
    }

    /// Takes over from an earlier version of the pod what this one cannot tell.
    pub fn remember(&mut self, earlier: &Self) {
        if self.uid != earlier.uid {
            return;
        }
        // A second delete with less grace can make the first look later than it was.
        if let Some((now, then)) = self.termination.as_mut().zip(earlier.termination.as_ref()) {
            now.began = now.began.min(then.began);
        }
        if earlier.is_notice_unwritten && !self.is_notice_unwritten {
            self.keep_unwritten(earlier.notice.as_deref());
        }
    }

    /// Gives the pod a notice that could not be written to it, or takes that back.
    pub fn keep_unwritten(&mut self, notice: Option<&Notice>) {
        self.notice = notice.cloned().map(Box::new);
        self.shown_deadline = notice.map(|notice| notice.deadline.to_string().into());
        self.is_notice_unwritten = true;
    }

    /// Whether `other` is the same but for other people's labels and the scheduler's message.
    pub fn differs_only_in_remarks(&self, other: &Self) -> bool {
        let essence = |pod: &Self| Self {
            labels: Arc::new(pod.labels.only_ours()),
            scheduling: pod.scheduling.as_deref().map(|scheduling| {
                Arc::new(Scheduling {
                    scheduler_message: scheduling.scheduler_message.as_ref().map(|_| String::new()),
                    ..scheduling.clone()
                })
            }),
            ..pod.clone()
        };
        self.node == other.node && essence(self) == essence(other)
    }

    /// The pools that the pod's node selector or affinity confines it to, if any.
    pub fn pinned_pools(&self) -> Vec<String> {
        self.node_constraint().pinned_values(NODE_POOL_LABEL)
    }

    /// Once the pod is bound, the cache has dropped all this, and the answer is empty.
    pub fn scheduling(&self) -> &Scheduling {
        static NONE: LazyLock<Scheduling> = LazyLock::new(Scheduling::default);
        self.scheduling.as_deref().unwrap_or(&NONE)
    }

    pub fn node_constraint(&self) -> NodeConstraint {
        let scheduling = self.scheduling();
        NodeConstraint::new(&scheduling.node_selector, &scheduling.required_nodes)
    }

    /// Whether the cache has dropped a part of it, for its size.
    pub fn is_abridged(&self) -> bool {
        self.spec.abridged_from.is_some() || self.scheduling().is_abridged
    }

    /// Whether both have one gang's labels.
    pub fn shares_gang_with(&self, other: &Self) -> bool {
        self.spec.gang.is_some()
            && (&self.spec.gang, &self.key.namespace) == (&other.spec.gang, &other.key.namespace)
    }

    /// The name of the Job that made it.
    pub fn job(&self) -> Option<&str> {
        self.workload.as_ref()?.strip_prefix("Job/")
    }

    pub fn is_queued(&self) -> bool {
        self.scheduling().is_queued
    }

    pub fn intent(&self) -> &Intent {
        static NONE: LazyLock<Intent> = LazyLock::new(Intent::default);
        self.spec.intent.as_deref().unwrap_or(&NONE)
    }

    /// Whose turn it takes.
    pub fn user(&self) -> &Name {
        self.spec.user.as_ref().unwrap_or(&self.key.namespace)
    }

    /// Whether it names a scheduler other than the default one.
    pub fn has_other_scheduler(&self) -> bool {
        self.scheduling().scheduler.is_some()
    }

    pub fn device_claims(&self) -> &[PodClaim] {
        &self.scheduling().device_claims
    }

    pub fn has_device_claims(&self) -> bool {
        !self.device_claims().is_empty()
    }

    /// The node on which the scheduler keeps a place for it, while it is pending.
    pub fn nominated_node(&self) -> Option<&Name> {
        let is_coming = self.node.is_none() && self.termination.is_none();
        self.wait.as_ref()?.nominated.as_ref().filter(|_| is_coming)
    }

    pub fn scheduler_message(&self) -> Option<&str> {
        self.scheduling.as_ref()?.scheduler_message.as_deref()
    }

    /// An absent selector selects nothing.
    pub fn is_selected_by(&self, selector: Option<&Selector>) -> bool {
        selector.is_some_and(|selector| selector.matches_by(|key| self.labels.get(key)))
    }

    pub fn required_affinity(&self) -> &[PodAffinityTerm] {
        &self.scheduling().pod_affinity.required
    }

    pub fn hard_spread(&self) -> impl Iterator<Item = &SpreadConstraint> {
        let all = self.scheduling().spread.iter();
        all.filter(|constraint| constraint.when_unsatisfiable == "DoNotSchedule")
    }

    /// The keys of the pod labels that its required rules look at.
    pub fn selected_keys(&self) -> impl Iterator<Item = &str> {
        let terms = chain(self.required_affinity(), &self.spec.anti_affinity);
        let selectors = (terms.flat_map(|term| &term.label_selector))
            .chain(self.hard_spread().flat_map(|spread| &spread.label_selector));
        let selected = selectors
            .flat_map(|selector| &selector.0)
            .map(|one| &one.key);
        let matched = self.hard_spread().flat_map(|one| &one.match_label_keys);
        selected.chain(matched).map(String::as_str)
    }

    fn pod_terms(&self) -> impl Iterator<Item = &PodAffinityTerm> {
        let scheduling = self.scheduling();
        let preferred = (scheduling.pod_affinity.preferred.iter().flatten())
            .chain(&scheduling.preferred_anti_affinity)
            .map(|preferred| &preferred.pod_affinity_term);
        chain!(
            self.required_affinity(),
            preferred,
            &self.spec.anti_affinity
        )
    }

    /// Whether any of its pod affinities picks namespaces by their labels.
    pub fn selects_namespaces(&self) -> bool {
        let mut selectors = self.pod_terms().flat_map(|term| &term.namespace_selector);
        selectors.any(|selector| !selector.0.is_empty())
    }

    /// Whether any of its pod affinities is about pods of other namespaces.
    pub fn looks_beyond_its_namespace(&self) -> bool {
        let is_other = |name: &String| **name != *self.key.namespace;
        self.pod_terms()
            .any(|term| term.namespace_selector.is_some() || term.namespaces.iter().any(is_other))
    }
}

impl SpecSummary {
    /// Its priority on its pool, where an `Overflow` or `borrow` pod has a tier that its class does not show.
    pub fn rank(&self) -> i32 {
        match self.intent.as_deref() {
            Some(Intent {
                rank: Some(rank), ..
            }) if self.spot_class => *rank,
            Some(Intent {
                tier: Some(tier), ..
            }) if self.owner_class => self.priority.saturating_add(tier.offset()),
            _ => self.priority,
        }
    }

    /// The pools on which a spot pod is an owner, as one with the affinity `borrow` is.
    pub fn home(&self) -> &[PoolId] {
        self.intent
            .as_ref()
            .filter(|_| self.spot_class)
            .map_or(&[], |intent| &intent.pools)
    }

    pub fn borrows(&self) -> bool {
        !self.home().is_empty()
    }

    fn new(metadata: &Metadata, spec: &PodSpec) -> Self {
        // Anybody can edit owner references. But the chart's policy lets only the DaemonSet controller
        // give a pod both its label and the term that ties the pod to one node.
        let is_tied = metadata.labels.contains_key(DAEMON_POD_LABEL)
            && (spec.required_terms().iter()).any(|term| !term.match_fields.is_empty());
        let daemon_set = (metadata.owner_references.iter())
            .find(|owner| is_tied && owner.is_controlling_daemon_set())
            .filter(|owner| owner.name.len().max(owner.uid.len()) <= MAX_NAME);
        let owner_class = Tier::of_class(&spec.priority_class_name).is_some();
        // A DaemonSet's pods are not reviewed, so their annotations are whatever their author wrote.
        let annotations = Some(&metadata.annotations).filter(|_| daemon_set.is_none());
        let user = annotations
            .and_then(|all| all.user.as_deref())
            .filter(|name| !name.is_empty());
        let intent = annotations.and_then(Annotations::intent).map(Box::new);
        // The scheduler does not preempt for a `borrow` pod, but on its own pools Condo does.
        let borrows = spec.has_spot_class() && intent.iter().any(|intent| !intent.pools.is_empty());
        Self {
            owner_class,
            limits: if owner_class {
                spec.limits()
            } else {
                Resources::default()
            },
            time_limit: spec.active_deadline_seconds.map(SignedDuration::from_secs),
            gang: metadata
                .gang()
                .filter(|_| daemon_set.is_none())
                .map(Box::new),
            intent,
            user: user.map(|name| name[..name.floor_char_boundary(MAX_NAME)].into()),
            spot_class: spec.has_spot_class(),
            mirror: metadata.annotations.mirror.is_some(),
            has_claims: spec.has_claims(),
            claims_devices: !spec.resource_claims.is_empty(),
            never_preempts: spec.preemption_policy.as_deref() == Some("Never") && !borrows,
            priority: spec.priority.unwrap_or_default(),
            daemon_set: daemon_set.map(|owner| (owner.name.clone(), owner.uid.clone())),
            tolerations: spec.tolerations().to_vec(),
            requests: spec.requests(),
            grace: SignedDuration::from_secs(spec.grace_seconds().max(0)),
            anti_affinity: spec.required_anti_affinity().to_vec(),
            host_ports: spec.host_ports(),
            abridged_from: None,
        }
    }
}

impl Scheduling {
    fn new(spec: PodSpec) -> Self {
        let volume_claims = spec.claim_names().map(str::to_owned).collect();
        let is_queued = spec.queue_gate().is_some();
        let affinity = spec.affinity.unwrap_or_default();
        let nodes = affinity.node_affinity.unwrap_or_default();
        let anti_affinity = affinity.pod_anti_affinity.unwrap_or_default();
        Self {
            node_selector: spec.node_selector,
            required_nodes: nodes.required.unwrap_or_default().node_selector_terms,
            preferred_nodes: nodes.preferred.unwrap_or_default(),
            pod_affinity: affinity.pod_affinity.unwrap_or_default(),
            preferred_anti_affinity: anti_affinity.preferred.unwrap_or_default(),
            spread: spec.topology_spread_constraints.unwrap_or_default(),
            volume_claims,
            device_claims: spec.resource_claims,
            scheduler: Some(spec.scheduler_name)
                .filter(|name| !["", "default-scheduler"].contains(&&**name)),
            priority_class: spec.priority_class_name,
            is_queued,
            has_other_gate: spec.scheduling_gates.len() > usize::from(is_queued),
            release: None,
            scheduler_message: None,
            is_abridged: false,
        }
    }
}

impl PodLabels {
    /// No valid key or value holds `=` or `,`.
    fn new(labels: &Labels) -> Self {
        let parts = labels.iter().flat_map(|(key, text)| [key, "=", text, ","]);
        Self(parts.collect::<String>().into())
    }

    pub(super) fn only_ours(&self) -> Self {
        let pool = (self.get(POOL_LABEL)).map(|value| format!("{POOL_LABEL}={value},"));
        Self(pool.unwrap_or_default().into())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(',').filter_map(|pair| pair.split_once('='))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        (self.0.split(',')).find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }
}
