//! What a change to grants, pools or settings would do.
//!
//! A plan is made in two stages. [`Draft`] takes the new pools and grants, and works out the marks.
//! [`Survey`] then takes the cluster's workloads and pods one at a time, since there can be too
//! many to hold whole.

mod agents;
mod crowding;
mod draft;
mod finding;
mod judge;
mod stranded;
mod survey;

use serde::Serialize;

pub use self::{
    agents::{Agent, find as find_agents},
    draft::Draft,
    finding::{Finding, Item},
    survey::Survey,
};
use crate::{
    model::{Holder, Name, Taint, text},
    view::Visibility,
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub nodes: Vec<NodeChange>,
    pub refused: Vec<Item>,
    pub evicted: Vec<Item>,
    pub stranded: Vec<Item>,
    pub kept_off: Vec<Agent>,
    pub warnings: Vec<Item>,
    /// The custom resources in the files, whose pods cannot be foreseen.
    pub skipped: Vec<String>,
    pub missing_rights: Visibility,
}

#[derive(Serialize)]
pub struct NodeChange {
    pub name: Name,
    /// `None` if it would no longer be granted.
    pub pool: Option<Holder>,
    #[serde(serialize_with = "text::each")]
    pub taints: Vec<Taint>,
}
