//! Every decision, as pure functions of a snapshot and the time.
//!
//! Callers start from one of these:
//!
//! - [`admission::review`] for an object that is being created or changed;
//! - [`plan_node`] for a node's taints and labels;
//! - [`plan_pod`] for a pod's tolerations, notice and removal;
//! - [`plan_rooms`] for who has to make way for a waiting owner;
//! - [`plan_priority_classes`] for the spot and owner classes;
//! - [`fit::on_every_node`] for what the scheduler would do.

pub mod admission;
mod assignment;
mod availability;
mod brake;
mod earned;
mod entitlement;
mod eviction;
pub mod fit;
mod holds;
mod journal;
mod limits;
mod managed_node;
mod marks;
mod memory;
mod node_index;
mod node_plan;
mod overflow;
mod pacing;
mod pending;
mod period;
mod pod_plan;
mod priority;
mod room;
mod slow_writes;
mod spot;
mod staging;
mod step;
mod time;
mod tolerations;
mod world;

pub use assignment::{Assignment, EffectivePool};
pub use availability::SpotAvailability;
pub use earned::{earned_requests, share_of};
pub use entitlement::{Class, Entitlement, daemon_set_members};
pub use eviction::{Departure, departure, is_overdue};
pub use limits::{UnprotectedLabel, Violation, unprotected_labels};
pub use managed_node::{Conflict, ManagedNode};
pub use marks::Marks;
pub use memory::AdmissionMemory;
pub use node_plan::{NodePlan, confirm_opening, plan_node};
pub use pacing::EditPacer;
pub use period::Outage;
pub use pod_plan::{confirm_removal, plan_pod};
pub use priority::{
    ManagedClass, PriorityStep, SpotClassProblem, TierProblem, highest_guest_value,
    is_earned_class_usable, plan_priority_classes, spot_class_problem, tier_problem,
};
pub use room::{RoomMemory, RoomPlan, plan_rooms, preview_room};
pub use staging::{ControllerManagerLease, TaintImpact, cleared_taints, taint_impact};
pub use step::{PodPlan, Removal, Step};
pub use time::{after, whole_second};
pub use world::{Update, World};
