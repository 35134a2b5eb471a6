//! What each node of some pools has free for pods of one rank, and which pending pods count on that.
//! It is kept from one decision to the next, and follows the world's journal.

use std::{
    cell::OnceCell,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};

use super::rank::Rank;
use crate::{
    model::{Name, Node, ObjectKey, Pod, Pool, Quantity, Resources},
    policy::{
        Entitlement, World, admission::holds::Holds, placement::least_needed, world::journal::Entry,
    },
};

/// Only so many resources are summed. The others count only for the new pod itself.
const WIDTH: usize = 12;
/// Users choose how many pods they have pending, and how different those are.
const MAX_BATCHES: usize = 2000;
/// The journal leaves out some rare changes, such as to a claim's template.
const MAX_AGE: SignedDuration = SignedDuration::from_mins(1);

/// Thousandths of each of a tally's resources, the scarcest first.
pub type Columns = [u64; WIDTH];

#[derive(Debug)]
pub struct Tally {
    pub pools: Vec<Arc<Pool>>,
    pub rank: Rank,
    made: Timestamp,
    position: u64,
    resources: Vec<String>,
    pub nodes: Vec<Arc<Node>>,
    rows: HashMap<Name, usize>,
    /// For each node, what the pods that stay have left.
    pub free: Vec<Columns>,
    /// The largest first.
    pub batches: BTreeMap<BatchKey, Batch>,
    counted: HashMap<ObjectKey, BatchKey>,
    /// The held pods that have been looked at, in the order of [`Holds::pods`].
    held: Vec<Arc<Pod>>,
    reach_of: HashMap<u64, usize>,
    /// For each set of constraints that pending pods have, whether each node suits it, once that is known.
    pub reaches: Vec<Vec<OnceCell<bool>>>,
}

/// What the pods want, their place in `reaches`, and a hash of their rules towards other pods.
pub type BatchKey = (Reverse<Columns>, usize, u64);

/// Pending pods that are alike.
#[derive(Debug)]
pub struct Batch {
    pub sample: Arc<Pod>,
    pub count: usize,
    pub is_solitary: bool,
}

