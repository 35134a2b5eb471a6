//! The parts that objects of both Kubernetes and Condo are made of.

pub mod gpu;
pub(super) mod id;
pub(super) mod invalid;
pub mod json;
pub(super) mod month;
pub(super) mod quantity;
pub mod resource;
pub(super) mod selector;
pub(super) mod taint;
pub mod text;
pub(super) mod uid;
pub(super) mod weight;
pub(super) mod wire;
