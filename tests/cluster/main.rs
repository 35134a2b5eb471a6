//! Tests on real Kubernetes, under the chart's RBAC.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod api;
mod availability;
mod differential;
mod eviction;
mod faults;
mod lab;
mod metrics;
mod nodes;
mod plugin;
mod plugin_differential;
mod prometheus;
mod random;
mod refusals;
mod sandbox;
mod spot;
mod staging;
mod steering;
