//! What happens to an object when it is submitted to the API server.

mod access;
mod decision;
mod fault;
mod json_patch;
mod mutation;
mod node;
mod options;
mod patch;
mod pod;
mod review;
mod rules;
mod size;
mod spot;
mod steering;
mod warning;

use jiff::Timestamp;

pub use self::{
    decision::{Decision, Question},
    fault::{Fault, Reach, Refusal},
    json_patch::JsonPatch,
    mutation::Mutation,
    size::Oversize,
    warning::{Misfit, Warning},
};
use super::World;
use crate::model::{Grant, Manifest, Node, PodSpec, Pool, Rule};

/// An object that is being created or changed.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    NewPod {
        pod: &'a Manifest,
        /// The user who sent it, if that is known.
        sender: Option<&'a str>,
    },
    PodUpdate {
        old: &'a PodSpec,
        new: &'a PodSpec,
    },
    /// The pod template of a workload of this kind.
    Template {
        kind: &'a str,
        old: Option<&'a Manifest>,
        new: &'a Manifest,
    },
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

/// Decides on a request. The caller then settles any [`Request::questions`].
pub fn review(world: &World, namespace: &str, request: Request<'_>, now: Timestamp) -> Decision {
    match request {
        Request::NewPod { pod, sender } => pod::review_new(world, namespace, pod, sender, now),
        Request::PodUpdate { old, new } => pod::review_update(&world.rules, namespace, old, new),
        Request::Template { kind, old, new } => {
            pod::review_template(world, namespace, kind, old, new, now)
        }
        Request::NewNode(joining) => node::review(&world.rules, joining, now),
        Request::Pool { old, new } => rules::review_pool(world, old, new),
        Request::Grant { old, new } => rules::review_grant(world, old, new),
    }
}

impl Request<'_> {
    /// The questions whose answers could change the decision. Only a template has any.
    pub fn questions(self, decision: &Decision) -> Vec<Question> {
        let matters = |question: &Question| {
            matches!(self, Self::Template { .. })
                && decision.faults.iter().any(|fault| question.lifts(fault))
        };
        Question::ALL.into_iter().filter(matters).collect()
    }

    /// What to change in the object itself. A template is never changed, since GitOps tools would
    /// report drift: its mutations only say what its pods will get.
    pub fn patch(self, decision: &Decision) -> JsonPatch {
        match self {
            Self::NewPod { pod, .. } => decision.patch(&pod.spec),
            Self::NewNode(_) => decision.patch(&PodSpec::default()),
            _ => JsonPatch::default(),
        }
    }
}
