//! What a node has and what its pods take, with the model of each GPU.

use std::collections::BTreeMap;

use itertools::chain;

use crate::{
    model::{Name, Node, Pod, Quantity, gpu},
    policy::{
        Class, World,
        placement::{Cards, cards_held, cards_on, devices_of, model_label},
    },
};

/// A kubelet can invent resource names, and each would make every report larger.
pub const MAX_RESOURCES: usize = 12;
const MAX_NAME: usize = 100;
/// Only the metrics have these.
const NOT_REPORTED: [&str; 4] = [
    "pods",
    "ephemeral-storage",
    "hugepages-",
    "attachable-volumes-",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Amount {
    pub resource: Name,
    /// Only a GPU, or a part of one, has a model.
    pub model: Option<Name>,
    pub quantity: Quantity,
    /// Whether it counts thousandths of a card, and not the scheduler's units. Seven sevenths then come to a card.
    pub in_cards: bool,
}

impl Amount {
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (&self.resource, &self.model, self.in_cards)
            == (&other.resource, &other.model, other.in_cards)
    }

    /// What the ledger has of it. There the name for whole cards stands only for cards.
    pub(super) fn in_ledger(&self) -> Option<f64> {
        match self.quantity.as_f64() {
            thousandths if self.in_cards => Some(thousandths / 1000.0),
            units => {
                (is_reported(&self.resource) && !gpu::is_whole(&self.resource)).then_some(units)
            }
        }
    }
}

/// One for each resource and model.
fn in_cards<'a>(all: impl IntoIterator<Item = Cards<'a>>) -> impl Iterator<Item = Amount> {
    let mut sums = BTreeMap::<_, f64>::new();
    for cards in all
        .into_iter()
        .filter(|cards| cards.resource.len().max(cards.model.len()) <= MAX_NAME)
    {
        *sums.entry((cards.resource, cards.model)).or_default() += cards.count;
    }
    sums.into_iter()
        .take(MAX_RESOURCES)
        .map(|((resource, model), count)| Amount {
            resource: Name::from(&*resource),
            model: Some(Name::from(&*model)),
            quantity: Quantity::nearest(count * 1000.0),
            in_cards: true,
        })
}

/// What a pod has on its node, and as whom. Many pods share one.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Holding {
    /// `Spot` stands for what is lent. It is not always the pod's own class; see `counted_as`.
    pub class: Class,
    pub namespace: Name,
    pub user: Name,
    pub amounts: Box<[Amount]>,
}

pub fn is_reported(resource: &str) -> bool {
    let is_dull = |prefix: &&str| resource.starts_with(prefix) && !resource.contains('/');
    resource.len() <= MAX_NAME && !NOT_REPORTED.iter().any(is_dull)
}

/// What a node has, as far as reports and status show it. CPU, memory and GPUs come first.
pub fn offered(world: &World, node: &Node) -> Vec<Amount> {
    let labelled = model_label(world, node).map(|(_, model)| model);
    let mut amounts: Vec<Amount> = Vec::new();
    let mut add = |resource: &str, model: Option<&str>, quantity: Quantity| {
        let model = gpu::is_any(resource).then(|| model.or(labelled).unwrap_or(gpu::UNKNOWN_MODEL));
        let is_same =
            |other: &&mut Amount| *other.resource == *resource && other.model.as_deref() == model;
        match amounts.iter_mut().find(is_same) {
            Some(other) => other.quantity = other.quantity.plus(quantity),
            None => amounts.push(Amount {
                resource: resource.into(),
                model: model.map(Name::from),
                quantity,
                in_cards: false,
            }),
        }
    };
    let reported = (node.allocatable.iter()).filter(|(name, _)| is_reported(name));
    for (name, amount) in reported.take(MAX_RESOURCES * 4) {
        add(name, None, amount);
    }
    let devices = &world.devices;
    for slice in devices.slices_on(Some(&node.name)) {
        for (resource, set) in devices.resources_in(slice) {
            if !is_reported(resource) || node.allocatable.get(resource) != Quantity::ZERO {
                continue;
            }
            let selected =
                (slice.devices.iter().enumerate()).filter(|(index, _)| set & 1 << index != 0);
            for (_, device) in selected {
                add(
                    resource,
                    device.model().map(gpu::model_name).as_deref(),
                    Quantity::ONE,
                );
            }
        }
    }
    amounts.sort_by_key(|amount| (amount.resource.contains(['/', '.']), amount.model.is_none()));
    amounts.truncate(MAX_RESOURCES);
    amounts
}

/// What a node has, with the resources that only the metrics have, and its cards.
pub(super) fn metered(world: &World, node: &Node) -> Vec<Amount> {
    let others =
        (node.allocatable.iter()).filter(|(name, _)| !is_reported(name) && name.len() <= MAX_NAME);
    let others = others.take(MAX_RESOURCES).map(|(name, quantity)| Amount {
        resource: name.into(),
        model: None,
        quantity,
        in_cards: false,
    });
    chain!(
        offered(world, node),
        others,
        in_cards(cards_on(world, node))
    )
    .collect()
}

/// The same for what a bound pod takes of that.
pub(super) fn taken_with_cards(
    world: &World,
    node: &Node,
    metered: &[Amount],
    pod: &Pod,
) -> Vec<Amount> {
    let cards = in_cards(cards_held(world, node, pod));
    chain(taken(world, metered, pod), cards).collect()
}

/// How many units of one resource these are, whatever their models.
pub fn sum_of(amounts: &[Amount], resource: &str) -> Quantity {
    let alike = (amounts.iter()).filter(|like| *like.resource == *resource && !like.in_cards);
    alike.map(|like| like.quantity).sum()
}

/// What a bound pod takes of what its node has `offered`. With `nodeName` it can request any
/// amount, so none counts for more than the node has.
pub fn taken(world: &World, offered: &[Amount], pod: &Pod) -> Vec<Amount> {
    let offered = &offered[..offered.partition_point(|amount| !amount.in_cards)];
    let requests = world.devices.counted(&pod.spec.requests);
    let requested = requests.iter().filter_map(|(name, amount)| {
        let like = offered.iter().find(|like| *like.resource == *name)?;
        Some(Amount {
            quantity: amount.min(sum_of(offered, name)),
            ..like.clone()
        })
    });
    let claimed = devices_of(world, pod).filter_map(|held| {
        let slices = world.devices.slices_on(pod.node.as_ref());
        let mut devices = (slices
            .filter(|slice| (&slice.driver, &slice.pool) == (&held.driver, &held.pool)))
        .flat_map(|slice| &slice.devices);
        let model = devices
            .find(|device| device.name == held.device)
            .and_then(|device| device.model().map(gpu::model_name));
        let resource = world.devices.resource_of(&held.class);
        let alike = (offered.iter()).filter(|like| *like.resource == *resource);
        let like = alike.max_by_key(|like| like.model.as_deref() == model.as_deref())?;
        Some(Amount {
            quantity: Quantity::ONE,
            ..like.clone()
        })
    });
    requested.chain(claimed).collect()
}
