//! What a guest of ordinary size would get on one node now.

use ahash::HashMap;

use crate::{
    api::{Effect, keys::POOL_TAINT},
    model::{Name, Node, NodeState, Pod, Quantity, Resources, Taint, gpu},
    policy::{
        ManagedNode, World,
        placement::{cards_on, count_cards, devices_free, held_by},
    },
};

/// What `kubectl condo run` and the board's Job ask for by default.
const ORDINARY: [(&str, usize); 3] = [("cpu", 1), ("memory", 4 << 30), ("pods", 1)];

/// The pending pods that have been promised a node.
pub struct Promised<'a>(HashMap<&'a Name, Vec<&'a Pod>>);

impl<'a> Promised<'a> {
    pub fn new(world: &'a World) -> Self {
        let mut by_node = HashMap::<_, Vec<_>>::default();
        for pod in world.pods.pending().filter(|pod| pod.termination.is_none()) {
            let released = || pod.scheduling().release.as_ref()?.node.as_ref();
            if let Some(node) = pod.nominated_node().or_else(released) {
                by_node.entry(node).or_default().push(&**pod);
            }
        }
        Self(by_node)
    }
}

#[derive(Default)]
pub struct Vacancy {
    /// In the scheduler's units.
    pub free: Resources,
    pub cards: f64,
}

/// The taints that keep a guest off unless it tolerates them by itself.
pub fn own_taints(node: &Node) -> impl Iterator<Item = &Taint> {
    (node.taints.iter())
        .filter(|taint| taint.effect != Effect::PreferNoSchedule && taint.key != POOL_TAINT)
}

/// A pool's own extra taints, and those with which sites keep pods that have no GPU off, are there to be
/// tolerated. Any other says that the node is not for guests.
pub fn is_for_guests_to_tolerate(managed: Option<&ManagedNode<'_>>, taint: &Taint) -> bool {
    let mut extras = managed
        .into_iter()
        .flat_map(|managed| managed.effective.extra_taints());
    gpu::is_any(&taint.key)
        || extras.any(|extra| (&extra.key, &extra.value) == (&taint.key, &taint.value))
}

impl Vacancy {
    /// `None` for a node that takes no guests now.
    pub fn of(
        world: &World,
        promised: &Promised<'_>,
        node: &Node,
        managed: Option<&ManagedNode<'_>>,
    ) -> Option<Self> {
        let mut vacancy = Self::default();
        if node.state() != NodeState::Ready
            || managed.is_some_and(ManagedNode::is_closed)
            || !own_taints(node).all(|taint| is_for_guests_to_tolerate(managed, taint))
        {
            return None;
        }
        let coming = promised.0.get(&node.name).map_or(&[][..], Vec::as_slice);
        let (fillers, staying): (Vec<&Pod>, Vec<&Pod>) =
            (world.pods.on(&node.name).map(AsRef::as_ref)).partition(|pod| {
                managed.is_some_and(|managed| world.yields_to_guests(managed, pod))
            });
        let (mut free, mut cards) = (
            node.allocatable.clone(),
            cards_on(world, node)
                .iter()
                .map(|cards| cards.count)
                .sum::<f64>(),
        );
        for pod in staying.iter().chain(coming) {
            free.subtract(&pod.spec.requests);
            free.set("pods", free.get("pods").minus(Quantity::ONE));
            cards -= count_cards(world, node, pod);
        }
        let has_devices = world.devices.slices_on(Some(&node.name)).next().is_some();
        for class in world
            .devices
            .classes
            .values()
            .filter(|class| has_devices && !node.allocatable.has_any(class.resource()))
        {
            let wanted = coming
                .iter()
                .map(|pod| held_by(world, pod).get(class.resource()))
                .sum();
            let count = Quantity::whole(devices_free(&world.devices, node, &class.name, &fillers))
                .minus(wanted);
            free.set(class.resource(), count.max(free.get(class.resource())));
        }
        if ORDINARY
            .iter()
            .all(|(name, least)| free.get(name) >= Quantity::whole(*least))
        {
            // Each unit is a card at the most.
            let units = free
                .iter()
                .filter(|(name, _)| gpu::is_any(name))
                .map(|(_, amount)| amount.as_f64());
            (vacancy.cards, vacancy.free) = (
                cards.clamp(0.0, units.fold(0.0, |sum, more| sum + more)),
                free,
            );
        }
        Some(vacancy)
    }
}
