//! Tests that need no cluster.

#[path = "../support/devices.rs"]
mod devices;
#[path = "../support/distortion.rs"]
mod distortion;
#[path = "../support/objects.rs"]
mod objects;
#[path = "../support/programs.rs"]
mod programs;

mod chart;
mod compatibility;
mod doctor;
mod entitlement;
mod fit;
mod fixture;
mod fuzz;
mod generated;
mod gpus;
mod groups;
mod input;
mod layers;
mod logbook;
mod manual;
mod marks;
mod meters;
mod mistakes;
mod orders;
mod plugin;
mod policy;
mod queue;
mod quota;
mod reference;
mod replay;
mod room;
mod samples;
mod sequences;
mod shares;
mod simulate;
mod simulation;
mod spelling;
mod staging;
mod status;
mod templates;
mod terms;
mod tiers;
mod timing;
mod touched;
mod usage;
mod views;
mod ways;
mod workloads;
