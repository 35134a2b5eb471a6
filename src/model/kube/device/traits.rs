use crate::model::{Name, Quantity};

/// An attribute or a capacity of a device.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Trait {
    pub domain: Name,
    pub name: Name,
    pub value: TraitValue,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum TraitValue {
    Bool(bool),
    Int(i64),
    Text(String),
    Version(String),
    Capacity(Quantity),
}

impl Trait {
    /// A name without a domain is in the driver's.
    pub(super) fn new(driver: &Name, qualified: &str, value: TraitValue) -> Self {
        let (domain, name) = match qualified.split_once('/') {
            Some((domain, name)) => (domain.into(), name.into()),
            None => (driver.clone(), qualified.into()),
        };
        Self {
            domain,
            name,
            value,
        }
    }
}
