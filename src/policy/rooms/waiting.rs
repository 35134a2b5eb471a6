//! Which pods Condo makes room for, and in what order.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};

use crate::{
    model::{Pod, Pool, Quantity},
    policy::{
        World,
        placement::{group_alike, least_needed},
        time::{after, seconds},
        world::waiting::{is_waiting, waits_for},
    },
};

/// How long the scheduler has to itself, and a second for the rounding of its time.
const HEAD_START: SignedDuration = seconds(11);
/// A pod with more device selectors would take too long to try on every node.
const MAX_SELECTORS: usize = 32;

/// Waiting owners that are alike, the oldest first.
#[derive(Clone)]
pub struct Kind<'a> {
    pub pods: Vec<&'a Pod>,
    pub turn: Turn,
    pub size: Size,
}

/// The highest priority comes first, and then the oldest. A pod shares its turn with those that begin
/// to wait during its head start, and the time is when that ends.
pub type Turn = (Reverse<i32>, Timestamp);

/// When the scheduler's head start ends.
pub fn due(pod: &Pod) -> Timestamp {
    (pod.wait.as_ref()).map_or(Timestamp::MAX, |wait| after(wait.since, HEAD_START))
}

/// What a pod needs of its scarcest resource: its devices if it has any, or else its cores.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub resource: String,
    pub amount: Quantity,
}

impl Size {
    /// Any number of devices is more than any number of cores.
    pub fn rank(&self) -> (bool, Quantity) {
        (self.resource != "cpu", self.amount)
    }

    pub fn of(world: &World, pod: &Pod) -> Self {
        let needed = least_needed(world, pod);
        let device = needed.iter().find(|(name, _)| name.contains(['/', '.']));
        let (resource, amount) = device.unwrap_or(("cpu", needed.get("cpu")));
        Self {
            resource: resource.to_owned(),
            amount,
        }
    }
}

/// Whether the model knows enough of a pod, and can try it on every node in good time.
pub fn can_be_judged(world: &World, pod: &Pod) -> bool {
    let selectors = (world.devices).count_selectors(&pod.key.namespace, pod.device_claims());
    !pod.is_abridged() && selectors <= MAX_SELECTORS
}

/// The pods on the pool's nodes whose resize waits for room.
pub fn resizing_in<'a>(world: &'a World, pool: &'a Pool) -> impl Iterator<Item = &'a Pod> {
    let pool_of = |pod: &Pod| Some(&world.pool_of(pod.node.as_ref()?)?.id);
    (world.pods.resizing().map(AsRef::as_ref)).filter(move |pod| pool_of(pod) == Some(&pool.id))
}

/// Within a turn the smallest come first, since the scheduler gives room to the
/// first pod that it is enough for, whatever pod it was meant for.
pub fn waiting_kinds<'a>(world: &'a World, pool: &'a Pool) -> Vec<Kind<'a>> {
    let pending = world.pending_in_namespaces_of(pool).map(AsRef::as_ref);
    let pods = pending.chain(resizing_in(world, pool));
    let kind = |pods: Vec<&'a Pod>| {
        let pod = pods[0];
        (waits_for(&world.rules, pool, pod) && can_be_judged(world, pod)).then(|| Kind {
            turn: (Reverse(pod.spec.priority), due(pod)),
            size: Size::of(world, pod),
            pods,
        })
    };
    let alike = group_alike(world, pods.filter(|pod| is_waiting(pod)).collect());
    let mut kinds: Vec<_> = alike.into_iter().filter_map(kind).collect();
    kinds.sort_by_key(|kind| kind.turn);
    for next in 1..kinds.len() {
        let (priority, due) = kinds[next - 1].turn;
        if kinds[next].turn <= (priority, after(due, HEAD_START)) {
            kinds[next].turn = (priority, due);
        }
    }
    kinds.sort_by(|a, b| (a.turn, &a.size).cmp(&(b.turn, &b.size)));
    kinds
}
