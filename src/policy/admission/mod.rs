//! What happens to an object when it is submitted to the API server.

mod access;
mod advice;

mod borrow;
mod copies;
mod decision;
mod fault;
mod json_patch;
mod mutation;
mod node;
mod options;

mod patch;
mod pod;
mod qos;
mod queue;
mod rank;
mod repulsion;
mod requeue;
mod review;
mod rules;
mod size;
mod spot;
mod steering;
mod tier;
mod warning;

use jiff::Timestamp;

pub(super) use self::mutation::pool_term;
use self::patch::Patch;
pub use self::{
    decision::Decision,
    fault::{Fault, Reach, Refusal},
    json_patch::JsonPatch,
    mutation::Mutation,
    warning::Warning,
};
use super::World;
use crate::{
    index::Load,
    model::{Grant, Manifest, Node, Pool, Rule, Template},
};

/// An object that is being created or changed.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    NewPod {
        pod: &'a Manifest,
        /// The user who sent it, if that is known.
        sender: Option<&'a str>,
    },
    PodUpdate {
        old: &'a Manifest,
        new: &'a Manifest,
    },
    /// The pod template of a workload of this kind.
    Template {
        kind: &'a str,
        old: Option<&'a Template>,
        new: &'a Template,
    },
    /// The same for a Job that can still be changed.
    NewJob {
        job: &'a Template,
        sender: &'a str,
    },
    /// A ResourceClaim, or a template of one.
    NewClaim,
    NewNode(&'a Node),
    Pool {
        old: Option<&'a Rule<Pool>>,
        new: &'a Rule<Pool>,
    },
    Grant {
        old: Option<&'a Rule<Grant>>,
        new: &'a Rule<Grant>,
    },
}

/// Decides on a request. The caller then settles
/// [`Decision::rests_on_sender`].
pub fn review(world: &World, namespace: &str, request: Request<'_>, now: Timestamp) -> Decision {
    let takes_memory = matches!(
        request,
        Request::NewPod { .. }
            | Request::NewClaim
            | Request::Template {
                kind: "DaemonSet",
                old: None,
                ..
            }
    );
    if takes_memory && world.load(namespace) >= Load::Full && !world.rules.settings.only_warns() {
        return Decision::refused(Fault::Oversize(size::Oversize::Namespace));
    }
    match request {
        Request::NewClaim => Decision::default(),
        Request::NewPod { pod, sender } => pod::review_new(world, namespace, pod, sender, now),
        Request::PodUpdate { old, new } => pod::review_update(world, namespace, old, new),
        Request::Template { kind, old, new } => {
            pod::review_template(world, namespace, (kind, None), old, new, now)
        }
        Request::NewJob { job, sender } => {
            pod::review_template(world, namespace, ("Job", Some(sender)), None, job, now)
        }
        Request::NewNode(joining) => node::review(&world.rules, joining, now),
        Request::Pool { old, new } => rules::review_pool(world, old, new),
        Request::Grant { old, new } => rules::review_grant(world, old, new),
    }
}

/// A patch that gives a pod which exists whichever of these it lacks.
pub fn patch_for(pod: &Manifest, mutations: impl IntoIterator<Item = Mutation>) -> JsonPatch {
    let lacking: Vec<_> = mutations
        .into_iter()
        .filter(|mutation| !mutation.is_met_by(pod))
        .collect();
    Patch::build(pod, &lacking)
}

impl Request<'_> {
    /// What to change in the object itself. No field that a template's author wrote is changed, since
    /// GitOps tools would report drift: its mutations only say what its pods will get.
    pub fn patch(self, decision: &Decision) -> JsonPatch {
        match self {
            Self::NewPod { pod, .. } => decision.patch(pod),
            Self::NewJob { job, .. } => Patch::for_job(&job.pod, decision.mutations()),
            Self::NewNode(_) => decision.patch(&Manifest::default()),
            _ => JsonPatch::default(),
        }
    }
}
