//! The one model of where a pod would fit, and who would have to go.
//!
//! | Question | Answer |
//! |---|---|
//! | What does this pod hold? | [`held_by`] |
//! | How many cards is that, or has this node? | [`cards_held`], [`cards_on`] |
//! | Which pods are alike? | [`group_alike`] |
//! | Could a node ever take it? | [`could_run_on`], and [`Misfit`] for why none could |
//! | What is free, would it fit, and who gives way? | [`Simulation`] |
//! | What would the stock scheduler do? | [`on_every_node`] |

mod cards;
mod devices;
mod fit;
mod holding;
mod inventory;
mod lasting;
mod likeness;
mod misfit;
mod neighbours;
mod obstacle;
mod preferences;
mod simulation;
mod space;
mod spread;
mod stock;

pub use self::{
    cards::{Cards, cards_held, cards_on, count_cards, model_label},
    devices::{devices_free, has_unread_claims, missing_claim},
    fit::{Fit, NOT_MODELLED, on_every_node},
    holding::{devices_of, held_by, least_needed, share_of_node},
    lasting::{could_run_on, lasting_obstacles},
    likeness::{Likeness, group_alike},
    misfit::Misfit,
    obstacle::{Obstacle, Preference, SoftRule},
    simulation::{Candidate, Placement, Simulation},
};
pub(super) use self::{
    devices::claims_of,
    neighbours::{Neighbours, share_a_port},
    preferences::{NO_SKEW_LIMIT, Preferences},
    space::Space,
};
