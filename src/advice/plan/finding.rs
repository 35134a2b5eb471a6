use serde::Serialize;

use crate::{
    model::{ConfirmationRequest, Notice, text},
    policy::{
        Conflict,
        admission::{Fault, Refusal, Warning},
    },
};

/// What a plan has to say of one object.
#[derive(Serialize)]
pub struct Item {
    /// Such as `Deployment/vision/web`.
    pub object: String,
    #[serde(rename = "message", serialize_with = "text::one")]
    pub finding: Finding,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Finding {
    #[error("{0}")]
    Fault(Fault),
    #[error("{0}")]
    Refused(Refusal),
    #[error("its new pods: {0}")]
    NewPodsRefused(Refusal),
    #[error("if it is created again: {0}")]
    RefusedIfRecreated(Refusal),
    #[error(
        "{} after {} s of notice: {}",
        .0.reason,
        .0.deadline.duration_since(.0.given).as_secs().max(0),
        .0.explanation
    )]
    Evicted(Notice),
    #[error("no node would take it once it has to start again")]
    StrandedOnRestart,
    #[error("no node would take it while it is pending")]
    StrandedWhilePending,
    #[error("no node would take its next pod")]
    NextPodStranded,
    #[error(
        "only {most} of its {replicas} replicas could run, since anti-affinity or a host port keeps them apart"
    )]
    TooFewNodes { most: usize, replicas: usize },
    #[error(
        "only {most} of its {replicas} replicas could run, since its hard spread over {key} counts nodes that it may not use; give that constraint nodeTaintsPolicy: Honor"
    )]
    Crowded {
        most: usize,
        replicas: usize,
        key: String,
    },
    #[error("{0}")]
    Warning(Warning),
    #[error("{0}, which Condo would not overwrite")]
    Conflict(Conflict),
    #[error(
        "its tolerations reach other groups' nodes, and Condo never evicts its pods; delete it unless an admin meant that"
    )]
    DaemonSetReach,
    #[error(
        "admission.mode is Warn; this plan lists what would be refused and stranded under Enforce"
    )]
    WarnMode,
    #[error("this plan assumes that you confirm it: {0}")]
    Unconfirmed(ConfirmationRequest),
}

impl Finding {
    pub(super) fn about(self, object: &str) -> Item {
        Item {
            object: object.to_owned(),
            finding: self,
        }
    }
}
