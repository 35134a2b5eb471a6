//! What Condo stores: its resources, its settings, and what it writes on nodes and pods.

pub(super) mod earnings;
pub(super) mod grant;
pub(super) mod notice;
pub(super) mod pool;
pub(super) mod queued;
pub(super) mod record;
pub(super) mod room;
pub(super) mod rule;
pub(super) mod schedule;
pub(super) mod settings;
