//! The taints, labels and record that each granted node should have.

pub(super) mod marks;
pub(super) mod plan;
pub(super) mod staging;
