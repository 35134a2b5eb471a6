//! Tests on real Kubernetes, under the chart's RBAC.

#[path = "../support/mod.rs"]
mod support;

mod abuse;
mod admission;
mod api;
mod availability;
mod burst;
mod connecting;
mod deal;
mod device_differential;
mod device_features;
mod devices;
mod differential;
mod eviction;
mod faults;
mod fuzz;
mod lab;
mod ledger;
mod lending;
mod manual;
mod memory;
mod metrics;
mod mistakes;
mod neighbours;
mod nodes;
mod offers;
mod plan_differential;
mod platforms;
mod plugin;
mod plugin_differential;
mod prometheus;
mod queue;
mod random;
mod refusals;
mod room;
mod sandbox;
mod seeing;
mod servers;
mod spot;
mod staging;
mod steering;
mod ways_in;
mod ways_to_stay;
mod workloads;