/// Whether it keeps other pods away, by anti-affinity or a host port.
pub fn is_solitary(pod: &Pod) -> bool {
    !pod.spec.anti_affinity.is_empty() || !pod.spec.host_ports.is_empty()
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Tally {
    pub fn new(world: &World, pools: &[&Arc<Pool>], rank: Rank, now: Timestamp) -> Self {
        let nodes: Vec<_> = (pools.iter().flat_map(|pool| world.held_by(&pool.holder())))
            .cloned()
            .collect();
        let mut names = BTreeSet::new();
        for node in &nodes {
            for (name, _) in world.devices.allocatable(node).iter() {
                if !names.contains(name) {
                    names.insert(name.to_owned());
                }
            }
        }
        let mut resources: Vec<_> = names.into_iter().collect();
        resources.sort_by_key(|name| !["cpu", "memory", "pods"].contains(&&**name));
        resources.truncate(WIDTH);
        // Devices run out before anything else does.
        resources.sort_by_key(|name| !name.contains(['/', '.']));
        let mut tally = Self {
            pools: pools.iter().copied().cloned().collect(),
            rank,
            made: now,
            position: world.journal.position(),
            resources,
            rows: nodes
                .iter()
                .map(|node| node.name.clone())
                .zip(0..)
                .collect(),
            nodes,
            free: Vec::new(),
            batches: BTreeMap::new(),
            counted: HashMap::new(),
            held: Vec::new(),
            reach_of: HashMap::new(),
            reaches: Vec::new(),
        };
        tally.free = (tally.nodes.iter())
            .map(|node| tally.free_on(world, node))
            .collect();
        for pod in pools
            .iter()
            .flat_map(|pool| world.pending_in_namespaces_of(pool))
        {
            tally.recount(world, &pod.key, Some(pod));
        }
        tally
    }

    /// `None` if it has to be made again.
    pub fn catch_up(mut self, world: &World, now: Timestamp) -> Option<Self> {
        if now.duration_since(self.made) > MAX_AGE || self.reaches.len() > MAX_BATCHES * 2 {
            return None;
        }
        let mut stale = BTreeSet::new();
        for entry in world.journal.since(self.position)? {
            match entry {
                Entry::Residents(node) => stale.extend(self.rows.get(node).copied()),
                Entry::Pending(key) if self.is_near(world, key) => {
                    self.recount(world, key, world.pods.get(key));
                }
                Entry::Pending(_) => {}
                Entry::Node(name) => {
                    let holder = world.assignment(name).holder();
                    if self.rows.contains_key(name)
                        || self.pools.iter().any(|pool| Some(pool.holder()) == holder)
                    {
                        return None;
                    }
                }
                Entry::Rules => return None,
            }
        }
        for row in stale {
            self.free[row] = self.free_on(world, &self.nodes[row]);
        }
        self.position = world.journal.position();
        Some(self)
    }

    /// Counts the pods that are held now, in place of those that were.
    pub fn follow_holds(&mut self, world: &World, holds: &Holds, now: Timestamp) {
        let mut live = holds.pods(now).peekable();
        for old in std::mem::take(&mut self.held) {
            if live.next_if(|pod| Arc::ptr_eq(pod, &old)).is_some() {
                self.held.push(old);
            } else {
                self.recount(world, &old.key, None);
            }
        }
        for pod in live {
            self.recount(world, &pod.key, Some(pod));
            self.held.push(pod.clone());
        }
    }

    fn is_near(&self, world: &World, pod: &ObjectKey) -> bool {
        (self.pools.iter()).any(|pool| world.rules.is_member(pool, &pod.namespace))
    }

    fn amounts(&self, resources: &Resources) -> Columns {
        let mut amounts = Columns::default();
        for (amount, name) in amounts.iter_mut().zip(&self.resources) {
            *amount = resources.get(name).as_millis();
        }
        amounts
    }

    /// What a pod would take. `None` if it wants a resource that no node has.
    pub fn demand(&self, world: &World, pod: &Pod) -> Option<Columns> {
        let mut needed = least_needed(world, pod).into_owned();
        let is_known = |name: &str| self.resources.iter().any(|known| known == name);
        if self.resources.len() < WIDTH && !needed.iter().all(|(name, _)| is_known(name)) {
            return None;
        }
        needed.set("pods", Quantity::ONE);
        Some(self.amounts(&needed))
    }

    fn free_on(&self, world: &World, node: &Node) -> Columns {
        let devices = &world.devices;
        let mut free = self.amounts(&devices.allocatable(node));
        let mut take = |name: &str, amount: Quantity| {
            if let Some(column) = self.resources.iter().position(|known| known == name) {
                free[column] = free[column].saturating_sub(amount.as_millis());
            }
        };
        for (name, amount) in node.unseen.iter().flat_map(|unseen| unseen.lasting.iter()) {
            take(name, amount);
        }
        let staying: Vec<_> = self.rank.staying(world, node).collect();
        take("pods", Quantity::whole(staying.len()));
        for pod in &staying {
            for (name, amount) in devices.counted(&pod.spec.requests).iter() {
                take(name, amount);
            }
        }
        let kept = (devices.claims_on(&node.name).iter()).filter(|claim| {
            !claim.serves_request
                && (claim.has_other_users
                    || staying.iter().any(|pod| claim.pods.contains(&pod.uid)))
        });
        for device in kept.flat_map(|claim| &claim.devices) {
            take(devices.resource_of(&device.class), Quantity::ONE);
        }
        free
    }

    /// Replaces what is counted under this key by `pod`, if that counts.
    fn recount(&mut self, world: &World, key: &ObjectKey, pod: Option<&Arc<Pod>>) {
        if let Some(old) = self.counted.remove(key)
            && let Some(batch) = self.batches.get_mut(&old)
        {
            batch.count -= 1;
            if batch.count == 0 {
                self.batches.remove(&old);
            }
        }
        let Some((pod, demand)) = pod
            .filter(|pod| self.is_ahead(world, pod))
            .and_then(|pod| Some((pod, self.demand(world, pod)?)))
        else {
            return;
        };
        let constraints = pod.scheduling.as_ref().map(|scheduling| {
            let claims = (
                &key.namespace,
                &scheduling.volume_claims,
                &scheduling.device_claims,
            );
            (
                &scheduling.node_selector,
                &scheduling.required_nodes,
                claims,
            )
        });
        let constraints = hash(&(&pod.spec.tolerations, constraints));
        if self.batches.len() >= MAX_BATCHES {
            return;
        }
        let reach = *self.reach_of.entry(constraints).or_insert_with(|| {
            self.reaches.push(vec![OnceCell::new(); self.nodes.len()]);
            self.reaches.len() - 1
        });
        let place = (
            Reverse(demand),
            reach,
            hash(&(&pod.spec.anti_affinity, &pod.spec.host_ports)),
        );
        let batch = self.batches.entry(place).or_insert_with(|| Batch {
            sample: pod.clone(),
            count: 0,
            is_solitary: is_solitary(pod),
        });
        batch.count += 1;
        self.counted.insert(key.clone(), place);
    }

    /// Whether it is a pending owner that will take room on these pools before a new pod does.
    fn is_ahead(&self, world: &World, pod: &Pod) -> bool {
        let is_owner = || {
            let owned = Entitlement::of_pod(&world.rules, pod).pools();
            owned
                .iter()
                .any(|one| self.pools.iter().any(|pool| pool.id == one.id))
        };
        let needs_others = (pod.scheduling.as_ref())
            .is_some_and(|scheduling| !scheduling.pod_affinity.required.is_empty());
        pod.node.is_none()
            && pod.termination.is_none()
            && pod.spec.priority >= self.rank.priority
            && is_owner()
            && match &pod.wait {
                // One that waits for something else than room must not make an idle pool look full.
                Some(wait) => wait.nominated.is_some() || !(wait.lacks_volume || needs_others),
                // One that may run elsewhere counts only once the scheduler has found it nothing there.
                None => !pod.pinned_pools().is_empty(),
            }
    }
}
