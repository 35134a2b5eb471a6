//! What the cache, the plugin and the start-up check need to know about a kind of object.

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::{Delta, Snapshot};
use crate::model::{
    Invalid, NAME, ObjectKey,
    resource::{Resource, Target},
};

/// A kind of object that a snapshot holds. One that implements only `put` stays when it is deleted.
pub trait Watched: DeserializeOwned + Send + 'static {
    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    /// Adds or replaces the object. There is no delta if that means nothing to Condo.
    fn put(self, snapshot: &mut Snapshot, now: Timestamp) -> Option<Delta>;

    fn remove(_: &mut Snapshot, _: &ObjectKey, _: Timestamp) -> Option<Delta> {
        None
    }

    /// The objects that the snapshot holds. After a new list, those that it lacked are removed.
    fn keys(_: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        std::iter::empty()
    }
}

/// Which objects of a kind are watched.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    All,
    /// Those that match a field selector.
    Filtered(&'static str),
    /// The one that is named `condo`.
    Ours,
    /// The one that is named `condo`, in the operator's namespace.
    OursAtHome,
}

/// A `Watched` type as a value, for code that treats all kinds alike.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// The `kind` field of a manifest.
    pub name: &'static str,
    pub resource: Resource,
    scope: Scope,
    decode: fn(&str) -> Result<Change, Invalid>,
    remove: fn(&mut Snapshot, &ObjectKey, Timestamp) -> Option<Delta>,

    keys: fn(&Snapshot) -> Box<dyn Iterator<Item = ObjectKey> + '_>,
}

impl Kind {
    pub(super) const fn of<T: Watched>(name: &'static str, resource: Resource) -> Self {
        Self {
            name,
            resource,
            scope: Scope::All,
            decode: |json| T::decode(json).map(Change::put),
            remove: T::remove,

            keys: |snapshot| Box::new(T::keys(snapshot)),
        }
    }

    pub(super) const fn only(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// What to list and watch. `home` is the operator's namespace.
    pub fn target(self, home: &str) -> Target<'_> {
        match self.scope {
            Scope::All => self.resource.all(),
            Scope::Filtered(fields) => self.resource.all().filtered(fields),
            Scope::Ours => self.resource.named(NAME),
            Scope::OursAtHome => self.resource.at(home, NAME),
        }
    }

    /// The change that puts an object of this kind into a snapshot.
    pub fn decode(self, json: &str) -> Result<Change, Invalid> {
        (self.decode)(json)
    }

    /// The change that takes one out.
    pub fn removal(self, key: ObjectKey) -> Change {
        Change(Box::new(move |snapshot, now| {
            (self.remove)(snapshot, &key, now)
        }))
    }

    pub fn keys(self, snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        (self.keys)(snapshot)
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.resource == other.resource
    }
}

type Apply = dyn FnOnce(&mut Snapshot, Timestamp) -> Option<Delta> + Send;

/// A change to a snapshot. It is prepared first, so that decoding happens outside the cache's lock.
pub struct Change(Box<Apply>);

impl Change {
    pub fn put(object: impl Watched) -> Self {
        Self(Box::new(|snapshot, now| object.put(snapshot, now)))
    }

    pub fn apply(self, snapshot: &mut Snapshot, now: Timestamp) -> Option<Delta> {
        self.0(snapshot, now)
    }
}
