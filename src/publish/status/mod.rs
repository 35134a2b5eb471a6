//! What pools and grants say about themselves.

mod agents;
mod conditions;
mod grant;
mod moves;
mod pool;
mod unavailable;
mod waiting;

pub use self::{
    agents::{blockers, has_waiting_helpers, is_other_groups, kept_off, pools_that_misstate},
    conditions::{is_true, needs_attention},
    grant::grant_status,
    moves::moves,
    pool::{failed_gpus, pool_status},
    waiting::{WaitingOwners, waiting_owners, waits_from},
};

/// Status lists are cut to this length, so that a large pool stays a small object.
const MAX_LISTED: usize = 100;
