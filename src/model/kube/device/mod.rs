//! The objects of dynamic resource allocation (DRA).

mod capacity;
mod claim;
mod class;
mod selector;
mod slice;
mod taint;
mod traits;
mod unit;

pub use self::{
    claim::{Allocated, Claim, ClaimSpec, ClaimTemplate, Count, DeviceRequest},
    class::DeviceClass,
    selector::DeviceSelector,
    slice::{DeviceSet, Slice},
    taint::TaintRule,
    traits::{Trait, TraitValue},
    unit::Device,
};
