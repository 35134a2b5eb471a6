//! How much memory a value takes. Users choose the size of their objects, and the cache has to fit
//! in the operator's memory limit whatever they choose.

use std::hash::{Hash, Hasher};

/// The most that the cache keeps of any one part of an object, in bytes. Ordinary parts take a tenth of it.
pub const MAX_PART: usize = 32 << 10;
/// What a string or number costs beyond its own bytes, on average.
const OVERHEAD: usize = 24;

/// A rough size in bytes. Hashing visits every part of a value, so this counts what it is shown.
pub fn weight(value: &impl Hash) -> usize {
    let mut scale = Scale(0);
    value.hash(&mut scale);
    scale.0
}

struct Scale(usize);

impl Hasher for Scale {
    fn write(&mut self, bytes: &[u8]) {
        self.0 += bytes.len() + OVERHEAD;
    }

    fn finish(&self) -> u64 {
        self.0 as u64
    }
}
