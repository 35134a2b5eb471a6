//! Talking to the API server: the client, watches and the one cache.

mod cache;
mod client;
pub mod resource;
mod term;
mod watch;

pub use cache::Cache;
pub use client::{Client, Error, Result, by_uid};
pub use resource::{Resource, Target};
pub use term::Term;
pub use watch::{Raw, mirror};

/// The name of the ConfigMap, the Lease, the Service and both webhook configurations.
pub const NAME: &str = "condo";
