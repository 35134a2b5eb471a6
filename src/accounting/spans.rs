//! Stays that have ended, until the ledger has them.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use jiff::Timestamp;

use super::amounts::{Amount, Holding};
use crate::{
    model::{Holder, Name},
    policy::World,
};

/// About 4 MiB. The oldest go first, and a leader has saved those.
const MAX_ENDED: usize = 50_000;

/// A stretch of time in which some amounts did not change.
#[derive(Clone, Debug)]
pub struct Span {
    pub since: Timestamp,
    pub until: Timestamp,
    pub what: Use,
}

#[derive(Clone, Debug)]
pub enum Use {
    Allocatable(Arc<[Amount]>),
    /// What any guest could have had.
    Offered(Arc<[Amount]>),
    Pod(Tenant),
    /// A guest's whole run, which was cut short at `until`.
    Loss {
        tenant: Tenant,
        gave_way: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Tenant {
    pub holding: Arc<Holding>,
    pub group: Name,
}

impl Tenant {
    pub(super) fn new(world: &World, holding: &Arc<Holding>) -> Self {
        let group = match world.rules.group_of(&holding.namespace) {
            same if *same == *holding.namespace => holding.namespace.clone(),
            other => other.into(),
        };
        Self {
            holding: holding.clone(),
            group,
        }
    }
}

#[derive(Debug, Default)]
pub struct Ended {
    holders: HashMap<Holder, OfHolder>,
    count: usize,
}

#[derive(Debug, Default)]
struct OfHolder {
    /// The holder's namespace, which has to outlast the pool.
    group: Name,
    spans: VecDeque<Span>,
}

impl Ended {
    /// Notes a holder that has a node, and so has something to save.
    pub(super) fn open(&mut self, world: &World, holder: &Holder) {
        let entry = self.holders.entry(holder.clone()).or_default();
        if entry.group.is_empty()
            && let Some(pool) = world.rules.pool(holder.as_str())
        {
            entry.group = pool.namespace.as_str().into();
        }
    }

    pub(super) fn push(&mut self, holder: &Holder, span: Span) {
        if span.since < span.until {
            let entry = self.holders.entry(holder.clone()).or_default();
            entry.spans.push_back(span);
            self.count += 1;
        }
        if self.count > MAX_ENDED
            && let Some(largest) = self.holders.values_mut().max_by_key(|one| one.spans.len())
        {
            self.count -= largest.spans.drain(..=largest.spans.len() / 16).count();
        }
    }

    pub(super) fn of(&self, holder: &Holder) -> impl Iterator<Item = &Span> + use<'_> {
        let entry = self.holders.get(holder);
        entry.into_iter().flat_map(|entry| &entry.spans)
    }

    /// Forgets a holder's spans, or everybody's, that ended by this time, and then the holders that
    /// have nothing left to count.
    pub fn forget(&mut self, world: &World, holder: Option<&Holder>, time: Timestamp) {
        self.holders.retain(|other, entry| {
            if holder.is_some_and(|holder| holder != other) {
                return true;
            }
            self.count -= entry.spans.len();
            entry.spans.retain(|span| span.until > time);
            entry.spans.shrink_to_fit();
            self.count += entry.spans.len();
            !entry.spans.is_empty() || world.held_by(other).next().is_some()
        });
    }

    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.holders.keys()
    }

    /// The holder's namespace. Empty for unclaimed nodes.
    pub fn group_of(&self, holder: &Holder) -> Name {
        match (self.holders.get(holder), holder) {
            (Some(entry), _) if !entry.group.is_empty() => entry.group.clone(),
            (_, Holder::Pool(id)) => id.namespace().unwrap_or_default().into(),
            (_, Holder::Unclaimed) => Name::default(),
        }
    }
}
