//! Why a workload waits.

use jiff::Timestamp;

use crate::model::{Name, ObjectKey, text::list};

#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Wait {
    #[display("No node has room for it yet")]
    NoRoom,
    #[display(
        "No node has room for it yet, apart from those that are held for a pod that has waited longer"
    )]
    HeldForAnother,
    #[display("It has waited long, so it gets the next room on {}", list(_0))]
    Holding(Vec<Name>),
    #[display("Other pods are leaving {} for it", list(_0))]
    MakingRoom(Vec<Name>),
    #[display("Its pool is full, and the ResourceQuota {_0} has no room for it on a shared node")]
    Quota(Name),
    #[display(
        "It could start but for the maintenance {_0}, which ends at {_1}; a pod whose time limit ends before the maintenance begins may start sooner"
    )]
    Maintenance(String, Timestamp),
    #[display("It is about to start")]
    Starting,
    #[display("Condo could not release it, and tries again; its Events say why")]
    ReleaseFailed,
    #[display("It joins the line once its other scheduling gates have gone")]
    OtherGate,
    #[display(
        "Only {have} of its gang's {size} pods exist; create the rest, or correct the label kubecondo.io/gang-size"
    )]
    GangShort { have: usize, size: usize },
    #[display(
        "Its gang's pods have different sizes in the label kubecondo.io/gang-size: {}; give them all the same",
        list(_0)
    )]
    GangSizesDiffer(Vec<usize>),
    #[display(
        "Its gang's labels cannot be used; set kubecondo.io/gang-size to the number of pods, and give bare pods the same kubecondo.io/gang"
    )]
    BadGangSize,
    #[display(
        "Its gang's pods ask for different pools, affinities or classes; give them all the same labels"
    )]
    GangSplit,
    #[display(
        "The nodes that it may use could never hold all of it on one GPU model; make it smaller, or ask for other nodes"
    )]
    NeverFits,
    #[display(
        "No node that it may use could take it as things are; unless one comes, it will be left to the scheduler"
    )]
    FitsNowhere,
    #[display(
        "Its gang's pods have different schedulers, or rules too large to be worked out; give them all the same schedulerName, and shorter affinities and claims"
    )]
    GangUnjudged,
    #[display("There is no ResourceClaim or template {_0}; create it, or correct the name")]
    ClaimMissing(String),
    #[display(
        "The scheduler has found no volume for another pod with the same PersistentVolumeClaims; check that they exist"
    )]
    VolumeMissing,
    #[display(
        "One of its gang's pods needs the PersistentVolumeClaim {_0}, which does not exist; create it, or correct the name"
    )]
    VolumeClaimMissing(Name),
}

impl Wait {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoRoom => "Resources",
            Self::HeldForAnother => "HeldForAnother",
            Self::Holding(_) => "Holding",
            Self::MakingRoom(_) => "MakingRoom",
            Self::Quota(_) => "Quota",
            Self::Maintenance(..) => "Maintenance",
            Self::Starting => "Starting",
            Self::ReleaseFailed => "ReleaseFailed",
            Self::OtherGate => "Gated",
            Self::GangShort { .. } => "GangIncomplete",
            Self::GangSizesDiffer(_) | Self::BadGangSize | Self::GangSplit | Self::GangUnjudged => {
                "GangInvalid"
            }
            Self::NeverFits | Self::FitsNowhere => "NeverFits",
            Self::ClaimMissing(_) | Self::VolumeMissing | Self::VolumeClaimMissing(_) => {
                "ClaimMissing"
            }
        }
    }

    /// Whether only room stands between the workload and its start.
    pub fn is_for_room(&self) -> bool {
        matches!(
            self,
            Self::NoRoom
                | Self::HeldForAnother
                | Self::Holding(_)
                | Self::MakingRoom(_)
                | Self::Quota(_)
                | Self::Maintenance(..)
                | Self::Starting
        )
    }
}

/// The waiting pods of one workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// In their order.
    pub pods: Vec<ObjectKey>,
    /// How many of the first start together.
    pub together: usize,
    pub since: Timestamp,
    /// Why the first of them waits.
    pub wait: Wait,
}
