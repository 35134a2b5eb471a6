//! The cluster's objects, filed for quick look-up. Nothing here decides anything.

mod device_kinds;
mod devices;
mod footprints;
mod interner;
mod kind;
mod kinds;
mod members;
mod namespaces;
mod pods;
mod release;
mod reread;
mod rules;
mod shared;
mod snapshot;

pub use devices::{Devices, Resolved};
pub use footprints::Load;
pub use interner::Interner;
use kind::Scope;
pub use kind::{Change, Kind, Watched};
pub use release::Expiry;
pub use rules::Rules;
pub use shared::{Shared, Stamp};
pub use snapshot::{Delta, Snapshot};

/// Takes values out of one list of an index, and the list too if it is then empty.
fn remove_from<K: Eq + std::hash::Hash, V>(
    index: &mut ahash::HashMap<K, Vec<V>>,
    key: &K,
    is_it: impl Fn(&V) -> bool,
) {
    if let Some(values) = index.get_mut(key) {
        values.retain(|value| !is_it(value));
        if values.is_empty() {
            index.remove(key);
        }
    }
}
