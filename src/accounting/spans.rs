//! Stays that have ended, until the ledger has them.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use itertools::Itertools;
use jiff::Timestamp;

use super::amounts::{Amount, Holding};
use crate::{
    model::{Holder, Name, Pod},
    policy::{Class, World},
};

/// About 8 MiB. The oldest go first, and a leader has saved those.
const MAX_ENDED: usize = 150_000;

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
    /// The time before a pod started at `until`.
    Wait(Tenant),
}

#[derive(Clone, Debug)]
pub struct Tenant {
    pub holding: Arc<Holding>,
    pub group: Name,
}

impl Use {
    pub fn tenant(&self) -> Option<&Tenant> {
        match self {
            Self::Pod(tenant) | Self::Loss { tenant, .. } | Self::Wait(tenant) => Some(tenant),
            Self::Allocatable(_) | Self::Offered(_) => None,
        }
    }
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

    /// Whether its user's report has it.
    pub(super) fn is_personal(&self) -> bool {
        matches!(self.holding.class, Class::Owner | Class::Spot)
    }
}

/// What one series of monthly reports is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Book {
    Nodes(Holder),
    /// The users of a group.
    Users(Name),
}

/// The pods of a group that are on granted nodes.
pub(super) fn tenants_of<'a>(
    world: &'a World,
    group: &'a str,
) -> impl Iterator<Item = &'a Arc<Pod>> {
    let rules = &world.rules;
    let members = (rules.pools_in(group).iter()).flat_map(|pool| rules.members_of(pool));
    let namespaces =
        (members.chain([group]).unique()).filter(move |name| rules.group_of(name) == group);
    (namespaces.flat_map(|name| world.pods.in_namespace(name)))
        .filter(|pod| world.holder_of(pod).is_some())
}

#[derive(Debug, Default)]
pub struct Ended {
    books: HashMap<Book, Unsaved>,
    count: usize,
}

#[derive(Debug, Default)]
struct Unsaved {
    /// A holder's namespace, which has to outlast the pool.
    group: Name,
    spans: VecDeque<Span>,
}

impl Ended {
    /// Notes a holder that has a node, and so has something to save.
    pub(super) fn open(&mut self, world: &World, holder: &Holder) {
        let entry = self.books.entry(Book::Nodes(holder.clone())).or_default();
        if entry.group.is_empty()
            && let Some(pool) = world.rules.pool(holder.as_str())
        {
            entry.group = pool.namespace.as_str().into();
        }
    }

    /// The same for the group of a pod that has begun its stay.
    pub(super) fn open_for(&mut self, tenant: Tenant) {
        if tenant.is_personal() {
            self.books.entry(Book::Users(tenant.group)).or_default();
        }
    }

    pub(super) fn push(&mut self, holder: &Holder, span: &Span) {
        let tenant = span.what.tenant().filter(|tenant| tenant.is_personal());
        let users = tenant.map(|tenant| Book::Users(tenant.group.clone()));
        let books = users.into_iter().chain([Book::Nodes(holder.clone())]);
        for book in books.filter(|_| span.since < span.until) {
            self.books
                .entry(book)
                .or_default()
                .spans
                .push_back(span.clone());
            self.count += 1;
        }
        if self.count > MAX_ENDED
            && let Some(largest) = self.books.values_mut().max_by_key(|one| one.spans.len())
        {
            self.count -= largest.spans.drain(..=largest.spans.len() / 16).count();
        }
    }

    pub(super) fn of(&self, book: &Book) -> impl Iterator<Item = &Span> + use<'_> {
        self.books
            .get(book)
            .into_iter()
            .flat_map(|entry| &entry.spans)
    }

    /// Forgets a book's spans, or everybody's, that ended by this time, and then the books that
    /// have nothing left to count.
    pub fn forget(&mut self, world: &World, only: Option<&Book>, time: Timestamp) {
        self.books.retain(|book, entry| {
            if only.is_some_and(|only| only != book) {
                return true;
            }
            self.count -= entry.spans.len();
            entry.spans.retain(|span| span.until > time);
            entry.spans.shrink_to_fit();
            self.count += entry.spans.len();
            !entry.spans.is_empty()
                || match book {
                    Book::Nodes(holder) => world.held_by(holder).next().is_some(),
                    Book::Users(group) => tenants_of(world, group).next().is_some(),
                }
        });
    }

    pub fn books(&self) -> impl Iterator<Item = &Book> {
        self.books.keys()
    }

    /// The holder's namespace. Empty for unclaimed nodes.
    pub fn group_of(&self, holder: &Holder) -> Name {
        match (self.books.get(&Book::Nodes(holder.clone())), holder) {
            (Some(entry), _) if !entry.group.is_empty() => entry.group.clone(),
            (_, Holder::Pool(id)) => id.namespace().unwrap_or_default().into(),
            (_, Holder::Unclaimed) => Name::default(),
        }
    }
}
