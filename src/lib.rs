//! Condo dedicates contributed Kubernetes nodes to their owners, and lends idle time to spot pods.
//!
//! Only [`api`] is a public interface. The rest serves the binaries, and changes without notice.

// The tests need the feature `sandbox`, and most modules. Without it those are private, so that the
// compiler reports whatever only a test uses.
pub mod api;
mod board;
mod controller;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod sandbox;

#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod accounting;
#[cfg(not(feature = "sandbox"))]
mod accounting;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod advice;
#[cfg(not(feature = "sandbox"))]
mod advice;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod cluster;
#[cfg(not(feature = "sandbox"))]
mod cluster;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod index;
#[cfg(not(feature = "sandbox"))]
mod index;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod metrics;
#[cfg(not(feature = "sandbox"))]
mod metrics;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod model;
#[cfg(not(feature = "sandbox"))]
mod model;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod operator;
#[cfg(not(feature = "sandbox"))]
mod operator;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod plugin;
#[cfg(not(feature = "sandbox"))]
mod plugin;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod policy;
#[cfg(not(feature = "sandbox"))]
mod policy;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod publish;
#[cfg(not(feature = "sandbox"))]
mod publish;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod replay;
#[cfg(not(feature = "sandbox"))]
mod replay;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod server;
#[cfg(not(feature = "sandbox"))]
mod server;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod view;
#[cfg(not(feature = "sandbox"))]
mod view;

mod webhook;

#[doc(hidden)]
pub use self::{operator::main as run_operator, plugin::main as run_plugin};
