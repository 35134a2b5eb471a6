//! Talking to the API server: the client, watches and the one cache.

mod cache;
mod client;
mod error;
mod leadership;
mod page;
pub mod release;
mod watch;

pub use cache::Cache;
pub use client::{Client, by_uid};
pub use error::{Error, Result, unless};
pub use leadership::Leadership;
pub use watch::{Raw, mirror};

pub use crate::model::{
    NAME,
    resource::{self, Resource, Target},
};
