//! Condo dedicates contributed Kubernetes nodes to their owners, and lends idle time to spot pods.
//!
//! Only [`api`] is a public interface. The other modules serve the binaries and tests, and change
//! without notice.

#[doc(hidden)]
pub mod accounting;
#[doc(hidden)]
pub mod advice;
pub mod api;
mod board;
#[doc(hidden)]
pub mod cluster;
mod controller;
#[doc(hidden)]
pub mod index;
#[doc(hidden)]
pub mod metrics;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod operator;
#[doc(hidden)]
pub mod plugin;
#[doc(hidden)]
pub mod policy;
#[doc(hidden)]
pub mod publish;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod sandbox;
#[doc(hidden)]
pub mod view;
#[doc(hidden)]
pub mod webhook;
