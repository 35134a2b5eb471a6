//! The objects of dynamic resource allocation (DRA).

mod claim;
mod class;
mod selector;
mod slice;
mod traits;

pub use self::{
    claim::{Allocated, Claim, ClaimSpec, ClaimTemplate, Count, DeviceRequest},
    class::DeviceClass,
    selector::DeviceSelector,
    slice::{DeviceSet, Slice},
    traits::{Trait, TraitValue},
};
