//! Talking to the API server: the client, watches and the one cache.

mod cache;
mod client;
mod leadership;
mod watch;

pub use cache::Cache;
pub use client::{Client, Error, Result, by_uid};
pub use leadership::Leadership;
pub use watch::{Raw, mirror};

pub use crate::model::{
    NAME,
    resource::{self, Resource, Target},
};
