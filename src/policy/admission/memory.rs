use super::holds::Holds;

/// What one replica keeps from one admission to the next, for one world.
#[derive(Debug, Default)]
pub struct AdmissionMemory {
    pub holds: Holds,
}
