//! Shared by the tests that need a cluster, and by the benchmark.

pub mod cluster;
pub mod departures;
pub mod devices;
pub mod direct;
pub mod distortion;
pub mod objects;
pub mod programs;
pub mod stand_in;
