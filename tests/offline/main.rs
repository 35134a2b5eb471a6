//! Tests that need no cluster.

#[path = "../support/objects.rs"]
mod objects;
#[path = "../support/programs.rs"]
mod programs;

mod chart;
mod fixture;
mod fuzz;
mod generated;
mod input;
mod marks;
mod plugin;
mod policy;
mod reference;
mod samples;
mod sequences;
