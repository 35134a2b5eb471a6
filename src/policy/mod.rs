//! Every decision, as pure functions of a snapshot and the time.
//!
//! Callers start from one of these:
//!
//! - [`admission::review`] for an object that is being created or changed;
//! - [`plan_node`] for a node's taints and labels;
//! - [`plan_pod`] for a pod's tolerations, notice and removal;
//! - [`queue::plan_queue`] for which queued pods start, and where;
//! - [`plan_rooms`] for who has to make way for an owner that the scheduler has refused;
//! - [`plan_priority_classes`] for the spot and owner classes;
//! - [`placement::Simulation`] for whether a pod would fit, and who would have to go.

pub mod admission;
mod nodes;
pub mod placement;
mod pods;
mod priority;
pub mod queue;
mod rooms;
mod time;
mod world;

pub use self::{
    nodes::{
        marks::Marks,
        plan::{confirm_opening, plan_node},
        staging::{ControllerManagerLease, TaintImpact, cleared_taints, taint_impact},
    },
    pods::{
        eviction::{Departure, departure, is_overdue},
        plan::{confirm_removal, plan_pod},
        step::{PodPlan, Removal, Step},
    },
    priority::{
        ManagedClass, PriorityStep, SpotClassProblem, TierProblem, is_below_guests,
        plan_priority_classes, spot_class_problem, spot_value, tier_problem,
    },
    rooms::{RoomMemory, may_need_rooms, plan_rooms, preview_room},
    time::{after, whole_second},
    world::{
        Update, World,
        assignment::{Assignment, EffectivePool},
        availability::SpotAvailability,
        entitlement::{Class, Entitlement, daemon_set_members},
        limits::{UnprotectedLabel, Violation, unprotected_labels},
        managed_node::{Conflict, ManagedNode},
        pacing::EditPacer,
        period::Outage,
        queueing::Line,
        touched::Touched,
    },
};
